"""One network with a policy and a value for each option, and its form as a policy of PPO."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import MlpExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from gym_options.sb3.encoder import ObservationEncoder

# A value of 0.047, so that a new option can start nowhere until it has arrived somewhere.
_FIRST_VALUE_LOGIT = -3.0


class OptionNetwork(nn.Module):
    """The options share the hidden layers, and each has its own outputs.

    An option's value is E[γᵏ] for the k steps to its subgoal, with 0 for a run that fails.
    """

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, net_arch: Sequence[int]
    ) -> None:
        super().__init__()
        self.encoder = ObservationEncoder(observation_space)
        self.hidden = MlpExtractor(self.encoder.n_features, list(net_arch), nn.Tanh, "cpu")
        self.apply(lambda layer: ActorCriticPolicy.init_weights(layer, gain=math.sqrt(2)))
        n_outputs = spaces.flatdim(action_space)
        width = self.hidden.latent_dim_pi
        self.policy_weights = nn.Parameter(torch.zeros(0, n_outputs, width))
        self.policy_biases = nn.Parameter(torch.zeros(0, n_outputs))
        self.log_stds = nn.Parameter(torch.zeros(0, n_outputs))
        self.value_weights = nn.Parameter(torch.zeros(0, width))
        self.value_biases = nn.Parameter(torch.zeros(0))

    def add_options(self, count: int) -> None:
        """Add outputs for options that act at random. Those of the others stay as they are."""
        for name, old in list(self.named_parameters(recurse=False)):
            first = _FIRST_VALUE_LOGIT if name == "value_biases" else 0.0
            new = old.new_full((count, *old.shape[1:]), first)
            setattr(self, name, nn.Parameter(torch.cat([old.detach(), new])))

    def policy_outputs(self, features: torch.Tensor, options: torch.Tensor) -> torch.Tensor:
        """For each row, its option's logits or its option's mean action."""
        hidden = self.hidden.forward_actor(features)
        weights = self.policy_weights.flatten(end_dim=1)
        outputs = nn.functional.linear(hidden, weights, self.policy_biases.flatten())
        return _of_own_option(outputs.unflatten(1, self.policy_biases.shape), options)

    def value_logits(self, features: torch.Tensor) -> torch.Tensor:
        """A column for each option."""
        hidden = self.hidden.forward_critic(features)
        return nn.functional.linear(hidden, self.value_weights, self.value_biases)


def _of_own_option(outputs: torch.Tensor, options: torch.Tensor) -> torch.Tensor:
    return outputs[torch.arange(len(options)), options]


class _ActorAndCritic(nn.Module):
    """The network in the place of SB3's `MlpExtractor`. A row ends with its option's number."""

    def __init__(self, network: OptionNetwork, is_gaussian: bool) -> None:
        super().__init__()
        self.network = network
        self._is_gaussian = is_gaussian

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = self._inputs(rows)
        return self._actor(*inputs), self._critic(*inputs)

    def forward_critic(self, rows: torch.Tensor) -> torch.Tensor:
        return self._critic(*self._inputs(rows))

    def _inputs(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.network.encoder(rows[:, :-1]), rows[:, -1].long()

    def _actor(self, features: torch.Tensor, options: torch.Tensor) -> torch.Tensor:
        outputs = self.network.policy_outputs(features, options)
        if self._is_gaussian:
            return torch.stack([outputs, self.network.log_stds[options]])
        return outputs

    def _critic(self, features: torch.Tensor, options: torch.Tensor) -> torch.Tensor:
        logits = _of_own_option(self.network.value_logits(features), options)[:, None]
        # The gradient skips the sigmoid, which turns PPO's squared error into the cross-entropy.
        # Values near 0 then keep learning, and those decide where an option can start.
        return logits.detach().sigmoid() + (logits - logits.detach())


class OptionPolicy(ActorCriticPolicy):
    """Lets PPO train an `OptionNetwork` in `Practice` envs."""

    def __init__(self, *args: Any, network: OptionNetwork, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        is_gaussian = isinstance(self.action_space, spaces.Box)
        self.mlp_extractor = _ActorAndCritic(network, is_gaussian)  # type: ignore[assignment]
        self.action_net = nn.Identity()
        self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(network.parameters(), **self.optimizer_kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        """The layers are the network's."""


class GaussianOptionPolicy(OptionPolicy):
    """For `Box` actions. Each option has its own noise, so a new one explores."""

    @property
    def log_std(self) -> torch.Tensor:  # type: ignore[override]
        return self.mlp_extractor.network.log_stds  # type: ignore[union-attr, return-value]

    def _get_action_dist_from_latent(self, latent_pi: torch.Tensor) -> Distribution:
        return self.action_dist.proba_distribution(*latent_pi)
