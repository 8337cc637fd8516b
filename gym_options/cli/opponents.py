"""`gym-options play TicTacToe --against FILE`."""

from __future__ import annotations

import contextlib
import zipfile
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.cli.worlds import make_world
from gym_options.envs.tic_tac_toe.env import TicTacToe
from gym_options.interfaces.predictors import Predictor, action_count, ask
from gym_options.skills.tic_tac_toe import tic_tac_toe_options
from gym_options.storage.files import OtherWorldError, load
from gym_options.wrappers import OptionWrapper


def against_saved_agent(name: str, settings: dict[str, Any], path: str) -> gym.Env:
    """The game, with the plan, run or SB3 model in a file as its opponent."""
    if "opponent" in settings:
        raise ValueError("give --against or --set opponent=, not both")
    env = make_world(name, settings)
    game = env.unwrapped
    if not isinstance(game, TicTacToe):
        raise ValueError(f"--against is for tic-tac-toe, not {name}")
    agent: Predictor
    if _is_sb3_model(path):
        from gym_options.sb3.loading import load_any

        agent = model = load_any(path)
        kind = "index" if isinstance(model.observation_space, gym.spaces.Discrete) else "board"
        env = make_world(name, {**settings, "observation": kind})
        if model.observation_space != env.observation_space:
            raise ValueError(f"{path} holds a model of another world")
    else:
        agent = _load_table(path, game)
    game = env.unwrapped
    assert isinstance(game, TicTacToe)
    wrapper = OptionWrapper(game, tic_tac_toe_options)
    has_options = action_count(agent) == len(wrapper.actions)
    game.opponent = _FirstMoves(agent, wrapper) if has_options else agent
    return env


def _is_sb3_model(path: str) -> bool:
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "policy.pth" in archive.namelist()
    return False


def _load_table(path: str, game: TicTacToe) -> Predictor:
    """What `save` wrote for tic-tac-toe, with its 16 options or without."""
    try:
        agent = load(path, game)
    except OtherWorldError:
        agent = load(path, OptionWrapper(game, tic_tac_toe_options))
    if not isinstance(agent, Predictor):
        raise ValueError(f"{path} holds no plan, and no run that has learned to play")
    return agent


class _FirstMoves:
    """An agent that chooses among options, as an opponent. It chooses afresh at each move."""

    def __init__(self, agent: Predictor, wrapper: OptionWrapper) -> None:
        self._agent = agent
        self._actions = wrapper.actions
        self._mask_of = wrapper.describe_to_agents().mask_rule

    def predict(self, observation: Any, **_: Any) -> tuple[Any, None]:
        assert self._mask_of is not None
        mask = self._mask_of(observation)
        action = int(ask(self._agent, observation, mask))
        if action < len(self._actions.primitives):
            return action, None
        if not mask[action]:
            free = np.flatnonzero(mask[: len(self._actions.primitives)]).tolist()
            return dict.fromkeys(free, 1 / len(free)), None
        moves = self._actions.option_of(action).begin(observation)
        return {cell: chance for chance, cell, _ in moves}, None
