"""Masks as functions of the observation, for agents that are handed nothing else."""

from __future__ import annotations

import inspect
import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gym_options.mdp import FiniteMDP
from gym_options.mdp.observations import Observations
from gym_options.options.starts import StartIndex


class MaskTable:
    """The mask of a finite model, without the rest of it."""

    def __init__(self, mdp: FiniteMDP) -> None:
        self._available = mdp.available
        self._observations: Observations = mdp.observations

    def __call__(self, observation: Any) -> np.ndarray:
        return self._available[self._observations.state_of(observation)].astype(np.int8)


class MaskRule:
    """The mask over primitives and options at any observation."""

    def __init__(
        self, primitives: tuple[Any, ...], inner: Callable[[Any], Any] | None, starts: StartIndex
    ) -> None:
        self._primitives, self._inner, self._starts = primitives, inner, starts

    @property
    def is_constant(self) -> bool:
        return self._inner is None and self._starts.is_constant

    def __call__(self, observation: Any) -> np.ndarray:
        mask = self._starts.mask(observation).astype(bool)
        if self._inner is not None:
            inner = np.asarray(self._inner(observation))
            mask[: len(self._primitives)] = inner[list(self._primitives)]
        return mask

    def __reduce__(self) -> tuple[Any, ...]:
        # Options may hold lambdas. If even cloudpickle fails, the agent asks for masks instead.
        import cloudpickle

        try:
            return _unpickled, (cloudpickle.dumps((self._primitives, self._inner, self._starts)),)
        except (TypeError, pickle.PicklingError):
            return type(None), ()


def _unpickled(parts: bytes) -> MaskRule:
    return MaskRule(*pickle.loads(parts))


class Terms(NamedTuple):
    """What an agent must know about an env. It crosses process boundaries."""

    gamma: float
    has_options: bool
    has_masks: bool
    #: None if the mask does not follow from the observation.
    mask_rule: MaskRule | None
    #: ``str(env)`` of the layer that gave these terms, which shows what is wrapped around it.
    layer: str


def ask(agent: Any, observation: Any, mask: np.ndarray | None, deterministic: bool = True) -> Any:
    """The action of a function, or of anything with SB3's `predict`, masked if it can be."""
    if not hasattr(agent, "predict"):
        if not callable(agent):
            raise ValueError(
                f"an agent is a model, plan, run or function, not {type(agent).__name__}"
            )
        return agent(observation)
    normaliser = getattr(agent, "get_vec_normalize_env", lambda: None)()
    if normaliser is not None:
        observation = normaliser.normalize_obs(observation)
    masks = {"action_masks": mask} if mask is not None and takes_masks(agent) else {}
    return agent.predict(observation, deterministic=deterministic, **masks)[0]


def takes_masks(agent: Any) -> bool:
    return "action_masks" in _parameters(getattr(agent.predict, "__func__", agent.predict))


@lru_cache(maxsize=32)
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)
