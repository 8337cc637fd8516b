"""Options that hold one action, and so need no knowledge of the task."""

from __future__ import annotations

from collections.abc import Iterable

import gymnasium as gym

from gym_options.interfaces.stack import action_names_of
from gym_options.options import BaseOption, macro
from gym_options.options.env_actions import EnvActions
from gym_options.options.runner import MAX_OPTION_STEPS
from gym_options.tasks import without_options
from gym_options.validation import as_count


def repeat_options(env: gym.Env | str, lengths: int | Iterable[int] = (8,)) -> list[BaseOption]:
    """For each primitive and each length, the option that holds the primitive that long.

    They help an agent to explore, and are the control that a learned option must beat.

    Args:
        env: an env with Discrete actions, or its id.
        lengths: in primitive steps, from 1 to 100,000.

    Returns:
        The options of the first primitive in the order of `lengths`, then those of the next.

    Raises:
        ValueError: if the actions are not Discrete.

    Examples:
        >>> from gym_options import repeat_options
        >>> repeat_options("gym_options/FourRooms-v0", (2, 8))[:3]
        [Macro('up × 2'), Macro('up × 8'), Macro('right × 2')]
    """
    inner = without_options(env)
    actions = EnvActions(inner.action_space).numbers
    if not actions:
        raise ValueError(
            f"repeat_options needs Discrete actions, not {inner.action_space}: "
            "hold one of those with macro([action] * length)"
        )
    given = lengths if isinstance(lengths, Iterable) else [lengths]
    counts = [as_count("each of lengths", length) for length in given]
    if not counts or max(counts) > MAX_OPTION_STEPS:
        raise ValueError(f"lengths must hold one or more lengths of at most {MAX_OPTION_STEPS:,}")
    return [
        macro([action] * count, name=f"{name} × {count}")
        for action, name in zip(actions, action_names_of(inner), strict=True)
        for count in counts
    ]
