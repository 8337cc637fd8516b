"""The worlds that plots can lay out on a grid: our own, and Gymnasium's toy-text ones."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from gym_options.envs.grid.on_grid import OnGrid
from gym_options.envs.taxi import Taxi, taxi_landmarks
from gym_options.mdp import FiniteMDP
from gym_options.rendering import scenes
from gym_options.rendering.scenes import GridScene, Thing

#: The name of one thing that the agent holds, or the names of all of them.
Holding = str | Collection[str]

# Directions are positions in the `STEPS` of a gridworld.
_UP, _RIGHT, _DOWN, _LEFT = range(4)
NO_MOVE = -1
_CLIFF_REWARD = -100
_TAXI_COLOURS = (scenes.RED, scenes.GREEN, scenes.ORANGE, scenes.BLUE)
_LISTED_HOLDINGS = 4


class GridMap:
    """A world as a plot sees it. A *stage* is one holding, and gets a panel of its own.

    Attributes:
        directions: for each heading and primitive, where it aims, or `NO_MOVE`.
        letters: for each primitive that is drawn as a letter, the letter and its meaning.
        is_hollow: for each floor cell, whether it has no value to show, as a goal has none.
    """

    def __init__(self, scene: GridScene, mdp: FiniteMDP, directions: np.ndarray | list[int]):
        self.scene = scene
        self.mdp = mdp
        self.directions = np.atleast_2d(directions)
        self.letters: dict[int, tuple[str, str]] = {}
        self.is_hollow = (scene.goals | scene.holes)[~scene.walls]

    @cached_property
    def stages(self) -> np.ndarray:
        """The stages in which the agent acts, those with the least taken first."""
        live = np.unique(self.scene.stages[~self.mdp.terminal])
        return live[np.argsort(self.scene.gone[live].sum(axis=1), kind="stable")]

    def rewards_of_entering(self) -> np.ndarray:
        """The scene's rewards, and what the model pays for entering a goal or a hole."""
        scene = self.scene
        outcomes = self.mdp.outcomes
        pays = outcomes.terminated & (outcomes.reward != 0)
        paid = np.full(scene.walls.shape, np.nan)
        paid[tuple(scene.cells_of(outcomes.next_state[pays]).T)] = outcomes.reward[pays]
        return np.where((scene.goals | scene.holes) & np.isnan(scene.rewards), paid, scene.rewards)

    def names_in(self, stage: int) -> tuple[str, ...]:
        return self.scene.taken_in(stage)

    def title_of(self, stage: int) -> str:
        taken = self.names_in(stage)
        items = [x.name for x in self.scene.things if x.kind == "item" and x.name in taken]
        if len(items) > 1:  # The panel shows which items are left.
            taken = (*(name for name in taken if name not in items), f"{len(items)} items")
        names = ", ".join(taken)
        if any(thing.kind == "place" for thing in self.scene.things):
            return f"after {names}" if names else "at first"
        return f"holding {names or 'nothing'}"

    def stage_holding(self, holding: Holding) -> int:
        is_many = isinstance(holding, Collection) and not isinstance(holding, str)
        wanted = set(holding) if is_many else {holding}
        for stage in self.stages.tolist():
            if set(self.names_in(stage)) == wanted:
                return stage
        known = ", ".join(str(list(self.names_in(x))) for x in self.stages[:_LISTED_HOLDINGS])
        more = ", …" if len(self.stages) > _LISTED_HOLDINGS else ""
        raise ValueError(f"holding={holding!r} never occurs: the holdings are {known}{more}")


