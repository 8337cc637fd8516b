"""All that an agent can choose from: primitives, then options, and what cuts options short."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gym_options.mdp import FiniteMDP
from gym_options.mdp.observations import Observations
from gym_options.options.automata import Automaton, open_loop
from gym_options.options.combinators import macro, timeout
from gym_options.options.interruption import Interrupt, InterruptRule, interrupts_at
from gym_options.options.protocol import BaseOption
from gym_options.options.runner import MAX_OPTION_STEPS
from gym_options.options.tables import OptionTables, join
from gym_options.options.unrolling import unroll
from gym_options.validation import NoModelError, first_where

_NEGLIGIBLE = 1e-12
# A step limit multiplies an option's nodes. With no model every state follows every other, so
# each node costs more to find.
_MAX_LIMITED_NODES, _MAX_LIMITED_NODES_WITHOUT_MODEL = 500_000, 20_000


@dataclass(frozen=True)
class ActionSet:
    #: Discrete ones as positions from 0: the env's own action is `first_action` more.
    primitives: tuple[Any, ...]
    options: tuple[BaseOption, ...] = ()
    interrupt: Interrupt | None = None
    max_steps: int = MAX_OPTION_STEPS
    first_action: int = 0
    #: The env's own, by which an option's function may give an action.
    env_action_names: tuple[Hashable, ...] = ()

    def __len__(self) -> int:
        return len(self.primitives) + len(self.options)

    def option_of(self, action: int) -> BaseOption:
        return self.options[action - len(self.primitives)]

    @property
    def is_tabular(self) -> bool:
        """Whether it holds none of the user's code, so that its tables can never go stale."""
        has_fixed_rule = self.interrupt is None or isinstance(self.interrupt, InterruptRule)
        return has_fixed_rule and all(x.is_tabular and x.model is None for x in self.options)

    def limit_matters(self, gamma: float) -> bool:
        """Whether what follows `max_steps` steps of an option still counts."""
        return gamma**self.max_steps > _NEGLIGIBLE

    def tables(
        self,
        observations: Observations,
        available: np.ndarray,
        mdp: FiniteMDP | None,
        *,
        with_primitives: bool = True,
        with_modelled: bool = True,
        limit_at_gamma: float | None = None,
        unrolled: dict[BaseOption, Automaton] | None = None,
    ) -> OptionTables:
        """Unroll the actions over a world whose (S, A) mask is `available`.

        Options that bring their own model are left out unless `with_modelled`. With
        `limit_at_gamma`, `max_steps` is built into the options on which it has an effect.
        `unrolled` keeps the automata of users' code, so that it is read once for several tables.
        """
        n_states, n_actions = available.shape
        unrolled = {} if unrolled is None else unrolled
        known: dict[BaseOption, Automaton] = {}

        def automaton_of(option: BaseOption) -> Automaton:
            names = self.env_action_names
            return unroll(option, observations, n_actions, mdp, self.first_action, names, known)

        automata: list[Automaton | None] = [
            open_loop(macro([action]), n_states, np.flatnonzero(available[:, action]), 0)
            if with_primitives
            else None
            for action in self.primitives
        ]
        for option in self.options:
            if option.model is not None and not with_modelled:
                automata.append(None)
            elif option in unrolled:
                automata.append(unrolled[option])
            else:
                automaton = automaton_of(option)
                automata.append(automaton)
                if not option.is_tabular:
                    unrolled[option] = automaton
        tables = self._interrupted(join(automata, n_states), observations)
        if limit_at_gamma is None:
            return tables
        cut = self._reaching_limit(tables, mdp, limit_at_gamma)
        for action in cut:
            option = self.option_of(action)
            size = np.sum(tables.action == action) * self.max_steps
            if size > (_MAX_LIMITED_NODES if mdp else _MAX_LIMITED_NODES_WITHOUT_MODEL):
                if self.limit_matters(limit_at_gamma):
                    raise self._endless(option)
                continue
            limited = timeout(option, self.max_steps, name=option.name)
            automata[action] = automaton_of(limited)
        return self._interrupted(join(automata, n_states), observations) if cut else tables

    def _endless(self, option: BaseOption) -> NoModelError:
        return NoModelError(
            f"{option.name!r} has no finite model: it may never stop, or not within "
            f"max_option_steps={self.max_steps:,}. Give it a termination or a short timeout"
        )

    def _interrupted(self, tables: OptionTables, observations: Observations) -> OptionTables:
        if self.interrupt is not None:
            running = np.flatnonzero(tables.stop < 1)
            nodes = tables.state[running], tables.action[running]
            tables.interrupted[running] = interrupts_at(self.interrupt, observations, *nodes)
        return tables

    def _reaching_limit(
        self, tables: OptionTables, mdp: FiniteMDP | None, gamma: float
    ) -> list[int]:
        """The actions that may still be running after `max_steps`."""
        is_lowered = self.max_steps < MAX_OPTION_STEPS
        if not self.options or not (is_lowered or self.limit_matters(gamma)):
            return []
        if mdp is None:
            return list(range(len(self.primitives), len(self)))
        # These need SciPy, which is slow to load.
        from gym_options.mdp.graphs import reachable_steps
        from gym_options.options.chain import chain_of

        chain = chain_of(tables, mdp)
        starts = tables.startable & ~mdp.terminal[tables.state]
        endless = chain.may_never_stop()
        if not is_lowered and (endless & starts).any():
            is_reached = reachable_steps(mdp).is_live[tables.state]
            if (node := first_where(endless & starts & is_reached)) is not None:
                raise self._endless(self.option_of(tables.action[node]))
            starts &= ~endless  # No episode gets to these, and they get no model.
        running = (~endless).astype(float)
        for _ in range(self.max_steps):
            running = chain.goes_on @ running
            if running.max(initial=0) <= _NEGLIGIBLE:
                break
        return np.unique(tables.action[starts & (endless | (running > _NEGLIGIBLE))]).tolist()
