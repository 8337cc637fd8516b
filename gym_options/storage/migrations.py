"""Brings the content of an older file up to the current format."""

from __future__ import annotations

import contextlib
from typing import Any

import gymnasium as gym

from gym_options.envs.tic_tac_toe.env import TicTacToe
from gym_options.envs.tic_tac_toe.opponents import NAMED
from gym_options.options.env_actions import EnvActions
from gym_options.storage.archive import Members
from gym_options.storage.result_codec import encode_model
from gym_options.tasks import without_options
from gym_options.tasks.identity import (
    dynamics_identity,
    env_identities,
    name_and_spaces,
    run_identity,
    task_identity,
)
from gym_options.tasks.reading import task_on
from gym_options.validation import NoModelError


def from_format_1(content: dict[str, Any], arrays: Members, env: gym.Env) -> None:
    """Format 1 knew an env without a model by less, and counted Discrete actions from 0."""
    inner = without_options(env)
    if content["kind"] not in ("option", "options"):
        if content["world"] in env_identities(env):
            content["world"] = run_identity(env)
        elif isinstance(game := env.unwrapped, TicTacToe):
            _find_opponent(content, arrays, game, env)
        return
    if content["world"] == name_and_spaces(inner):
        content["world"] = dynamics_identity(env)
    start = EnvActions(inner.action_space).numbers.start
    if start:
        for option in content["family"]:
            _shift_actions(option, arrays, start)


def _find_opponent(content: dict[str, Any], arrays: Members, game: TicTacToe, env: gym.Env) -> None:
    """Format 1 holds only a digest of the opponent, so a named one can be found and no other."""
    for opponent in NAMED:
        mdp = game.mdp_against(opponent)
        with contextlib.suppress(NoModelError):
            if content["world"] == task_identity(task_on(mdp, env, 1.0)):
                content["world"] = run_identity(env)
                if content["kind"] != "run":
                    arrays.update(encode_model(mdp))
                return


def _shift_actions(option: dict[str, Any], arrays: Members, start: int) -> None:
    def shifted(choice: Any) -> Any:
        return choice if isinstance(choice, dict) else choice + start

    if option["kind"] == "macro":
        option["actions"] = list(map(shifted, option["actions"]))
    policy = option.get("policy", {})
    if "constant" in policy:
        policy["constant"] = shifted(policy["constant"])
    elif "chances" in policy:
        policy["chances"] = [[shifted(choice), chance] for choice, chance in policy["chances"]]
    elif policy.get("menu"):
        policy["menu"] = list(map(shifted, policy["menu"]))
    elif policy:
        pool, first, shape = policy["values"]
        if len(shape) == 1:
            arrays[pool][first : first + shape[0]] += start
            policy["default"] += start
