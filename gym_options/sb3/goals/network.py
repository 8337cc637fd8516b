"""The value of heading for a goal, which is the discounted chance of arriving there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import create_mlp
from torch import nn

from gym_options.sb3.encoder import ObservationEncoder

# Goals also enter as waves, of which these many fit into their range. From the bare numbers a small
# network cannot tell the two sides of a wall apart.
_WAVES = (0.5, 1.0, 2.0)
# Keeps an actor's outputs off the flat ends of tanh, from where they would never come back.
_SATURATION_COST = 0.01


class GoalNetwork(nn.Module):
    """What the networks for both kinds of action share. Values are logits.

    Attributes:
        low, high: the range of the goals that have been achieved, by which goals are scaled.
    """

    #: Arriving after `max_steps` steps is worth e to the minus this.
    discount_exponent: ClassVar[float]
    low: torch.Tensor
    high: torch.Tensor
    frequencies: torch.Tensor

    def __init__(self, observation_space: spaces.Space, goal_size: int) -> None:
        super().__init__()
        self.encoder = ObservationEncoder(observation_space)
        self.register_buffer("low", torch.full((goal_size,), torch.inf))
        self.register_buffer("high", torch.full((goal_size,), -torch.inf))
        self.register_buffer("frequencies", torch.pi * torch.tensor(_WAVES), persistent=False)
        self.n_features = self.encoder.n_features + goal_size * (3 + 4 * len(_WAVES))

    def observe(self, rows: torch.Tensor, achieved: torch.Tensor) -> None:
        """Fit the scales of the inputs to more experience."""
        self.encoder.observe(rows)
        self.low = self.low.minimum(achieved.amin(dim=0))
        self.high = self.high.maximum(achieved.amax(dim=0))

    def features(
        self, rows: torch.Tensor, achieved: torch.Tensor, goals: torch.Tensor
    ) -> torch.Tensor:
        """Of flattened observations, the goals that they achieve, and the goals to head for."""
        width = (self.high - self.low).where(self.high > self.low, 1.0)
        here = 2 * (achieved - self.low) / width - 1
        there = 2 * (goals - self.low) / width - 1
        phases = (torch.cat([here, there], dim=1)[:, :, None] * self.frequencies).flatten(1)
        parts = self.encoder(rows), here, there, there - here, phases.sin(), phases.cos()
        return torch.cat(parts, dim=1)

    def preferences(self, features: torch.Tensor) -> torch.Tensor:
        """A score for each Discrete action, or else the best action in a `Box` from −1 to 1."""
        raise NotImplementedError

    def actions(self, preferences: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        """The available actions that those preferences stand for."""
        raise NotImplementedError

    def values(self, features: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def values_and_gaps(
        self, features: torch.Tensor, actions: torch.Tensor, masks: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Also how far each action's chance falls short of the best. That is 0 if it is unknown."""
        return self.values(features, actions), torch.zeros(len(actions))

    def actor_loss(self, features: torch.Tensor) -> torch.Tensor | float:
        return 0.0


class DiscreteGoalNetwork(GoalNetwork):
    """A dueling Q-network (Wang et al., 2016)."""

    # With more, an option would hurry past the places where an episode can end.
    discount_exponent = 1

    def __init__(
        self, observation_space: spaces.Space, goal_size: int, width: int, net_arch: Sequence[int]
    ) -> None:
        super().__init__(observation_space, goal_size)
        self.critic = nn.Sequential(*create_mlp(self.n_features, 1 + width, list(net_arch)))

    def preferences(self, features: torch.Tensor) -> torch.Tensor:
        outputs = self.critic(features)
        advantages = outputs[:, 1:]
        return outputs[:, :1] + advantages - advantages.mean(dim=1, keepdim=True)

    def actions(self, preferences: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return preferences.where(masks, -torch.inf).argmax(dim=1)

    def values(self, features: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        return self.preferences(features).gather(1, actions[:, None]).squeeze(1)

    def values_and_gaps(
        self, features: torch.Tensor, actions: torch.Tensor, masks: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        preferences = self.preferences(features)
        values = preferences.gather(1, actions[:, None]).squeeze(1)
        best = preferences.where(masks, -torch.inf).amax(dim=1)
        return values, (best.sigmoid() - values.sigmoid()).detach().clamp(min=0)


class BoxGoalNetwork(GoalNetwork):
    """A deterministic actor and its critic, as in DDPG (Lillicrap et al., 2016)."""

    # No gaps are known to be widened, so only the discount sets the actions apart.
    discount_exponent = 4

    def __init__(
        self, observation_space: spaces.Space, goal_size: int, width: int, net_arch: Sequence[int]
    ) -> None:
        super().__init__(observation_space, goal_size)
        self.actor = nn.Sequential(*create_mlp(self.n_features, width, list(net_arch)))
        self.critic = nn.Sequential(*create_mlp(self.n_features + width, 1, list(net_arch)))

    def preferences(self, features: torch.Tensor) -> torch.Tensor:
        return self.actor(features).tanh()

    def actions(self, preferences: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return preferences

    def values(self, features: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        return self.critic(torch.cat([features, actions], dim=1)).squeeze(1)

    def actor_loss(self, features: torch.Tensor) -> torch.Tensor:
        features = features.detach()
        outputs = self.actor(features)
        # The actor climbs the critic's values, and must not be able to raise them instead.
        self.critic.requires_grad_(False)
        values = self.values(features, outputs.tanh())
        self.critic.requires_grad_(True)
        return _SATURATION_COST * outputs.square().mean() - values.mean()
