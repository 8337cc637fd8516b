"""What an `OptionCritic` has learned, as ordinary options."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm

from gym_options.options import BaseOption
from gym_options.options.family import OptionFamily
from gym_options.options.markers import batched, with_info
from gym_options.sb3.infos import Info
from gym_options.sb3.model_policies import ModelPolicy


def options_of(model: BaseAlgorithm, n_options: int) -> list[BaseOption]:
    reader = ModelPolicy(model, model.get_vec_normalize_env())
    parts = _Parts(reader)
    policy = with_info(batched(parts.act)) if reader.needs_infos else batched(parts.act)
    # As members of a family they share one batch, whichever of them an env is running.
    family = OptionFamily(spaces.Discrete(n_options), policy, batched(parts.stop), name="learned")
    return family.members()


class _Parts:
    """They read the network afresh at each call, and so follow it as it is trained further."""

    def __init__(self, reader: ModelPolicy) -> None:
        self._reader = reader

    @torch.inference_mode()
    def act(
        self, observations: Any, options: np.ndarray, infos: list[Info] | None = None
    ) -> np.ndarray:
        policy: Any = self._reader.model.policy
        obs = self._reader.as_tensor(observations)
        masks = policy.masks_for(obs, self._reader.masks_for(observations, infos))
        acting = torch.as_tensor(options, device=policy.device)
        scores = policy.action_scores(policy.actor_latent(obs))
        distribution = policy.action_distribution(scores, acting, masks)
        if isinstance(policy.action_space, spaces.Discrete):
            return distribution.log_probs.double().softmax(dim=1).cpu().numpy()
        return policy.env_actions(distribution.mode())

    @torch.inference_mode()
    def stop(self, observations: Any, options: np.ndarray) -> np.ndarray:
        policy: Any = self._reader.model.policy
        stops = policy.stop_chances(policy.actor_latent(self._reader.as_tensor(observations)))
        return stops.cpu().numpy()[np.arange(len(options)), options]
