"""The network of `OptionCritic`: SB3's actor and critic, with outputs for each option."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.policies import (
    ActorCriticCnnPolicy,
    ActorCriticPolicy,
    BasePolicy,
    MultiInputActorCriticPolicy,
)
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import nn
from torch.nn.functional import one_hot

from gym_options.sb3.categorical import LeanCategorical
from gym_options.sb3.masked_distributions import masked_logits
from gym_options.sb3.masks import first_action
from gym_options.sb3.policies import MaskedPolicy, Masks

#: The running option at the start of an episode.
NO_OPTION = -1
# SB3's gain for an actor's last layer, under which every choice starts out nearly even.
_ACTOR_GAIN = 0.01
# Options start out lasting this long on average, so that each has stretches of play to learn from.
_FIRST_DURATION = 8


class Outputs(NamedTuple):
    """What the network gives for n observations and k options."""

    #: (n, k, …): the logits of each option's actions, or their means.
    actions: torch.Tensor
    #: (n, k): each option's chance of stopping, β.
    stops: torch.Tensor
    #: (n, k): the policy over options.
    choices: torch.Tensor
    #: (n, k): the value of following each option.
    values: torch.Tensor

    def stop_chances(self, running: torch.Tensor) -> torch.Tensor:
        """(n,): the chance that an option is chosen afresh."""
        return of_option(self.stops, running.clamp(min=0)).where(running != NO_OPTION, 1.0)

    def next_options(self, running: torch.Tensor) -> torch.Tensor:
        """(n, k): the chance that each option acts next, whether it goes on or is chosen."""
        stops = self.stop_chances(running)[:, None]
        goes_on = one_hot(running.clamp(min=0), self.choices.shape[1])
        return (1 - stops) * goes_on + stops * self.choices

    def arrival_values(self, running: torch.Tensor) -> torch.Tensor:
        """(n,): the value on arrival, before the running option has stopped or gone on."""
        return (self.next_options(running) * self.values).sum(dim=1)

    def pick(self, running: torch.Tensor, deterministic: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """The options that act next, and whether each was chosen afresh."""
        chances = self.stop_chances(running)
        if deterministic:
            is_fresh = chances > 0.5
            fresh = self.choices.argmax(dim=1)
        else:
            is_fresh = torch.rand_like(chances) < chances
            fresh = torch.multinomial(self.choices, 1).squeeze(1)
        return fresh.where(is_fresh, running), is_fresh


def of_option(outputs: torch.Tensor, options: torch.Tensor) -> torch.Tensor:
    """From (n, k, …), the entry of one option in each row."""
    return outputs[torch.arange(len(options), device=options.device), options]


class OptionCriticPolicy(MaskedPolicy, ActorCriticPolicy):
    """It takes the arguments of SB3's `ActorCriticPolicy`, and the number of options."""

    def __init__(self, *args: Any, n_options: int, **kwargs: Any) -> None:
        self.n_options = n_options
        super().__init__(*args, **kwargs)

    def __init_subclass__(cls) -> None:
        cls.stock_class = cls

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        if isinstance(self.action_space, spaces.Discrete):
            self.action_dist = LeanCategorical(int(self.action_space.n))
        assert isinstance(self.action_net, nn.Linear)
        width = self.action_net.in_features
        self.action_net = nn.Linear(width, self.n_options * self.action_net.out_features)
        self.stop_net = nn.Linear(width, self.n_options)
        self.choice_net = nn.Linear(width, self.n_options)
        self.value_net = nn.Linear(self.value_net.in_features, self.n_options)
        if self.ortho_init:
            for layer in (self.action_net, self.stop_net, self.choice_net):
                self.init_weights(layer, _ACTOR_GAIN)
            self.init_weights(self.value_net)
        nn.init.constant_(self.stop_net.bias, -math.log(_FIRST_DURATION - 1))
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "n_options": self.n_options}

    def forward(self, obs: PyTorchObs) -> Outputs:  # type: ignore[override]
        features = self.extract_features(obs)
        for_actor, for_critic = features if isinstance(features, tuple) else (features, features)
        latent = self.mlp_extractor.forward_actor(for_actor)
        return Outputs(
            actions=self.action_scores(latent),
            stops=self.stop_chances(latent),
            choices=self.choice_net(latent).softmax(dim=1),
            values=self.value_net(self.mlp_extractor.forward_critic(for_critic)),
        )

    def actor_latent(self, obs: PyTorchObs) -> torch.Tensor:
        """The actor's last hidden layer, for an option that runs and has no use for the critic."""
        features = BasePolicy.extract_features(self, obs, self.pi_features_extractor)
        return self.mlp_extractor.forward_actor(features)

    def action_scores(self, latent: torch.Tensor) -> torch.Tensor:
        return self.action_net(latent).unflatten(1, (self.n_options, -1))

    def stop_chances(self, latent: torch.Tensor) -> torch.Tensor:
        return self.stop_net(latent).sigmoid()

    def action_distribution(
        self, all_scores: torch.Tensor, options: torch.Tensor, masks: torch.Tensor | None
    ) -> Distribution:
        """The policy of one option in each row."""
        scores = of_option(all_scores, options)
        if isinstance(self.action_space, spaces.Box):
            return self.action_dist.proba_distribution(scores, self.log_std)
        if masks is not None:
            scores = masked_logits(scores, masks, self.action_space)
        return self.action_dist.proba_distribution(scores)

    def env_actions(self, actions: torch.Tensor) -> np.ndarray:
        """A batch of the network's actions, as the env takes them."""
        space = self.action_space
        array = actions.cpu().numpy().reshape(-1, *space.shape or ())
        if isinstance(space, spaces.Box):
            return array.clip(space.low, space.high)
        return (array + first_action(space)).astype(space.dtype)

    @torch.no_grad()
    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Masks = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The actions, and as the state the options that gave them."""
        self.set_training_mode(False)
        obs, is_batch = self.obs_to_tensor(observation)
        outputs = self(obs)
        running = np.full(len(outputs.values), NO_OPTION) if state is None else state[0]
        if episode_start is not None:
            running = np.where(episode_start, NO_OPTION, running)
        options, _ = outputs.pick(torch.as_tensor(running, device=self.device), deterministic)
        distribution = self.action_distribution(
            outputs.actions, options, self.masks_for(obs, action_masks)
        )
        actions = self.env_actions(distribution.get_actions(deterministic))
        return actions if is_batch else actions.squeeze(0), (options.cpu().numpy(),)


OptionCriticPolicy.stock_class = OptionCriticPolicy


class OptionCriticCnnPolicy(OptionCriticPolicy, ActorCriticCnnPolicy):
    """For images."""


class OptionCriticMultiInputPolicy(OptionCriticPolicy, MultiInputActorCriticPolicy):
    """For `Dict` observations."""
