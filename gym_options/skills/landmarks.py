"""Options that go to the places which a world has names for."""

from __future__ import annotations

import warnings
from collections.abc import Mapping

import gymnasium as gym
import numpy as np

from gym_options.envs.grid.states import GridStates
from gym_options.envs.grid.world import GridWorld
from gym_options.envs.taxi import TAXI_SIZE, taxi_landmarks
from gym_options.interfaces.worlds import FiniteWorld
from gym_options.mdp import FiniteMDP
from gym_options.mdp.graphs import can_reach, matrix_of
from gym_options.options import Option
from gym_options.skills.reaching import SubgoalProblem, plan_subgoal_options
from gym_options.skills.subgoals import DEFAULT_GAMMA
from gym_options.tasks import as_env, read_gamma, read_model, without_options


def landmark_options(env: gym.Env | str) -> list[Option]:
    """An option to each landmark of a world.

    The landmarks are a map's keys, doors and items, the `landmarks=` of a `FiniteMDPEnv` or a
    gridworld, Office's seven places, or Taxi's four (Dietterich, 2000). Each option maximises the
    discounted chance of arriving, so it keeps away from holes and from all else that would end the
    episode first. It stops at the landmark, and cannot start where it could never arrive.

    An option to a key or an item can start only while that thing is still there. No option to a
    thing can start while a locked door bars the way, so the option to a door waits for its key.

    Args:
        env: the env or its id.

    Returns:
        The options, named as in "to red key". A map's things come first, in reading order. A
        landmark that no state leads to gets a warning in place of an option.

    Raises:
        ValueError: if the world has no landmarks.
        NoModelError: if the env has no model to plan with.

    Examples:
        >>> from gym_options import GridWorld, landmark_options
        >>> world = GridWorld(["k.S.D.G"], legend={"k": ("key", "red"), "D": ("door", "red")})
        >>> landmark_options(world)
        [Option('to red key'), Option('to red door')]
        >>> [option.name for option in landmark_options("TaxiOptions")]
        ['to red', 'to green', 'to yellow', 'to blue']
    """
    env = as_env(env)
    mdp = read_model(without_options(env))
    world = env.unwrapped
    landmarks = _landmarks_of(world, mdp)
    regions = _regions_of_things(world.states) if isinstance(world, GridWorld) else {}
    everywhere = np.arange(mdp.n_states)
    problems = [
        SubgoalProblem(f"to {name}", states, regions.get(name, everywhere))
        for name, states in landmarks.items()
    ]
    gamma = read_gamma(env, None, DEFAULT_GAMMA)
    planned = dict(zip(landmarks, plan_subgoal_options(mdp, problems, gamma), strict=True))
    if lost := [name for name, option in planned.items() if option is None]:
        warnings.warn(
            f"no state leads to these landmarks, which get no option: {lost}", stacklevel=2
        )
    return [option for option in planned.values() if option is not None]


def _landmarks_of(world: gym.Env, mdp: FiniteMDP) -> Mapping[str, np.ndarray]:
    if isinstance(world, FiniteWorld) and world.landmarks:
        return world.landmarks
    if not isinstance(world, FiniteWorld) and (mdp.n_states, mdp.n_actions) == TAXI_SIZE:
        return taxi_landmarks()
    raise ValueError(
        f"this {type(world).__name__} has no landmarks: give it landmarks={{name: states}}, or "
        "put keys, doors or items in its map with legend="
    )


def _regions_of_things(states: GridStates) -> dict[str, np.ndarray]:
    """For each thing, the states where it is not yet taken and no locked door bars the way."""
    if not states.things:
        return {}
    reached, _, table_of_stage = states.moves_by_doors()
    reached = reached.take(states.rules.movement.possible_effects, axis=2)
    # A node is a set of closed doors with a pose, and no edge leads from one set to another.
    nodes = np.arange(reached[:, :, 0].size).reshape(reached.shape[:2])
    targets = (reached + nodes[:, :1, None]).ravel()
    sources = nodes.repeat(reached.shape[2])
    graph = matrix_of(np.ones(len(sources)), sources, targets, (nodes.size, nodes.size))
    node_of_state = nodes[table_of_stage[states.stages], states.poses]

    regions = {}
    poses = states.rules.poses_at([thing.cell for thing in states.things])
    for number, thing in enumerate(states.things):
        is_there = np.zeros(nodes.shape, bool)
        is_there[:, poses[number]] = True
        is_inside = can_reach(graph, is_there.ravel())[node_of_state]
        if thing.kind != "door":
            is_inside &= ~states.gone[states.stages, number]
        regions[thing.name] = np.flatnonzero(is_inside)
    return regions
