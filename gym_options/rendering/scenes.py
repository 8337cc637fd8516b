"""What a picture shows, as plain data, and the colours that all pictures share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

Colour = tuple[int, int, int]
#: A state's number in a finite world, and the observation in any other.
State = Any

# The accents are Okabe and Ito's, which colour-blind readers can tell apart.
INK = (36, 43, 58)
WALL = (66, 77, 100)
PAPER = (250, 248, 243)
LINE = (226, 223, 214)
MUTED = (165, 174, 192)
WHITE = (255, 255, 255)
BLUE = (0, 114, 178)
SKY = (86, 180, 233)
GREEN = (0, 158, 115)
ORANGE = (230, 159, 0)
RED = (213, 94, 0)
PINK = (204, 121, 167)
#: Each shows up both on paper and on the caption bar.
OPTION_COLOURS = (ORANGE, SKY, PINK, GREEN, RED, BLUE)


def blend(base: Colour, accent: Colour, share: float) -> Colour:
    red, green, blue = (round(b + share * (a - b)) for b, a in zip(base, accent, strict=True))
    return red, green, blue


class Activity(NamedTuple):
    """A running option: its name, the states that it aims at, and those where it can start."""

    name: str
    subgoal: np.ndarray
    region: np.ndarray
    colour: Colour = ORANGE


class Moment(NamedTuple):
    state: State
    steps: int
    total_reward: float
    caption: str
    activity: Activity | None
    #: The states since the last decision, this one included.
    trail: Sequence[State]
    #: Short texts to show on states, such as the keys that fire options.
    badges: Sequence[tuple[int, str]] = ()
    #: Where the trail spans many decisions, the colour of each of its steps.
    trail_colours: Sequence[Colour] = ()


class Thing(NamedTuple):
    """Something in a cell that an episode changes."""

    #: "key", "door", "item", or "place" for a spot that a task has the agent visit.
    kind: str
    cell: tuple[int, int]
    name: str
    colour: Colour
    #: One character that stands for it in text.
    symbol: str
    #: What an item pays.
    reward: float = math.nan
    #: A key opens the doors that have the same `lock`.
    lock: str = ""


def names_taken(things: Sequence[Thing], gone: np.ndarray) -> tuple[str, ...]:
    """The different names among the things that are gone, doors apart."""
    pairs = zip(things, gone.tolist(), strict=True)
    return tuple(dict.fromkeys(x.name for x, is_gone in pairs if is_gone and x.kind != "door"))


class GridScene(NamedTuple):
    """A world on a grid. The first five arrays have the grid's shape."""

    walls: np.ndarray
    starts: np.ndarray
    goals: np.ndarray
    holes: np.ndarray
    #: The reward for entering a cell that has its own, and NaN elsewhere.
    rewards: np.ndarray
    wind: np.ndarray
    teleports: Sequence[tuple[tuple[int, int], tuple[int, int]]]
    #: The row and column of each floor cell, in reading order.
    cells: np.ndarray
    n_headings: int
    #: For each state, ``floor cell * n_headings + heading``, in quarter turns from up.
    poses: np.ndarray
    #: For each state, the number of the set of things that it has taken. Nothing taken is 0.
    stages: np.ndarray
    #: For each stage and thing, whether the thing is taken, open or visited.
    gone: np.ndarray
    things: Sequence[Thing] = ()
    #: Pairs of neighbouring cells that have a wall between them.
    thin_walls: Sequence[tuple[tuple[int, int], tuple[int, int]]] = ()

    def cells_of(self, states: np.ndarray | int) -> np.ndarray:
        """The row and column of one state or of many."""
        return self.cells[self.poses[states] // self.n_headings]

    def middle_of(self, states: np.ndarray) -> int:
        """The state that names or marks a place, such as the middle of a wide doorway."""
        _, one_for_each_pose = np.unique(self.poses[states], return_index=True)
        return int(states[one_for_each_pose[(len(one_for_each_pose) - 1) // 2]])

    def taken_in(self, stage: int) -> tuple[str, ...]:
        """The names of what the agent has taken or visited."""
        return names_taken(self.things, self.gone[stage])

    def __deepcopy__(self, memo: dict[int, object]) -> GridScene:
        return self


class PinballScene(NamedTuple):
    """Places and lengths are in the unit square."""

    polygons: Sequence[np.ndarray]
    #: The thickness of the wall around the board.
    wall: float
    starts: np.ndarray
    target: np.ndarray
    ball_radius: float
    target_radius: float


class Painter(Protocol):
    def draw(self, moment: Moment) -> np.ndarray: ...
