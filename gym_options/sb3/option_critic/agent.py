"""An agent that learns options, their terminations and the choice among them."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, PyTorchObs

from gym_options.options import BaseOption
from gym_options.sb3.model_policies import observation_tensor
from gym_options.sb3.on_policy import PPO
from gym_options.sb3.option_critic.buffer import (
    CriticSamples,
    DictOptionCriticBuffer,
    OptionChoices,
    OptionCriticBuffer,
)
from gym_options.sb3.option_critic.options import options_of
from gym_options.sb3.option_critic.policy import (
    NO_OPTION,
    OptionCriticCnnPolicy,
    OptionCriticMultiInputPolicy,
    OptionCriticPolicy,
    of_option,
)
from gym_options.sb3.option_critic.usage import OptionUse, measure_use
from gym_options.validation import as_count, as_number

# Keeps the logarithm finite where a chance has been rounded to 0.
_LEAST_CHANCE = 1e-8


class OptionCritic(PPO):
    """PPO that learns options, when each stops and which to choose, from the task's reward alone.

    This is the double actor-critic, DAC (Zhang and Whiteson, 2019). One actor picks the option that
    acts next, the other picks that option's action, and they share a critic. It is a baseline to
    compare with: expect about PPO's score, and options that may differ very little.

    The running option is the `state` of `predict`, so pass that back in as for a recurrent model.
    `evaluate_policy`, `watch` and `record` do so. For exact values, see `policy_over_options`. With
    ``deterministic=True`` an option stops where its chance of stopping is above a half. Masks and
    discounts are honoured as in `PPO`.

    Args:
        policy: "MlpPolicy", "CnnPolicy" or "MultiInputPolicy". `policy_kwargs` are as in SB3.
        env: as in SB3.
        n_options: how many options to learn.
        deliberation_cost: what stopping an option costs (Harb et al., 2018). More makes the options
            longer. It is in the units of the advantages, which PPO normalises by default, and it
            changes no reward or value.
        option_ent_coef: the bonus for the entropy of which option acts next. More makes the options
            shorter.
        balance_coef: the bonus for the entropy of the options' shares of a minibatch. DAC has no
            such term, and with 0 one option tends to take over.
        **arguments: those of `PPO`, except for `use_sde`.

    Attributes:
        option_use: the `shares`, `durations` and `difference` of the options in the last rollout,
            which are also logged. None until it trains, also after `load`.

    Raises:
        ValueError: if the policy is of another kind, or `use_sde` is set.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper
        >>> from gym_options.sb3 import OptionCritic
        >>> model = OptionCritic("MlpPolicy", "CartPole-v1", 2, n_steps=64, n_epochs=1).learn(64)
        >>> model.option_use.shares.shape
        (2,)
        >>> OptionWrapper(gym.make("CartPole-v1"), model.options, gamma=0.99).action_names
        ('0', '1', 'learned 0', 'learned 1')
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpPolicy": OptionCriticPolicy,
        "CnnPolicy": OptionCriticCnnPolicy,
        "MultiInputPolicy": OptionCriticMultiInputPolicy,
    }
    _buffer_classes = OptionCriticBuffer, DictOptionCriticBuffer
    policy: OptionCriticPolicy
    rollout_buffer: OptionCriticBuffer
    option_use: OptionUse | None = None
    #: The option that acted last in each env.
    _running: np.ndarray

    def __init__(
        self,
        policy: str | type[OptionCriticPolicy],
        env: GymEnv | str,
        n_options: int = 4,
        *,
        deliberation_cost: float = 0.02,
        option_ent_coef: float = 0.01,
        balance_coef: float = 0.2,
        **arguments: Any,
    ) -> None:
        self.deliberation_cost = _not_negative("deliberation_cost", deliberation_cost)
        self.option_ent_coef = _not_negative("option_ent_coef", option_ent_coef)
        self.balance_coef = _not_negative("balance_coef", balance_coef)
        policy_kwargs = arguments.pop("policy_kwargs", None) or {}
        policy_kwargs = {**policy_kwargs, "n_options": as_count("n_options", n_options)}
        super().__init__(policy, env, policy_kwargs=policy_kwargs, **arguments)

    def _setup_model(self) -> None:
        if not issubclass(self.policy_class, OptionCriticPolicy):
            raise ValueError(
                f"{self.policy_class.__name__} has no options: OptionCritic takes one of "
                f"{list(self.policy_aliases)}, and loads only its own files"
            )
        if self.use_sde:
            raise ValueError("OptionCritic does not take use_sde=True")
        if self.rollout_buffer_class not in (None, *self._buffer_classes):
            raise ValueError("OptionCritic has its own buffer, and takes no rollout_buffer_class")
        super()._setup_model()

    def _excluded_save_params(self) -> list[str]:
        # Its pickle would tie every file to the name of a private module.
        return [*super()._excluded_save_params(), "option_use"]

    @property
    def n_options(self) -> int:
        return self.policy.n_options

    @property
    def options(self) -> list[BaseOption]:
        """The learned options. They can start anywhere, and follow the model as it learns on.

        Over `Discrete` actions they draw their actions, and can be planned with exactly. Over any
        others they take the most likely action.

        Raises:
            ValueError: if the env has options itself, since a wrapper's options act in primitives.
        """
        return options_of(self, self.n_options)

    @torch.no_grad()
    def policy_over_options(self, observation: Any) -> np.ndarray:
        """The chance that each option is chosen at an observation, or at each of a batch.

        With `options` this is the whole agent. So in a finite world, `evaluate` gives the agent's
        exact values from this method and ``OptionWrapper(env, model.options, primitives=False)``.
        """
        obs = observation_tensor(self.policy, observation, self.get_vec_normalize_env())
        chances = self.policy(obs).choices.double().cpu().numpy()
        chances /= chances.sum(axis=1, keepdims=True)
        return chances if self.policy.is_vectorized_observation(observation) else chances[0]

    def _after_reset(self) -> None:
        super()._after_reset()
        self._running = np.full(self.n_envs, NO_OPTION)

    def _decide(
        self, obs: PyTorchObs, masks: np.ndarray | None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        starts: Any = self._last_episode_starts
        running = torch.as_tensor(np.where(starts, NO_OPTION, self._running), device=self.device)
        outputs = self.policy(obs)
        options, is_fresh = outputs.pick(running, deterministic=False)
        log_probs = _log(of_option(outputs.next_options(running), options))
        self.rollout_buffer.add_choices(
            OptionChoices(running, options, is_fresh, log_probs, outputs.arrival_values(running))
        )
        self._running = options.cpu().numpy()
        available = None if masks is None else torch.as_tensor(masks, device=self.device)
        distribution = self.policy.action_distribution(outputs.actions, options, available)
        actions = distribution.sample()
        shaped = actions.reshape(-1, *self.action_space.shape or ())
        return shaped, of_option(outputs.values, options), distribution.log_prob(actions)

    def _values_on_arrival(self, obs: PyTorchObs, envs: list[int] | slice) -> torch.Tensor:
        running = torch.as_tensor(self._running[envs], device=self.device)
        return self.policy(obs).arrival_values(running)

    def train(self) -> None:
        """Update both actors and the critic on the last rollout."""
        self.option_use = measure_use(self.policy, self.rollout_buffer)
        self.option_use.record(self.logger)
        super().train()

    def _loss(  # type: ignore[override]
        self, samples: CriticSamples, clip_range: float, clip_range_vf: float | None = None
    ) -> tuple[torch.Tensor, dict[str, float]]:
        steps, choices = samples
        outputs = self.policy(steps.observations)
        distribution = self.policy.action_distribution(
            outputs.actions, choices.options, steps.action_masks
        )
        scores = (
            of_option(outputs.values, choices.options),
            distribution.log_prob(self._stored_actions(steps)),
            distribution.entropy().mean(),  # type: ignore[union-attr]
        )
        action_loss, measures = self._actor_critic_loss(steps, scores, clip_range, clip_range_vf)

        chances = outputs.next_options(choices.running)
        log_ratios = _log(of_option(chances, choices.options)) - choices.log_probs
        advantages = steps.returns - choices.arrival_values
        option_loss, _ = self._clipped_loss(log_ratios.exp(), advantages, clip_range)
        cost = self.deliberation_cost * outputs.stop_chances(choices.running).mean()
        bonus = self.option_ent_coef * _entropy(chances).mean()
        balance = self.balance_coef * _entropy(chances.mean(dim=0))
        loss = action_loss + option_loss + cost - bonus - balance
        return loss, {**measures, "option_loss": option_loss.item()}


def _entropy(chances: torch.Tensor) -> torch.Tensor:
    return -(chances * _log(chances)).sum(dim=-1)


def _log(chances: torch.Tensor) -> torch.Tensor:
    return (chances + _LEAST_CHANCE).log()


def _not_negative(name: str, value: float) -> float:
    if as_number(name, value) < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return float(value)
