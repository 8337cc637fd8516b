"""Exact option models (Sutton, Precup and Singh, 1999, section 3)."""

from __future__ import annotations

import itertools

import gymnasium as gym
import numpy as np
from scipy import sparse

from gym_options.mdp import FiniteMDP
from gym_options.mdp.graphs import can_reach
from gym_options.mdp.ragged import frozen
from gym_options.options.chain import Chain, chain_of
from gym_options.options.tables import OptionTables
from gym_options.planning.absorption import (
    MAX_MODEL_ENTRIES,
    TooDenseError,
    absorption_probabilities,
)
from gym_options.planning.linear import LinearSolver, without_rows
from gym_options.planning.option_model import OptionModel, supplied_pairs
from gym_options.planning.pairs import (
    StateActionPairs,
    concatenate,
    primitive_pairs,
    without_rounding,
)
from gym_options.tasks import Task, read_task
from gym_options.validation import NoModelError, as_probability

# Paths may be dropped when they are this much less likely than the cutoff for their sum.
_PATH_SHARE = 1e-6


def option_models(
    env: gym.Env | str, *, gamma: float | None = None, cutoff: float = 0.0
) -> tuple[OptionModel, ...]:
    """The exact model of each action, primitives included.

    The models are what the planners plan with. Those of tabular options are cached, and an option
    that holds a function is read afresh by each call.

    Args:
        env: a finite env or its id, with or without options.
        gamma: replaces the discount of an env that has no options.
        cutoff: transitions below it are dropped, which keeps a wide model small.

    Returns:
        An `OptionModel` for each action, in order.

    Raises:
        NoModelError: if the env or an option has no finite model, or the model is too dense.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, macro, option_models
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> model = option_models(OptionWrapper(world, [macro([1, 1])]))[4]
        >>> model.reward.tolist(), model.transition.toarray()[0].tolist()
        ([0.0, 0.5, 1.0], [0.0, 0.0, 0.25, 0.0])
    """
    cutoff = as_probability("cutoff", cutoff)
    task = read_task(env, gamma)
    return task.cached(("models", task.gamma, cutoff), lambda: _models_by_action(task, cutoff))


def _models_by_action(task: Task, cutoff: float) -> tuple[OptionModel, ...]:
    mdp = task.mdp
    live = mdp.available & ~mdp.terminal[:, None]
    primitives = primitive_pairs(mdp, task.actions.primitives, live, task.gamma)
    primitives.transition.sum_duplicates()
    options, dropped = _solved_options(task, cutoff)
    pairs = concatenate([primitives, options._replace(duration=_durations(task, options))])
    order = np.lexsort((pairs.state, pairs.action))
    pairs = pairs.take(order)
    dropped = np.append(np.zeros(len(primitives.state)), dropped)[order]
    bounds = pairs.action.searchsorted(np.arange(len(task.actions) + 1)).tolist()
    return tuple(
        OptionModel(
            states=frozen(pairs.state[start:stop], np.int32),
            reward=frozen(pairs.reward[start:stop]),
            duration=frozen(pairs.duration[start:stop]),
            transition=pairs.transition[start:stop],
            dropped=frozen(dropped[start:stop]),
        )
        for start, stop in itertools.pairwise(bounds)
    )


def option_chain(task: Task) -> tuple[OptionTables, Chain]:
    """The nodes of the options that do not bring their own model, and their chain."""
    tables = task.tables(with_primitives=False, with_modelled=False, limit_at_gamma=task.gamma)
    return tables, task.cached(("chain", task.gamma), lambda: chain_of(tables, task.mdp))


def start_nodes(task: Task, tables: OptionTables) -> np.ndarray:
    return np.flatnonzero(tables.startable & ~task.mdp.terminal[tables.state])


def discounted_steps(chain: Chain, gamma: float) -> sparse.csr_array:
    """At γ = 1, nodes that never lead to a stop are cut loose, or the system would be singular."""
    return gamma * chain.goes_on if gamma < 1 else without_rows(chain.goes_on, chain.trapped())


