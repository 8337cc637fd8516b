"""PPO and A2C, with γᵏ in their advantages and masks in their updates."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.utils import explained_variance, obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv
from torch.nn.functional import mse_loss

from gym_options.options.batching import stack
from gym_options.sb3.agent import OptionAgent, with_env_gamma
from gym_options.sb3.callbacks import runs_users_code
from gym_options.sb3.decisions import DecisionOutcomes
from gym_options.sb3.infos import Info, endings_of
from gym_options.sb3.masks import first_action
from gym_options.sb3.rollout_buffer import (
    DictOptionRolloutBuffer,
    OptionRolloutBuffer,
    RolloutSamples,
)
from gym_options.sb3.vec_env import FiniteVecEnv

# SB3's constants, which the agents must share with it to learn the same weights.
_ADVANTAGE_EPSILON = 1e-8
_KL_SLACK = 1.5

#: A minibatch's values, its log probabilities under the stored masks, and its mean entropy.
Scores = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


class OnPolicyAgent(OptionAgent, OnPolicyAlgorithm):
    """Collects rollouts in which each decision has its own mask and discount."""

    _buffer_class_name = "rollout_buffer_class"
    _buffer_classes = OptionRolloutBuffer, DictOptionRolloutBuffer

    def _setup_model(self) -> None:
        self._before_setup((RolloutBuffer, DictRolloutBuffer))
        super()._setup_model()
        self._equip()

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
    ) -> bool:
        """Fill the buffer. False if the budget is spent, or a callback has stopped the training."""
        if self._has_spent_budget():
            return False
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        if self.use_sde:
            self.policy.reset_noise(env.num_envs)
        callback.on_rollout_start()
        takes_arrays = isinstance(env, FiniteVecEnv) and not runs_users_code(callback)
        step = env.step_with_arrays if takes_arrays else env.step  # type: ignore[attr-defined]
        # Callbacks read the local variables, which therefore have SB3's names.
        for n_steps in range(n_rollout_steps):
            if self.use_sde and self.sde_sample_freq > 0 and n_steps % self.sde_sample_freq == 0:
                self.policy.reset_noise(env.num_envs)
            action_masks = self._reader.masks.current
            obs_tensor = obs_as_tensor(self._last_obs, self.device)  # type: ignore[arg-type]
            with torch.no_grad():
                chosen, values, log_probs = self._decide(obs_tensor, action_masks)
            actions = chosen.cpu().numpy()
            clipped_actions = self._env_actions(actions)
            new_obs, rewards, dones, infos = step(clipped_actions)
            self.num_timesteps += env.num_envs
            outcomes = self._read_step(infos, dones)
            callback.update_locals(locals())
            if not callback.on_step():
                self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
                return False
            self._update_info_buffer(infos, dones)
            final_values = self._final_values(outcomes, endings_of(infos, dones), values)
            if not isinstance(rollout_buffer, OptionRolloutBuffer):
                rewards += self.gamma * final_values
            starts = self._last_episode_starts
            rollout_buffer.add(self._last_obs, actions, rewards, starts, values, log_probs)  # type: ignore[arg-type]
            if isinstance(rollout_buffer, OptionRolloutBuffer):
                rollout_buffer.add_outcomes(action_masks, outcomes, final_values)
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        with torch.no_grad():
            values = self._values_on_arrival(obs_as_tensor(new_obs, self.device), slice(None))  # type: ignore[arg-type]
        rollout_buffer.compute_returns_and_advantage(values, dones)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def _decide(
        self, obs: PyTorchObs, masks: np.ndarray | None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """An action for each env, its value and its log probability."""
        return self.policy(obs, **_keyword(masks))

    def _values_on_arrival(self, obs: PyTorchObs, envs: list[int] | slice) -> torch.Tensor:
        """The values of the observations that these envs have just reached."""
        return self.policy.predict_values(obs)

    def _env_actions(self, actions: np.ndarray) -> np.ndarray:
        if not isinstance(self.action_space, spaces.Box):
            return actions + first_action(self.action_space)
        if self.policy.squash_output:
            actions = self.policy.unscale_action(actions)
        return self._within_bounds(actions)

    def _final_values(
        self, outcomes: DecisionOutcomes, endings: dict[int, Info], values: torch.Tensor
    ) -> np.ndarray:
        """What each episode that has just ended is bootstrapped from."""
        final_values = np.zeros(self.n_envs, np.float32)
        if not outcomes.truncated.any():
            return final_values
        # There is no value for one action, so that of the state where the option began stands in.
        final_values[outcomes.repeats] = values.cpu().numpy().ravel()[outcomes.repeats]
        is_due = outcomes.truncated & ~outcomes.repeats & ~outcomes.is_left_out
        due = [i for i in is_due.nonzero()[0].tolist() if "terminal_observation" in endings[i]]
        if due:
            observations = stack([endings[i]["terminal_observation"] for i in due])
            with torch.no_grad():
                reached = self._values_on_arrival(self.policy.obs_to_tensor(observations)[0], due)
            final_values[due] = reached.cpu().numpy().ravel()
        return final_values

    def _stored_actions(self, samples: RolloutSamples) -> torch.Tensor:
        is_discrete = isinstance(self.action_space, spaces.Discrete)
        return samples.actions.long().flatten() if is_discrete else samples.actions

    def _evaluate(self, samples: RolloutSamples) -> Scores:
        # A buffer of the user's own may give samples of another type.
        stored_masks = getattr(samples, "action_masks", None)
        if stored_masks is None and self.uses_masks:
            name = type(self.rollout_buffer).__name__
            raise ValueError(f"the samples of {name} have no action_masks, and the env needs them")
        masks = _keyword(stored_masks)
        values, log_probs, entropy = self.policy.evaluate_actions(
            samples.observations, self._stored_actions(samples), **masks
        )
        return values.flatten(), log_probs, (-log_probs if entropy is None else entropy).mean()

    def _descend(self, loss: torch.Tensor) -> None:
        self.policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()

    def _log_update(self, measures: dict[str, float]) -> None:
        buffer = self.rollout_buffer
        measures["explained_variance"] = explained_variance(
            buffer.values.ravel(), buffer.returns.ravel()
        )
        if isinstance(self.action_space, spaces.Box):
            measures["std"] = self.policy.log_std.exp().mean().item()
        for name, value in measures.items():
            self.logger.record(f"train/{name}", value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")


def _keyword(masks: np.ndarray | torch.Tensor | None) -> dict[str, Any]:
    """A policy over a `Box` is SB3's own, and has no such argument."""
    return {} if masks is None else {"action_masks": torch.as_tensor(masks)}


