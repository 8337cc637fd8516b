"""The model of a world: every outcome of every action, as flat arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import gymnasium as gym
import numpy as np

from gym_options.mdp.observations import Observations
from gym_options.mdp.ragged import frozen, offsets_of, running_sums, spans
from gym_options.validation import SUM_TOLERANCE, as_distributions, as_index

MAX_OUTCOMES = 100_000_000
MAX_RULE_STATES = 1_000_000
_CACHED_RESULTS = 12

Result = TypeVar("Result")


class Outcomes(NamedTuple):
    """What can happen, one entry for each outcome. Ending belongs to the outcome."""

    probability: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray


class FiniteMDP:
    """An immutable finite MDP, without its γ. Build one with a ``from_`` method.

    The outcomes of action a in state s are entries ``offsets[s * A + a]`` up to the next offset.
    An action with no outcomes does not exist in that state: taking it takes one that does, at
    random. `available` is the mask, which can also hide actions that exist. A `terminal` state
    is absorbing and pays nothing.
    """

    def __init__(
        self,
        offsets: np.ndarray,
        outcomes: Outcomes,
        *,
        initial: np.ndarray,
        terminal: np.ndarray,
        available: np.ndarray,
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
        transitions: Any, rewards: Any, *, initial: Any = None, terminal: Any = None
    ) -> FiniteMDP:
        """A model from ``transitions[s, a, s']`` and rewards of shape (S,), (S, A) or (S, A, S).

        Sparse transitions are one (S·A, S) matrix with row ``s * A + a``, or a list of A matrices
        of shape (S, S). A row of zeros marks an action that does not exist. Rewards can also be
        sparse in the same way, or a list of ``(probability, rewards)`` pairs. By default an
        episode starts in any live state, and ends in states that loop for ever and pay nothing.
        """
        from gym_options.mdp.arrays import read_arrays

        return read_arrays(transitions, rewards, initial, terminal)

    @staticmethod
    def from_rules(
        initial: Hashable | Mapping[Hashable, float],
        outcomes: Callable[[Any], Mapping[Any, Iterable[Sequence[Any]]] | None],
        *,
        max_states: int = MAX_RULE_STATES,
    ) -> FiniteMDP:
        """A model of all that is reachable from a state or from ``{state: probability}``.

        ``outcomes(state)`` gives ``{action: [(probability, next_state, reward), ...]}``, and no
        actions where the episode is over. A fourth item, `terminated`, ends it on the way.
        """
        from gym_options.mdp.rules import explore_rules

        return explore_rules(initial, outcomes, max_states)

    @staticmethod
    def from_env(env: gym.Env) -> FiniteMDP:
        """The unwrapped env's own model, or its toy-text `P` once sampled steps agree with it."""
        from gym_options.mdp.toy_text import read_env

        return read_env(env.unwrapped)

    def state_of(self, observation: Any) -> int:
        return self.observations.state_of(observation)

    def observation_of(self, state: int) -> Any:
        return self.observations.of(as_index("state", state, self.n_states))

    def state_named(self, label: Hashable) -> int:
        """The number, which is also the observation, of a state of `from_rules`."""
        states = self.cached("labels", lambda: {x: s for s, x in enumerate(self.labels or ())})
        if label not in states:
            raise ValueError(f"no state is named {label!r}")
        return states[label]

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
        names = "initial terminal available observations labels action_names reward_noise"
        return {name: getattr(self, name) for name in ("offsets", "outcomes", *names.split())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FiniteMDP.__init__(self, **state)

    def __repr__(self) -> str:
        return f"FiniteMDP({self.n_states} states, {self.n_actions} actions)"


def assemble(
    shape: tuple[int, int],
    rows: np.ndarray,
    outcomes: Outcomes,
    *,
    initial: Any,
    terminal: np.ndarray,
    name_row: Callable[[int, int], str],
    mask: np.ndarray | None = None,
    **details: Any,
) -> FiniteMDP:
    """Check outcomes that come in any order, each in row ``s * A + a``, and make the model."""
    n_states, n_actions = shape
    if max(len(rows), n_states * n_actions) > MAX_OUTCOMES:
        raise ValueError(f"the model has more than the limit of {MAX_OUTCOMES:,} outcomes")
    kept = (outcomes.probability != 0) & ~terminal[rows // n_actions]
    rows, outcomes = rows[kept], Outcomes(*(column[kept] for column in outcomes))
    _check_outcomes(n_states, rows, outcomes, lambda row: name_row(*divmod(int(row), n_actions)))

    absorbing = np.flatnonzero(np.repeat(terminal, n_actions))
    ones = np.ones(len(absorbing), bool)
    loops = Outcomes(ones, absorbing // n_actions, ~ones, ones)
    rows = np.concatenate([rows, absorbing])
    order = np.argsort(rows, kind="stable")
    rows = rows[order]
    probability, next_state, reward, terminated = (
        np.concatenate(columns)[order] for columns in zip(outcomes, loops, strict=True)
    )
    probability = probability / np.bincount(rows, probability)[rows]
    lengths = np.bincount(rows, minlength=n_states * n_actions)
    exists = lengths.reshape(shape) > 0
    for state in np.flatnonzero(~exists.any(axis=1))[:1]:
        raise ValueError(
            f"{name_row(state, 0)} sums to 0, not 1, and the state has no other action: "
            "give it one or make it terminal"
        )
    if np.shape(initial) != (n_states,):
        raise ValueError(f"initial must have shape ({n_states},), not {np.shape(initial)}")
    return FiniteMDP(
        offsets_of(lengths),
        Outcomes(probability, next_state, reward, terminated | terminal[next_state]),
        initial=as_distributions("initial", initial),
        terminal=terminal,
        available=exists if mask is None else exists & mask,
        **details,
    )


def _check_outcomes(
    n_states: int, rows: np.ndarray, outcomes: Outcomes, name: Callable[[int], str]
) -> None:
    probability, next_state, reward, _ = outcomes
    for i in np.flatnonzero(~(probability > 0))[:1]:
        raise ValueError(f"{name(rows[i])} holds {probability[i]}, which is no probability")
    for i in np.flatnonzero((next_state < 0) | (next_state >= n_states))[:1]:
        raise ValueError(f"{name(rows[i])} leads to state {next_state[i]}, which does not exist")
    for i in np.flatnonzero(~np.isfinite(reward))[:1]:
        raise ValueError(f"the reward of {name(rows[i])} is {reward[i]}, not a finite number")
    totals = np.bincount(rows, probability)
    for row in np.flatnonzero((totals > 0) & (abs(totals - 1) > SUM_TOLERANCE))[:1]:
        raise ValueError(f"{name(row)} sums to {totals[row]:.7g}, not 1")


def outcomes_from(listed: Sequence[Sequence[Any]]) -> Outcomes:
    """Columns from ``(probability, next_state, reward, terminated)`` tuples."""
    table = np.array(listed, dtype=float).reshape(-1, 4)
    return Outcomes(table[:, 0], table[:, 1].astype(np.int64), table[:, 2], table[:, 3] != 0)
