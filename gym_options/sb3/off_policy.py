"""DQN and QR-DQN with γᵏ and masks in their targets."""

from __future__ import annotations

from typing import Any

import numpy as np
import sb3_contrib
import stable_baselines3 as sb3
import torch
from gymnasium.spaces import flatdim
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from gym_options.sb3.agent import OptionAgent, with_env_gamma
from gym_options.sb3.gate import Gate


class OptionReplayBuffer(ReplayBuffer):
    """Also holds each decision's discount and the mask of the state that it led to."""

    gate: Gate | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        shape = self.buffer_size, self.n_envs
        self.discounts = np.zeros((*shape, 1), np.float32)
        self._env_numbers = np.broadcast_to(np.arange(self.n_envs)[:, None], self.actions.shape)
        self.next_masks = np.zeros((*shape, flatdim(self.action_space)), bool)

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        # SB3 draws each sample's env in private. It shows in what is read from `actions`.
        actions = self.actions
        self.actions = self._env_numbers
        try:
            samples = super()._get_samples(batch_inds, env)
        finally:
            self.actions = actions
        where = batch_inds, samples.actions.cpu().numpy()[:, 0]
        if self.gate is not None:
            self.gate.arm(self.next_masks[where])
        taken, discounts = (
            torch.from_numpy(x[where]).to(self.device) for x in (actions, self.discounts)
        )
        return samples._replace(actions=taken, discounts=discounts)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "gate": None}


class DictOptionReplayBuffer(OptionReplayBuffer, DictReplayBuffer):  # type: ignore[misc]
    pass


def _random_among(masks: np.ndarray) -> np.ndarray:
    # NumPy's global generator is the one that SB3 seeds.
    return ((1 + np.random.random(masks.shape)) * masks).argmax(axis=1)


class _OffPolicy(OptionAgent, OffPolicyAlgorithm):
    exploration_rate: float
    _network: str

    def _setup_model(self) -> None:
        given, stock = self.replay_buffer_class, (ReplayBuffer, DictReplayBuffer)
        ours = OptionReplayBuffer, DictOptionReplayBuffer
        is_replaceable = given is None or given in stock or issubclass(given, ours)
        self._read_env(can_mask=is_replaceable and self.n_steps == 1)
        if self.uses_masks and self.n_steps > 1:
            raise ValueError("n_steps above 1 is not supported with options or masks")
        self.replay_buffer_class = self._buffer_class(given, stock, ours)
        super()._setup_model()
        self._gate = Gate(getattr(self.policy, self._network), -np.inf)
        self._target_gate = Gate(getattr(self.policy, self._network + "_target"), -np.inf)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        buffer: Any = self.replay_buffer
        if self.uses_masks and not isinstance(buffer, OptionReplayBuffer):
            raise ValueError(
                "the replay buffer holds no discounts or masks: a stock agent filled it"
            )
        buffer.gate = self._target_gate
        try:
            super().train(gradient_steps, batch_size)
        finally:
            buffer.gate = None

    def _explore(self, observation: Any, masks: np.ndarray) -> np.ndarray | None:
        if np.random.rand() >= self.exploration_rate:
            return None
        observation = observation if isinstance(observation, dict) else np.asarray(observation)
        if not self.policy.is_vectorized_observation(observation):
            return _random_among(masks).reshape(())
        size = len(
            next(iter(observation.values())) if isinstance(observation, dict) else observation
        )
        return _random_among(np.broadcast_to(masks, (size, masks.shape[1])))

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> Any:
        if not self.uses_masks:
            return super()._sample_action(learning_starts, action_noise, n_envs)
        masks = self._env_masks()
        is_warm = self.num_timesteps >= learning_starts
        actions = self._explore(self._last_obs, masks) if is_warm else _random_among(masks)
        if actions is None:
            # Not through `predict`, which would put every layer in evaluation mode once more.
            self._gate.arm(masks)
            with torch.no_grad():
                observations = self.policy.obs_to_tensor(self._last_obs)[0]  # type: ignore[arg-type]
                actions = self.policy._predict(observations, deterministic=True).cpu().numpy()
        return actions, actions

    def _store_transition(
        self,
        replay_buffer: Any,
        buffer_action: Any,
        new_obs: Any,
        reward: Any,
        dones: Any,
        infos: Any,
    ) -> None:
        if isinstance(replay_buffer, OptionReplayBuffer):
            position = replay_buffer.pos
            discounts = [info["discount"] for info in infos] if self.has_options else self.gamma
            replay_buffer.discounts[position, :, 0] = discounts
            masks = replay_buffer.next_masks[position]
            if "action_mask" in infos[0]:
                masks[:] = [info["action_mask"] for info in infos]
            else:
                masks[:] = self._env_masks() | dones[:, None]
            if True in dones.tolist():
                # An option can be cut short where nothing could start: keep the maximum finite.
                masks[~masks.any(axis=1)] = True
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)


class DQN(_OffPolicy, sb3.DQN):
    """SB3's DQN for options. It takes the same arguments, and γ from the env."""

    __init__ = with_env_gamma(sb3.DQN.__init__)
    _network = "q_net"


class QRDQN(_OffPolicy, sb3_contrib.QRDQN):
    """sb3-contrib's QR-DQN for options. It takes the same arguments, and γ from the env."""

    __init__ = with_env_gamma(sb3_contrib.QRDQN.__init__)
    _network = "quantile_net"
