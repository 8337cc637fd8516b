"""Which key or cell chooses which action in `gym-options play`."""

from __future__ import annotations

import itertools
import string

import numpy as np

from gym_options.cli.menu import MAX_ROWS, Entry
from gym_options.envs.grid.on_grid import OnGrid
from gym_options.envs.tic_tac_toe.env import TicTacToe
from gym_options.options.parts import Table, states_where
from gym_options.wrappers import OptionWrapper

#: An action with one of these names has a key of its own.
_KEY_OF_NAME = {
    **{name: name for name in ("up", "right", "down", "left")},
    **{"north": "up", "east": "right", "south": "down", "west": "left"},
    **{"turn left": "left", "turn right": "right", "forward": "up"},
    **{"up-left": "q", "up-right": "e", "down-left": "z", "down-right": "c"},
    **{"wait": "space", "pick up": "p", "drop off": "d"},
}
RESTART_KEY = "r"
_FREE_KEYS = "123456789" + string.ascii_lowercase.replace(RESTART_KEY, "")
#: On a large map an option's badge covers one cell in this many, each way.
_BADGES_ACROSS = 40


class Controls:
    """The actions of a wrapper that has all its env's primitives, as a player chooses them."""

    def __init__(self, env: OptionWrapper) -> None:
        self._env = env
        self._world = env.unwrapped
        self._n_primitives = len(env.actions.primitives)
        self._is_board = isinstance(self._world, TicTacToe)
        self._own_keys: dict[int, str] = {}
        for action, name in enumerate(env.action_names[: self._n_primitives]):
            key = str(action + 1) if self._is_board else _KEY_OF_NAME.get(name)
            if key is not None and key not in self._own_keys.values():
                self._own_keys[action] = key
        #: A board's cells are clicked on the board, so the menu leaves them out.
        self._listed = range(self._n_primitives if self._is_board else 0, len(env.action_names))

    @property
    def n_rows(self) -> int:
        """How many rows the menu needs."""
        return min(len(self._listed), MAX_ROWS)

    def entries(self, mask: np.ndarray) -> list[Entry]:
        """The menu. Each action keeps its key, unless there are too many to list them all."""
        actions = list(self._listed)
        if len(actions) > MAX_ROWS:
            actions = [action for action in actions if mask[action]]
        unused = (key for key in _FREE_KEYS if key not in self._own_keys.values())
        keys = itertools.chain(unused, itertools.repeat(""))
        return [
            Entry(
                action,
                self._own_keys.get(action) or next(keys),
                self._env.action_names[action],
                is_option=action >= self._n_primitives,
                is_available=bool(mask[action]),
            )
            for action in actions
        ]

    def action_of_key(self, key: str, entries: list[Entry]) -> int | None:
        keys = {entry.action: entry.key for entry in entries if entry.key} | self._own_keys
        return next((action for action in keys if keys[action] == key), None)

    def badges(self, entries: list[Entry]) -> list[tuple[int, str]]:
        """On a grid, the key of each option that can start, on a state of its subgoal."""
        badges = []
        for entry, states in self._subgoals(entries):
            assert isinstance(self._world, OnGrid)
            scene = self._world.scene
            middle = scene.middle_of(states)
            # A badge would hide a thing, which the menu names anyway.
            if all(thing.cell != self._world.cell_of(middle) for thing in scene.things):
                badges.append((middle, entry.key.upper()))
        return badges

    def action_at(self, cell: tuple[int, int], entries: list[Entry]) -> int | None:
        """The move on a cell of the board, or the option that goes to a cell of the grid."""
        world = self._world
        if not isinstance(world, OnGrid):
            return 3 * cell[0] + cell[1] if min(cell) >= 0 and max(cell) < 3 else None
        gaps = {
            entry.action: abs(world.scene.cells_of(states) - cell).max(axis=1).min()
            for entry, states in self._subgoals(entries)
        }
        near = [action for action in gaps if gaps[action] <= max(world.shape) // _BADGES_ACROSS]
        return min(near, key=gaps.__getitem__, default=None)

    def _subgoals(self, entries: list[Entry]) -> list[tuple[Entry, np.ndarray]]:
        """The options that can start on a grid, each with the states of its subgoal."""
        if not isinstance(self._world, OnGrid):
            return []
        found = []
        for entry in entries:
            if entry.is_option and entry.is_available:
                subgoal = self._env.actions.option_of(entry.action).subgoal
                if isinstance(subgoal, Table):
                    found.append((entry, states_where(subgoal, self._world.observations)))
        return [(entry, states) for entry, states in found if len(states)]