class _TaxiMap(GridMap):
    """A stage is the passenger's place and destination."""

    def __init__(self, mdp: FiniteMDP) -> None:
        taxi = TaxiEnv()
        self._places = list(taxi_landmarks())
        decoded = np.array([[*taxi.decode(state)] for state in range(mdp.n_states)])
        rows, columns, passenger, destination = decoded.T
        n_rows, n_columns, *self._stage_shape = decoded.max(axis=0) + 1
        waits_at, goes_to = np.indices(self._stage_shape).reshape(2, -1, 1)
        places = np.arange(len(self._places))
        letters = [name[0].upper() for name in self._places]
        things = [
            Thing(kind, cell, letter, colour, letter)
            for kind in ("place", "passenger", "destination")
            for letter, cell, colour in zip(letters, taxi.locs, _TAXI_COLOURS, strict=True)
        ]
        is_never_gone = np.zeros((len(waits_at), len(places)), bool)
        # Between the cells of Gymnasium's text map, "|" is a wall.
        walls = np.argwhere(taxi.desc[1:-1, 2:-2:2] == b"|").tolist()
        scene = _open_scene((n_rows, n_columns))._replace(
            poses=rows * n_columns + columns,
            stages=passenger * len(places) + destination,
            gone=np.hstack([is_never_gone, waits_at != places, goes_to != places]),
            things=things,
            thin_walls=[((row, column), (row, column + 1)) for row, column in walls],
        )
        super().__init__(scene, mdp, [_DOWN, _UP, _RIGHT, _LEFT, NO_MOVE, NO_MOVE])
        self.letters = {4: ("P", "pick up"), 5: ("D", "drop off")}
        # With the passenger at the destination, the episode is over.
        self.stages = np.flatnonzero(waits_at != goes_to)

    def names_in(self, stage: int) -> tuple[str, ...]:
        passenger, destination = np.unravel_index(stage, self._stage_shape)
        places = self._places
        where = f"at {places[passenger]}" if passenger < len(places) else "on board"
        return f"passenger {where}", f"destination {places[destination]}"

    def title_of(self, stage: int) -> str:
        return ", ".join(self.names_in(stage))


def has_map(env: gym.Env) -> bool:
    return isinstance(env.unwrapped, (OnGrid, Taxi, TaxiEnv, FrozenLakeEnv, CliffWalkingEnv))


def map_of(env: gym.Env) -> GridMap:
    world = env.unwrapped
    if not has_map(env):
        raise ValueError(
            "this plot is for gridworlds, FrozenLake, CliffWalking and Taxi, not "
            f"{type(world).__name__}. plot_mdp draws any small model"
        )
    if isinstance(world, OnGrid):
        headings, actions = np.indices((world.n_headings, world.nA))
        return GridMap(world.scene, world.mdp, world.movement.directions_of(headings, actions))
    mdp = FiniteMDP.from_env(world)
    if isinstance(world, FrozenLakeEnv):
        symbols = np.asarray(world.desc)
        scene = _open_scene(symbols.shape)._replace(
            starts=symbols == b"S", goals=symbols == b"G", holes=symbols == b"H"
        )
        return GridMap(scene, mdp, [_LEFT, _DOWN, _RIGHT, _UP])
    if isinstance(world, CliffWalkingEnv):
        return _cliff_map(world.shape, mdp)
    return _TaxiMap(mdp)


def _cliff_map(shape: tuple[int, ...], mdp: FiniteMDP) -> GridMap:
    scene = _open_scene(shape)
    scene.starts[-1, 0] = True
    scene.goals[-1, -1] = True
    scene.rewards[-1, 1:-1] = _CLIFF_REWARD
    cliff = GridMap(scene, mdp, [_UP, _RIGHT, _DOWN, _LEFT])
    # A step into the cliff leads back to the start, so the agent is never there.
    cliff.is_hollow |= ~np.isnan(scene.rewards).ravel()
    return cliff


def _open_scene(shape: tuple[int, ...]) -> GridScene:
    """A grid with nothing in it, and a state for each cell."""
    cells = np.argwhere(np.ones(shape))
    return GridScene(
        walls=np.zeros(shape, bool),
        starts=np.zeros(shape, bool),
        goals=np.zeros(shape, bool),
        holes=np.zeros(shape, bool),
        rewards=np.full(shape, np.nan),
        wind=np.zeros(shape[1], int),
        teleports=[],
        cells=cells,
        n_headings=1,
        poses=np.arange(len(cells)),
        stages=np.zeros(len(cells), int),
        gone=np.zeros((1, 0), bool),
    )
