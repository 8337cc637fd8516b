"""Plans and runs as JSON and arrays."""

from __future__ import annotations

from typing import Any

import gymnasium as gym

from gym_options.interfaces.games import Game
from gym_options.interfaces.stack import observations_of
from gym_options.learning.critic_rule import OptionCriticRun
from gym_options.learning.dyna_rule import DynaRun
from gym_options.learning.episodes import Episodes
from gym_options.learning.model_rule import ModelRun
from gym_options.learning.runs import Run, ValueRun, first_action_of
from gym_options.learning.self_play import SelfPlayRun
from gym_options.learning.subgoal_rule import SubgoalRun
from gym_options.learning.user_rule import RuleRun
from gym_options.mdp import FiniteMDP
from gym_options.mdp.outcomes import Outcomes, assemble
from gym_options.mdp.ragged import owners_of
from gym_options.planning.horizon import HorizonPlan
from gym_options.planning.plan import Plan
from gym_options.storage.archive import Content, Members
from gym_options.tasks.identity import declared_model, origin_of
from gym_options.tasks.reading import task_on

_PLAN_ARRAYS = ("values", "policy", "next_values")
_PLAN_FIELDS = ("error_bound", "iterations", "gain", "is_swept")
_RUN_FIELDS = ("learner", "n_actions", "gamma", "steps", "interrupted")
_RUN_TYPES: dict[str, type[Run]] = {
    "values": ValueRun,
    "models": ModelRun,
    "subgoals": SubgoalRun,
    "option-critic": OptionCriticRun,
    "rule": RuleRun,
    "dyna": DynaRun,
    "self-play": SelfPlayRun,
}


def encode_plan(plan: Plan | HorizonPlan, env: gym.Env) -> tuple[Content, Members]:
    content: Content = {"gamma": plan.task.gamma, "n_actions": len(plan.task.actions)}
    # A game's env may have another opponent when the plan is loaded.
    model = encode_model(plan.task.mdp) if isinstance(env.unwrapped, Game) else {}
    if isinstance(plan, HorizonPlan):
        arrays = {"values": plan.values, "policy": plan.policy}
        return {"kind": "horizon plan", **content}, arrays | model
    content |= {"kind": "plan", **_picked(vars(plan), _PLAN_FIELDS)}
    return content, _picked(vars(plan), _PLAN_ARRAYS) | model


def encode_model(mdp: FiniteMDP) -> Members:
    arrays = {"rows": owners_of(mdp.offsets), "initial": mdp.initial, **mdp.outcomes._asdict()}
    return {f"model.{name}": array for name, array in arrays.items()}


def _decode_model(arrays: Members, like: FiniteMDP) -> FiniteMDP:
    checked = assemble(
        (like.n_states, like.n_actions),
        arrays["model.rows"],
        Outcomes(*(arrays[f"model.{name}"] for name in Outcomes._fields)),
        initial=arrays["model.initial"],
        terminal=like.terminal,
        mask=like.available,
        name_row="the saved action {1} in state {0}".format,
    )
    return FiniteMDP(
        *checked, observations=like.observations, labels=like.labels, action_names=like.action_names
    )


def decode_plan(content: Content, arrays: Members, env: gym.Env) -> Plan | HorizonPlan:
    world = env.unwrapped
    if isinstance(world, Game) and "model.rows" in arrays:
        mdp = _decode_model(arrays, world.open_mdp)
    else:
        mdp = declared_model(env)  # The file's identity shows that the plan was made on this model.
    task = task_on(mdp, env, content["gamma"])
    if content["kind"] == "horizon plan":
        return HorizonPlan(task, arrays["values"], arrays["policy"])
    return Plan(task, **_picked(content, _PLAN_FIELDS), **_picked(arrays, _PLAN_ARRAYS))


def encode_run(run: Run) -> tuple[Content, Members]:
    kind = next(name for name, kind in _RUN_TYPES.items() if type(run) is kind)
    content = {"kind": "run", "type": kind, **_picked(vars(run), _RUN_FIELDS)}
    episodes = {f"episodes.{name}": column for name, column in run.episodes._asdict().items()}
    return content, {**run.arrays, **episodes}


def decode_run(content: Content, arrays: Members, env: gym.Env) -> Run:
    own = {name: array for name, array in arrays.items() if not name.startswith("episodes.")}
    observations = observations_of(env)
    if observations.n_states != len(own["terminal"]):
        raise ValueError(f"the run has {len(own['terminal'])} states, so it is not of this env")
    return _RUN_TYPES[content["type"]](
        observations=observations,
        action_space=env.action_space,
        first_primitive=first_action_of(env),
        episodes=Episodes(*(arrays[f"episodes.{name}"] for name in Episodes._fields)),
        arrays=own,
        origin=origin_of(env),
        **_picked(content, _RUN_FIELDS),
    )


def _picked(entries: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: entries[name] for name in names}
