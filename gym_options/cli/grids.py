"""The values and the policy of a world on a grid, as text."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gym_options.planning.plan import Plan
from gym_options.plots.holdings import stages_to_show
from gym_options.plots.maps import GridMap
from gym_options.rendering.scenes import GridScene

# More would not fit a terminal.
_MAX_PRINTED_SIDE = 40
_ARROWS = {
    **{"up": "↑", "right": "→", "down": "↓", "left": "←"},
    **{"north": "↑", "east": "→", "south": "↓", "west": "←"},
    **{"up-right": "↗", "down-right": "↘", "down-left": "↙", "up-left": "↖"},
    **{"turn left": "↺", "turn right": "↻", "forward": "↑", "wait": "·"},
}
#: Stands for the action in a state where none is better than another.
_NO_ACTION = "-"


def print_grids(world: GridMap, plan: Plan) -> None:
    """Two grids for each holding. If the agent has a heading, they show it facing up."""
    scene = world.scene
    if max(scene.walls.shape) > _MAX_PRINTED_SIDE:
        print("the grid is too large to print: draw it with --save plan.png")
        return
    names = [str(name) for name in plan.task.action_names]
    n_primitives = len(plan.task.actions.primitives)
    marks = [_ARROWS.get(name, name[0].upper()) for name in names[:n_primitives]]
    marks += [str(action) for action in range(n_primitives, len(names))]
    facing = ", facing up" if scene.n_headings > 1 else ""
    cell, heading = np.divmod(scene.poses, scene.n_headings)
    is_shown = (heading == 0) & ~world.is_hollow[cell] & ~plan.task.mdp.terminal

    used: set[int] = set()
    stages = stages_to_show(plan.task, world, None, lambda: plan.policy)
    for stage in stages:
        states = np.flatnonzero(is_shown & (scene.stages == stage))
        values = plan.values[states]
        actions = plan.policy[states]
        has_action = np.isfinite(values)
        used.update(actions[has_action].tolist())
        detail = facing + (f", {world.title_of(stage)}" if scene.things else "")
        print(f"\nvalues{detail}")
        _print_cells(scene, states, [f"{value:.3f}" for value in values])
        print(f"\npolicy{detail}")
        _print_cells(scene, states, np.where(has_action, np.take(marks, actions), _NO_ACTION))
    for action in sorted(used):
        if action >= n_primitives or names[action] not in _ARROWS:
            print(f"{marks[action]}: {names[action]}")
    if len(stages) < len(world.stages):
        print(f"\nof {len(world.stages):,} holdings, these are the first that one episode meets")


def _print_cells(scene: GridScene, states: np.ndarray, entries: Sequence[str] | np.ndarray) -> None:
    """Where the agent never acts, as on a closed door, the thing's symbol or a dot is shown."""
    grid = np.where(scene.walls, "#", ".").astype(object)
    for thing in scene.things:
        grid[thing.cell] = thing.symbol
    grid[scene.goals] = "G"
    grid[scene.holes] = "H"
    grid[tuple(scene.cells_of(states).T)] = entries
    width = max(map(len, grid.ravel()))
    thin_walls = set(scene.thin_walls)
    for row, texts in enumerate(grid):
        line = under = ""
        for column, text in enumerate(texts):
            cell = row, column
            line += text.rjust(width) + ("|" if (cell, (row, column + 1)) in thin_walls else " ")
            under += ("-" if (cell, (row + 1, column)) in thin_walls else " ") * width + " "
        print(line.rstrip())
        if under.strip():
            print(under.rstrip())
