"""The buffer of the off-policy agents, whose samples have discounts and masks."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Discrete, flatdim
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.vec_env import VecNormalize

from gym_options.sb3.decisions import DecisionOutcomes
from gym_options.sb3.infos import optional_values_of, values_of

# Drawing again is cheaper than listing what may be drawn, unless nearly all is left out.
_MAX_REDRAWS = 20


class ReplaySamples(NamedTuple):
    """SB3's fields, and the actions that the target may maximise over."""

    observations: PyTorchObs
    actions: torch.Tensor
    next_observations: PyTorchObs
    dones: torch.Tensor
    rewards: torch.Tensor
    discounts: torch.Tensor
    next_masks: torch.Tensor | None


class OptionReplayBuffer(ReplayBuffer):
    """SB3's replay buffer, with each decision's discount and the mask of the state that it reached.

    A `replay_buffer_class` of your own must derive from it, or from `DictOptionReplayBuffer`, if
    the env has options or masks. Its samples must keep their discounts and masks. Those of
    `HerReplayBuffer` do not, so it is refused there. It takes the arguments of `ReplayBuffer`.

    Attributes:
        n_steps: how many decisions a sample spans at most. The agent sets it.
        gamma: the discount of every decision, or None if the infos give it. The agent sets it.
        stored_gamma: the γ of which `discounts` are powers, or None if that is not known.
        discounts: γᵏ for each position and env.
        next_masks: None, or the masks of the states that were reached.
        is_left_out: the decisions that are never sampled, because a time limit cut them short.
        repeats: the decisions that were cut short, and are bootstrapped from their own value.
        continues: whether the next position holds the next decision of the same episode.

    Examples:
        >>> from gym_options.sb3 import DQN
        >>> model = DQN("MlpPolicy", "CartPole-v1", gamma=0.5, buffer_size=9, device="cpu").learn(4)
        >>> model.replay_buffer.sample(2).discounts.tolist()
        [[0.5], [0.5]]
    """

    n_steps = 1
    gamma: float | None = None
    stored_gamma: float | None = None
    _is_mid_episode = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        shape = self.buffer_size, self.n_envs
        self.discounts = np.zeros(shape, np.float32)
        self.next_masks: np.ndarray | None = None
        self.is_left_out = np.zeros(shape, bool)
        self.repeats = np.zeros(shape, bool)
        self.continues = np.zeros(shape, bool)

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: Any) -> None:
        """Store one decision of each env, with the discount and the mask that its info holds."""
        position = self.pos
        super().add(obs, next_obs, action, reward, done, infos)
        is_timed = self.gamma is None
        self.discounts[position] = values_of(infos, "discount") if is_timed else self.gamma
        self.is_left_out[position] = self.repeats[position] = False
        self.continues[position - 1] = self._is_mid_episode and self.dones[position - 1] == 0
        self.continues[position] = False
        self._is_mid_episode = True
        if self.next_masks is not None:
            self.next_masks[position] = True
        if isinstance(self.action_space, Discrete):
            for i, mask in enumerate(optional_values_of(infos, "action_mask")):
                if mask is not None and len(mask) == self.action_space.n:
                    self._masks_at(position)[i] = mask

    def add_outcomes(self, outcomes: DecisionOutcomes) -> None:
        """Add to the decisions that were stored last what their infos do not tell."""
        position = (self.pos - 1) % self.buffer_size
        if outcomes.next_masks is not None:
            self._masks_at(position)[:] = outcomes.next_masks
        if not outcomes.truncated.any():
            return
        is_left_out = outcomes.is_left_out
        if self.next_masks is not None:
            masks = self.next_masks[position]
            repeating = outcomes.repeats.nonzero()[0]
            masks[repeating] = False
            masks[repeating, self.actions[position, repeating, 0]] = True
            # With no action that is known to be available, there is nothing to bootstrap from.
            is_left_out = is_left_out | (outcomes.truncated & ~masks.any(axis=1))
        self.is_left_out[position] = is_left_out
        self.repeats[position] = outcomes.repeats
        self.continues[position - 1] &= ~(is_left_out | outcomes.repeats)

    def end_episodes(self) -> None:
        """Say that the envs have been reset, so that no sample spans the gap."""
        self._is_mid_episode = False

    def _masks_at(self, position: int) -> np.ndarray:
        if self.next_masks is None:
            shape = self.buffer_size, self.n_envs, flatdim(self.action_space)
            self.next_masks = np.ones(shape, bool)
        return self.next_masks[position]

    def _get_samples(  # type: ignore[override]
        self, batch_inds: np.ndarray, env: VecNormalize | None = None
    ) -> ReplaySamples:
        positions, envs = self._draw(batch_inds)
        rewards = self._normalize_reward(self.rewards[positions, envs], env)
        discounts = self._discounts_at(positions, envs)
        last = positions
        for _ in range(self.n_steps - 1):
            goes_on = self.continues[last, envs]
            last = (last + goes_on) % self.buffer_size
            later_rewards = self._normalize_reward(self.rewards[last, envs], env)
            rewards = rewards + goes_on * discounts * later_rewards
            discounts = np.where(goes_on, discounts * self._discounts_at(last, envs), discounts)

        observations = _take(self.observations, positions, envs)
        if self.optimize_memory_usage:
            reached = _take(self.observations, (last + 1) % self.buffer_size, envs)
        else:
            reached = _take(self.next_observations, last, envs)
        _copy_rows(observations, reached, self.repeats[last, envs])
        dones = self.dones[last, envs] * (1 - self.timeouts[last, envs])
        masks = None
        if self.next_masks is not None:
            # The end of an episode may allow no action, but 0 times its maximum must be 0.
            masks = self._as_tensors(self.next_masks[last, envs] | (dones[:, None] > 0))
        return ReplaySamples(
            self._as_tensors(self._normalize_obs(observations, env)),
            self._as_tensors(self.actions[positions, envs]),
            self._as_tensors(self._normalize_obs(reached, env)),
            self._as_tensors(dones[:, None]),
            self._as_tensors(rewards[:, None]),
            self._as_tensors(discounts[:, None]),
            masks,
        )

    def _discounts_at(self, positions: np.ndarray, envs: np.ndarray) -> np.ndarray:
        if self.gamma is None:
            return self.discounts[positions, envs]
        # The agent's γ may have changed since these decisions were stored.
        return np.full(len(positions), self.gamma, np.float32)

    def _draw(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An env for each position, with other decisions in place of those that are left out."""
        envs = np.random.randint(0, self.n_envs, size=len(positions))
        for _ in range(_MAX_REDRAWS):
            again = self.is_left_out[positions, envs].nonzero()[0]
            if not len(again):
                return positions, envs
            positions[again] = self._random_positions(len(again))
            envs[again] = np.random.randint(0, self.n_envs, size=len(again))
        usable = np.argwhere(~self.is_left_out[: self.size()])
        if not len(usable):
            raise ValueError(
                "a time limit cut every decision in the replay buffer short: raise "
                "learning_starts, buffer_size or the time limit"
            )
        positions, envs = usable[np.random.randint(len(usable), size=len(positions))].T
        return positions, envs

    def _random_positions(self, count: int) -> np.ndarray:
        # To save memory, the oldest observation may have been overwritten by the newest.
        skipped = int(self.full and self.optimize_memory_usage)
        ages = np.random.randint(self.size() - skipped, size=count)
        return (self.pos - 1 - ages) % self.buffer_size

    def _as_tensors(self, arrays: Any) -> Any:
        if isinstance(arrays, dict):
            return {key: self.to_torch(array, copy=False) for key, array in arrays.items()}
        return self.to_torch(arrays, copy=False)


class DictOptionReplayBuffer(OptionReplayBuffer, DictReplayBuffer):  # type: ignore[misc]
    """`OptionReplayBuffer` for `Dict` observations.

    Examples:
        >>> from gymnasium.spaces import Dict, Discrete
        >>> from gym_options.sb3 import DictOptionReplayBuffer
        >>> DictOptionReplayBuffer(8, Dict(cell=Discrete(5)), Discrete(2)).discounts.shape
        (8, 1)
    """


def _take(stored: Any, positions: np.ndarray, envs: np.ndarray) -> Any:
    if isinstance(stored, dict):
        return {key: array[positions, envs] for key, array in stored.items()}
    return stored[positions, envs]


def _copy_rows(source: Any, target: Any, rows: np.ndarray) -> None:
    if isinstance(source, dict):
        for key in source:
            target[key][rows] = source[key][rows]
    else:
        target[rows] = source[rows]
