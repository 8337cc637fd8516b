"""PPO and A2C with γᵏ in GAE and in the time-limit bootstrap."""

from __future__ import annotations

from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium.spaces import flatdim
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from gym_options.sb3.agent import OptionAgent, with_env_gamma
from gym_options.sb3.gate import Gate

# Not −inf, which would make the gradient of the entropy NaN.
_BLOCKED_LOGIT = -1e8


class OptionRolloutBuffer(RolloutBuffer):
    """Also holds each decision's mask and, if there are options, its discount."""

    gate: Gate
    has_options = False

    def reset(self) -> None:
        super().reset()
        self.discounts = np.ones((self.buffer_size, self.n_envs), np.float32)
        self.masks = np.ones((self.buffer_size, self.n_envs, flatdim(self.action_space)), bool)

    def compute_returns_and_advantage(self, last_values: torch.Tensor, dones: np.ndarray) -> None:
        if not self.has_options:
            return super().compute_returns_and_advantage(last_values, dones)
        # SB3 weighs the future by γ·(1 − done). With γ = 1, a fractional "done" makes that γᵏ.
        gamma, starts = self.gamma, self.episode_starts
        ends = np.concatenate([starts, dones[None]], dtype=np.float32)
        ends[1:] = 1 - self.discounts * (1 - ends[1:])
        self.gamma, self.episode_starts = 1.0, ends[:-1]
        try:
            super().compute_returns_and_advantage(last_values, ends[-1])
        finally:
            self.gamma, self.episode_starts = gamma, starts

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        # SB3 has flattened its own arrays env by env.
        envs, steps = np.divmod(batch_inds, self.buffer_size)
        self.gate.arm(self.masks[steps, envs])
        return super()._get_samples(batch_inds, env)


class DictOptionRolloutBuffer(OptionRolloutBuffer, DictRolloutBuffer):  # type: ignore[misc]
    pass


class _Collector(CallbackList):
    """Gives the buffer what it is not handed, and the policy the mask of its next decision.

    It acts after the callbacks in its list, so that they see the true rewards and an unarmed gate.
    """

    model: Any

    def _on_rollout_start(self) -> None:
        super()._on_rollout_start()
        self._prepare(0, self.model._env_masks())

    def _on_step(self) -> bool:
        if not super()._on_step():
            return False
        model, infos, dones = self.model, self.locals["infos"], self.locals["dones"].tolist()
        buffer = model.rollout_buffer
        if model.has_options:
            buffer.discounts[buffer.pos] = [info["discount"] for info in infos]
            for i, info in enumerate(infos if True in dones else ()):
                if info.get("TimeLimit.truncated") and info["discount"] != model.gamma:
                    # SB3 is about to add γV, where γᵏV is due.
                    excess = model.gamma - info["discount"]
                    self.locals["rewards"][i] -= excess * self._value(info["terminal_observation"])
        if buffer.pos + 1 < buffer.buffer_size:
            # The infos hold the next masks, unless an env was reset or a wrapper may have its own.
            is_told = model._is_plain and True not in dones
            masks = [info["action_mask"] for info in infos] if is_told else model._env_masks()
            self._prepare(buffer.pos + 1, masks)
        return True

    def _prepare(self, position: int, masks: Any) -> None:
        stored = self.model.rollout_buffer.masks[position]
        stored[:] = masks
        self.model._gate.arm(stored)

    def _value(self, observation: Any) -> float:
        policy = self.model.policy
        with torch.no_grad():
            return float(policy.predict_values(policy.obs_to_tensor(observation)[0]).item())


class _OnPolicy(OptionAgent, OnPolicyAlgorithm):
    def _setup_model(self) -> None:
        given, stock = self.rollout_buffer_class, (RolloutBuffer, DictRolloutBuffer)
        ours = OptionRolloutBuffer, DictOptionRolloutBuffer
        self._read_env(can_mask=given is None or given in stock or issubclass(given, ours))
        self.rollout_buffer_class = self._buffer_class(given, stock, ours)
        super()._setup_model()
        self._gate = Gate(self.policy.action_net, _BLOCKED_LOGIT)
        if isinstance(self.rollout_buffer, OptionRolloutBuffer):
            self.rollout_buffer.gate, self.rollout_buffer.has_options = self._gate, self.has_options

    def _init_callback(self, callback: Any, progress_bar: bool = False) -> BaseCallback:
        callback = super()._init_callback(callback, progress_bar)
        if not self.uses_masks:
            return callback
        collector = _Collector([callback])
        collector.model = self
        return collector


class PPO(_OnPolicy, sb3.PPO):
    """SB3's PPO for options. It takes the same arguments, and γ from the env."""

    __init__ = with_env_gamma(sb3.PPO.__init__)


class A2C(_OnPolicy, sb3.A2C):
    """SB3's A2C for options. It takes the same arguments, and γ from the env."""

    __init__ = with_env_gamma(sb3.A2C.__init__)
