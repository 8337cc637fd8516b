"""The measures by which an option-critic is seen to collapse."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.logger import Logger

from gym_options.sb3.option_critic.buffer import OptionCriticBuffer
from gym_options.sb3.option_critic.policy import OptionCriticPolicy, of_option

# So many decisions give the difference to about two digits, and bound the memory that it takes.
_COMPARED_DECISIONS = 512


class OptionUse(NamedTuple):
    """How an `OptionCritic` used its options in one rollout.

    Attributes:
        shares: each option's share of the env's steps.
        durations: each option's steps, divided by the times that it was chosen. NaN if it was not.
        difference: how well an action tells which option took it. It is 0 if all the options act
            alike, and 1 if no two of them ever take the same action in a state.
    """

    shares: np.ndarray
    durations: np.ndarray
    difference: float

    def record(self, logger: Logger) -> None:
        for option, (share, duration) in enumerate(zip(self.shares, self.durations, strict=True)):
            logger.record(f"option_critic/share_{option}", share)
            if not math.isnan(duration):
                logger.record(f"option_critic/duration_{option}", duration)
        logger.record("option_critic/difference", self.difference)


def measure_use(policy: OptionCriticPolicy, buffer: OptionCriticBuffer) -> OptionUse:
    """The use in a rollout that the policy has just played."""
    options = buffer.choices.options.cpu().numpy()
    steps = np.bincount(options, minlength=policy.n_options)
    runs = np.bincount(options, buffer.choices.is_fresh.cpu().numpy(), policy.n_options)
    durations = steps / np.where(runs > 0, runs, np.nan)
    return OptionUse(steps / steps.sum(), durations, _difference(policy, buffer))


@torch.no_grad()
def _difference(policy: OptionCriticPolicy, buffer: OptionCriticBuffer) -> float:
    """The divergence of the acting option from the even mixture of all, over its greatest value."""
    if policy.n_options == 1:
        return 0.0
    size = len(buffer.choices.options)
    indices = np.linspace(0, size - 1, min(size, _COMPARED_DECISIONS), dtype=int)
    steps = buffer.steps_at(indices)
    acting = buffer.choices.options[indices]
    is_discrete = isinstance(policy.action_space, spaces.Discrete)
    actions = steps.actions.flatten() if is_discrete else steps.actions
    outputs = policy(steps.observations)
    columns = []
    for option in range(policy.n_options):
        everywhere = torch.full_like(acting, option)
        distribution = policy.action_distribution(outputs.actions, everywhere, steps.action_masks)
        columns.append(distribution.log_prob(actions))
    log_posteriors = torch.stack(columns, dim=1).log_softmax(dim=1)
    surprise = -of_option(log_posteriors, acting).mean().item()
    return max(1 - surprise / math.log(policy.n_options), 0.0)
