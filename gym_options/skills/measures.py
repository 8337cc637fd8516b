"""What a set of options does for planning. Each measure takes the env with its options."""

from __future__ import annotations

import gymnasium as gym
import numpy as np

from gym_options.planning.evaluation import value_at_start
from gym_options.planning.iteration import sweeps_toward
from gym_options.planning.smdp import smdp_of
from gym_options.planning.solvers import optimise
from gym_options.tasks import read_task
from gym_options.validation import as_probability

# The optimum that the measures compare with is far more accurate than they are read.
_TOLERANCE = 1e-9


def sweeps_to_plan(env: gym.Env | str, *, gamma: float | None = None, within: float = 0.01) -> int:
    """How many sweeps value iteration needs, which shows how much options speed up planning.

    Args:
        env: a finite env or its id, with the options to be measured.
        gamma: replaces the discount of an env that has no options.
        within: no error may exceed this share of the largest value. Only finite values count.

    Returns:
        The number of synchronous sweeps from zero.

    Raises:
        NoModelError: if the env or an option has no finite model.
        ValueError: if a reachable state has no value, or the sweeps miss the optimum.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, macro, sweeps_to_plan
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S...G"])
        >>> sweeps_to_plan(env), sweeps_to_plan(OptionWrapper(env, [macro([1, 1])]))
        (4, 2)
    """
    within = as_probability("within", within)
    smdp = smdp_of(read_task(env, gamma))
    best = optimise(smdp, _TOLERANCE)
    largest = abs(best.values[np.isfinite(best.values)]).max(initial=0)
    allowed = within * largest + 2 * best.error_bound
    if largest <= allowed:
        return 0
    for count, (_, errors) in enumerate(sweeps_toward(smdp, best.values), 1):
        if errors.max() <= allowed:
            return count
    raise ValueError("value iteration from zero does not reach the optimal values of this task")


def value_lost(env: gym.Env | str, *, gamma: float | None = None) -> float:
    """How far the optimal start value falls with primitives only where no option can start.

    It shows whether the options can stand in for the primitives.

    Args:
        env: a finite env or its id, with the options to be measured.
        gamma: replaces the discount of an env that has no options.

    Returns:
        The loss. At γ = 1 the loss is inf if only the primitives avoid losing for ever, and 0 if
        even the primitives lose for ever.

    Raises:
        NoModelError: if the env or an option has no finite model.
        ValueError: if an episode can reach a state that has no value, as in `solve`.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import value_lost
        >>> round(value_lost(gym.make("gym_options/FourRoomsOptions-v0", gamma=0.9)), 3)
        0.04
    """
    task = read_task(env, gamma)
    whole = smdp_of(task)
    is_option = whole.pairs.action >= len(task.actions.primitives)
    has_option = whole.best(is_option)
    reduced = whole.with_pairs(whole.pairs.where(is_option | ~has_option[whole.pairs.state]))
    before = value_at_start(task, optimise(whole, _TOLERANCE).values)
    after = value_at_start(task, optimise(reduced, _TOLERANCE).values)
    return before - after if before > after else 0.0
