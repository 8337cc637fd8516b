"""DQN, QR-DQN, SAC and TD3, with γᵏ in their targets."""

from __future__ import annotations

import sb3_contrib
import stable_baselines3 as sb3
import torch
from sb3_contrib.common.utils import quantile_huber_loss
from torch.nn.functional import smooth_l1_loss

from gym_options.sb3.agent import with_env_gamma
from gym_options.sb3.off_policy_agent import OffPolicyAgent
from gym_options.sb3.q_learning import QLearningAgent
from gym_options.sb3.replay_buffer import DictOptionReplayBuffer, OptionReplayBuffer, ReplaySamples

# Saved files name the buffers by this module.
__all__ = ["DQN", "QRDQN", "SAC", "TD3", "DictOptionReplayBuffer", "OptionReplayBuffer"]


def _targets(samples: ReplaySamples, next_values: torch.Tensor) -> torch.Tensor:
    return samples.rewards + (1 - samples.dones) * samples.discounts * next_values


def _available_values(values: torch.Tensor, samples: ReplaySamples) -> torch.Tensor:
    assert samples.next_masks is not None
    return values.where(samples.next_masks, -torch.inf)


class DQN(QLearningAgent, sb3.DQN):  # type: ignore[misc]
    """SB3's DQN, which here discounts an option of k steps by γᵏ and respects action masks.

    The notes of `PPO` hold for this agent too. If a time limit cuts an option that may never stop,
    the decision is bootstrapped from the option's own Q. PPO uses the value of the state.

    Args:
        policy, env: as in SB3, like all the other arguments.
        n_steps: counts decisions, and their discounts are multiplied.
        gamma: by default the env's own, or else 0.99.

    Raises:
        ValueError: if the env has options, and `gamma` differs from theirs.

    Examples:
        >>> from gym_options.sb3 import DQN
        >>> model = DQN("MlpPolicy", "gym_options/FourRoomsOptions-v0", buffer_size=9, device="cpu")
        >>> action, _ = model.learn(20).predict(0)
        >>> int(action) < 6  # Only two of the eight options can start in the first room.
        True
    """

    __init__ = with_env_gamma(sb3.DQN.__init__)

    def _loss(self, samples: ReplaySamples) -> torch.Tensor:
        with torch.no_grad():
            next_values = _available_values(self.q_net_target(samples.next_observations), samples)
            targets = _targets(samples, next_values.amax(dim=1, keepdim=True))
        values = self.q_net(samples.observations).gather(1, samples.actions.long())
        return smooth_l1_loss(values, targets)


class QRDQN(QLearningAgent, sb3_contrib.QRDQN):  # type: ignore[misc]
    """sb3-contrib's QR-DQN, which here discounts an option by γᵏ and respects action masks.

    Args:
        policy, env: as in sb3-contrib, like all the other arguments. `n_steps` counts decisions.
        gamma: by default the env's own, or else 0.99.

    Raises:
        ValueError: if the env has options, and `gamma` differs from theirs.

    Examples:
        >>> from gym_options.sb3 import QRDQN
        >>> model = QRDQN("MlpPolicy", "gym_options/TaxiOptions-v0", buffer_size=99, device="cpu")
        >>> model.learn(20).num_timesteps
        20
    """

    __init__ = with_env_gamma(sb3_contrib.QRDQN.__init__)

    def _loss(self, samples: ReplaySamples) -> torch.Tensor:
        with torch.no_grad():
            next_quantiles = self.quantile_net_target(samples.next_observations)
            best = _available_values(next_quantiles.mean(dim=1), samples).argmax(dim=1)
            targets = _targets(samples, _quantiles_of(next_quantiles, best))
        quantiles = _quantiles_of(self.quantile_net(samples.observations), samples.actions)
        return quantile_huber_loss(quantiles, targets, sum_over_quantiles=True)


def _quantiles_of(quantiles: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
    """From (n, quantiles, A), those of one action for each sample."""
    index = actions.long().view(-1, 1, 1).expand(-1, quantiles.shape[1], 1)
    return quantiles.gather(2, index).squeeze(2)


class SAC(OffPolicyAgent, sb3.SAC):
    """SB3's SAC, which here discounts each decision by the time that it took.

    It is for a `Box` of actions: the parameter of an `OptionFamily`, or `TimedActions`. The entropy
    bonus is paid once for each decision.

    Args:
        policy, env: as in SB3, like all the other arguments.
        gamma: by default the env's own, or else 0.99.

    Raises:
        ValueError: if the env gives discounts, and `gamma` differs from theirs.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import TimedActions
        >>> from gym_options.sb3 import SAC
        >>> env = TimedActions(gym.make("Pendulum-v1"), lambda info: 3, gamma=0.5)
        >>> model = SAC("MlpPolicy", env, buffer_size=10, device="cpu").learn(5)
        >>> model.replay_buffer.sample(1).discounts.item()
        0.125
    """

    __init__ = with_env_gamma(sb3.SAC.__init__)


class TD3(OffPolicyAgent, sb3.TD3):
    """SB3's TD3, which here discounts each decision by the time that it took.

    It is for a `Box` of actions: the parameter of an `OptionFamily`, or `TimedActions`.

    Args:
        policy, env: as in SB3, like all the other arguments.
        gamma: by default the env's own, or else 0.99.

    Raises:
        ValueError: if the env gives discounts, and `gamma` differs from theirs.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import TimedActions
        >>> from gym_options.sb3 import TD3
        >>> env = TimedActions(gym.make("Pendulum-v1"), lambda info: 3, gamma=0.5)
        >>> TD3("MlpPolicy", env, buffer_size=10, device="cpu").learn(5).gamma
        0.5
    """

    __init__ = with_env_gamma(sb3.TD3.__init__)
