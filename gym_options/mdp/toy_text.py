"""Gymnasium's toy-text form, ``P[s][a] = [(probability, next_state, reward, terminated)]``."""

from __future__ import annotations

import contextlib
import copy
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np

from gym_options.mdp.finite import FiniteMDP, assemble, outcomes_from
from gym_options.mdp.samples import random_steps
from gym_options.validation import NoModelError

_CHECKED_STEPS = 3000
_CHECKED_RESETS = 100
# A true model shows a count this surprising with a chance of e⁻²⁰ (Chernoff's bound).
_MAX_SURPRISE = 20

_checked: WeakKeyDictionary[gym.Env, FiniteMDP] = WeakKeyDictionary()


def write_table(mdp: FiniteMDP) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
    states, actions = np.divmod(np.arange(mdp.available.size), mdp.n_actions)
    pairs, outcomes = mdp.expand(states, actions)
    table: dict[int, dict[int, list[Any]]] = {
        state: {action: [] for action in range(mdp.n_actions)} for state in range(mdp.n_states)
    }
    rows = zip(*(column.tolist() for column in outcomes), strict=True)
    for pair, outcome in zip(pairs.tolist(), rows, strict=True):
        table[pair // mdp.n_actions][pair % mdp.n_actions].append(outcome)
    return table


def read_env(env: Any) -> FiniteMDP:
    own = getattr(env, "mdp", None)
    if isinstance(own, FiniteMDP):
        return own
    name = type(env).__name__
    spaces = env.observation_space, env.action_space
    is_numbered = all(isinstance(x, gym.spaces.Discrete) and x.start == 0 for x in spaces)
    if not hasattr(env, "P") or not is_numbered:
        raise NoModelError(
            f"{name} has no model: that takes a FiniteMDP as `mdp`, or a toy-text table as `P` "
            "with Discrete observations and actions"
        )
    if getattr(env, "fickle_passenger", False):
        raise NoModelError(f"{name} with fickle_passenger=True has hidden state that its P omits")

    mdp = _read_table(env)
    # People edit P in place, so it is read each time. Only the slow check is remembered.
    if env not in _checked or not _same(mdp, _checked[env]):
        _check_against_steps(mdp, _probe(env))
        _checked[env] = mdp
    return _checked[env]


def _same(one: FiniteMDP, other: FiniteMDP) -> bool:
    arrays = ((x.offsets, *x.outcomes, x.initial, x.available) for x in (one, other))
    return all(map(np.array_equal, *arrays))


def _probe(env: Any) -> Any:
    """A copy to step, which leaves the env's own state, seed and window alone."""
    probe = object.__new__(type(env))
    vars(probe).update(vars(env), render_mode=None)
    for name in vars(env).keys() - {"P", "render_mode"}:
        with contextlib.suppress(TypeError):  # Surfaces and clocks cannot be copied.
            vars(probe)[name] = copy.deepcopy(vars(env)[name])
    return probe


def _read_table(env: Any) -> FiniteMDP:
    shape = int(env.observation_space.n), int(env.action_space.n)
    rows, listed = [], []
    for state, choices in _items(env.P):
        for action, outcomes in _items(choices):
            if not (0 <= state < shape[0] and 0 <= action < shape[1]):
                raise ValueError(f"P[{state}][{action}] lies outside the env's spaces")
            if any(len(outcome) != 4 for outcome in outcomes):
                raise ValueError(
                    f"P[{state}][{action}] must list (probability, next_state, reward, terminated)"
                )
            rows += [state * shape[1] + action] * len(outcomes)
            listed += outcomes
    row, found = np.array(rows, np.int64), outcomes_from(listed)
    origin = row // shape[1]
    idle = found.terminated & (found.next_state == origin) & (found.reward == 0)
    is_live = np.bincount(origin, ~idle, shape[0]) > 0
    entered_live = np.isin(np.arange(shape[0]), found.next_state[~found.terminated])
    return assemble(
        shape,
        row,
        found,
        initial=_initial(env, shape[0]),
        terminal=~is_live & ~entered_live,
        mask=_mask(env, shape[0]),
        name_row=lambda state, action: f"P[{state}][{action}]",
    )


def _items(table: Any) -> Iterator[tuple[int, Any]]:
    return iter(table.items()) if hasattr(table, "items") else enumerate(table)


def _initial(env: Any, n_states: int) -> np.ndarray:
    for name in ("initial_state_distrib", "isd"):
        if hasattr(env, name):
            return np.asarray(getattr(env, name), float)
    probe = _probe(env)
    starts = {int(probe.reset(seed=seed)[0]) for seed in range(_CHECKED_RESETS)}
    if len(starts) > 1:
        raise NoModelError(
            f"{type(env).__name__} starts at random: give it an `initial_state_distrib` array"
        )
    return (np.arange(n_states) == starts.pop()).astype(float)


def _mask(env: Any, n_states: int) -> np.ndarray | None:
    if callable(getattr(env, "action_mask", None)):
        return np.array([env.action_mask(state) for state in range(n_states)], bool)
    if not hasattr(env, "action_masks"):
        return None
    probe = _probe(env)
    probe.reset(seed=0)
    return np.array([probe.action_masks() for probe.s in range(n_states)], bool)


def _check_against_steps(mdp: FiniteMDP, probe: Any) -> None:
    def refuse(reason: str) -> NoModelError:
        return NoModelError(f"{type(probe).__name__} contradicts its own model: {reason}")

    starts = Counter(int(probe.reset(seed=seed)[0]) for seed in range(_CHECKED_RESETS))
    for state, count in starts.items():
        if _surprise(count, _CHECKED_RESETS, mdp.initial[state]) > _MAX_SURPRISE:
            raise refuse(f"it starts in state {state} more often than it declares")

    seen: dict[tuple[int, int], Counter[tuple[int, float, bool]]] = defaultdict(Counter)
    for step in random_steps(probe, _CHECKED_STEPS, seed=0):
        if step.mask is not None and not np.array_equal(step.mask, mdp.available[step.state]):
            raise refuse(f"its mask in state {step.state} needs an `action_mask(state)` method")
        seen[step.state, step.action][step.next_state, step.reward, step.terminated] += 1
    for (state, action), counts in seen.items():
        declared = probe.P[state][action]
        for (next_state, reward, terminated), count in counts.items():
            chance = sum(
                p
                for p, s, r, ends in declared
                if (s, bool(ends)) == (next_state, terminated) and math.isclose(r, reward)
            )
            if _surprise(count, counts.total(), chance) > _MAX_SURPRISE:
                raise refuse(
                    f"action {action} in state {state} gave (next_state={next_state}, "
                    f"reward={reward}, terminated={terminated}) {count} of {counts.total()} "
                    f"times, and P gives that a probability of {chance:.3g}"
                )


def _surprise(count: int, trials: int, chance: float) -> float:
    """Minus the log of a bound on the chance of so high a count."""
    share = count / trials
    if chance == 0:
        return math.inf
    if share <= chance + 1e-6:
        return 0.0
    misses = (trials - count) * math.log((1 - share) / (1 - chance)) if share < 1 else 0.0
    return count * math.log(share / chance) + misses
