"""The gridworlds of books and papers. Any argument of `GridWorld` can be given to change one."""

from __future__ import annotations

from typing import Any

from gym_options.envs.grid.world import GridWorld

FOUR_ROOMS = """
#############
#S....#.....#
#.....#.....#
#...........#
#.....#.....#
#.....#.....#
##.####.....#
#.....###.###
#.....#.....#
#.....#..G..#
#...........#
#.....#.....#
#############
"""


def _declare(changes: dict[str, Any], **usual: Any) -> GridWorld:
    if "layout_file" in changes:
        del usual["layout"]
    if isinstance(changes.get("legend"), dict):
        changes["legend"] = usual.get("legend", {}) | changes["legend"]
    return GridWorld(**{**usual, **changes})


def four_rooms(**changes: Any) -> GridWorld:
    """Sutton, Precup and Singh (1999), with their second goal. The first is ``goal=(7, 9)``."""
    return _declare(changes, layout=FOUR_ROOMS, slip=1 / 3)


def gridworld_687(**changes: Any) -> GridWorld:
    """The gridworld of the UMass course CS687."""
    return _declare(
        changes,
        layout=["S....", ".....", "..#..", "..#..", "..~.G"],
        legend={"~": -10},
        slip={"forward": 0.8, "left": 0.05, "right": 0.05, "stay": 0.1},
        goal_reward=10,
        gamma=0.9,
    )


def four_by_three(**changes: Any) -> GridWorld:
    """Russell and Norvig's 4×3 world, with the rewards of the fourth edition."""
    return _declare(
        changes,
        layout=["...G", ".#.H", "S..."],
        slip={"forward": 0.8, "left": 0.1, "right": 0.1},
        step_reward=-0.04,
        hole_reward=-1,
        gamma=1.0,
    )


def teleport_grid(**changes: Any) -> GridWorld:
    """Sutton and Barto's Example 3.5, which never ends."""
    return _declare(
        changes,
        layout=["....."] * 5,
        teleports={(0, 1): ((4, 1), 10), (0, 3): ((2, 3), 5)},
        bump_reward=-1,
        gamma=0.9,
    )


def windy_grid(**changes: Any) -> GridWorld:
    """Sutton and Barto's windy gridworld."""
    return _declare(
        changes,
        layout=["." * 10] * 7,
        start=(3, 0),
        goal=(3, 7),
        wind=[0, 0, 0, 1, 1, 1, 2, 2, 1, 0],
        step_reward=-1,
        goal_reward=-1,
        gamma=1.0,
    )


def dyna_maze(**changes: Any) -> GridWorld:
    """Sutton and Barto's Dyna maze."""
    rows = [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."]
    return _declare(changes, layout=rows, gamma=0.95)
