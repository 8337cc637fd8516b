"""`gym-options play`."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs.toy_text import TaxiEnv

from gym_options.cli import steer
from gym_options.cli.controls import RESTART_KEY, Controls
from gym_options.cli.opponents import against_saved_agent
from gym_options.cli.screen import Screen
from gym_options.cli.worlds import make_world, settings_in
from gym_options.envs.grid.world import GridWorld
from gym_options.envs.pinball.env import Pinball
from gym_options.envs.tic_tac_toe.env import TicTacToe
from gym_options.interfaces.worlds import FiniteWorld
from gym_options.options import BaseOption
from gym_options.rendering.board import BoardPainter
from gym_options.rendering.grid import GridPainter
from gym_options.rendering.window import Input, has_display
from gym_options.skills.hallways import hallway_options
from gym_options.skills.landmarks import landmark_options
from gym_options.skills.tic_tac_toe import tic_tac_toe_options
from gym_options.tasks import option_wrapper_of, without_options
from gym_options.wrappers import OptionWrapper

_RESULTS = {1: "you win", 0: "a draw", -1: "you lose"}
_BOARD_HELP = "Click a free cell, or press 1 to 9. The options are on the right."
_MENU_HELP = "Press the key of an action or an option, or click it."
_COMMON_HELP = "R restarts and Esc quits."


def run(arguments: argparse.Namespace) -> None:
    env = _make_env(arguments)
    world = env.unwrapped
    if "rgb_array" not in world.metadata.get("render_modes", ()):
        hint = ": give it draw=" if isinstance(world, FiniteWorld) else ""
        raise ValueError(f"{arguments.world} draws no pictures{hint}")
    if not isinstance(without_options(env).action_space, gym.spaces.Discrete):
        raise ValueError(f"{arguments.world} has no Discrete actions, so keys cannot play it")
    if not has_display():
        raise ValueError("there is no display to play on")
    if isinstance(world, Pinball):
        world.render_mode = "human"
        print(steer.HELP, _COMMON_HELP, flush=True)
        with contextlib.closing(env):
            steer.steer(without_options(env), world, arguments.seed)
        return
    world.render_mode = "rgb_array"
    print(_BOARD_HELP if isinstance(world, TicTacToe) else _MENU_HELP, _COMMON_HELP, flush=True)
    with contextlib.closing(Screen(without_options(env))) as screen:
        _Game(screen, _options_of(env)).play(arguments.seed)


def _make_env(arguments: argparse.Namespace) -> gym.Env:
    settings = settings_in(arguments)
    if arguments.against is None:
        return make_world(arguments.world, settings)
    return against_saved_agent(arguments.world, settings, arguments.against)


def _options_of(env: gym.Env) -> Sequence[BaseOption]:
    """The env's own options, or else those that the package has for its world."""
    wrapper = option_wrapper_of(env)
    world = env.unwrapped
    if wrapper is not None:
        return wrapper.options
    if isinstance(world, TicTacToe):
        return tic_tac_toe_options(env)
    options: list[BaseOption] = []
    if isinstance(world, TaxiEnv):
        options += landmark_options("TaxiOptions")
    if isinstance(world, FiniteWorld) and world.landmarks:
        options += landmark_options(env)
    if isinstance(world, GridWorld):
        options += hallway_options(env)
    return options


class _Game:
    """Takes the player's turns, one action or option at a time."""

    def __init__(self, screen: Screen, options: Sequence[BaseOption]) -> None:
        self._screen = screen
        self._env = OptionWrapper(screen, options, gamma=1)
        self._controls = Controls(self._env)
        screen.n_rows = self._controls.n_rows

    def play(self, seed: int | None) -> None:
        """Play episodes until the player quits."""
        screen = self._screen
        self._env.reset(seed=seed)
        result = None
        while not screen.window.is_closed:
            mask = self._env.action_masks() * (result is None)
            screen.entries = entries = self._controls.entries(mask)
            caption = "your move" if result is None else f"{result}: click or R"
            screen.prompt(caption, self._controls.badges(entries))
            pressed = screen.window.next_input()
            if pressed.key == "escape":
                return
            if pressed.key == RESTART_KEY or (result and pressed.point):
                self._env.reset()
                result = None
            elif (action := self._action_of(pressed)) is not None and mask[action]:
                result = self._take(action)

    def _action_of(self, pressed: Input) -> int | None:
        screen = self._screen
        entries = list(screen.entries)
        if pressed.point is None:
            return self._controls.action_of_key(pressed.key, entries)
        if (entry := screen.entry_at(*pressed.point)) is not None:
            return entry.action
        if isinstance(screen.painter, (GridPainter, BoardPainter)):
            return self._controls.action_at(screen.painter.cell_at(*pressed.point), entries)
        return None

    def _take(self, action: int) -> str | None:
        """Give the result of the episode, if the action ends it."""
        actions = self._env.actions
        is_option = action >= len(actions.primitives)
        self._screen.view.begin_action(actions.option_of(action) if is_option else None)
        _, _, terminated, truncated, info = self._env.step(action)
        if not (terminated or truncated):
            return None
        result = _result(self._env.unwrapped, info) if terminated else "out of time"
        print(result, flush=True)
        return result


def _result(world: gym.Env, info: dict[str, Any]) -> str:
    if isinstance(world, TicTacToe):
        return _RESULTS[int(info["episode_return"])]
    if isinstance(world, GridWorld):
        return "goal" if world.scene.goals[world.cell_of(world.s)] else "a hole"
    return "finished"
