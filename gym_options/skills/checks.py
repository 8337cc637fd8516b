"""Finds options that do not do what they were meant to."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from gym_options.interfaces.copying import copy_env
from gym_options.interfaces.places import label_of
from gym_options.interfaces.stack import observations_of
from gym_options.options.action_set import ActionSet
from gym_options.skills.env_source import EnvSource, open_env
from gym_options.skills.exact_checks import OptionRuns, exact_runs
from gym_options.skills.report import REPEATS, SHOWN_STATES, OptionCheck, OptionReport
from gym_options.skills.sampled_checks import RandomPlay
from gym_options.skills.state_graph import shows_its_states
from gym_options.tasks import Task, option_wrapper_of, read_model
from gym_options.validation import NoModelError, as_count
from gym_options.wrappers import OptionWrapper


def check_options(env: EnvSource, *, steps: int = 50_000, seed: int = 0) -> OptionReport:
    """Find options that never start, may never stop, miss their subgoal or repeat another.

    Use it on options that you have written, discovered or trained, before an agent depends on them.
    The check is exact if the env and the options have a model. Otherwise it plays at random in a
    copy of the env. Each option is judged by itself, without the wrapper's `interrupt` and
    `max_option_steps`.

    A family over a `Box` is always sampled, with a new parameter for each run, and gets one row.
    For an exact check, wrap some of its members: ``[family(x) for x in parameters]``.

    Args:
        env: an env with an `OptionWrapper`, its id, or a function that makes one. Options that read
            the env itself need the function, since they would not follow a copy.
        steps: the primitive steps of random play.
        seed: for the random play.

    Returns:
        The report, which prints as a short table.

    Raises:
        ValueError: if the env has no `OptionWrapper`, or cannot be copied for its options.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import Option, OptionWrapper, check_options
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S..G"])
        >>> check_options(OptionWrapper(world, [Option(3, {2}, {1, 2}, name="left")]))
        1 option, from the exact model
          action  option      states    success    duration  problems
               4  left             2          –         inf  may never stop
        No option can start in 1 state: (0, 0)
    """
    steps = as_count("steps", steps)
    seed = as_count("seed", seed, minimum=0)
    env, is_borrowed = open_env(env)
    wrapper = option_wrapper_of(env)
    if wrapper is None:
        raise ValueError("check_options takes an env that has an OptionWrapper")
    if wrapper.family is None:
        with suppress(NoModelError):
            return _exact_report(wrapper)
    played = copy_env(wrapper.env, *wrapper.options, wrapper.family) if is_borrowed else wrapper.env
    play = RandomPlay(played, wrapper.actions, seed)
    if wrapper.family is None:
        return _sampled_report(wrapper, play, steps)
    runs = play.family_runs(wrapper.family, steps)
    has_subgoal = wrapper.family.subgoal is not None
    check = _judge(0, wrapper.family.name, runs, has_subgoal, is_exact=False)
    return OptionReport(is_exact=False, options=(check,), families=(wrapper.family.name,))


def _exact_report(wrapper: OptionWrapper) -> OptionReport:
    inner = wrapper.env
    names = wrapper.action_names[len(wrapper.actions.primitives) :]
    actions = ActionSet((), wrapper.options, env_action_names=wrapper.actions.env_action_names)
    task = Task(read_model(inner), actions, 1.0, names, world=inner.unwrapped)
    runs, uncovered = exact_runs(task)
    shown: list[Any] = uncovered[:SHOWN_STATES]
    if shows_its_states(inner):
        shown = [task.label_of(state) for state in shown]
    checks = _judge_all(wrapper, runs, is_exact=True)
    return OptionReport(True, checks, uncovered, tuple(shown), len(uncovered), _families(wrapper))


def _sampled_report(wrapper: OptionWrapper, play: RandomPlay, steps: int) -> OptionReport:
    inner = wrapper.env
    checks = _judge_all(wrapper, play.runs(steps), is_exact=False)
    uncovered = play.uncovered
    shown = uncovered.kept[:SHOWN_STATES]
    if shows_its_states(inner):
        shown = [label_of(inner, observations_of(inner).state_of(x)) for x in shown]
    families = _families(wrapper)
    return OptionReport(False, checks, uncovered.kept, tuple(shown), len(uncovered), families)


def _families(wrapper: OptionWrapper) -> tuple[str | None, ...]:
    return tuple(option.family_name for option in wrapper.options)


def _judge_all(
    wrapper: OptionWrapper, all_runs: list[OptionRuns], is_exact: bool
) -> tuple[OptionCheck, ...]:
    checks = []
    first_with_behaviour: dict[Hashable, int] = {}
    for action, runs in enumerate(all_runs, len(wrapper.actions.primitives)):
        has_subgoal = wrapper.actions.option_of(action).subgoal is not None
        check = _judge(action, wrapper.action_names[action], runs, has_subgoal, is_exact)
        twin = first_with_behaviour.setdefault(runs.behaviour, action)
        if check.starts and twin != action:
            check = check._replace(problems=(*check.problems, f"{REPEATS} {twin}"))
        checks.append(check)
    return tuple(checks)


def _judge(
    action: int, name: str, runs: OptionRuns, has_subgoal: bool, is_exact: bool
) -> OptionCheck:
    n_starts = len(runs.duration)
    success = float(runs.success.mean()) if n_starts and has_subgoal else np.nan
    duration = float(runs.duration.mean()) if n_starts else np.nan
    problems = []
    if not n_starts:
        problems.append("never starts")
    if runs.may_never_stop:
        problems.append("may never stop")
    if success < 0.5:
        problems.append("misses its subgoal more often than not")
    if success >= 0.5 and is_exact and not runs.success.all():
        problems.append("never reaches its subgoal from some states")
    return OptionCheck(action, name, n_starts, success, duration, tuple(problems))
