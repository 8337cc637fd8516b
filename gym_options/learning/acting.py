"""What every learner keeps track of as it acts, and how it chooses."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gym_options.compiling import Index, inline
from gym_options.mdp.draws import uniform
from gym_options.options.compiled_steps import draw_choice, nodes_of
from gym_options.options.tables import OptionTables

#: The state between episodes, or the node while no option runs.
NONE = -1

#: All that changes as a learner acts. It is one record, so that compiled code can write to it.
ACTOR = np.dtype(
    [
        # The step size and the exploration rate, and the lines that they follow over the budget.
        ("alpha", float),
        ("epsilon", float),
        ("first_alpha", float),
        ("alpha_change", float),
        ("first_epsilon", float),
        ("epsilon_change", float),
        # Where the budget begins, and how much of it a step and an episode spend.
        ("first_step", np.int64),
        ("share_of_a_step", float),
        ("share_of_an_episode", float),
        # Before this step, ε is at least on a line that falls from 1 to 0.
        ("warm_up_steps", np.int64),
        # Settings.
        ("max_option_steps", np.int64),
        ("interrupts", bool),
        # Where the learner stands, and the move that it makes from there.
        ("state", np.int64),
        ("node", np.int64),
        ("move", np.int64),
        # The running option: how it began, and its sums so far.
        ("first_node", np.int64),
        ("first_move", np.int64),
        ("option_steps", np.int64),
        ("option_reward", float),
        ("option_discount", float),
        # The episode's sums so far.
        ("episode_steps", np.int64),
        ("episode_reward", float),
        ("episode_discounted_reward", float),
        ("episode_discount", float),
        # The run's counts. `n_logged` episodes wait in the log for Python to collect them.
        ("steps", np.int64),
        ("episodes", np.int64),
        ("n_logged", np.int64),
        # Whether `max_option_steps` has stopped an option whose tables do not know of it.
        ("met_step_limit", bool),
    ],
    align=True,
)
#: One `ACTOR` record, whose fields compiled code reads as attributes.
Actor = Any


class Step(NamedTuple):
    """One step, as a rule sees it. The actor still holds its state, node and move."""

    reward: float
    discount: float
    duration: int
    next_state: int
    terminated: bool
    #: A time limit has ended the episode, and nothing else has.
    truncated: bool
    #: The running option's node in the next state, or `NONE`.
    next_node: int
    #: The option has stopped, whatever the time limit does.
    stopped: bool


@inline
def best_value(values: np.ndarray, tables: OptionTables, state: int) -> float:
    """The highest value among the nodes that can start, or 0 if none can."""
    first, last = nodes_of(tables, state)
    best = -np.inf
    for node in range(first, last):
        if tables.startable[node] and values[node] > best:
            best = values[node]
    return best if best > -np.inf else 0.0


@inline
def random_choice(tables: OptionTables, state: int, streams: np.ndarray) -> Index:
    return draw_choice(tables, state, tables.n_actions, streams, 0)


@inline
def epsilon_greedy(
    values: np.ndarray, tables: OptionTables, epsilon: float, state: int, streams: np.ndarray
) -> Index:
    """A node that can start, with ties broken at random. `NONE` if there is none."""
    if uniform(streams, 0) < epsilon:
        return random_choice(tables, state, streams)
    first, last = nodes_of(tables, state)
    best = best_value(values, tables, state)
    chosen: Index = NONE
    n_best = 0
    for node in range(first, last):
        if tables.startable[node] and values[node] == best:
            chosen = np.int64(node)
            n_best += 1
    if n_best > 1:
        skipped = int(uniform(streams, 0) * n_best)
        for node in range(first, last):
            if tables.startable[node] and values[node] == best:
                if skipped == 0:
                    return np.int64(node)
                skipped -= 1
    return chosen


@inline
def stop_chance(tables: OptionTables, node: int) -> float:
    if node < 0 or tables.interrupted[np.uint32(node)]:
        return 1.0
    return tables.stop[np.uint32(node)]


@inline
def arrival_value(values: np.ndarray, tables: OptionTables, node: int, at_stop: float) -> float:
    """U(s′, o) = (1 − β)Q(s′, o) + β V(s′) (Sutton, Precup and Singh, 1999, section 6)."""
    stop = stop_chance(tables, node)
    return at_stop if stop >= 1 else (1 - stop) * values[np.uint32(node)] + stop * at_stop
