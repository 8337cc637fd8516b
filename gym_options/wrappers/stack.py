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


def observations_of(env: gym.Env) -> Observations:
    """The numbering of what the env shows: the world's own, unless a wrapper changes it."""
    known = getattr(env.unwrapped, "observations", None)
    is_changed = any(isinstance(x, gym.ObservationWrapper) for x in wrappers_of(env))
    if (
        isinstance(known, Observations)
        and not is_changed
        and known.space() == env.observation_space
    ):
        return known
    return observations_in(env.observation_space)
