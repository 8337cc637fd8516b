"""Reads a stack of wrappers into the finite problem that it poses."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import gymnasium as gym

from gym_options.mdp import FiniteMDP
from gym_options.options.action_set import ActionSet
from gym_options.options.tables import OptionTables
from gym_options.validation import NoModelError, as_probability
from gym_options.wrappers.option_wrapper import OptionWrapper
from gym_options.wrappers.stack import is_transparent, own_gamma, wrappers_of

Result = TypeVar("Result")


@dataclass(frozen=True)
class Task:
    mdp: FiniteMDP
    actions: ActionSet
    gamma: float
    action_names: tuple[Hashable, ...]
    unavailable: str = "random"

    def tables(self, **how: Any) -> OptionTables:
        """The cached `ActionSet.tables` of this world."""
        mdp = self.mdp
        return self.cached(
            ("tables", *how.items()),
            lambda: self.actions.tables(mdp.observations, mdp.available, mdp, **how),
        )

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        # A user's interrupt rule may read things that change, such as a Q-table.
        if self.actions.interrupt is not None and not hasattr(self.actions.interrupt, "at"):
            return compute()
        return self.mdp.cached((self.actions, key), compute)


def as_env(env: gym.Env | str) -> gym.Env:
    if isinstance(env, str):
        return gym.make(env)
    if not isinstance(env, gym.Env):
        hint = ": FiniteMDPEnv(mdp, gamma=...) makes one" if isinstance(env, FiniteMDP) else ""
        raise ValueError(f"expected a Gymnasium env or its id, not {type(env).__name__}{hint}")
    return env


def option_wrapper_of(env: gym.Env) -> OptionWrapper | None:
    return next((x for x in wrappers_of(env) if isinstance(x, OptionWrapper)), None)


def without_options(env: gym.Env | str) -> gym.Env:
    """The env that options act in."""
    env = as_env(env)
    wrapper = option_wrapper_of(env)
    return env if wrapper is None else wrapper.env


def read_gamma(env: gym.Env, gamma: float | None, default: float | None = None) -> float:
    """`gamma` replaces a world's own. It cannot replace the wrapper's, which is in the rewards."""
    wrapper = option_wrapper_of(env)
    if gamma is not None:
        gamma = as_probability("gamma", gamma)
    if wrapper is not None:
        return final_gamma(wrapper.gamma, gamma)
    for candidate in (gamma, own_gamma(env), default):
        if candidate is not None:
            return as_probability("gamma", candidate)
    raise ValueError(f"{type(env.unwrapped).__name__} has no gamma of its own: pass gamma=")


def final_gamma(wrappers: float, given: float | None) -> float:
    if given is not None and given != wrappers:
        raise ValueError(
            f"gamma={given} differs from the OptionWrapper's gamma={wrappers}, which is already "
            "in the rewards: leave it out here, and set it on the wrapper or in gym.make"
        )
    return wrappers


def read_model(env: gym.Env) -> FiniteMDP:
    """The model of the unwrapped env, provided that no wrapper changes the problem."""
    for wrapper in wrappers_of(env):
        if not is_transparent(wrapper) and type(wrapper).step is not OptionWrapper.step:
            raise NoModelError(
                f"the model cannot see what the wrapper {type(wrapper).__name__} does: remove it, "
                "or build its effect into the env"
            )
    base = env.unwrapped
    for method in ("step", "reset") if hasattr(base, "agent_terms") else ():
        if not getattr(type(base), method).__module__.startswith("gym_options."):
            raise NoModelError(f"the model cannot see what {type(base).__name__}.{method} does")
    return FiniteMDP.from_env(base)


def read_task(env: gym.Env | str, gamma: float | None, default: float | None = None) -> Task:
    env = as_env(env)
    mdp, wrapper = read_model(env), option_wrapper_of(env)
    gamma = read_gamma(env, gamma, default)
    if wrapper is None:
        return Task(mdp, ActionSet(tuple(range(mdp.n_actions))), gamma, mdp.action_names)
    return Task(mdp, wrapper.actions, gamma, wrapper.action_names, wrapper.unavailable)


def read_simulation(env: gym.Env, gamma: float | None, default: float | None) -> tuple[Task, int]:
    """The task and its time limit in primitive steps, if tables can stand in for stepping it."""
    if getattr(env.unwrapped, "can_change", False):
        raise NoModelError("the opponent is a function or model that must be asked at each move")
    inner = without_options(env)
    limits = [x for x in wrappers_of(env) if isinstance(x, gym.wrappers.TimeLimit)]
    if any(limit not in wrappers_of(inner) for limit in limits):
        raise NoModelError("a TimeLimit outside the OptionWrapper counts decisions: put it inside")
    steps = min((limit._max_episode_steps for limit in limits), default=2**62)
    return read_task(env, gamma, default), steps
