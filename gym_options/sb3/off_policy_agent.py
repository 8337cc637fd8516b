"""What the agents that learn from a replay buffer share."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn

from gym_options.sb3 import migration
from gym_options.sb3.agent import OptionAgent
from gym_options.sb3.replay_buffer import DictOptionReplayBuffer, OptionReplayBuffer
from gym_options.tasks import final_gamma
from gym_options.validation import as_count


class OffPolicyAgent(OptionAgent, OffPolicyAlgorithm):
    """Stores each decision with its own discount, and with the mask of the state it reached."""

    _buffer_class_name = "replay_buffer_class"
    _buffer_classes = OptionReplayBuffer, DictOptionReplayBuffer
    _has_checked_samples = False

    def _setup_model(self) -> None:
        n_steps = as_count("n_steps", self.n_steps)
        if n_steps > 1 and self.replay_buffer_class is NStepReplayBuffer:
            # A stock agent's file names the buffer that SB3 chose, with its arguments.
            self.replay_buffer_class = None
            self.replay_buffer_kwargs.pop("n_steps", None)
            self.replay_buffer_kwargs.pop("gamma", None)
        self._before_setup((ReplayBuffer, DictReplayBuffer))
        if issubclass(self.replay_buffer_class, OptionReplayBuffer):  # type: ignore[arg-type]
            self.n_steps = 1  # Or SB3 would warn that a buffer which is not its own ignores it.
        super()._setup_model()
        self.n_steps = n_steps
        self._equip()

    def _equip(self) -> None:
        super()._equip()
        buffer = self.replay_buffer
        self._has_checked_samples = False
        if isinstance(buffer, OptionReplayBuffer):
            buffer.n_steps = self.n_steps
            self._share_gamma(buffer)
        elif self.uses_masks or self._has_discounts():
            raise ValueError(
                "the replay buffer holds no discounts or masks: a stock agent filled it"
            )

    def _share_gamma(self, buffer: OptionReplayBuffer) -> None:
        """Have the buffer discount by the current γ, or refuse it if its discounts are fixed."""
        if self._has_discounts():
            final_gamma(self._reader.description.gamma, self.gamma)
            if buffer.size() and buffer.stored_gamma not in (None, self.gamma):
                raise ValueError(
                    f"the replay buffer holds the discounts of gamma={buffer.stored_gamma}, which "
                    f"differs from the env's {self.gamma}"
                )
            buffer.stored_gamma = self.gamma
        # With no env to ask, a buffer that was filled with an env's discounts keeps them.
        keeps_own = self.env is None and buffer.size() > 0 and buffer.gamma is None
        is_timed = self._has_discounts() or self.has_options or keeps_own
        buffer.gamma = None if is_timed else self.gamma

    def _before_training(self) -> None:
        buffer = self.replay_buffer
        if not isinstance(buffer, OptionReplayBuffer):
            return
        self._share_gamma(buffer)
        if type(buffer) not in self._buffer_classes and not self._has_checked_samples:
            self._check_samples(buffer)
            self._has_checked_samples = True

    def _check_samples(self, buffer: OptionReplayBuffer) -> None:
        """A user's buffer may make its own samples, and SB3 takes γ if they have no discounts."""
        needed = ["discounts"] if buffer.gamma is None else []
        if buffer.next_masks is not None:
            needed += ["discounts", "next_masks"]
        if not needed:
            return
        samples = buffer.sample(1, env=self._vec_normalize_env)
        for field in needed:
            if getattr(samples, field, None) is None:
                raise ValueError(
                    f"the samples of {type(buffer).__name__} have no {field}, and the env needs "
                    f"them: pass on those of {self._our_buffer_class().__name__}"
                )

    def train(self, *args: Any, **kwargs: Any) -> None:
        """As SB3's, with each decision's own discount."""
        self._before_training()
        super().train(*args, **kwargs)

    def load_replay_buffer(self, path: Any, truncate_last_traj: bool = True) -> None:
        """As SB3's. With options or masks, the buffer must be one that our agents saved.

        On an env that gives no discounts, the samples are discounted by the agent's current γ.

        Raises:
            ValueError: if the env gives discounts, and the buffer holds those of another γ.
        """
        former = self.replay_buffer
        super().load_replay_buffer(path, truncate_last_traj)
        try:
            if isinstance(self.replay_buffer, OptionReplayBuffer):
                env_gamma = self.gamma if self._has_discounts() else None
                migration.upgrade_buffer(self.replay_buffer, env_gamma)
                self.replay_buffer.end_episodes()
            self._equip()
        except ValueError:
            self.replay_buffer = former
            raise

    def _after_reset(self) -> None:
        super()._after_reset()
        if isinstance(self.replay_buffer, OptionReplayBuffer):
            self.replay_buffer.end_episodes()

    def collect_rollouts(self, *args: Any, **kwargs: Any) -> RolloutReturn:
        """As SB3's, until the budget of primitive steps is spent."""
        if self._has_spent_budget():
            return RolloutReturn(0, 0, continue_training=False)
        result = super().collect_rollouts(*args, **kwargs)
        if not result.continue_training:
            # The env has taken a step that was not stored, so more training must begin afresh.
            self._last_obs = None
        return result

    def _sample_action(
        self, learning_starts: int, action_noise: ActionNoise | None = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        actions, stored = super()._sample_action(learning_starts, action_noise, n_envs)
        is_box = isinstance(self.action_space, spaces.Box)
        return (self._within_bounds(actions) if is_box else actions), stored

    def _store_transition(
        self,
        replay_buffer: ReplayBuffer,
        buffer_action: np.ndarray,
        new_obs: Any,
        reward: np.ndarray,
        dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        outcomes = self._read_step(infos, dones)
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)
        if isinstance(replay_buffer, OptionReplayBuffer):
            replay_buffer.add_outcomes(outcomes)
            replay_buffer.stored_gamma = self.gamma
