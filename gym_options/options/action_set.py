"""All that an agent can choose from: primitives, then options, and what cuts options short."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gym_options.mdp import FiniteMDP
from gym_options.mdp.observations import Observations
from gym_options.options.automata import Automaton, open_loop, unroll
from gym_options.options.combinators import Macro, timeout
from gym_options.options.option import Option
from gym_options.options.tables import OptionTables, join
from gym_options.validation import NoModelError

MAX_OPTION_STEPS = 100_000
_NEGLIGIBLE = 1e-12
_MAX_LIMITED_NODES = 500_000


@dataclass(frozen=True)
class ActionSet:
    primitives: tuple[Any, ...]
    options: tuple[Option, ...] = ()
    interrupt: Callable[[Any, int], bool] | None = None
    max_steps: int = MAX_OPTION_STEPS

    def __len__(self) -> int:
        return len(self.primitives) + len(self.options)

    def option_of(self, action: int) -> Option:
        return self.options[action - len(self.primitives)]

    def tables(
        self,
        observations: Observations,
        available: np.ndarray,
        mdp: FiniteMDP | None,
        *,
        with_primitives: bool = True,
        with_modelled: bool = True,
        limit_at_gamma: float | None = None,
    ) -> OptionTables:
        """Unroll the actions over a world whose (S, A) mask is `available`.

        Options that bring their own model are left out unless `with_modelled`. With
        `limit_at_gamma`, `max_steps` is built into the options on which it has an effect.
        """
        n_states, n_actions = available.shape
        automata: list[Automaton | None] = [
            open_loop(Macro((action,), None, None), n_states, np.flatnonzero(available[:, action]))
            if with_primitives
            else None
            for action in self.primitives
        ]
        for option in self.options:
            wanted = with_modelled or option.model is None
            automata.append(unroll(option, observations, n_actions, mdp) if wanted else None)
        tables = self._interrupted(join(automata, n_states), observations)
        if limit_at_gamma is None:
            return tables
        cut = self._reaching_limit(tables, mdp, limit_at_gamma)
        for action in cut:
            option = self.option_of(action)
            size = np.sum(tables.action == action) * self.max_steps
            if size > (_MAX_LIMITED_NODES if mdp else _MAX_LIMITED_NODES // 25):
                if limit_at_gamma**self.max_steps > _NEGLIGIBLE:
                    raise self._endless(option)
                continue
            limited = timeout(option, self.max_steps, name=option.name)
            automata[action] = unroll(limited, observations, n_actions, mdp)
        return self._interrupted(join(automata, n_states), observations) if cut else tables

    def _endless(self, option: Option) -> NoModelError:
        return NoModelError(
            f"{option.name!r} has no finite model: it may never stop, or not within "
            f"max_option_steps={self.max_steps:,}. Give it a termination or a short timeout"
        )

    def _interrupted(self, tables: OptionTables, observations: Observations) -> OptionTables:
        rule = self.interrupt
        if rule is None:
            return tables
        running = np.flatnonzero(tables.stop < 1)
        states, actions = tables.state[running], tables.action[running]
        if hasattr(rule, "at"):
            tables.interrupted[running] = rule.at(states, actions)
            return tables
        pairs = list(zip(states.tolist(), actions.tolist(), strict=True))
        answers = {(s, a): bool(rule(observations.of(s), a)) for s, a in dict.fromkeys(pairs)}
        if any(bool(rule(observations.of(s), a)) != answer for (s, a), answer in answers.items()):
            raise NoModelError("the interrupt rule has no model: it gives two answers in one state")
        tables.interrupted[running] = [answers[pair] for pair in pairs]
        return tables

    def _reaching_limit(
        self, tables: OptionTables, mdp: FiniteMDP | None, gamma: float
    ) -> list[int]:
        """The actions that may still be running after `max_steps`."""
        is_lowered = self.max_steps < MAX_OPTION_STEPS
        if not self.options or not (is_lowered or gamma**self.max_steps > _NEGLIGIBLE):
            return []
        if mdp is None:
            return list(range(len(self.primitives), len(self)))
        from gym_options.options.chain import chain_of

        chain = chain_of(tables, mdp)
        starts = tables.startable & ~mdp.terminal[tables.state]
        endless = chain.may_never_stop()
        if not is_lowered:
            for node in np.flatnonzero(endless & starts)[:1]:
                raise self._endless(self.option_of(tables.action[node]))
        running = (~endless).astype(float)
        for _ in range(self.max_steps):
            running = chain.goes_on @ running
            if running.max(initial=0) <= _NEGLIGIBLE:
                break
        return np.unique(tables.action[starts & (endless | (running > _NEGLIGIBLE))]).tolist()
