"""The model of a world: every outcome of every action, as flat arrays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gym_options.displays import MAX_ROWS, SummaryTable
from gym_options.introspection import overridden_method
from gym_options.mdp import toy_text
from gym_options.mdp.action_names import ActionNames, toy_text_names
from gym_options.mdp.observations import Observations
from gym_options.mdp.outcomes import Outcomes
from gym_options.mdp.ragged import frozen, running_sums, spans
from gym_options.mdp.rules import Rules, Terminal, explore_rules
from gym_options.mdp.toy_text_check import check_against_steps, is_gymnasiums, settings_of
from gym_options.validation import NoModelError, as_id, as_index, suggestion

if TYPE_CHECKING:
    from gym_options.mdp.array_forms import Stacked
    from gym_options.mdp.arrays import Rewards

MAX_RULE_STATES = 1_000_000
_CACHED_RESULTS = 12

Result = TypeVar("Result")


class FiniteMDP:
    """An immutable finite MDP, without its γ.

    Build one with `from_rules`, `from_arrays` or `from_env`, and make it an env with
    `FiniteMDPEnv`.

    Attributes:
        n_states, n_actions: S and A.
        initial: (S,), the probability of starting in each state.
        terminal: (S,), whether a state is absorbing and pays nothing.
        available: (S, A), the action mask. It can also hide actions that exist.
        offsets, outcomes: the outcomes of action a in state s are the entries from
            ``offsets[s * A + a]`` up to the next offset. An action with no outcomes does not exist
            in that state, and taking it takes one that does, at random.
        labels, action_names: what `from_rules` called the states and the actions.

    Examples:
        >>> from gym_options import FiniteMDP
        >>> FiniteMDP.from_rules("A", {"A": {"go": [(1, "B", 5)]}}, terminal={"B"})
        FiniteMDP(2 states, 1 actions)
    """

    def __init__(
        self,
        offsets: np.ndarray,
        outcomes: Outcomes,
        initial: np.ndarray,
        terminal: np.ndarray,
        available: np.ndarray,
        *,
        observations: Observations | None = None,
        labels: Sequence[Hashable] | None = None,
        action_names: Sequence[Hashable] | None = None,
        reward_noise: float = 0.0,
    ) -> None:
        self.n_states, self.n_actions = available.shape
        self.offsets = frozen(offsets, np.int32)
        self.outcomes = Outcomes(*map(frozen, outcomes, (float, np.int32, float, bool)))
        self.initial = frozen(initial, float)
        self.terminal = frozen(terminal, bool)
        self.available = frozen(available | terminal[:, None], bool)
        self.observations = observations or Observations(self.n_states)
        self.labels = labels
        self.action_names = tuple(action_names or map(str, range(self.n_actions)))
        self.reward_noise = reward_noise
        self._cache: dict[Hashable, Any] = {}

    @staticmethod
    def from_arrays(
        transitions: Stacked,
        rewards: Rewards,
        *,
        initial: ArrayLike | None = None,
        terminal: ArrayLike | None = None,
        by_action: bool | None = None,
    ) -> FiniteMDP:
        """A model from arrays of transition probabilities and rewards, dense or sparse.

        An action does not exist in a state where its transitions are all 0 or, as in QuantEcon,
        its reward is −inf. A terminal state pays nothing, so a nonzero reward for acting in one is
        refused.

        Args:
            transitions: an (S, A, S) array, a sparse (S·A, S) matrix with row ``s * A + a``, or a
                list or object array with an (S, S) matrix for each action, dense or sparse.
            rewards: (S,) for acting in a state, (S, A), or one for each transition in any form
                that `transitions` can have. A list of ``(probability, rewards)`` tuples is a
                distribution.
            initial: the (S,) probabilities of starting in each state. By default all the states
                that are not terminal are equally likely.
            terminal: (S,) bool. By default the states that only loop and pay nothing.
            by_action: True if the action is the first index, as in pymdptoolbox: an (A, S, S)
                array, a matrix for each action, or row ``a * S + s``. False if the state is first.
                It also holds for rewards on transitions, but (S, A) rewards are never transposed.
                By default one array is by state, a list of square sparse matrices is by action,
                and a list of dense matrices is read as its shape allows. If S = A, such a list has
                two readings and needs this argument.

        Returns:
            The model.

        Raises:
            ValueError: if shapes do not fit or have two readings, or a row does not sum to 1.

        Examples:
            >>> from gym_options import FiniteMDP, FiniteMDPEnv, solve
            >>> to_first, to_second = [[1, 0], [1, 0]], [[0, 1], [0, 1]]
            >>> rewards = [[0, 3], [0, 0]]
            >>> mdp = FiniteMDP.from_arrays([to_first, to_second], rewards, by_action=True)
            >>> solve(FiniteMDPEnv(mdp, gamma=0.5)).values.round(3).tolist()
            [4.0, 2.0]
        """
        from gym_options.mdp.arrays import read_arrays  # It needs SciPy, which is slow to load.

        return FiniteMDP(*read_arrays(transitions, rewards, initial, terminal, by_action))

    @staticmethod
    def from_rules(
        initial: Hashable | Mapping[Hashable, float],
        outcomes: Rules,
        *,
        terminal: Terminal = None,
        max_states: int = MAX_RULE_STATES,
    ) -> FiniteMDP:
        """A model from rules that say what each action can lead to.

        States and actions can be any hashable values. The model holds every state that can be
        reached from the start, and numbers the states in the order in which it meets them.

        Args:
            initial: the start state, or ``{state: probability}``.
            outcomes: a function of the state, or a dict by state. For each state it gives
                ``{action: [(probability, next_state, reward), ...]}``. An outcome can have a
                fourth item, `terminated`, which ends the episode on that transition.
            terminal: the states that end the episode: one state, a set or list of states, or a
                predicate. A tuple is one state. `outcomes` is never asked about these states, and
                any other state that has no actions is an error. Give ``set()`` for a task that
                never ends. Without `terminal`, every state that has no actions ends the episode,
                so a mistyped next state goes unnoticed.
            max_states: stops rules whose states never run out.

        Returns:
            The model, with the states as its `labels` and the actions as its `action_names`.

        Raises:
            ValueError: if probabilities do not sum to 1, a state that is not in `terminal` has no
                actions, no state listed in `terminal` can be reached, or there are too many states.

        Examples:
            >>> from gym_options import FiniteMDP
            >>> FiniteMDP.from_rules(3, lambda n: {"take": [(1, n - 1, 1)]}, terminal={0}).labels
            (3, 2, 1, 0)
        """
        arrays, labels, action_names = explore_rules(initial, outcomes, terminal, max_states)
        return FiniteMDP(*arrays, labels=labels, action_names=action_names)

    @staticmethod
    def from_env(env: gym.Env | str) -> FiniteMDP:
        """The unwrapped env's own model, or its toy-text table `P`.

        The start comes from a toy-text env's `initial_state_distrib`, and the mask from its
        ``action_mask(state)``. `P` is read afresh by each call, so edits to it count.

        `P` is checked against a copy of the env, which takes a random walk of 3,000 steps. If the
        class is not Gymnasium's own, copies also try every available action in every state that
        they reach. Each outcome must be in `P`, and not far more frequent than `P` says. The check
        samples, so it cannot find a small error in a probability.

        Args:
            env: one of our worlds, an env with ``P[state][action]`` as Gymnasium's toy-text envs
                have it, or the id of either.

        Returns:
            The model.

        Raises:
            NoModelError: if the env has no model, contradicts its `P`, or is a subclass with a
                `step`, `reset` or `action_masks` of its own.

        Examples:
            >>> from gym_options import FiniteMDP
            >>> FiniteMDP.from_env("FrozenLake-v1")
            FiniteMDP(16 states, 4 actions)
        """
        env = (gym.make(as_id(env)) if isinstance(env, str) else env).unwrapped
        if not isinstance(env, HasModel):
            toy_text.check_form(env)
        if (method := overridden_method(env)) is not None:
            raise NoModelError(f"the model cannot see what {method} does")
        return env.mdp if isinstance(env, HasModel) else _toy_text_model(env)

    def state_of(self, observation: Any) -> int:
        """The number of the state that shows this observation."""
        return self.observations.state_of(observation)

    def observation_of(self, state: int) -> Any:
        """What an agent sees in this state."""
        return self.observations.of(as_index("state", state, self.n_states))

    @cached_property
    def states_by_label(self) -> dict[Hashable, int]:
        return {label: state for state, label in enumerate(self.labels or ())}

    def state_named(self, label: Hashable) -> int:
        """The number, which is also the observation, of a state of `from_rules`."""
        if label not in self.states_by_label:
            raise ValueError(
                f"no state is named {label!r}{suggestion(label, self.states_by_label)}"
            )
        return self.states_by_label[label]

    def action_named(self, name: Hashable) -> int:
        """The number of an action of `from_rules`. An integer here is a name, not a number."""
        return ActionNames(self.action_names).number_of(name)

    def table(self, max_rows: int = MAX_ROWS) -> SummaryTable:
        """The outcomes as a table to print, with labels and action names. Notebooks show it."""
        labels = self.labels or range(self.n_states)
        is_listed = np.repeat(~self.terminal, np.diff(self.offsets[:: self.n_actions]))
        listed = np.flatnonzero(is_listed)

        def row_of(outcome: np.integer) -> tuple[object, ...]:
            pair = self.offsets.searchsorted(outcome, "right") - 1
            state, action = divmod(int(pair), self.n_actions)
            probability, next_state, reward, terminated = (x[outcome] for x in self.outcomes)
            cause = labels[state], self.action_names[action]
            return *cause, probability, labels[next_state], reward, "yes" if terminated else ""

        columns = "state", "action", "probability", "next state", "reward", "ends"
        return SummaryTable(repr(self), columns, map(row_of, listed), len(listed), max_rows)

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def describe(self, state: int) -> str:
        """A state as error messages name it."""
        return f"state {state}" + (f" ({self.labels[state]!r})" if self.labels else "")

    @cached_property
    def exists(self) -> np.ndarray:
        """Whether each action has outcomes of its own in each state, as an (S, A) array."""
        return frozen(np.diff(self.offsets).reshape(self.available.shape) > 0)

    @cached_property
    def cumulative(self) -> np.ndarray:
        return frozen(running_sums(self.outcomes.probability, self.offsets))

    @cached_property
    def starts(self) -> tuple[np.ndarray, np.ndarray]:
        """The states where an episode can begin, and their cumulative probabilities."""
        states = np.flatnonzero(self.initial)
        return frozen(states, np.int32), frozen(np.cumsum(self.initial[states]))

    def expand(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, Outcomes]:
        """The outcomes of many state-action pairs, and for each the pair that it belongs to."""
        first_row = states.astype(np.int64) * self.n_actions
        exists = self.exists[states, actions]
        rows = first_row + actions * exists
        pair, outcome = spans(
            self.offsets[rows], self.offsets[np.where(exists, rows + 1, rows + self.n_actions)]
        )
        found = Outcomes(*(column[outcome] for column in self.outcomes))
        if not exists.all():
            found.probability[:] /= np.where(exists, 1, self.exists[states].sum(axis=1))[pair]
        return pair, found

    def toy_text_table(self) -> toy_text.Table:
        """The model as Gymnasium's toy-text envs hold it in `P`."""
        states, actions = np.divmod(np.arange(self.available.size), self.n_actions)
        return toy_text.write_table(self.available.shape, *self.expand(states, actions))

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Remember the last few results that derive from this model."""
        result = self._cache.get(key)
        if result is None:
            result = self._cache[key] = compute()
            for oldest in list(self._cache)[:-_CACHED_RESULTS]:
                self._cache.pop(oldest, None)
        return result

    def __deepcopy__(self, memo: dict[int, Any]) -> FiniteMDP:
        return self

    def __getstate__(self) -> dict[str, Any]:
        arrays = "offsets", "outcomes", "initial", "terminal", "available"
        details = "observations", "labels", "action_names", "reward_noise"
        return {name: vars(self)[name] for name in (*arrays, *details)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FiniteMDP.__init__(self, **state)

    def __repr__(self) -> str:
        return f"FiniteMDP({self.n_states} states, {self.n_actions} actions)"


class HasModel(ABC):
    """An env that declares its own `FiniteMDP`."""

    @property
    @abstractmethod
    def mdp(self) -> FiniteMDP:
        """The model that `step` and `reset` follow now."""


# Reading a toy-text env again gives the same object, with all that is cached on it.
_toy_text_models: WeakKeyDictionary[gym.Env, tuple[FiniteMDP, object]] = WeakKeyDictionary()


def _toy_text_model(env: gym.Env) -> FiniteMDP:
    # People edit P in place, so it is read each time. Only the slow check is remembered.
    arrays = toy_text.read_table(env)
    mdp = FiniteMDP(*arrays, action_names=toy_text_names(env))
    settings = None if is_gymnasiums(env) else settings_of(env)
    known, known_settings = _toy_text_models.get(env, (None, None))
    if known is not None and _same(mdp, known) and settings == known_settings:
        return known
    check_against_steps(arrays, env)
    _toy_text_models[env] = mdp, settings
    return mdp


def _same(one: FiniteMDP, other: FiniteMDP) -> bool:
    arrays = ((x.offsets, *x.outcomes, x.initial, x.available) for x in (one, other))
    return all(map(np.array_equal, *arrays))
