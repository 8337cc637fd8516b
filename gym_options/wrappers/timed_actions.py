"""Discounting for envs whose own actions take different times."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from gym_options.interfaces.description import Described, Description
from gym_options.interfaces.stack import as_env, wrappers_of
from gym_options.validation import as_number, as_probability


class TimedActions(gym.Wrapper, gym.utils.RecordConstructorArgs, Described):
    """Adds ``info["discount"]``, which is γ to the power of the time that the action took.

    Use it on an env whose own actions take different times. Our learners and agents then bootstrap
    with that discount. Without this wrapper they ignore an env's own ``info["discount"]``, because
    some libraries put 0 or 1 there. The time is added as ``info["duration"]``, and the rewards stay
    as they are. An `OptionWrapper` cannot wrap the result.

    Args:
        env: an env without options, or its id.
        duration: the info key that holds the time, or a function of the info that gives it. The
            time can be fractional.
        gamma: the discount of one unit of time.

    Raises:
        ValueError: at a step whose duration is missing, negative or not finite.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import TimedActions
        >>> env = TimedActions(gym.make("CartPole-v1"), lambda info: 3, gamma=0.5)
        >>> _ = env.reset()
        >>> env.step(0)[4]
        {'duration': 3.0, 'discount': 0.125}
    """

    def __init__(
        self, env: gym.Env | str, duration: str | Callable[[dict[str, Any]], float], *, gamma: float
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, _disable_deepcopy=True, duration=duration, gamma=gamma
        )
        env = as_env(env)
        gym.Wrapper.__init__(self, env)
        if not isinstance(duration, str) and not callable(duration):
            raise ValueError(f"duration must be an info key or a function, not {duration!r}")
        if any(isinstance(wrapper, Described) for wrapper in wrappers_of(env)):
            raise ValueError("the env already gives a discount, by its options or by TimedActions")
        self._duration = duration
        self._gamma = as_probability("gamma", gamma)

    @property
    def gamma(self) -> float:
        """The discount of one unit of time."""
        return self._gamma

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if callable(self._duration):
            given = self._duration(info)
        elif self._duration in info:
            given = info[self._duration]
        else:
            raise ValueError(f"duration is the key {self._duration!r}, but info has {list(info)}")
        duration = as_number("duration", given)
        if duration < 0:
            raise ValueError(f"duration must not be negative, but is {duration}")
        timed = {**info, "duration": duration, "discount": self._gamma**duration}
        return observation, reward, terminated, truncated, timed

    def describe_to_agents(self) -> Description:
        """For agents. The masks are the world's own, as if nothing wrapped it."""
        world = self.unwrapped
        inner = (
            world.describe_to_agents() if isinstance(world, Described) else Description(self._gamma)
        )
        return inner._replace(gamma=self._gamma, has_discounts=True)


def is_timed(env: gym.Env) -> bool:
    return any(isinstance(wrapper, TimedActions) for wrapper in wrappers_of(env))
