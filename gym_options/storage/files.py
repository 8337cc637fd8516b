"""`save` and `load`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.interfaces.games import Game
from gym_options.interfaces.labelled_options import in_numbers
from gym_options.interfaces.stack import observations_of
from gym_options.learning.runs import Run
from gym_options.options import BaseOption
from gym_options.options.compatibility import check_compatible
from gym_options.planning.horizon import HorizonPlan
from gym_options.planning.plan import Plan
from gym_options.storage.archive import (
    Content,
    DamagedFileError,
    Members,
    read_archive,
    write_archive,
)
from gym_options.storage.migrations import from_format_1
from gym_options.storage.option_codec import decode_options, encode_options
from gym_options.storage.result_codec import decode_plan, decode_run, encode_plan, encode_run
from gym_options.tasks import as_env, option_wrapper_of, read_task, without_options
from gym_options.tasks.identity import (
    dynamics_identity,
    origin_of,
    run_identity,
    task_identity,
)
from gym_options.tasks.reading import task_on

Saved = BaseOption | Sequence[BaseOption] | Plan | HorizonPlan | Run

_NOT_OF_THIS_ENV = "is not of this env as it is now: save it with the env that it was made for"


class OtherWorldError(ValueError):
    """A file is whole, but was saved for another env."""


def save(path: str | os.PathLike[str], item: Saved, env: gym.Env | str) -> None:
    """Save an option, a list of options, a plan or a run, with the identity of its env.

    The file is a NumPy archive with no pickle. It is written beside its target and then renamed,
    so a failure leaves the old file whole.

    Args:
        path: of the file, usually ending in ``.npz``.
        item: what to save. Options must be made of tables, sets and constants.
        env: the env that the item was made for, or its id.

    Raises:
        ValueError: if the item is of another env, or holds a function.

    Examples:
        >>> from gym_options import load, save, solve
        >>> save("plan.npz", solve("gym_options/DynaMaze-v0"), "gym_options/DynaMaze-v0")
        >>> round(load("plan.npz", "gym_options/DynaMaze-v0").start_value, 4)
        0.5133
    """
    env = as_env(env)
    if isinstance(item, (Plan, HorizonPlan)):
        if not _is_plan_of(item, env):
            raise ValueError(f"the plan {_NOT_OF_THIS_ENV}")
        content, arrays = encode_plan(item, env)
    elif isinstance(item, Run):
        if item.origin != origin_of(env):
            raise ValueError(f"the run {_NOT_OF_THIS_ENV}")
        content, arrays = encode_run(item)
    else:
        options: list[Any] = list(item) if isinstance(item, (list, tuple)) else [item]
        if not all(isinstance(option, BaseOption) for option in options):
            raise ValueError(
                f"only options, plans and runs can be saved, not {type(item).__name__}. "
                "Networks, such as trained options and SB3 models, have their own save method"
            )
        content, arrays = encode_options(in_numbers(options, without_options(env)))
        content["kind"] = "option" if isinstance(item, BaseOption) else "options"
    content |= _identity(content["kind"], env)
    # What does not fit its env now would not load later.
    _decode(content, arrays, env)
    write_archive(path, content, arrays)


def load(path: str | os.PathLike[str], env: gym.Env | str) -> Any:
    """Read what `save` wrote, in this release or an earlier one.

    Args:
        path: of the file.
        env: the env that it was saved with, or its id. Options also load where only the rewards,
            the starts or a gridworld's goals differ. A plan or a run of tic-tac-toe loads for
            either side and against any opponent. A plan's values stay those against its own
            opponent.

    Returns:
        The option, list of options, plan or run.

    Raises:
        ValueError: if the file is damaged, newer, or of a different world.

    Examples:
        >>> from gym_options import load, macro, save
        >>> save("push.npz", macro([2, 2], name="push"), "MountainCar-v0")
        >>> load("push.npz", "MountainCar-v0")
        Macro('push')
    """
    env = as_env(env)
    version, content, arrays = read_archive(path)
    try:
        if content["kind"] in ("trained options", "goal options"):
            raise ValueError(
                f"{path} holds a network of {content['kind']}: open it with the load method of its "
                "class in gym_options.sb3, such as TrainedOptions.load"
            )
        if version == 1:
            from_format_1(content, arrays, env)
        for name, own in _identity(content["kind"], env).items():
            if content[name] != own:
                hint = f": it has {content[name]}, and this env {own}" if name != "world" else ""
                raise OtherWorldError(
                    f"{path} was saved for a different world or other options{hint}"
                )
        return _decode(content, arrays, env)
    except (KeyError, IndexError, TypeError) as error:
        raise DamagedFileError(path, repr(error)) from None


def _identity(kind: str, env: gym.Env) -> dict[str, str]:
    if kind in ("option", "options"):
        return {"world": dynamics_identity(env)}
    wrapper = option_wrapper_of(env)
    actions = (
        "no options"
        if wrapper is None
        else f"{len(wrapper.actions)} actions at gamma={wrapper.gamma}"
    )
    return {"actions": actions, "world": run_identity(env)}


def _is_plan_of(plan: Plan | HorizonPlan, env: gym.Env) -> bool:
    wrapper = option_wrapper_of(env)
    is_discounted = isinstance(plan, HorizonPlan) or plan.gain is None
    if wrapper is not None and is_discounted and wrapper.gamma != plan.task.gamma:
        return False
    game = env.unwrapped
    mdp = plan.task.mdp
    if isinstance(game, Game) and np.array_equal(mdp.available, game.open_mdp.available):
        task = task_on(mdp, env, plan.task.gamma)  # The plan may be for another opponent.
    else:
        task = read_task(env, None, plan.task.gamma)
    return task_identity(plan.task) == task_identity(task)


def _decode(content: Content, arrays: Members, env: gym.Env) -> Saved:
    kind = content["kind"]
    if kind == "run":
        return decode_run(content, arrays, env)
    if kind not in ("option", "options"):
        return decode_plan(content, arrays, env)
    inner = without_options(env)
    parts = [part for option in content["family"] for part in option.values()]
    is_by_state = any(isinstance(part, dict) and part.get("by_state") for part in parts)
    options = decode_options(content, arrays, observations_of(inner) if is_by_state else None)
    check_compatible(options, inner.observation_space, inner.action_space)
    return options[0] if kind == "option" else options
