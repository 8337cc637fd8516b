"""`gym-options solve`."""

from __future__ import annotations

import argparse
import itertools
import warnings

import gymnasium as gym
import numpy as np

from gym_options.cli.grids import print_grids
from gym_options.cli.worlds import make_world, program_in, settings_in
from gym_options.envs.grid.world import GridWorld
from gym_options.interfaces.stack import own_gamma
from gym_options.options import BaseOption
from gym_options.planning.plan import Plan, policy_table
from gym_options.planning.planners import solve
from gym_options.plots.maps import has_map, map_of
from gym_options.skills.hallways import hallway_options
from gym_options.skills.landmarks import landmark_options
from gym_options.skills.subgoals import DEFAULT_GAMMA
from gym_options.tasks import option_wrapper_of
from gym_options.validation import NoModelError
from gym_options.wrappers import OptionWrapper

# More would not fit a terminal.
_MAX_PRINTED_STATES = 100
_MAX_PRINTED_LEGS = 40


def run(arguments: argparse.Namespace) -> None:
    env, gamma = _make_env(arguments)
    try:
        plan = solve(env, gamma=gamma)
    except NoModelError as error:
        raise ValueError(f"{arguments.world} cannot be solved exactly. {error}") from None
    try:
        _print_plan(env, plan)
    finally:  # A reader such as `head` can close the pipe, and the picture is still wanted.
        if arguments.save:
            _save_picture(env, plan, arguments.save)


def _print_plan(env: gym.Env, plan: Plan) -> None:
    print(
        f"start value {plan.start_value:.6f} "
        f"(gamma {plan.gamma:g}, error below {plan.error_bound:.1e})"
    )
    for remark in (*_route(env, plan), *_remarks(env.unwrapped, plan)):
        print(remark)
    if has_map(env):
        print_grids(map_of(env), plan)
    else:
        print()
        print(policy_table("", plan.task, plan.values, plan.policy, _MAX_PRINTED_STATES))


def _make_env(arguments: argparse.Namespace) -> tuple[gym.Env, float | None]:
    """The env with the options that were asked for, and the γ to plan with."""
    settings = settings_in(arguments)
    env = make_world(arguments.world, settings)
    gamma = arguments.gamma
    if own_gamma(env) is None:
        gamma = DEFAULT_GAMMA if gamma is None else gamma
    elif gamma is not None and program_in(arguments.world) is None:
        env = make_world(arguments.world, {**settings, "gamma": gamma})
    wants_options = arguments.hallways or arguments.landmarks
    if wants_options and option_wrapper_of(env) is not None:
        warnings.warn(f"{arguments.world} has its own options, so none are added", stacklevel=2)
    elif wants_options:
        options: list[BaseOption] = []
        if arguments.landmarks:
            options += landmark_options(env)
        if arguments.hallways:
            options += hallway_options(env)
        env = OptionWrapper(env, options, gamma=gamma)
    return env, gamma


def _route(env: gym.Env, plan: Plan) -> list[str]:
    """Where nothing is left to chance, a line with the plan's actions from start to end."""
    mdp = plan.task.mdp
    is_certain = all(
        x.has_deterministic_policy and x.has_deterministic_termination
        for x in plan.task.actions.options
    )
    if not is_certain or np.count_nonzero(mdp.initial) > 1 or (mdp.outcomes.probability < 1).any():
        return []
    names: list[str] = []
    observation, _ = env.reset(seed=0)
    terminated = truncated = False
    # A route with more decisions than there are states goes round for ever.
    while not (terminated or truncated) and len(names) < mdp.n_states:
        action, _ = plan.predict(observation)
        observation, _, terminated, truncated, info = env.step(action)
        names.append(str(plan.task.action_names[action]))
    if not terminated:
        return []
    steps = len(names) if option_wrapper_of(env) is None else info["episode_steps"]
    counted = [(name, len(list(group))) for name, group in itertools.groupby(names)]
    legs = [name if count == 1 else f"{name} ×{count}" for name, count in counted]
    shown = ", ".join(legs[:_MAX_PRINTED_LEGS]) + (", …" if len(legs) > _MAX_PRINTED_LEGS else "")
    return [f"the plan takes {steps:,} step{'s' * (steps != 1)}: {shown}"]


def _remarks(world: gym.Env, plan: Plan) -> list[str]:
    """What the numbers alone would leave the reader to wonder about."""
    remarks = []
    if not plan.task.mdp.outcomes.reward.any():
        if isinstance(world, GridWorld) and not world.scene.goals.any():
            remarks.append(
                "the map has no goal and no reward, so every value is 0: mark a goal with G, or "
                "pass --set goal=ROW,COL"
            )
        else:
            remarks.append("the world pays no reward, so every value is 0")
    if np.isneginf(plan.values).any():
        remarks.append("-inf: from there, every policy may go on losing for ever")
    if np.isnan(plan.values).any():
        remarks.append("nan: no episode gets there, and the value is undefined")
    return remarks


def _save_picture(env: gym.Env, plan: Plan, path: str) -> None:
    import matplotlib.pyplot as plt

    from gym_options.plots.choice import plot_plan

    plt.switch_backend("agg")
    plot_plan(env, plan)
    plt.savefig(path, dpi=150)
    plt.close()
    print(f"saved {path}")
