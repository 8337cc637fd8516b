"""Agents as the package plays them: functions of the observation, or objects like SB3's models."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol, TypeGuard, runtime_checkable

import gymnasium as gym
import numpy as np


@runtime_checkable
class Predictor(Protocol):
    """Anything with SB3's `predict`: a model, a plan or a run."""

    def predict(self, observation: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]: ...


class PolicyTable:
    """An agent whose `policy` holds an action for each state, so that it need not be asked."""

    policy: np.ndarray


@runtime_checkable
class _MayNormalise(Protocol):
    """An SB3 model, which expects observations as its `VecNormalize` gives them."""

    def get_vec_normalize_env(self) -> Any: ...


@runtime_checkable
class _HasActionSpace(Protocol):
    """An SB3 model, a plan or a run, which knows what it chooses from."""

    action_space: gym.Space


Agent = Predictor | Callable[[Any], Any]


def is_model(agent: object) -> TypeGuard[Predictor]:
    # Asking a protocol takes far longer than most functions do.
    return not inspect.isfunction(agent) and isinstance(agent, Predictor)


def ask(agent: Agent, observation: Any, mask: np.ndarray | None) -> Any:
    """The agent's action, among those of the mask if it takes one. A model remembers nothing."""
    if is_model(agent):
        return ask_model(agent, observation, mask)[0]
    if not callable(agent):
        raise ValueError(f"an agent is a model, plan, run or function, not {type(agent).__name__}")
    return agent(observation)


def ask_model(
    model: Predictor,
    observation: Any,
    mask: np.ndarray | None,
    memory: Any = None,
    episode_start: np.ndarray | None = None,
) -> tuple[Any, Any]:
    """The model's action, and its next memory (SB3's `state`), which is None if it has none."""
    normaliser = model.get_vec_normalize_env() if isinstance(model, _MayNormalise) else None
    if normaliser is not None:
        observation = normaliser.normalize_obs(observation)
    offered = {"action_masks": mask, "state": memory, "episode_start": episode_start}
    taken = _keywords_of(model)
    given = {name: x for name, x in offered.items() if x is not None and name in taken}
    action, memory = model.predict(observation, deterministic=True, **given)
    return action, memory if "state" in taken else None


def action_count(agent: object) -> int | None:
    """How many actions the agent chooses among, if it knows."""
    space = agent.action_space if isinstance(agent, _HasActionSpace) else None
    return int(space.n) if isinstance(space, gym.spaces.Discrete) else None


def takes_masks(agent: Predictor) -> bool:
    return "action_masks" in _keywords_of(agent)


def _keywords_of(model: Predictor) -> frozenset[str]:
    return _keywords(getattr(model.predict, "__func__", model.predict))


@lru_cache(maxsize=32)
def _keywords(predict: Callable[..., Any]) -> frozenset[str]:
    """Its parameters. `**kwargs` stands for those that every model of SB3 takes."""
    parameters = inspect.signature(predict).parameters
    takes_any = any(x.kind is x.VAR_KEYWORD for x in parameters.values())
    return frozenset([*parameters, "state", "episode_start"] if takes_any else parameters)
