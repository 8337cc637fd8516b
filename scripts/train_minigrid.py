"""Solve Minigrid's DoorKey with options that go to the key, the door and the goal."""

import gymnasium as gym
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import DIR_TO_VEC, OBJECT_TO_IDX
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

from gym_options import OptionWrapper, subgoal_option
from gym_options.sb3 import PPO, evaluate_policy, make_vec_env

AGENT, KEY, DOOR, GOAL, EMPTY = map(OBJECT_TO_IDX.get, ("agent", "key", "door", "goal", "empty"))
STEPS = [tuple(step.tolist()) for step in DIR_TO_VEC]


def pose(grid):
    x, y = np.argwhere(grid[:, :, 0] == AGENT)[0].tolist()
    return x, y, int(grid[x, y, 2])


def faces(grid, thing):
    x, y, heading = pose(grid)
    return grid[x + STEPS[heading][0], y + STEPS[heading][1], 0] == thing


def first_step(grid, thing):
    """The first action of a shortest way to face `thing`, or None if there is no way."""
    cells, start = grid.tolist(), pose(grid)
    queue, seen = [(start, None)], {start}
    for (x, y, heading), first in queue:
        ahead = x + STEPS[heading][0], y + STEPS[heading][1]
        kind, _, closed = cells[ahead[0]][ahead[1]]
        if kind == thing:
            return first
        moves = {Actions.left: (x, y, (heading - 1) % 4), Actions.right: (x, y, (heading + 1) % 4)}
        if kind in (EMPTY, AGENT) or (kind == DOOR and not closed):
            moves[Actions.forward] = (*ahead, heading)
        for action, after in moves.items():
            if after not in seen:
                seen.add(after)
                queue.append((after, int(action) if first is None else first))
    return None


def go_to(env, thing, name):
    return subgoal_option(
        env, lambda grid: faces(grid, thing), policy=lambda grid: first_step(grid, thing), name=name
    )


def features(grid):
    """What the agent faces, whether the key is still lying there, and whether the door is shut."""
    shut = ((grid[:, :, 0] == DOOR) & (grid[:, :, 2] > 0)).any()
    return np.float32([*(faces(grid, x) for x in (KEY, DOOR, GOAL)), KEY in grid[:, :, 0], shut])


def make_env():
    env = ImgObsWrapper(FullyObsWrapper(gym.make("MiniGrid-DoorKey-8x8-v0")))
    options = [
        go_to(env, KEY, "go to key"),
        go_to(env, DOOR, "go to door"),
        go_to(env, GOAL, "go to goal"),
    ]
    # The options read the whole grid, so the agent's smaller view goes outside them.
    env = OptionWrapper(env, options, gamma=0.97)
    return gym.wrappers.TransformObservation(env, features, gym.spaces.Box(0, 1, (5,)))


model = PPO(
    "MlpPolicy", make_vec_env(make_env, 8), n_steps=64, batch_size=128, learning_rate=3e-3, seed=0
)
model.learn(10_000)

score, _ = evaluate_policy(model, make_vec_env(make_env, 10, seed=1), n_eval_episodes=100)
print(f"score {score:.3f} over 100 episodes")
