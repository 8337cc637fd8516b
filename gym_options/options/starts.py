"""Which of many options can start at an observation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gym_options.mdp.observations import Observations
from gym_options.options.option import Option
from gym_options.options.parts import Constant, Table

_MAX_REMEMBERED_BYTES = 16_000_000
_ARRAY_OVERHEAD = 200


class StartIndex:
    """Initiation tables are indexed by state, so a mask costs little however many there are."""

    def __init__(self, options: Sequence[Option]) -> None:
        self._fixed = np.zeros(len(options), np.int8)
        self._asked: list[tuple[int, Option]] = []
        self._observations: Observations | None = None
        states, actions = [np.arange(0)], [np.arange(0)]
        for action, option in enumerate(options):
            part = option.initiation if option.starts_by_initiation_alone else None
            if isinstance(part, Constant):
                self._fixed[action] = bool(part.value)
            elif isinstance(part, Table) and not part.default and self._shares(part, len(states)):
                rows = np.flatnonzero(part.values)
                states.append(rows if part.states is None else part.states[rows])
                actions.append(np.full(len(rows), action, np.int32))
            else:
                self._asked.append((action, option))
        self._has_tables = len(states) > 1
        order = np.argsort(np.concatenate(states), kind="stable")
        self._states, self._actions = np.concatenate(states)[order], np.concatenate(actions)[order]
        self._masks: dict[int, np.ndarray] = {}

    def _shares(self, table: Table, position: int) -> bool:
        """Whether a table numbers states as the index does. The first table decides how."""
        own = table.observations
        own = None if own is None or own.is_index else own
        if position == 1:
            self._observations = own
        if own is None or self._observations is None:
            return own is self._observations
        return own.identity == self._observations.identity

    @property
    def is_constant(self) -> bool:
        return not self._has_tables and not self._asked

    def mask(self, observation: Any) -> np.ndarray:
        """An int8 array that the caller must not change."""
        mask = self._fixed
        if self._has_tables:
            observations = self._observations
            state = int(observation) if observations is None else observations.state_of(observation)
            known = self._masks.get(state)
            mask = self._look_up(state) if known is None else known
        if self._asked:
            mask = mask.copy()
            for action, option in self._asked:
                mask[action] = option.can_start(observation)
        return mask

    def _look_up(self, state: int) -> np.ndarray:
        if len(self._masks) * (len(self._fixed) + _ARRAY_OVERHEAD) > _MAX_REMEMBERED_BYTES:
            self._masks.clear()
        start, stop = self._states.searchsorted((state, state + 1)).tolist()
        mask = self._fixed.copy()
        mask[self._actions[start:stop]] = 1
        self._masks[state] = mask
        return mask

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_masks": {}}
