"""`gym-options list`, and finding the world that a command names."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import gymnasium as gym

from gym_options.registration import SUMMARIES
from gym_options.validation import as_id


def run(arguments: argparse.Namespace) -> None:
    for name, summary in SUMMARIES.items():
        print(f"{f'gym_options/{name}-v0':<34}{summary}")


def make_world(name: str, settings: dict[str, Any]) -> gym.Env:
    """From a map file, or a full or short id."""
    if Path(name).is_file():
        settings = {"layout_file": name, **settings}
        name = "gym_options/GridWorld-v0"
    try:
        name = as_id(name)
    except ValueError as error:
        raise ValueError(f"there is no such map file, and {error}") from None
    try:
        return gym.make(name, **settings)
    except (TypeError, KeyError, AssertionError) as error:
        raise ValueError(f"cannot make {name}: {error.__cause__ or error!r}") from None
