"""Options from each room to its doorways (Sutton, Precup and Singh, 1999)."""

from __future__ import annotations

import itertools

import gymnasium as gym
import numpy as np

from gym_options.envs.grid.world import GridWorld
from gym_options.interfaces.places import label_of
from gym_options.mdp.ragged import groups_of
from gym_options.options import Option
from gym_options.skills.doorways import find_rooms
from gym_options.skills.reaching import SubgoalProblem, plan_subgoal_options
from gym_options.tasks import as_env, read_gamma


def hallway_options(env: gym.Env | str) -> list[Option]:
    """Options from each room of a gridworld to each of its doorways (Sutton et al., 1999).

    An option can start in its room or at the room's other doorways, and stops on leaving the room.
    Goals are ignored, so the options serve any task on the same map. An option to a locked door
    can start only if the key is held or lies in the room, and then fetches the key on its way.

    Args:
        env: a gridworld or its id.

    Returns:
        The options, by room in reading order. A map with no doorway has none.

    Raises:
        ValueError: if the env is no gridworld.

    Examples:
        >>> from gym_options import hallway_options
        >>> hallway_options("gym_options/FourRooms-v0")[:2]
        [Option('room 1 to (3, 6)'), Option('room 1 to (6, 2)')]
    """
    env = as_env(env)
    world = env.unwrapped
    if not isinstance(world, GridWorld):
        raise ValueError(f"hallway_options needs a gridworld, not {type(world).__name__}")
    rooms, doors, pairs = find_rooms(world.rules.layout.walls)
    room_states = _states_by_number(world, rooms)
    door_states = _states_by_number(world, doors)

    problems = []
    for room, own in itertools.groupby(pairs.tolist(), key=lambda pair: pair[0]):
        exits = [door_states[door] for _, door in own]
        every_exit = np.sort(np.concatenate(exits))
        for subgoal in filter(len, exits):
            name = f"room {room} to {label_of(world, world.scene.middle_of(subgoal))}"
            # An agent that faces the wrong way in a doorway needs steps there to turn round.
            turns = world.n_headings > 1
            region = np.union1d(room_states[room], every_exit) if turns else room_states[room]
            problems.append(SubgoalProblem(name, subgoal, region, every_exit))
    planned = plan_subgoal_options(world.goalless_mdp, problems, read_gamma(env, None))
    return [option for option in planned if option is not None]


def _states_by_number(world: GridWorld, numbers: np.ndarray) -> list[np.ndarray]:
    """The states in each numbered part of the map. A part that no episode gets to has none."""
    groups = groups_of(world.states.per_state(numbers))
    return groups + [np.arange(0)] * (numbers.max() + 1 - len(groups))
