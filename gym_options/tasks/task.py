"""A finite decision problem: a model, the actions to choose from, and γ."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import gymnasium as gym

from gym_options.interfaces.places import label_of
from gym_options.mdp import FiniteMDP
from gym_options.options.action_set import ActionSet
from gym_options.options.tables import OptionTables

Result = TypeVar("Result")


@dataclass(frozen=True)
class Task:
    """What one call read from an env. Users' code is asked once for each task, and never again."""

    mdp: FiniteMDP
    actions: ActionSet
    gamma: float
    action_names: tuple[Hashable, ...]
    unavailable: str = "random"
    #: The unwrapped env, which knows the labels of its states. A copy of the task leaves it behind.
    world: gym.Env | None = field(default=None, compare=False, repr=False)
    _results: dict[Hashable, Any] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    def label_of(self, state: int) -> Hashable:
        """How tables show a state: by its label or cell, or else by its number."""
        if self.mdp.labels:
            return self.mdp.labels[state]
        return state if self.world is None else label_of(self.world, state)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "world": None}

    def tables(
        self,
        *,
        with_primitives: bool = True,
        with_modelled: bool = True,
        limit_at_gamma: float | None = None,
    ) -> OptionTables:
        """The cached `ActionSet.tables` of this world."""
        return self.cached(
            ("tables", with_primitives, with_modelled, limit_at_gamma),
            lambda: self.actions.tables(
                self.mdp.observations,
                self.mdp.available,
                self.mdp,
                with_primitives=with_primitives,
                with_modelled=with_modelled,
                limit_at_gamma=limit_at_gamma,
                unrolled=self._results.setdefault("automata", {}),
            ),
        )

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """A result of the model and the actions. Later tasks share it only if it cannot change."""
        if self.actions.is_tabular:
            return self.mdp.cached((self.actions, key), compute)
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]
