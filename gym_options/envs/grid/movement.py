"""Where each action can take the agent on a grid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gym_options.validation import as_distributions, as_probability, check_choice

#: The chance of going another way, or the chances of "forward", "left", "right", "back" and "stay".
Slip = float | Mapping[str, float]

#: The change of row and column for each direction: clockwise from up, and then the diagonals.
STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1))
_ACTION_NAMES: dict[str, tuple[str, ...]] = {
    "four": ("up", "right", "down", "left"),
    "king": ("up", "right", "down", "left", "up-right", "down-right", "down-left", "up-left"),
    "turn": ("turn left", "turn right", "forward"),
}
_QUARTER_TURNS = {"forward": 0, "right": 1, "back": 2, "left": 3}


@dataclass(frozen=True)
class Movement:
    """An *effect* is what really happens: one of the directions, staying, or a turn."""

    action_names: tuple[str, ...]
    n_directions: int
    n_headings: int
    #: For each action, the effects that it can have and their probabilities.
    effects: tuple[dict[int, float], ...]

    @property
    def stay(self) -> int:
        return self.n_directions

    @property
    def possible_effects(self) -> list[int]:
        """The effects that some action can have."""
        return sorted({effect for chances in self.effects for effect in chances})

    def directions_of(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """For each state and action, the position in `STEPS` that it aims for, or -1 for none."""
        if self.n_headings == 1:
            return np.where(actions < self.n_directions, actions, -1)
        is_forward = actions == self.action_names.index("forward")
        return np.where(is_forward, states % self.n_headings, -1)


def read_movement(moves: str, noop: bool, slip: Slip) -> Movement:
    check_choice("moves", moves, _ACTION_NAMES)
    n_directions = 8 if moves == "king" else 4
    stay = n_directions
    if moves == "turn":
        effects = [{stay + 1: 1.0}, {stay + 2: 1.0}, _slips(0, n_directions, slip)]
    else:
        effects = [_slips(direction, n_directions, slip) for direction in range(n_directions)]
    names = _ACTION_NAMES[moves]
    if noop:
        names += ("wait",)
        effects.append({stay: 1.0})
    n_headings = 4 if moves == "turn" else 1
    return Movement(names, n_directions, n_headings, tuple(effects))


def _slips(direction: int, n_directions: int, slip: Slip) -> dict[int, float]:
    if isinstance(slip, Mapping):
        for key in slip:
            check_choice("a key of slip", key, (*_QUARTER_TURNS, "stay"))
        given = {key: as_probability(f"slip[{key!r}]", value) for key, value in slip.items()}
        given.setdefault("forward", max(0.0, 1 - sum(given.values())))
        # A straight direction turns into a straight one, and a diagonal into a diagonal.
        first = direction - direction % 4
        effect_of = {key: first + (direction + n) % 4 for key, n in _QUARTER_TURNS.items()}
        effect_of["stay"] = n_directions
        effects = [effect_of[key] for key in given]
        chances = as_distributions("slip", list(given.values())).tolist()
    else:
        slip = as_probability("slip", slip)
        effects = [direction, *(other for other in range(n_directions) if other != direction)]
        chances = [1 - slip] + [slip / (n_directions - 1)] * (n_directions - 1)
    return {effect: chance for effect, chance in zip(effects, chances, strict=True) if chance > 0}


def destinations(
    walls: np.ndarray, closed: Sequence[tuple[int, int]], wind: np.ndarray, movement: Movement
) -> tuple[np.ndarray, np.ndarray]:
    """For each pose and effect, the next pose and whether it hit a wall, a door or the edge."""
    width = walls.shape[1] + 2
    blocked = np.pad(walls, 1, constant_values=True).ravel()
    number = (np.cumsum(~blocked) - 1).astype(np.int32)
    here = np.flatnonzero(~blocked)
    for row, column in closed:
        blocked[(row + 1) * width + column + 1] = True
    push = wind[here % width - 1]
    windy = np.flatnonzero(push)

    reached = []
    bumped = []
    for down, right in (*STEPS[: movement.n_directions], (0, 0)):
        there = here + down * width + right
        # Two walls that touch at a corner leave no gap.
        hit = blocked[there] | (blocked[here + down * width] & blocked[here + right])
        there = np.where(hit, here, there)
        there[windy] = _blown(blocked, width, here[windy], right, down - push[windy])
        reached.append(number[there])
        bumped.append(hit)
    cells = np.stack(reached, axis=1)
    hits = np.stack(bumped, axis=1)
    if movement.n_headings == 1:
        return cells, hits

    # Directions are now relative to the heading, and two more effects are the turns.
    heading = np.arange(4, dtype=np.int32)[:, None]
    absolute = np.hstack([(heading + np.arange(4)) % 4, np.full((4, 3), movement.stay)])
    facing = (heading + np.array([0, 0, 0, 0, 0, -1, 1], np.int32)) % 4
    n_effects = absolute.shape[1]
    states = cells[:, absolute] * 4 + facing
    return states.reshape(-1, n_effects), hits[:, absolute].reshape(-1, n_effects)


def _blown(
    blocked: np.ndarray, width: int, here: np.ndarray, right: int, down: np.ndarray
) -> np.ndarray:
    """Go sideways, then along the column by the move and the wind together, until a wall."""
    here = np.where(blocked[here + right], here, here + right)
    for step in range(int(abs(down).max(initial=0))):
        there = here + np.sign(down) * width * (step < abs(down))
        here = np.where(blocked[there], here, there)
    return here
