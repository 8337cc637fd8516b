"""An SB3 model's actions for a batch of observations, at little more than its network's cost."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike
from sb3_contrib import MaskablePPO
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from torch.nn.functional import one_hot

from gym_options.options.batching import unstack
from gym_options.sb3.agent import OptionAgent
from gym_options.sb3.infos import Info
from gym_options.sb3.masks import as_masks, first_action
from gym_options.sb3.policies import MaskedPolicy, computes_as_stock


class ModelPolicy:
    """A model's choices for stacked observations. The model is read afresh at each call.

    A model that samples among `Discrete` actions gives their probabilities. So the draw follows
    the env's seed, and the option can be planned with.
    """

    def __init__(
        self,
        model: BaseAlgorithm,
        normaliser: VecNormalize | None = None,
        action_masks: Callable[[Any], ArrayLike] | None = None,
        deterministic: bool = True,
    ) -> None:
        if isinstance(model, MaskablePPO) and action_masks is None:
            raise ValueError("a MaskablePPO needs action_masks=, a function of the observation")
        if isinstance(model, OptionAgent) and model.has_options:
            raise ValueError("the model chooses among options, but an option's needs primitives")
        if action_masks is not None and not isinstance(model, (OptionAgent, MaskablePPO)):
            raise ValueError(f"a stock {type(model).__name__} takes no action_masks")
        self.model = model
        self._normaliser = normaliser
        self._masks = action_masks
        self._deterministic = deterministic

    @property
    def needs_infos(self) -> bool:
        """Whether the model's masks are to be found nowhere but in the env's info."""
        policy = self.model.policy
        if self._masks is not None or not isinstance(policy, MaskedPolicy):
            return False
        return policy.observation_masks is not None and policy.observation_masks.rule is None

    def __call__(self, observations: Any, infos: list[Info] | None = None) -> np.ndarray:
        masks = self.masks_for(observations, infos)
        model, policy = self.model, self.model.policy
        scores_actions = isinstance(policy, (ActorCriticPolicy, DQNPolicy, QRDQNPolicy))
        if not (scores_actions and isinstance(model.action_space, spaces.Discrete)):
            keyword: dict[str, Any] = {} if masks is None else {"action_masks": masks}
            observations = self._normalised(observations)
            return model.predict(observations, deterministic=self._deterministic, **keyword)[0]

        obs = self.as_tensor(observations)
        if isinstance(policy, MaskedPolicy):
            masks = policy.available(obs, masks)
        with torch.inference_mode():
            scores = _scores(policy, obs, masks).cpu().numpy()
        if masks is not None:
            scores = np.where(masks, scores, -np.inf)
        if self._deterministic:
            # A stock agent knows nothing of an action space's start.
            first = first_action(model.action_space) if isinstance(policy, MaskedPolicy) else 0
            return scores.argmax(axis=1) + first
        if isinstance(policy, ActorCriticPolicy):
            return _softmax(scores)
        return _epsilon_greedy(scores, model.exploration_rate)  # type: ignore[attr-defined]

    def recurrent_step(
        self, observations: Any, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A recurrent model's actions and next states. A state has shape (2, layers, width)."""
        hidden, cell = np.moveaxis(states, 0, 2)
        actions, next_states = self.model.predict(
            self._normalised(observations), (hidden, cell), deterministic=self._deterministic
        )
        return actions, np.moveaxis(np.array(next_states), 2, 0)

    def as_tensor(self, observations: Any) -> PyTorchObs:
        return observation_tensor(self.model.policy, observations, self._normaliser)

    def _normalised(self, observations: Any) -> Any:
        if self._normaliser is None:
            return observations
        return self._normaliser.normalize_obs(observations)

    def masks_for(self, observations: Any, infos: list[Info] | None) -> np.ndarray | None:
        """The masks that the model must be given. None if it has none, or finds its own."""
        if infos is not None:
            return as_masks([info["action_mask"] for info in infos], self.model.action_space)
        if self._masks is None:
            return None
        is_dict = isinstance(observations, dict)
        count = len(next(iter(observations.values())) if is_dict else observations)
        masks = [self._masks(observation) for observation in unstack(observations, count)]
        return as_masks(masks, self.model.action_space)

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        self.model.save(file)
        settings = self._normaliser, self._masks, self._deterministic
        return restored_policy, (type(self.model), file.getvalue(), *settings)


def observation_tensor(
    policy: BasePolicy, observations: Any, normaliser: VecNormalize | None
) -> PyTorchObs:
    """An env's observations as the input of a policy, which this takes out of training mode."""
    if policy.training:
        policy.set_training_mode(False)
    if normaliser is not None:
        observations = normaliser.normalize_obs(observations)
    return policy.obs_to_tensor(observations)[0]


def restored_policy(algorithm: type[BaseAlgorithm], file: bytes, *settings: Any) -> ModelPolicy:
    # With its own seed, loading would reseed the program's global generators.
    return ModelPolicy(algorithm.load(io.BytesIO(file), device="cpu", seed=None), *settings)


def _scores(policy: Any, obs: PyTorchObs, masks: np.ndarray | None) -> torch.Tensor:
    """The logit or the value of each action. A greedy rule of the user's gives its choice a 1."""
    is_masked = isinstance(policy, MaskedPolicy)
    own_class: type = policy.stock_class if is_masked else type(policy)
    keyword: dict[str, Any] = {"action_masks": masks} if is_masked else {}
    if not isinstance(policy, ActorCriticPolicy):
        base = DQNPolicy if isinstance(policy, DQNPolicy) else QRDQNPolicy
        if not computes_as_stock(own_class, base):
            chosen = policy._predict(obs, True, **keyword)
            return one_hot(chosen.long(), spaces.flatdim(policy.action_space)).float()
        return policy.q_net(obs) if base is DQNPolicy else policy.quantile_net(obs).mean(dim=1)
    if not computes_as_stock(own_class):
        return policy.get_distribution(obs, **keyword).distribution.logits  # type: ignore[union-attr]
    # Building a distribution would cost more than a small network does.
    features = super(ActorCriticPolicy, policy).extract_features(obs, policy.pi_features_extractor)
    return policy.action_net(policy.mlp_extractor.forward_actor(features))


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=float)
    return weights / weights.sum(axis=1, keepdims=True)


def _epsilon_greedy(values: np.ndarray, epsilon: float) -> np.ndarray:
    is_available = values > -np.inf
    chances = epsilon * is_available / is_available.sum(axis=1, keepdims=True)
    chances[np.arange(len(values)), values.argmax(axis=1)] += 1 - epsilon
    return chances
