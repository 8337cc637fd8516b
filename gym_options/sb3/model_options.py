"""Options whose policies are SB3 models."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import sb3_contrib
import stable_baselines3 as sb3
from numpy.typing import ArrayLike
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from gym_options.options import BaseOption, Option
from gym_options.options.markers import batched, marked, with_info
from gym_options.options.parts import PartLike, as_chance
from gym_options.options.protocol import STOP, Arrival, Moves
from gym_options.sb3 import migration
from gym_options.sb3.model_policies import ModelPolicy
from gym_options.sb3.off_policy import DQN, QRDQN
from gym_options.sb3.on_policy import PPO
from gym_options.sb3.option_critic.policy import OptionCriticPolicy
from gym_options.validation import as_probability

# A2C's files load as PPO's, TRPO's too, and DDPG's as TD3's, since their policies are the same.
_LOADERS: tuple[type[BaseAlgorithm], ...] = (
    *(sb3_contrib.RecurrentPPO, sb3_contrib.MaskablePPO, PPO, DQN, QRDQN, sb3.SAC, sb3.TD3),
    *(sb3_contrib.TQC, sb3_contrib.CrossQ, sb3_contrib.ARS),
)


class RecurrentOption(BaseOption):
    """Acts as a recurrent model does. Its memory is the LSTM's state, which starts at zero."""

    def __init__(
        self,
        policy: ModelPolicy,
        termination: PartLike,
        initiation: PartLike | None,
        name: str,
        subgoal: PartLike | None = None,
    ) -> None:
        super().__init__(initiation, name, subgoal=subgoal)
        self.termination = as_chance(f"the termination of {name!r}", termination)
        self._step = marked(batched(policy.recurrent_step), role=f"the policy of {name!r}")
        layers, _, width = policy.model.policy.lstm_hidden_state_shape  # type: ignore[misc]
        self._first_state = np.zeros((2, layers, width), np.float32)

    def begin(self, observation: Any) -> Moves:
        return self._moves(observation, self._first_state)

    def resume(self, observation: Any, memory: np.ndarray) -> Arrival:
        stop = as_probability(f"the termination of {self.name!r}", self.termination(observation))
        return STOP if stop == 1 else (stop, self._moves(observation, memory))

    def _moves(self, observation: Any, state: np.ndarray) -> Moves:
        action, next_state = self._step(observation, state)
        return ((1.0, action, next_state),)


def as_batched_part(policy: ModelPolicy) -> Callable[..., Any]:
    """The policy of an `Option`, for a model that is not recurrent."""
    return with_info(batched(policy)) if policy.needs_infos else batched(policy)


def _load(path: str) -> BaseAlgorithm:
    objects = migration.replacements_for(path)
    data, _, _ = load_from_zip_file(path, custom_objects=objects, device="cpu")
    policy = (data or {}).get("policy_class", object)
    for algorithm in _LOADERS:
        if issubclass(policy, tuple(algorithm.policy_aliases.values())):
            # With its own seed, loading would reseed the program's global generators.
            return algorithm.load(path, device="cpu", seed=None)
    raise ValueError(f"{path} holds a {policy.__name__}: load it yourself, and pass the model")


def model_option(
    model: BaseAlgorithm | str | os.PathLike[str],
    termination: PartLike,
    initiation: PartLike | None = None,
    name: str | None = None,
    *,
    deterministic: bool = True,
    normaliser: VecNormalize | None = None,
    action_masks: Callable[[Any], ArrayLike] | None = None,
) -> BaseOption:
    """An option that acts as an SB3 model does.

    Its policy is `batched`, so a vector env runs the network once for all the envs that are in the
    option. The option follows the model as that is trained further, and so do later plans. A
    recurrent model starts each run of the option with an empty memory.

    Args:
        model: a model over the env's own actions, or the path of its file.
        termination, initiation, name: as in `Option`.
        deterministic: False to sample the actions, as the model's `predict` does. Over `Discrete`
            actions the option is still planned with exactly, unless the model is recurrent.
        normaliser: the `VecNormalize` that the model was trained under. A file does not hold it.
        action_masks: gives the mask of an observation, to a model that cannot work it out. A
            `MaskablePPO` needs it. In our worlds it is ``env.unwrapped.action_mask``.

    Returns:
        The option. It is an `Option` unless the model is recurrent.

    Raises:
        ValueError: if the model chooses among options, or is a MaskablePPO with no `action_masks`.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper
        >>> from gym_options.sb3 import PPO, model_option
        >>> balance = model_option(PPO("MlpPolicy", "CartPole-v1", device="cpu"), termination=0.0)
        >>> env = OptionWrapper(gym.make("CartPole-v1"), [balance], gamma=0.99)
        >>> _ = env.reset(seed=0)
        >>> env.step(2)[4]["stop_reason"] in ("terminated", "truncated")
        True
    """
    if isinstance(model, (str, os.PathLike)):
        model = _load(os.fspath(model))
    if not isinstance(model, BaseAlgorithm):
        raise ValueError(f"model must be an SB3 model or its file, not {type(model).__name__}")
    if isinstance(model.policy, OptionCriticPolicy):
        raise ValueError("an OptionCritic holds several options: take them from model.options")
    if normaliser is not None and not isinstance(normaliser, VecNormalize):
        raise ValueError(f"normaliser must be a VecNormalize, not {type(normaliser).__name__}")
    normaliser = normaliser or model.get_vec_normalize_env()
    policy = ModelPolicy(model, normaliser, action_masks, deterministic)
    if isinstance(model, sb3_contrib.RecurrentPPO):
        return RecurrentOption(policy, termination, initiation, name or "model")
    return Option(as_batched_part(policy), termination, initiation, name or "model")
