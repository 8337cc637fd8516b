"""The buffer of PPO and A2C, with a discount and a mask for each decision."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.type_aliases import PyTorchObs

from gym_options.sb3.decisions import DecisionOutcomes


class RolloutSamples(NamedTuple):
    """SB3's fields, and the masks under which the actions were chosen."""

    observations: PyTorchObs
    actions: torch.Tensor
    old_values: torch.Tensor
    old_log_prob: torch.Tensor
    advantages: torch.Tensor
    returns: torch.Tensor
    action_masks: torch.Tensor | None


class OptionRolloutBuffer(RolloutBuffer):
    """SB3's rollout buffer, with each decision's discount and mask.

    A `rollout_buffer_class` of your own must derive from it, or from `DictOptionRolloutBuffer`, if
    the env has options or masks. It takes the arguments of SB3's `RolloutBuffer`.

    Attributes:
        discounts: γᵏ for each step and env.
        final_values: what an episode that ends there is bootstrapped from: 0 unless a time limit
            ended it.
        is_left_out: the decisions that a time limit cut short, and that teach nothing.
        masks: None, or the mask of each decision.

    Examples:
        >>> from gym_options.sb3 import PPO, OptionRolloutBuffer
        >>> class MyBuffer(OptionRolloutBuffer):
        ...     pass
        >>> model = PPO("MlpPolicy", "CartPole-v1", rollout_buffer_class=MyBuffer, device="cpu")
        >>> model.rollout_buffer.discounts.shape
        (2048, 1)
    """

    def reset(self) -> None:
        """Empty the buffer."""
        super().reset()
        shape = self.buffer_size, self.n_envs
        self.discounts = np.full(shape, self.gamma, np.float32)
        self.final_values = np.zeros(shape, np.float32)
        self.is_left_out = np.zeros(shape, bool)
        self.masks: np.ndarray | None = None

    def add_outcomes(
        self, masks: np.ndarray | None, outcomes: DecisionOutcomes, final_values: np.ndarray
    ) -> None:
        """Complete the decisions that `add` has just stored."""
        step = self.pos - 1
        self.discounts[step] = outcomes.discounts
        self.final_values[step] = final_values
        self.is_left_out[step] = outcomes.is_left_out
        if masks is not None:
            if self.masks is None:
                self.masks = np.ones((self.buffer_size, *masks.shape), bool)
            self.masks[step] = masks

    def compute_returns_and_advantage(self, last_values: torch.Tensor, dones: np.ndarray) -> None:
        """Generalised advantage estimation (Schulman et al., 2016), with γᵏ in place of γ."""
        ends = np.vstack([self.episode_starts[1:], dones]).astype(bool)
        next_values = np.vstack([self.values[1:], last_values.cpu().numpy().ravel()])
        next_values[ends] = self.final_values[ends]
        errors = self.rewards + self.discounts * next_values - self.values
        errors[self.is_left_out] = 0
        weights = self.discounts * self.gae_lambda * ~ends
        advantages = np.zeros(self.n_envs, np.float32)
        for step in reversed(range(self.buffer_size)):
            advantages = errors[step] + weights[step] * advantages
            self.advantages[step] = advantages
        self.returns = self.advantages + self.values

    def get(self, batch_size: int | None = None) -> Iterator[RolloutSamples]:  # type: ignore[override]
        """The decisions that are not left out, in shuffled minibatches."""
        size = self.buffer_size * self.n_envs
        batch_size = batch_size or size
        # SB3 numbers its samples env by env. Doing the same gives its minibatches for a seed.
        envs, steps = np.divmod(np.random.permutation(size), self.buffer_size)
        order = steps * self.n_envs + envs
        if self.is_left_out.any():
            order = order[~self.is_left_out.ravel()[order]]
            # Equal sizes, because a last minibatch of a few samples would give a wild gradient.
            count = math.ceil(len(order) / batch_size)
            minibatches = np.array_split(order, count) if count else []
        else:
            minibatches = np.split(order, range(batch_size, size, batch_size))
        for indices in minibatches:
            yield self._get_samples(indices)

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> RolloutSamples:  # type: ignore[override]
        def take(array: np.ndarray) -> torch.Tensor:
            rows = array.reshape(-1, *array.shape[2:]).take(batch_inds, axis=0)
            return self.to_torch(rows, copy=False)

        stored: Any = self.observations
        return RolloutSamples(
            {k: take(x) for k, x in stored.items()} if isinstance(stored, dict) else take(stored),
            take(self.actions).float(),
            take(self.values),
            take(self.log_probs),
            take(self.advantages),
            take(self.returns),
            None if self.masks is None else take(self.masks),
        )


class DictOptionRolloutBuffer(OptionRolloutBuffer, DictRolloutBuffer):  # type: ignore[misc]
    """`OptionRolloutBuffer` for `Dict` observations.

    Examples:
        >>> from gymnasium.spaces import Dict, Discrete
        >>> from gym_options.sb3 import DictOptionRolloutBuffer
        >>> DictOptionRolloutBuffer(8, Dict(cell=Discrete(5)), Discrete(2)).discounts.shape
        (8, 1)
    """
