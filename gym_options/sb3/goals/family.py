"""The family that `train_goal_option` returns, and its file."""

from __future__ import annotations

from contextlib import closing

import numpy as np
import torch
from gymnasium import spaces

from gym_options.options.family import OptionFamily
from gym_options.options.markers import batched, marked
from gym_options.sb3.goals.seeker import GoalOf, GoalSeeker
from gym_options.sb3.network_files import Path, form_of, read_network, set_weights, write_network
from gym_options.skills.env_source import EnvSource, spare_env

_KIND = "goal options"


class GoalFamily(OptionFamily):
    """The options that `train_goal_option` has learned. ``family(goal)`` goes to that goal.

    Each option can start anywhere. It stops within the tolerance of its goal, or after `max_steps`
    steps. The policy is `batched` and draws nothing at random.

    Attributes:
        space: the `Box` of the goals that were achieved in training, widened by the tolerance.
        goals: (n, size), a spread of at most 10,000 of those goals. `check_options` tries these.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options.sb3 import GoalFamily, train_goal_option
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S."])
        >>> train_goal_option(env, float, tolerance=0.5, steps=500, seed=0).save("go_to.npz")
        >>> GoalFamily.load("go_to.npz", env, float).goals.tolist()
        [[0.0], [1.0]]
    """

    def __init__(self, seeker: GoalSeeker, goals: np.ndarray, max_steps: int, name: str) -> None:
        self._seeker = seeker
        self.goals = goals
        low = seeker.network.low.numpy() - seeker.tolerance
        high = seeker.network.high.numpy() + seeker.tolerance
        policy = marked(batched(seeker.act), reads_info=seeker.actions.reads_masks)
        arrived = seeker.has_arrived
        space = spaces.Box(low, high)
        super().__init__(space, policy, arrived, max_steps=max_steps, name=name, subgoal=arrived)

    def draw_parameter(self, random: np.random.Generator) -> np.ndarray:
        """One of `goals`. Much of the space may be out of reach, such as the inside of a wall."""
        return random.choice(self.goals)

    def save(self, path: Path) -> None:
        """Write the network and the settings to a file, which holds no code and no pickle."""
        seeker = self._seeker
        content = {
            "name": self.name,
            "max_steps": self.max_steps,
            "tolerance": seeker.tolerance,
            "net_arch": seeker.net_arch,
            "form": _form_of(seeker),
            "goals": self.goals.tolist(),
        }
        write_network(path, _KIND, content, seeker.network)

    @classmethod
    def load(cls, path: Path, env: EnvSource, goal_of: GoalOf) -> GoalFamily:
        """Read a file that `save` wrote.

        Args:
            path: the file.
            env, goal_of: as they were given to `train_goal_option`, since a file holds no code.

        Raises:
            ValueError: if the file is damaged or holds something else, or if the observations, the
                actions or the goals differ in size from those of the training.
        """
        content, arrays = read_network(path, _KIND)
        # Making a network draws its first weights, which must not move the program's generator.
        with closing(spare_env(env)) as spare, torch.random.fork_rng(devices=[]):
            seeker = GoalSeeker(spare, goal_of, content["tolerance"], content["net_arch"])
        if content["form"] != _form_of(seeker):
            raise ValueError(f"{path} was trained on {content['form']}, not on {_form_of(seeker)}")
        set_weights(seeker.network, arrays, path)
        goals = np.array(content["goals"], np.float32)
        return cls(seeker, goals, content["max_steps"], content["name"])


def _form_of(seeker: GoalSeeker) -> str:
    return (
        f"{form_of(seeker.observation_space)} observations, {form_of(seeker.actions.env_space)} "
        f"actions and goals of size {seeker.goal_size}"
    )
