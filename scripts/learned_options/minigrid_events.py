"""Minigrid as every agent of the table sees it: the partial view, and events in the info."""

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np

from gym_options import with_info

# A cell's kind, plus 10 times its state: empty, wall, key, goal, and open, shut and locked door.
PLANES = np.arange(30)[:, None] == [1, 2, 5, 8, 4, 14, 24]
SUBGOALS = {
    "key": with_info(lambda _, info: info["has_key"]),
    "door": with_info(lambda _, info: info["event"] == "door"),
    "goal": with_info(lambda _, info: info["event"] == "goal"),
}


class Events(gym.Wrapper):
    """Shows the view as planes, and names in ``info["event"]`` what has just happened.

    Each key and each door counts once, or an agent would shut a door to open it again. An option
    cannot see whether a key has been held before, so its subgoal is ``info["has_key"]``.
    """

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.MultiBinary(7 * 7 * PLANES.shape[1])
        self.world = env.unwrapped

    def reset(self, **arguments):
        observation, _ = self.env.reset(**arguments)
        self.counted = set()
        return planes(observation), {"event": None, "has_key": False}

    def step(self, action):
        action = int(action)  # Minigrid compares NumPy's integers with its actions very slowly.
        observation, reward, terminated, truncated, _ = self.env.step(action)
        event = "goal" if reward > 0 else self.first_use(action)
        info = {"event": event, "has_key": self.world.carrying is not None}
        return planes(observation), reward, terminated, truncated, info

    def first_use(self, action):
        thing = self.world.carrying
        if action == self.world.actions.toggle:
            ahead = self.world.grid.get(*self.world.front_pos)
            thing = ahead if ahead and ahead.type == "door" and ahead.is_open else None
        if thing is None or thing in self.counted:
            return None
        self.counted.add(thing)
        return thing.type


def planes(observation):
    view = observation["image"]
    return PLANES.take(view[..., 0] + 10 * view[..., 2], axis=0).ravel().view(np.int8)