def expected_steps(chain: Chain) -> np.ndarray:
    trapped = chain.trapped()
    steps = LinearSolver(without_rows(chain.goes_on, trapped))(np.ones(len(trapped)))
    return np.where(can_reach(chain.goes_on, trapped), np.inf, steps)


def too_dense(task: Task, action: int) -> NoModelError:
    return NoModelError(
        f"the model of {task.action_names[action]!r} is too dense: it is past "
        f"{MAX_MODEL_ENTRIES:,} entries or too slow to sum. Give the option fewer places to "
        "start or stop, or pass cutoff= to option_models"
    )


def option_pairs(task: Task) -> StateActionPairs:
    """A pair for each start of each option.

    Discounted planning needs no durations, so below γ = 1 the computed ones are left as NaN.
    """
    return _solved_options(task, 0.0)[0]


def _solved_options(task: Task, cutoff: float) -> tuple[StateActionPairs, np.ndarray]:
    """The options' pairs, and the mass that the cutoff dropped from each."""

    def solve_all() -> tuple[StateActionPairs, np.ndarray]:
        computed, dropped = _computed_pairs(task, cutoff)
        numbered = enumerate(task.actions.options, len(task.actions.primitives))
        supplied = [supplied_pairs(task, action) for action, x in numbered if x.model is not None]
        pairs = concatenate([computed, *supplied])
        return pairs, np.pad(dropped, (0, len(pairs.state) - len(dropped)))

    return task.cached(("pairs", task.gamma, cutoff), solve_all)


def _durations(task: Task, pairs: StateActionPairs) -> np.ndarray:
    if task.gamma == 1:
        return pairs.duration
    tables, chain = option_chain(task)
    computed = expected_steps(chain)[start_nodes(task, tables)]
    return np.append(computed, pairs.duration[len(computed) :])


def _computed_pairs(task: Task, cutoff: float) -> tuple[StateActionPairs, np.ndarray]:
    tables, chain = option_chain(task)
    starts = start_nodes(task, tables)
    goes_on = discounted_steps(chain, task.gamma)
    stops = task.gamma * chain.stops
    solve = LinearSolver(goes_on)
    sums = chain.reward, chain.ends.sum(axis=1), stops.sum(axis=1), np.ones(len(chain.reward))
    reward, ends, mass, duration = solve(np.column_stack(sums))[starts].T
    if task.gamma < 1:
        duration = np.full(len(starts), np.nan)
    elif _pays_both_ways(task.mdp):
        reward = without_rounding(reward, solve(_reward_sizes(task.mdp)[tables.state])[starts])
    if task.actions.limit_matters(task.gamma):
        # Only a start that no episode reaches gets here, or the tables would have been refused.
        reward = np.where(chain.may_never_stop()[starts], np.nan, reward)
    try:
        transition = absorption_probabilities(goes_on, stops, starts, solve, cutoff * _PATH_SHARE)
    except TooDenseError as error:
        raise too_dense(task, tables.action[error.node]) from None
    dropped = np.zeros(len(starts))
    if cutoff > 0:
        transition.data[transition.data < cutoff] = 0
        transition.eliminate_zeros()
        dropped = np.maximum(mass - transition.sum(axis=1), 0)
    state = tables.state[starts]
    action = tables.action[starts]
    return StateActionPairs(state, action, reward, duration, ends, transition), dropped


def _pays_both_ways(mdp: FiniteMDP) -> bool:
    return bool(mdp.outcomes.reward.min() < 0 < mdp.outcomes.reward.max())


def _reward_sizes(mdp: FiniteMDP) -> np.ndarray:
    """The size of the largest reward that a step from each state can pay."""
    return np.maximum.reduceat(abs(mdp.outcomes.reward), mdp.offsets[: -1 : mdp.n_actions])
