"""The ids. Entry points are strings, so nothing is imported until an env is made."""

from __future__ import annotations

import gymnasium as gym
from gymnasium.envs.registration import WrapperSpec

_GRID = "gym_options.envs.grid"
#: For each plain id, its entry point and its time limit in primitive steps.
WORLDS: dict[str, tuple[str, int | None]] = {
    "GridWorld": (f"{_GRID}.world:GridWorld", 10_000),
    "Rooms": (f"{_GRID}.rooms:rooms_world", 10_000),
    "FourRooms": (f"{_GRID}.textbook:four_rooms", 1000),
    "Gridworld687": (f"{_GRID}.textbook:gridworld_687", 1000),
    "FourByThree": (f"{_GRID}.textbook:four_by_three", 1000),
    "TeleportGrid": (f"{_GRID}.textbook:teleport_grid", 100),
    "WindyGrid": (f"{_GRID}.textbook:windy_grid", 1000),
    "DynaMaze": (f"{_GRID}.textbook:dyna_maze", 1000),
    "Office": ("gym_options.envs.office:Office", 1000),
    "Hanoi": ("gym_options.envs.hanoi:Hanoi", 10_000),
    "TicTacToe": ("gym_options.envs.tic_tac_toe.env:TicTacToe", None),
    "Pinball": ("gym_options.envs.pinball.env:Pinball", 1000),
}
_WRAPPED = {
    "FourRoomsOptions": (WORLDS["FourRooms"], "hallway_options"),
    "OfficeOptions": (WORLDS["Office"], "landmark_options"),
    "TicTacToeOptions": (WORLDS["TicTacToe"], "tic_tac_toe_options"),
    "TaxiOptions": (("gym_options.envs.taxi:Taxi", 200), "landmark_options"),
}
SUMMARIES = {
    "GridWorld": "any map, from text, an array or a file",
    "Rooms": "any number of rooms, from a seed",
    "FourRooms": "Sutton, Precup and Singh's four rooms",
    "Gridworld687": "the gridworld of UMass CS687",
    "FourByThree": "Russell and Norvig's 4×3 world",
    "TeleportGrid": "Sutton and Barto's Example 3.5",
    "WindyGrid": "Sutton and Barto's windy gridworld",
    "DynaMaze": "Sutton and Barto's Dyna maze",
    "Office": "Toro Icarte et al.'s errands in an office",
    "Hanoi": "the Towers of Hanoi",
    "TicTacToe": "tic-tac-toe against a choice of opponents",
    "Pinball": "Konidaris and Barto's ball among polygons",
    "FourRoomsOptions": "four rooms with 8 hallway options",
    "OfficeOptions": "the office with an option to each of 7 places",
    "TicTacToeOptions": "tic-tac-toe with 16 options",
    "TaxiOptions": "Taxi with an option to each landmark",
}


def register_ids() -> None:
    for name, world in WORLDS.items():
        _register(name, *world, vector_entry_point=f"gym_options.vector.ids:{name}")
    for name, (world, options) in _WRAPPED.items():
        # As an additional wrapper it goes outside the time limit, which so counts primitive steps.
        entry_point = "gym_options.wrappers.option_wrapper:OptionWrapper"
        wrapper = WrapperSpec("OptionWrapper", entry_point, {"options": f"gym_options:{options}"})
        _register(name, *world, additional_wrappers=(wrapper,))


def _register(name: str, entry_point: str, time_limit: int | None, **more: object) -> None:
    # The envs check their own input, so Gymnasium's two checking wrappers would only cost time.
    gym.register(
        f"gym_options/{name}-v0",
        entry_point,
        max_episode_steps=time_limit,
        order_enforce=False,
        disable_env_checker=True,
        **more,  # type: ignore[arg-type]
    )
