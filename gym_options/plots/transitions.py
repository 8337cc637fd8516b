"""Reads a small model into the actions and outcomes that its state diagram shows."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from gym_options.mdp import FiniteMDP
from gym_options.plots.solutions import Choices, primitive_chances
from gym_options.tasks import Task


class Branch(NamedTuple):
    """An outcome. Its target is a state or, if it ends the episode in a live state, S."""

    target: int
    reward: float
    probability: float


class Fork(NamedTuple):
    """The primitives of one state that have the same outcomes, and their weight in a policy."""

    state: int
    actions: tuple[int, ...]
    branches: tuple[Branch, ...]
    weight: float


def forks_of(task: Task, choices: Choices | None) -> list[Fork]:
    mdp = task.mdp
    weights = np.zeros(mdp.available.shape) if choices is None else _weights(task, choices)
    is_shown = mdp.exists & ~mdp.terminal[:, None] & (mdp.available | (weights > 0))
    alike = defaultdict(list)
    for state, action in np.argwhere(is_shown).tolist():
        alike[state, _branches(mdp, state, action), weights.item(state, action)].append(action)
    return [
        Fork(state, tuple(actions), branches, weight)
        for (state, branches, weight), actions in alike.items()
    ]


def _weights(task: Task, choices: Choices) -> np.ndarray:
    """(S, primitives). An option's weight goes to its first moves."""
    weights = np.zeros(task.mdp.available.shape)
    for state, action, weight in zip(*(column.tolist() for column in choices), strict=True):
        for primitive, chance in primitive_chances(task, state, action).items():
            weights[state, primitive] += weight * chance
    return weights.clip(max=1)


def _branches(mdp: FiniteMDP, state: int, action: int) -> tuple[Branch, ...]:
    _, outcomes = mdp.expand(np.array([state]), np.array([action]))
    ends_early = outcomes.terminated & ~mdp.terminal[outcomes.next_state]
    targets = np.where(ends_early, mdp.n_states, outcomes.next_state)
    chances: dict[tuple[int, float], float] = defaultdict(float)
    for target, reward, chance in zip(targets, outcomes.reward, outcomes.probability, strict=True):
        chances[int(target), float(reward)] += float(chance)
    return tuple(Branch(*outcome, chance) for outcome, chance in sorted(chances.items()) if chance)
