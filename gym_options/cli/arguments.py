"""Reads the command line. Each command is imported only when it runs."""

from __future__ import annotations

import argparse
import ast
import contextlib
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NoReturn

import gymnasium as gym

_MISTAKES = (ValueError, OSError, ModuleNotFoundError, gym.error.Error)
_MODULES = {"demo": "demo", "play": "play", "solve": "solve", "list": "worlds"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _value(text: str) -> Any:
    """A fraction, a Python literal, or else the text itself."""
    with contextlib.suppress(ValueError, ZeroDivisionError):
        if "/" in text:
            return float(Fraction(text))
    try:
        is_keyword = text.lower() in ("true", "false", "none")
        return ast.literal_eval(text.capitalize() if is_keyword else text)
    except (ValueError, SyntaxError):
        return text


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, _value(value)


def _meaning(text: str) -> tuple[str, Any]:
    symbol, _, meaning = text.rpartition("=")
    if not symbol or not meaning:
        raise argparse.ArgumentTypeError(f"expected SYMBOL=MEANING, not {text!r}")
    parts = tuple(_value(part.strip()) for part in meaning.split(","))
    return symbol, parts if len(parts) > 1 else parts[0]


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gym-options", description="Reinforcement learning with options.")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="train PPO on Four Rooms and watch it")
    demo.add_argument("--gif", help="write this file and open no window")
    play = commands.add_parser("play", help="play a world with the keys and the mouse")
    play.add_argument("--against", metavar="FILE", help="a saved agent to play tic-tac-toe against")
    solve = commands.add_parser("solve", help="print the optimal values and policy")
    solve.add_argument("--gamma", type=float, help="the discount, by default the world's or 0.99")
    solve.add_argument("--hallways", action="store_true", help="add hallway options")
    solve.add_argument("--landmarks", action="store_true", help="add an option to each landmark")
    solve.add_argument("--save", metavar="PICTURE", help="save a picture, such as plan.png")
    for command in (play, solve):
        command.add_argument(
            "world",
            metavar="WORLD",
            help="an id such as FourRooms, a map file, or a Python file that defines env",
        )
        command.add_argument(
            "--set",
            type=_setting,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="an argument of the env, such as slip=0 or goal=7,9",
        )
        command.add_argument(
            "--legend",
            type=_meaning,
            action="append",
            default=[],
            metavar="SYMBOL=MEANING",
            help="a symbol of the map, such as k=key,red or D=door,red or c=item,1",
        )
    for command in (demo, play):
        command.add_argument("--seed", type=int, default=0 if command is demo else None)
    commands.add_parser("list", help="list the ids")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # For the arrows, also when piped on Windows.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(message)
            importlib.import_module(f"gym_options.cli.{_MODULES[arguments.command]}").run(arguments)
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python must not flush to it again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except _MISTAKES as error:
        _say(error)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _say(message: object) -> None:
    print("gym-options:", " ".join(str(message).split()), file=sys.stderr)
