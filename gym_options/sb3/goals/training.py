"""Q-learning of every goal from every step."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import torch
from stable_baselines3.common.utils import polyak_update
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import trange

from gym_options.sb3.goals.experience import HindsightReplay, Places, Steps
from gym_options.sb3.goals.family import GoalFamily
from gym_options.sb3.goals.practice import Practice
from gym_options.sb3.goals.seeker import GoalOf, GoalSeeker
from gym_options.skills.env_source import EnvSource, spare_envs
from gym_options.validation import as_count, as_number

_BATCH_SIZE = 256
# How fast the target network follows. Values spread by about one step in 1 / this many updates.
_TARGET_RATE = 0.2
# An action's target is lowered by this share of its gap to the best one (advantage learning:
# Bellemare et al., 2016). The gaps would otherwise be smaller than the network's errors.
_GAP_WEIGHT = 0.7
# Enough to tell a policy that fails from one that works.
_TEST_ATTEMPTS = 32
_LEAST_ARRIVAL_RATE = 0.5


def train_goal_option(
    env: EnvSource,
    goal_of: GoalOf,
    *,
    tolerance: float,
    steps: int,
    seed: int | None = None,
    max_steps: int = 100,
    n_envs: int = 32,
    net_arch: Sequence[int] = (128, 128),
    learning_rate: float = 5e-3,
    name: str = "to",
    progress: bool = True,
) -> GoalFamily:
    """Learn one family of options that goes to any goal, on an env that needs no model.

    The agent sets itself goals among those that it has achieved so far. Each step is replayed for
    other goals too, so an attempt that fails still teaches how to get to where it went
    (Andrychowicz et al., 2017). The learner is double DQN for `Discrete` actions and DDPG for a
    `Box`, on the CPU. It ignores the env's rewards, and honours its action masks. It keeps the last
    million steps, or as many as fit in 1 GB, which for large images is only some thousands.

    Args:
        env: an env, its id or a function that makes one. The training runs in copies, without any
            options that the env has.
        goal_of: gives the number or the vector that an observation achieves, such as its position.
        tolerance: an option has arrived when ``goal_of(observation)`` is within this Euclidean
            distance of its goal. Scale the parts of a goal so that one distance suits them all.
        steps: how long to train, in primitive steps, rounded up to a multiple of `n_envs`. The
            result is then tested on about 32 further attempts.
        seed: for the envs and the learner.
        max_steps: an option that has not arrived stops after so many steps. γ follows it.
        n_envs: how many copies to train in. One update follows each step of them all, so with
            fewer copies the same steps teach more and take longer.
        net_arch: the widths of the network's hidden layers.
        learning_rate: at the start. It falls to 0 over the training.
        name: the options are named by it and their goal.
        progress: whether to show a progress bar.

    Returns:
        The family, which has `save` and `load`. After Ctrl-C it holds what has been learned.

    Raises:
        ValueError: if the actions are neither `Discrete` nor a bounded `Box`, or if `goal_of` does
            not give finite numbers.

    Warns:
        UserWarning: if fewer than half of the attempts in the test arrive, and after Ctrl-C.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper
        >>> from gym_options.sb3 import train_goal_option
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S.."], observation="coordinates")
        >>> go_to = train_goal_option(world, lambda cell: cell, tolerance=0.5, steps=1500, seed=0)
        >>> env = OptionWrapper(world, [go_to], primitives=False)
        >>> _ = env.reset()
        >>> env.step([0, 2])[0].tolist()
        [0, 2]
    """
    n_envs = as_count("n_envs", n_envs)
    rounds = math.ceil(as_count("steps", steps) / n_envs)
    max_steps = as_count("max_steps", max_steps)
    if as_number("learning_rate", learning_rate) <= 0:
        raise ValueError(f"learning_rate must be above 0, not {learning_rate}")
    random = np.random.default_rng(None if seed is None else as_count("seed", seed, minimum=0))
    with ExitStack() as stack:
        envs = [stack.enter_context(x) for x in spare_envs(env, n_envs, goal_of)]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(random.integers(2**31)))
            seeker = GoalSeeker(envs[0], goal_of, tolerance, net_arch)
        places = Places(seeker.tolerance, seeker.goal_size, random)
        practice = Practice(envs, seeker, places, max_steps, random)
        replay = HindsightReplay(rounds, max_steps, places, random)
        gamma = math.exp(-seeker.network.discount_exponent / max_steps)
        learner = _Learner(seeker, gamma, learning_rate, rounds, random)
        try:
            for _ in trange(rounds, unit_scale=n_envs, unit="step", delay=1, disable=not progress):
                replay.add(practice.explore())
                learner.update(*replay.sample(_BATCH_SIZE))
            _warn_of_failures(practice, n_envs, steps)
        except KeyboardInterrupt:
            warnings.warn("Ctrl-C ended the training, so the options are untested", stacklevel=2)
    return GoalFamily(seeker, places.goals.copy(), max_steps, name)


def _warn_of_failures(practice: Practice, n_envs: int, steps: int) -> None:
    rate = np.mean([practice.arrival_rate() for _ in range(0, _TEST_ATTEMPTS, n_envs)])
    if rate < _LEAST_ARRIVAL_RATE:
        warnings.warn(
            f"after {steps:,} steps only {rate:.0%} of the attempts reach their goal: give "
            "the training more steps, a wider tolerance or a higher max_steps",
            stacklevel=3,
        )


class _Learner:
    """Arriving pays 1 and ends the task, so a value is a chance, and is fitted as one."""

    def __init__(
        self,
        seeker: GoalSeeker,
        gamma: float,
        learning_rate: float,
        n_updates: int,
        random: np.random.Generator,
    ) -> None:
        self._seeker = seeker
        self._gamma = gamma
        self._random = random
        self._network = seeker.network
        self._target = copy.deepcopy(seeker.network)
        self._optimiser = torch.optim.Adam(self._network.parameters(), learning_rate, fused=True)
        self._schedule = torch.optim.lr_scheduler.LinearLR(self._optimiser, 1, 0, n_updates)

    def update(self, steps: Steps, goals: np.ndarray) -> None:
        network = self._network
        goals = self._blurred(goals)
        features = self._seeker.features(steps.before, goals)
        actions = torch.from_numpy(steps.actions)
        values, gaps = network.values_and_gaps(
            features, actions, torch.from_numpy(steps.before.masks)
        )
        targets = self._targets(steps, goals) - _GAP_WEIGHT * gaps
        loss = binary_cross_entropy_with_logits(values, targets.clamp(min=0))
        self._optimiser.zero_grad()
        (loss + network.actor_loss(features)).backward()
        self._optimiser.step()
        self._schedule.step()
        polyak_update(network.parameters(), self._target.parameters(), _TARGET_RATE)

    def _blurred(self, goals: np.ndarray) -> np.ndarray:
        """Moved within the tolerance, since a controller also asks for goals between the cells."""
        directions = self._random.normal(size=goals.shape)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        distances = self._random.uniform(0, self._seeker.tolerance, (len(goals), 1))
        return goals + distances * directions

    @torch.no_grad()
    def _targets(self, steps: Steps, goals: np.ndarray) -> torch.Tensor:
        network = self._network
        features = self._seeker.features(steps.after, goals)
        best = network.actions(network.preferences(features), torch.from_numpy(steps.after.masks))
        later = self._gamma * self._target.values(features, best).sigmoid()
        later[torch.from_numpy(steps.terminated)] = 0
        later[torch.from_numpy(self._seeker.are_near(steps.after.achieved, goals))] = 1
        return later
