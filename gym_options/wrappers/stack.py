"""What is known about the wrappers around an env."""

from __future__ import annotations

from collections.abc import Iterator

import gymnasium as gym

from gym_options.mdp.observations import Observations, observations_in

#: Wrappers that only check, count or limit steps.
BOOKKEEPING = frozenset({"OrderEnforcing", "PassiveEnvChecker", "TimeLimit"})
#: Wrappers that change no observation, action or reward.
TRANSPARENT = BOOKKEEPING | {
    "FrameTap",
    "HumanRendering",
    "Monitor",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TrueEpisodeStatistics",
}
_KNOWN_PACKAGES = ("gymnasium.", "stable_baselines3.", "gym_options.")


def wrappers_of(env: gym.Env) -> Iterator[gym.Wrapper]:
    """From the outside in."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def is_transparent(wrapper: gym.Wrapper) -> bool:
    kind = type(wrapper)
    return kind.__name__ in TRANSPARENT and kind.__module__.startswith(_KNOWN_PACKAGES)


def own_gamma(env: gym.Env) -> float | None:
    """The γ of the task. `NormalizeReward` has a `gamma` too, which only scales rewards."""
    for layer in (*wrappers_of(env), env.unwrapped):
        if not isinstance(layer, gym.wrappers.NormalizeReward) and hasattr(layer, "gamma"):
            return layer.gamma
    return None


def known_observations(env: gym.Env) -> Observations | None:
    """The numbering of what the env shows, if it shows numbers or a world's own observations."""
    space, own = env.observation_space, getattr(env.unwrapped, "observations", None)
    is_changed = any(isinstance(x, gym.ObservationWrapper) for x in wrappers_of(env))
    if (
        isinstance(own, Observations)
        and not is_changed
        and space is env.unwrapped.observation_space
    ):
        return own
    is_numbered = isinstance(space, gym.spaces.Discrete) and space.start == 0
    return observations_in(space) if is_numbered else None


def observations_of(env: gym.Env) -> Observations:
    return known_observations(env) or observations_in(env.observation_space)
