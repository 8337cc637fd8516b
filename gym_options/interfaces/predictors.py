"""Agents as the package plays them: functions of the observation, or objects like SB3's models."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol, runtime_checkable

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


def ask(agent: Agent, observation: Any, mask: np.ndarray | None, deterministic: bool = True) -> Any:
    """The agent's action, among those of the mask if it takes one."""
    if inspect.isfunction(agent) or not isinstance(agent, Predictor):
        if not callable(agent):
            raise ValueError(
                f"an agent is a model, plan, run or function, not {type(agent).__name__}"
            )
        return agent(observation)
    normaliser = agent.get_vec_normalize_env() if isinstance(agent, _MayNormalise) else None
    if normaliser is not None:
        observation = normaliser.normalize_obs(observation)
    masks = {"action_masks": mask} if mask is not None and takes_masks(agent) else {}
    return agent.predict(observation, deterministic=deterministic, **masks)[0]


def action_count(agent: object) -> int | None:
    """How many actions the agent chooses among, if it knows."""
    space = agent.action_space if isinstance(agent, _HasActionSpace) else None
    return int(space.n) if isinstance(space, gym.spaces.Discrete) else None


def takes_masks(agent: Predictor) -> bool:
    return "action_masks" in _parameters(getattr(agent.predict, "__func__", agent.predict))


@lru_cache(maxsize=32)
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)
