"""Reads a stack of wrappers into the finite problem that it poses."""

from __future__ import annotations

import gymnasium as gym

from gym_options.interfaces.stack import BOOKKEEPING, as_env, is_transparent, own_gamma, wrappers_of
from gym_options.interfaces.worlds import FiniteWorld
from gym_options.introspection import overridden_method
from gym_options.mdp import FiniteMDP
from gym_options.mdp.toy_text_check import is_gymnasiums, truncates_itself
from gym_options.options.action_set import ActionSet
from gym_options.tasks.task import Task
from gym_options.validation import NoModelError, as_probability
from gym_options.wrappers import OptionWrapper, TimedActions

#: The time limit of an env that has none.
UNLIMITED = 2**62


def option_wrapper_of(env: gym.Env) -> OptionWrapper | None:
    return next((x for x in wrappers_of(env) if isinstance(x, OptionWrapper)), None)


def without_options(env: gym.Env | str) -> gym.Env:
    """The env that options act in."""
    env = as_env(env)
    wrapper = option_wrapper_of(env)
    return env if wrapper is None else wrapper.env


def read_gamma(env: gym.Env, gamma: float | None, default: float | None = None) -> float:
    """`gamma` replaces a world's own. It cannot replace the wrapper's, which is in the rewards."""
    wrapper = next(
        (x for x in wrappers_of(env) if isinstance(x, (OptionWrapper, TimedActions))), None
    )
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
            f"gamma={given} differs from the wrapper's gamma={wrappers}, which is already "
            "in its rewards or discounts: set it only on the wrapper or in gym.make"
        )
    return wrappers


def read_model(env: gym.Env) -> FiniteMDP:
    """The model of the unwrapped env, provided that no wrapper changes the problem."""
    check_wrappers(env)
    return FiniteMDP.from_env(env)


def check_wrappers(env: gym.Env) -> None:
    """Refuse a wrapper that makes the problem differ from the unwrapped env's model."""
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, OptionWrapper):
            if (method := overridden_method(wrapper)) is not None:
                raise NoModelError(f"the model cannot see what {method} does")
        elif not is_transparent(wrapper):
            raise NoModelError(
                f"the model cannot see what the wrapper {type(wrapper).__name__} does: remove it, "
                "or build its effect into the env"
            )


def lasting_model(env: gym.Env) -> FiniteMDP:
    """The model, without a gridworld's goals, since options are meant to outlive one task."""
    mdp = read_model(env)
    world = env.unwrapped
    return world.goalless_mdp if isinstance(world, FiniteWorld) else mdp


def read_task(env: gym.Env | str, gamma: float | None, default: float | None = None) -> Task:
    env = as_env(env)
    return task_on(read_model(env), env, read_gamma(env, gamma, default))


def task_on(mdp: FiniteMDP, env: gym.Env, gamma: float) -> Task:
    """The env's actions, on a model that is taken to be the env's."""
    wrapper = option_wrapper_of(env)
    if wrapper is None:
        actions = ActionSet(tuple(range(mdp.n_actions)))
        return Task(mdp, actions, gamma, mdp.action_names, world=env.unwrapped)
    if wrapper.family is not None:
        raise NoModelError(f"{wrapper.family.name!r} has a continuous parameter, and no table")
    return Task(
        mdp, wrapper.actions, gamma, wrapper.action_names, wrapper.unavailable, env.unwrapped
    )


def read_simulation(env: gym.Env, gamma: float | None, default: float | None) -> tuple[Task, int]:
    """The task and its time limit in primitive steps, if tables can stand in for stepping it."""
    world = env.unwrapped
    if isinstance(world, FiniteWorld) and not world.follows_its_model:
        raise NoModelError("the opponent is a function or model that must be asked at each move")
    inner = without_options(env)
    limits = [x for x in wrappers_of(env) if isinstance(x, gym.wrappers.TimeLimit)]
    if any(limit not in wrappers_of(inner) for limit in limits):
        raise NoModelError("a TimeLimit outside the OptionWrapper counts decisions: put it inside")
    steps = min((limit._max_episode_steps for limit in limits), default=UNLIMITED)
    task = read_task(env, gamma, default)
    if not isinstance(world, FiniteWorld) and not is_gymnasiums(world):
        mdp = task.mdp
        if mdp.cached("truncates", lambda: truncates_itself(world, mdp.available)):
            raise NoModelError(f"{type(world).__name__} truncates by itself, which its P omits")
    return task, steps


def can_compile(env: gym.Env) -> bool:
    """Whether tables may stand in for the env in a call that did not ask for a model.

    They may if nothing is drawn or recorded, and none of the user's code would be left out.
    """
    wrapper = option_wrapper_of(env)
    if wrapper is not None and (wrapper.record_trajectory or not wrapper.actions.is_tabular):
        return False
    if env.render_mode in ("human", "rgb_array_list") or not all(
        x is wrapper or type(x).__name__ in BOOKKEEPING for x in wrappers_of(env)
    ):
        return False
    try:
        read_simulation(env, None, default=1.0)[0].tables()
    except NoModelError:
        return False
    return True
