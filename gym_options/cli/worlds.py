"""`gym-options list`, and finding the world that a command names."""

from __future__ import annotations

import argparse
import inspect
import runpy
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym

from gym_options.registration import SUMMARIES
from gym_options.validation import as_id


def run(arguments: argparse.Namespace) -> None:
    for name, summary in SUMMARIES.items():
        print(f"{f'gym_options/{name}-v0':<34}{summary}")


def settings_in(arguments: argparse.Namespace) -> dict[str, Any]:
    """The env's arguments, from `--set` and `--legend`."""
    settings = dict(arguments.set)
    if arguments.legend and "legend" in settings:
        raise ValueError("give --legend or --set legend=, not both")
    if arguments.legend:
        settings["legend"] = dict(arguments.legend)
    return settings


def program_in(name: str) -> tuple[str, str] | None:
    """The file and the variable in "world.py:my_env". Without a variable it is `env`."""
    if name.endswith(".py"):
        return name, "env"
    path, _, variable = name.rpartition(":")
    return (path, variable) if path.endswith(".py") else None


def make_world(name: str, settings: dict[str, Any]) -> gym.Env:
    """From a Python file, a map file, or a full or short id."""
    if (program := program_in(name)) is not None:
        return _from_program(*program, settings)
    if Path(name).is_file():
        return _from_map(name, settings)
    try:
        name = as_id(name)
    except ValueError as error:
        raise ValueError(f"there is no such map file, and {error}") from None
    return _make(name, settings)


def _from_map(path: str, settings: dict[str, Any]) -> gym.Env:
    try:
        return _make("gym_options/GridWorld-v0", {"layout_file": path, **settings})
    except ValueError as error:
        # The reader's errors name the arguments of `GridWorld`.
        if "legend=" not in str(error) and "format=" not in str(error):
            raise
        raise ValueError(
            f"{error}. Here, write --legend SYMBOL=MEANING or --set format=…"
        ) from None


def _make(name: str, settings: dict[str, Any]) -> gym.Env:
    try:
        return gym.make(name, **settings)
    except (TypeError, KeyError, AssertionError) as error:
        raise ValueError(f"cannot make {name}: {error.__cause__ or error!r}") from None


def _from_program(path: str, variable: str, settings: dict[str, Any]) -> gym.Env:
    """Run the user's file, and take the env that it defines or the function that makes one."""
    # The file can import its neighbours, as it can under `python file.py`.
    sys.path.insert(0, str(Path(path).resolve().parent))
    found = runpy.run_path(path).get(variable)
    if callable(found):
        try:
            inspect.signature(found).bind(**settings)
        except TypeError as error:
            raise ValueError(f"cannot call {variable} in {path}: {error}") from None
        found = found(**settings)
    elif found is not None and settings:
        raise ValueError(f"--set needs a function that makes the env, and {variable} is none")
    if not isinstance(found, gym.Env):
        raise ValueError(
            f"{path} has no env named {variable}: name an env, or a function that makes one, as "
            f"in {path}:my_env"
        )
    return found
