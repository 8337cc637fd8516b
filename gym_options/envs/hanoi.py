"""The Towers of Hanoi, whose state graph is made of three copies of itself."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from gym_options.envs.drawn import PICTURE_MODES
from gym_options.envs.finite_env import FiniteMDPEnv
from gym_options.mdp import FiniteMDP
from gym_options.rendering import scenes
from gym_options.rendering.scenes import Moment
from gym_options.validation import as_count

#: 3¹² is the last power of three within the states that `from_rules` allows.
MAX_DISCS = 12
_POLES = ("left", "middle", "right")
_MOVES = {
    f"{_POLES[source]} to {_POLES[target]}": (source, target)
    for source, target in itertools.permutations(range(len(_POLES)), 2)
}
# In pixels: the room for one pole, the height of a disc with the gap above it, and the rest.
_POLE_ROOM = 160
_DISC_PITCH = 24
_GAP = 2
_MARGIN = 24
_ROD_RADIUS = 4
_SMALLEST_RADIUS = 18
_LARGEST_RADIUS = 72

#: The pole of each disc, from the smallest disc to the largest.
Label = tuple[int, ...]


class Hanoi(FiniteMDPEnv):
    """The Towers of Hanoi, as ``gym.make("gym_options/Hanoi-v0")`` makes it.

    All discs start on the left pole, and the episode ends when all are on the right pole. Each of
    the six actions, such as "left to middle", moves the top disc of one pole to another. A move
    from an empty pole, or onto a smaller disc, changes nothing. Every move pays −1.

    A state's label gives the pole of each disc, from the smallest disc to the largest, with 0 for
    left, 1 for middle and 2 for right. There are 3ⁿ states, and the best plan has 2ⁿ − 1 moves.

    Args:
        discs: how many, from 1 to 12.
        gamma: the discount that wrappers, planners and learners take by default.
        render_mode: None, "human", "rgb_array", "rgb_array_list" or "ansi".

    Raises:
        ValueError: if `discs` is outside that range.

    Examples:
        >>> from gym_options import Hanoi, solve
        >>> round(solve(Hanoi(discs=3)).start_value)
        -7
    """

    metadata: dict[str, Any] = {"render_modes": PICTURE_MODES, "render_fps": 3}  # noqa: RUF012

    def __init__(self, discs: int = 4, gamma: float = 1.0, render_mode: str | None = None) -> None:
        discs = as_count("discs", discs)
        if discs > MAX_DISCS:
            raise ValueError(f"discs is {discs}, past the limit of {MAX_DISCS}")
        mdp = FiniteMDP.from_rules((0,) * discs, _outcomes, terminal=(2,) * discs)
        super().__init__(mdp, gamma, render_mode, draw=draw_hanoi)

    def _text(self, moment: Moment) -> str:
        poles: Any = self._label(moment.state)
        piles = (" ".join(str(disc + 1) for disc in _pile(poles, pole)) for pole in range(3))
        return "\n".join(
            f"{name:>6} | {pile}".rstrip() for name, pile in zip(_POLES, piles, strict=True)
        )


def draw_hanoi(poles: Label) -> np.ndarray:
    ground = _MARGIN + (len(poles) + 1) * _DISC_PITCH
    picture = np.full((ground + _MARGIN, len(_POLES) * _POLE_ROOM, 3), scenes.PAPER, np.uint8)
    picture[ground:] = scenes.WALL
    radii = np.linspace(_LARGEST_RADIUS, _SMALLEST_RADIUS, len(poles)).astype(int)[::-1]
    for pole in range(len(_POLES)):
        middle = pole * _POLE_ROOM + _POLE_ROOM // 2
        picture[_MARGIN:ground, middle - _ROD_RADIUS : middle + _ROD_RADIUS] = scenes.MUTED
        for height, disc in enumerate(_pile(poles, pole), 1):
            top = ground - height * _DISC_PITCH
            colour = scenes.OPTION_COLOURS[disc % len(scenes.OPTION_COLOURS)]
            rows = slice(top, top + _DISC_PITCH - _GAP)
            picture[rows, middle - radii[disc] : middle + radii[disc]] = colour
    return picture


def _pile(poles: Label, pole: int) -> list[int]:
    """The discs on a pole, from the bottom up."""
    return [disc for disc in reversed(range(len(poles))) if poles[disc] == pole]


def _outcomes(poles: Label) -> dict[str, list[tuple[int, Label, int]]]:
    # An empty pole counts as holding a disc that is larger than any.
    tops = [poles.index(pole) if pole in poles else len(poles) for pole in range(len(_POLES))]
    outcomes = {}
    for action, (source, target) in _MOVES.items():
        disc = tops[source]
        after = (*poles[:disc], target, *poles[disc + 1 :]) if disc < tops[target] else poles
        outcomes[action] = [(1, after, -1)]
    return outcomes