def _normalised(advantages: torch.Tensor) -> torch.Tensor:
    if len(advantages) == 1:
        return advantages
    return (advantages - advantages.mean()) / (advantages.std() + _ADVANTAGE_EPSILON)


class PPO(OnPolicyAgent, sb3.PPO):
    """SB3's PPO, which here discounts an option of k steps by γᵏ and respects action masks.

    Use it as you would use SB3's. The notes below hold for all our agents.

    **Masks.** A mask over `MultiDiscrete` or `MultiBinary` actions lists the values of each part in
    turn, as in sb3-contrib. The policy's `forward`, `get_distribution` and `evaluate_actions` work
    out the mask from the observation or take `action_masks`, as `predict` does. `predict` gives the
    env's own actions, also where a `Discrete` space does not start at 0. The policy's tensors count
    from 0.

    **A policy class of your own** needs no code for masks, and is refused if it still chooses an
    unavailable action. The distribution that your `_get_action_dist_from_latent` or
    `get_distribution` returns is conditioned on the available actions. It must wrap torch's
    `Categorical`, a list of those, or `Bernoulli`. Your `forward` or `evaluate_actions` must take
    its distribution from one of those two methods. Within your `_predict` of DQN or QR-DQN, the
    network gives −10⁸ for each unavailable action.

    **Speed.** One of our ids, or an env with options, is compiled by the rule of `make_vec_env`.
    Tic-tac-toe that is given as an env is not compiled, so that you can change its opponent. Over
    `Discrete` observations, PPO and A2C run their network once for each state in a large batch,
    and build no one-hot vectors. The gradients are the same. A network with hooks, dropout,
    parametrisations, or layers or a feature extractor of your own is run as in SB3. On a compiled
    env PPO and A2C also make no info dicts, unless the training has a callback of your own.

    Args:
        policy, env: as in SB3, like all the other arguments.
        gamma: by default the env's own, or else 0.99.

    Raises:
        ValueError: if the env has options, and `gamma` differs from theirs.

    Examples:
        >>> from gym_options.sb3 import PPO
        >>> model = PPO("MlpPolicy", "gym_options/FourRoomsOptions-v0", n_steps=64, device="cpu")
        >>> model.learn(primitive_steps=50).num_timesteps
        64
    """

    __init__ = with_env_gamma(sb3.PPO.__init__)

    def train(self) -> None:
        """Update on the last rollout, by the clipped objective of Schulman et al. (2017)."""
        if not isinstance(self.rollout_buffer, OptionRolloutBuffer):
            return super().train()
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        progress = self._current_progress_remaining
        clips = {"clip_range": self.clip_range(progress)}  # type: ignore[operator]
        if self.clip_range_vf is not None:
            clips["clip_range_vf"] = self.clip_range_vf(progress)  # type: ignore[operator]
        history: dict[str, list[float]] = defaultdict(list)
        for _ in range(self.n_epochs):
            self._n_updates += 1
            if not self._train_epoch(self.rollout_buffer, clips, history):
                break
        self._log_update({**clips, **{name: float(np.mean(x)) for name, x in history.items()}})

    def _train_epoch(
        self, buffer: OptionRolloutBuffer, clips: dict[str, float], history: dict[str, list[float]]
    ) -> bool:
        """False if the policy has moved as far as `target_kl` allows."""
        history.pop("approx_kl", None)  # SB3 logs that of the last epoch, and the last loss.
        for samples in buffer.get(self.batch_size):
            loss, measures = self._loss(samples, **clips)
            for name, value in measures.items():
                history[name].append(value)
            history["loss"] = [loss.item()]
            if self.target_kl is not None and measures["approx_kl"] > _KL_SLACK * self.target_kl:
                return False
            self._descend(loss)
        return True

    def _loss(
        self, samples: RolloutSamples, clip_range: float, clip_range_vf: float | None = None
    ) -> tuple[torch.Tensor, dict[str, float]]:
        return self._actor_critic_loss(samples, self._evaluate(samples), clip_range, clip_range_vf)

    def _clipped_loss(
        self, ratios: torch.Tensor, advantages: torch.Tensor, clip_range: float
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """An actor's loss, and its ratios once they are clipped."""
        if self.normalize_advantage:
            advantages = _normalised(advantages)
        clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
        return -torch.minimum(ratios * advantages, clipped * advantages).mean(), clipped

    def _actor_critic_loss(
        self,
        samples: RolloutSamples,
        scores: Scores,
        clip_range: float,
        clip_range_vf: float | None,
    ) -> tuple[torch.Tensor, dict[str, float]]:
        values, log_probs, entropy = scores
        log_ratios = log_probs - samples.old_log_prob
        ratios = log_ratios.exp()
        policy_loss, clipped = self._clipped_loss(ratios, samples.advantages, clip_range)
        if clip_range_vf is not None:
            change = values - samples.old_values
            values = samples.old_values + change.clamp(-clip_range_vf, clip_range_vf)
        value_loss = mse_loss(values, samples.returns)
        loss = policy_loss + self.vf_coef * value_loss
        if self.ent_coef:
            loss = loss - self.ent_coef * entropy
        with torch.no_grad():
            measures = {
                "policy_gradient_loss": policy_loss.item(),
                "value_loss": value_loss.item(),
                "entropy_loss": -entropy.item(),
                "approx_kl": (ratios - 1 - log_ratios).mean().item(),
                "clip_fraction": (ratios != clipped).count_nonzero().item() / len(ratios),
            }
        return loss, measures


class A2C(OnPolicyAgent, sb3.A2C):
    """SB3's A2C, which here discounts an option of k steps by γᵏ and respects action masks.

    Args:
        policy, env: as in SB3, like all the other arguments.
        gamma: by default the env's own, or else 0.99.

    Raises:
        ValueError: if the env has options, and `gamma` differs from theirs.

    Examples:
        >>> from gym_options.sb3 import A2C
        >>> A2C("MlpPolicy", "gym_options/FourRoomsOptions-v0", device="cpu").learn(5).gamma
        0.99
    """

    __init__ = with_env_gamma(sb3.A2C.__init__)

    def train(self) -> None:
        """Take one step of the policy gradient, on the whole of the last rollout."""
        if not isinstance(self.rollout_buffer, OptionRolloutBuffer):
            return super().train()
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        samples = next(self.rollout_buffer.get(), None)
        if samples is None:  # A time limit has cut every decision short.
            return
        values, log_probs, entropy = self._evaluate(samples)
        advantages = samples.advantages
        if self.normalize_advantage:
            advantages = _normalised(advantages)
        policy_loss = -(advantages * log_probs).mean()
        value_loss = mse_loss(values, samples.returns)
        self._descend(policy_loss - self.ent_coef * entropy + self.vf_coef * value_loss)
        self._n_updates += 1
        losses = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy_loss": -entropy}
        self._log_update({name: loss.item() for name, loss in losses.items()})
