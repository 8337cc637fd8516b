"""`gym-options list`, and finding the world that a command names."""

from __future__ import annotations

import argparse
import difflib
from pathlib import Path
from typing import Any

import gymnasium as gym

from gym_options.registration import SUMMARIES


def run(arguments: argparse.Namespace) -> None:
    for name, summary in SUMMARIES.items():
        print(f"{f'gym_options/{name}-v0':<34}{summary}")


def make_world(name: str, settings: dict[str, Any]) -> gym.Env:
    """From a map file, an id, or one of our ids without its namespace and version."""
    short = name.removeprefix("gym_options/").removesuffix("-v0").lower()
    ours = {known.lower(): f"gym_options/{known}-v0" for known in SUMMARIES}
    if Path(name).is_file():
        name, settings = ours["gridworld"], {"layout_file": name, **settings}
    elif name not in gym.registry:
        if short not in ours:
            close = difflib.get_close_matches(short, ours, n=1)
            hint = f"did you mean {ours[close[0]]}?" if close else "see gym-options list"
            raise ValueError(f"{name!r} is neither an id nor a map file: {hint}")
        name = ours[short]
    try:
        return gym.make(name, **settings)
    except (TypeError, KeyError, AssertionError) as error:
        raise ValueError(f"cannot make {name}: {error.__cause__ or error!r}") from None
