"""The model of one option, as users get it and as they may supply it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gym_options.introspection import tabulating
from gym_options.options.starts import StartIndex
from gym_options.planning.pairs import StateActionPairs
from gym_options.tasks import Task
from gym_options.validation import NoModelError

# A supplied row may miss its full mass by this much and still count as never ending.
_MASS_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False, init=False)
class OptionModel:
    """What an action does from each of the n states where it can start.

    `option_models` gives one for each action. The `model=` function of an option returns one.

    Args:
        states: (n,), the live states where it can start.
        reward: (n,), the expected discounted reward.
        duration: (n,), the expected number of primitive steps, which is inf if it may never stop.
        transition: sparse (n, S), Σₖ γᵏ p(s′, k), without the mass that ends the episode.
        dropped: (n,), how much of each row of `transition` a cutoff has dropped. By default 0.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionModel, OptionWrapper, scripted, solve
        >>> def dash(state):
        ...     yield from [1, 1]
        >>> def model(mdp, gamma):
        ...     return OptionModel([0], [gamma], [2], [[0, 0, 0]])
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S.G"], gamma=0.5)
        >>> option = scripted(dash, initiation={0}, model=model)
        >>> solve(OptionWrapper(world, [option], primitives=False)).start_value
        0.5
    """

    states: np.ndarray
    reward: np.ndarray
    duration: np.ndarray
    transition: sparse.csr_array
    dropped: np.ndarray

    def __init__(
        self,
        states: ArrayLike,
        reward: ArrayLike,
        duration: ArrayLike,
        transition: sparse.sparray | ArrayLike,
        dropped: ArrayLike | None = None,
    ) -> None:
        vars(self).update(
            states=np.asarray(states, np.int32),
            reward=np.asarray(reward, float),
            duration=np.asarray(duration, float),
            transition=sparse.csr_array(transition, dtype=float),
            dropped=np.zeros(np.shape(states)) if dropped is None else np.asarray(dropped, float),
        )


def supplied_pairs(task: Task, action: int) -> StateActionPairs:
    """The checked answer of the option's `model=` function, where the option can start."""
    option = task.actions.option_of(action)
    mdp = task.mdp

    def require(holds: bool | np.bool_, what: str) -> None:
        if not holds:
            raise ValueError(f"the model that {option.name!r} supplies must {what}")

    if not callable(option.model):
        raise ValueError(f"the model of {option.name!r} must be a function of (mdp, gamma)")
    if task.actions.interrupt is not None:
        raise NoModelError(f"{option.name!r} supplies its own model, which cannot be interrupted")
    given = option.model(mdp, task.gamma)
    model = OptionModel(given.states, given.reward, given.duration, given.transition)
    states = model.states
    transition = model.transition
    shapes = {states.shape, model.reward.shape, model.duration.shape}
    require(len(shapes) == 1, "have one entry for each of its states")
    require(transition.shape == (len(states), mdp.n_states), "have transitions of shape (n, S)")
    require(np.isfinite(model.reward).all(), "have finite rewards")
    require((model.duration >= 1).all(), "have durations of at least 1")
    mass = transition.sum(axis=1)
    require((transition.data >= 0).all(), "have no negative transitions")
    require((mass <= task.gamma + _MASS_TOLERANCE).all(), "be discounted")
    starts = _start_states(task, action)
    require(np.isin(starts, states).all(), "cover every state where the option can start")

    # The chance of ending follows from the mass only where the discount is known for sure.
    is_known = (task.gamma == 1) | (model.duration == 1)
    may_end = is_known & (mass < task.gamma - _MASS_TOLERANCE)
    ends = np.where(may_end, 1 - mass / (task.gamma or 1), 0)
    actions = np.full(len(states), action)
    pairs = StateActionPairs(states, actions, model.reward, model.duration, ends, transition)
    ordered, first = np.unique(states, return_index=True)
    pairs = pairs.take(first[np.isin(ordered, starts)])  # A copy, which the user cannot change.
    pairs.transition.eliminate_zeros()
    limit = task.actions.max_steps
    if (pairs.duration > limit).any() and task.actions.limit_matters(task.gamma):
        raise NoModelError(
            f"{option.name!r} supplies a model that lasts longer than max_option_steps={limit:,}"
        )
    return pairs


def _start_states(task: Task, action: int) -> list[int]:
    option = task.actions.option_of(action)
    observations = task.mdp.observations
    index = StartIndex([option], observations)
    live = np.flatnonzero(~task.mdp.terminal).tolist()
    with tabulating(option.initiation, f"the initiation of {option.name!r}"):
        return [state for state in live if index.mask(observations.of(state))[0]]
