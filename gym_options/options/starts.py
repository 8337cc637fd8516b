"""Which of many options can start at an observation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gym_options.mdp.observations import Observations
from gym_options.options.combinators import Sequence as SequenceOption
from gym_options.options.combinators import Timeout
from gym_options.options.option import Option
from gym_options.options.parts import Constant, Table, states_where
from gym_options.options.protocol import BaseOption

_MAX_REMEMBERED_BYTES = 16_000_000
# The bytes that Python adds to each remembered mask.
_ENTRY_OVERHEAD = 300


def needs_initiation(option: BaseOption) -> bool:
    """False if a `can_start` of the user's own may hold outside the initiation set."""
    while isinstance(option, (Timeout, SequenceOption)):
        option = option.children[0]
    return type(option).can_start in (BaseOption.can_start, Option.can_start)


class StartIndex:
    """Initiation tables are indexed by state, so a mask costs little however many there are."""

    def __init__(self, options: Sequence[BaseOption], observations: Observations | None) -> None:
        self._options = options
        self._observations: Any = observations
        self._allowed = np.zeros(len(options), np.int8)
        #: Which options must still be asked where they are allowed: once for a state, or each time.
        self._ask_once = np.zeros(len(options), bool)
        self._ask_always = np.zeros(len(options), bool)
        states, actions = [np.arange(0)], [np.arange(0)]
        for action, option in enumerate(options):
            part = option.initiation
            is_settled = option.starts_by_initiation_alone
            if not needs_initiation(option):
                self._allowed[action] = 1
            elif isinstance(part, Constant):
                self._allowed[action] = bool(part.value)
            elif isinstance(part, Table) and observations and part.is_numbered_like(observations):
                states.append(states_where(part, observations))
                actions.append(np.full(len(states[-1]), action, np.int32))
            else:
                self._allowed[action] = 1
                is_settled = False
            if option.is_tabular and observations is not None:
                self._ask_once[action] = not is_settled
            else:
                self._ask_always[action] = not is_settled
        self._varies = len(states) > 1 or bool(self._ask_once.any())
        order = np.argsort(np.concatenate(states), kind="stable")
        self._states = np.concatenate(states)[order]
        self._actions = np.concatenate(actions)[order]
        self._everywhere = self._entry(self._allowed)
        #: Whether a mask can call users' functions.
        self.asks_functions = bool(self._ask_always.any())
        self._known: dict[int, tuple[np.ndarray, list[int]]] = {}

    @property
    def is_constant(self) -> bool:
        return not self._varies and not self._everywhere[1]

    def mask(self, observation: Any) -> np.ndarray:
        """An int8 array that the caller must not change."""
        mask, asked = self._everywhere
        if self._varies:
            state = (
                observation
                if type(observation) is int
                else self._observations.state_of(observation)
            )
            mask, asked = self._known.get(state) or self._look_up(state, observation)
        if asked:
            mask = mask.copy()
            for action in asked:
                mask[action] = self._options[action].can_start(observation)
        return mask

    def _entry(self, mask: np.ndarray) -> tuple[np.ndarray, list[int]]:
        return mask, (self._ask_always & mask.view(bool)).nonzero()[0].tolist()

    def _look_up(self, state: int, observation: Any) -> tuple[np.ndarray, list[int]]:
        if len(self._known) * (len(self._options) + _ENTRY_OVERHEAD) > _MAX_REMEMBERED_BYTES:
            self._known.clear()
        start, stop = self._states.searchsorted((state, state + 1)).tolist()
        mask = self._allowed.copy()
        mask[self._actions[start:stop]] = 1
        for action in (self._ask_once & mask.view(bool)).nonzero()[0].tolist():
            mask[action] = self._options[action].can_start(observation)
        self._known[state] = entry = self._entry(mask)
        return entry

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_known": {}}
