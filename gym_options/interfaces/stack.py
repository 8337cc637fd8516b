"""What is known about the wrappers around an env."""

from __future__ import annotations

from collections.abc import Iterator

import gymnasium as gym

from gym_options.interfaces.worlds import FiniteWorld, World
from gym_options.mdp import FiniteMDP
from gym_options.mdp.action_names import toy_text_names
from gym_options.mdp.observations import Observations, observations_in
from gym_options.validation import as_id

#: Wrappers that only check, count or limit steps.
BOOKKEEPING = frozenset({"OrderEnforcing", "PassiveEnvChecker", "TimeLimit"})
#: Wrappers that change no observation, action or reward.
TRANSPARENT = BOOKKEEPING | {
    "HumanRendering",
    "Monitor",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
}
_KNOWN_PACKAGES = ("gymnasium.", "stable_baselines3.")


class TransparentWrapper(gym.Wrapper):
    """One of the package's own wrappers that changes no observation, action or reward."""


def as_env(env: gym.Env | str) -> gym.Env:
    """The env itself, or a new one from its full or short id."""
    if isinstance(env, str):
        return gym.make(as_id(env))
    if not isinstance(env, gym.Env):
        hint = ": check the order of the arguments"
        if isinstance(env, FiniteMDP):
            hint = ": FiniteMDPEnv(mdp, gamma=...) makes one"
        raise ValueError(f"expected a Gymnasium env or its id, not {type(env).__name__}{hint}")
    return env


def wrappers_of(env: gym.Env) -> Iterator[gym.Wrapper]:
    """From the outside in."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def is_transparent(wrapper: gym.Wrapper) -> bool:
    kind = type(wrapper)
    is_known = kind.__name__ in TRANSPARENT and kind.__module__.startswith(_KNOWN_PACKAGES)
    return (is_known or isinstance(wrapper, TransparentWrapper)) and "step" not in vars(wrapper)


def own_gamma(env: gym.Env) -> float | None:
    """The γ that any env or wrapper declares. That of `NormalizeReward` only scales rewards."""
    for layer in (*wrappers_of(env), env.unwrapped):
        if not isinstance(layer, gym.wrappers.NormalizeReward) and hasattr(layer, "gamma"):
            return layer.gamma
    return None


def action_names_of(env: gym.Env) -> list[str]:
    """The names of an env's Discrete actions, or else their numbers."""
    space, world = env.action_space, env.unwrapped
    if not isinstance(space, gym.spaces.Discrete):
        return []
    is_changed = any(isinstance(x, gym.ActionWrapper) for x in wrappers_of(env))
    names = world.action_names if isinstance(world, World) else toy_text_names(world)
    if names is not None and space == world.action_space and not is_changed:
        return list(map(str, names))
    return [str(space.start + position) for position in range(space.n)]


def known_observations(env: gym.Env) -> Observations | None:
    """The numbering of what the env shows, if it shows numbers or a world's own observations."""
    space, world = env.observation_space, env.unwrapped
    is_changed = any(isinstance(x, gym.ObservationWrapper) for x in wrappers_of(env))
    if isinstance(world, FiniteWorld) and not is_changed and space is world.observation_space:
        return world.observations
    is_numbered = isinstance(space, gym.spaces.Discrete) and space.start == 0
    return observations_in(space) if is_numbered else None


def observations_of(env: gym.Env) -> Observations:
    return known_observations(env) or observations_in(env.observation_space)
