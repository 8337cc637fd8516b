"""Gymnasium's Taxi, with a γ and with pictures that show the running option."""

from __future__ import annotations

import copy
from functools import cache
from typing import Any

import numpy as np
from gymnasium.envs.toy_text.taxi import TaxiEnv

from gym_options.envs.drawn import PICTURE_MODES
from gym_options.envs.finite_env import FiniteMDPEnv
from gym_options.mdp import FiniteMDP
from gym_options.rendering.scenes import Moment, Painter

#: The action that changes the state's number by so much, which turns the car in the picture.
_DRIVES = {100: 0, -100: 1, 20: 2, -20: 3}
#: The numbers of states and of actions.
TAXI_SIZE = 500, 6
_PLACES = {"red": (0, 0), "green": (0, 4), "yellow": (4, 0), "blue": (4, 3)}
# A state counts through the rows, the columns, the passenger's places and the destinations.
_STATE_SHAPE = (5, 5, 5, 4)


def taxi_landmarks() -> dict[str, np.ndarray]:
    """The states in which the taxi stands at each of its four places."""
    states = np.arange(TAXI_SIZE[0]).reshape(_STATE_SHAPE)
    return {name: states[cell].ravel() for name, cell in _PLACES.items()}


@cache
def _taxi_mdp() -> FiniteMDP:
    mdp = copy.copy(FiniteMDP.from_env(TaxiEnv()))
    mdp.action_names = ("south", "north", "east", "west", "pick up", "drop off")
    return mdp


def _gymnasium_taxi(render_mode: str) -> TaxiEnv:
    """An env that is never stepped, and only draws the states that it is given."""
    taxi = TaxiEnv(render_mode=render_mode)
    taxi.reset(seed=0)
    return taxi


def _picture(taxi: TaxiEnv, moment: Moment) -> np.ndarray:
    before = moment.trail[-2] if len(moment.trail) > 1 else moment.state
    taxi.s = moment.state
    taxi.lastaction = _DRIVES.get(moment.state - before)
    return np.asarray(taxi.render())


class Taxi(FiniteMDPEnv):
    """The dynamics and the state numbers are those of Gymnasium's Taxi."""

    metadata: dict[str, Any] = {"render_modes": PICTURE_MODES, "render_fps": 4}  # noqa: RUF012

    def __init__(self, gamma: float = 0.99, render_mode: str | None = None) -> None:
        super().__init__(_taxi_mdp(), gamma, render_mode)
        self.landmarks = taxi_landmarks()

    def _make_painter(self) -> Painter:
        from gym_options.rendering.canvas import CaptionPainter

        taxi = _gymnasium_taxi("rgb_array")
        return CaptionPainter(lambda moment: _picture(taxi, moment))

    def _text(self, moment: Moment) -> str:
        taxi = _gymnasium_taxi("ansi")
        taxi.s = moment.state
        return str(taxi.render()).rstrip()
