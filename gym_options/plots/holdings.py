"""Which holdings of a world get a panel."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gym_options.plots.maps import GridMap, Holding
from gym_options.plots.solutions import primitive_chances
from gym_options.tasks import Task
from gym_options.validation import NoModelError

#: A world with no more holdings than this shows them all.
FEW_PANELS = 6
MAX_PANELS = 12


def stages_to_show(
    task: Task,
    world: GridMap,
    holding: Holding | None,
    policy: Callable[[], np.ndarray | None],
    max_panels: int = MAX_PANELS,
) -> list[int]:
    """The stage that was asked for, or all of a few, or those that the policy passes through.

    `policy` gives an action or -1 for each state, and is called only if it is needed.
    """
    if holding is not None:
        return [world.stage_holding(holding)]
    actions = policy() if len(world.stages) > FEW_PANELS and max_panels > 1 else None
    if actions is None:
        return world.stages[: min(FEW_PANELS, max_panels)].tolist()
    passed = world.scene.stages[_likeliest_path(task, actions)]
    return list(dict.fromkeys(passed.tolist()))[:max_panels]


def _likeliest_path(task: Task, actions: np.ndarray) -> list[int]:
    """The live states from the first start on, until the path ends or meets itself."""
    mdp = task.mdp
    state = int(mdp.initial.argmax())
    path = {state: None}
    while actions[state] >= 0:
        try:
            chances = primitive_chances(task, state, actions[state])
        except NoModelError:  # An option that reads info has no answer outside an episode.
            break
        if not chances:
            break
        primitive = max(chances, key=chances.__getitem__)
        _, outcomes = mdp.expand(np.array([state]), np.array([primitive]))
        likeliest = (outcomes.probability * (outcomes.next_state != state)).argmax()
        state = int(outcomes.next_state[likeliest])
        if outcomes.terminated[likeliest] or state in path:
            break
        path[state] = None
    return list(path)
