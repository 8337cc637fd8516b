"""Digests that tell one world from another.

They are part of the file format. So they depend on what a world does, and not on the order or
the last digits of its arrays.
"""

from __future__ import annotations

import gymnasium as gym
import numpy as np

from gym_options.mdp import FiniteMDP
from gym_options.mdp.graphs import matrix_of
from gym_options.mdp.ragged import owners_of
from gym_options.options.option import Option
from gym_options.options.parts import states_where
from gym_options.skills.state_graph import lasting_model
from gym_options.storage.archive import digest_of
from gym_options.validation import NoModelError
from gym_options.wrappers.task import option_wrapper_of, read_model, without_options

_PROBED_STATES = 64


def _rounded(values: np.ndarray) -> np.ndarray:
    # Scaled by an irrational number, so that no round number lies on the edge between two results.
    return (np.asarray(values, float) * np.pi).astype(np.float32) + np.float32(0)


def _dynamics(mdp: FiniteMDP) -> list[np.ndarray]:
    probability, next_state, _, terminated = mdp.outcomes
    shape = mdp.available.size, 2 * mdp.n_states
    matrix = matrix_of(probability, owners_of(mdp.offsets), 2 * next_state + terminated, shape)
    matrix.sum_duplicates()
    return [
        mdp.available,
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int64),
        _rounded(matrix.data),
    ]


def _without_model(env: gym.Env) -> str:
    base = env.unwrapped
    return f"{type(base).__name__} {env.observation_space} {env.action_space}"


def dynamics_identity(env: gym.Env) -> str:
    """For options, which hold whatever the rewards, the starts and a gridworld's goals."""
    inner = without_options(env)
    if hasattr(inner.unwrapped, "opponent"):
        return "tic-tac-toe"
    try:
        return digest_of(_dynamics(lasting_model(inner.unwrapped)))
    except NoModelError:
        return _without_model(inner)


def task_identity(env: gym.Env) -> str:
    """For plans and runs: the dynamics, the rewards and the actions to choose from."""
    try:
        if getattr(env.unwrapped, "can_change", False):
            raise NoModelError
        mdp = read_model(env.unwrapped)
    except NoModelError:
        return _without_model(env)
    expected = np.bincount(owners_of(mdp.offsets), mdp.outcomes.probability * mdp.outcomes.reward)
    parts = [*_dynamics(mdp), _rounded(expected.round(9))]
    wrapper = option_wrapper_of(env)
    if wrapper is not None and wrapper.env.observation_space == env.unwrapped.observation_space:
        parts.append(np.array(wrapper.actions.primitives, np.int64))
        parts += [_conduct(option, mdp) for option in wrapper.options]
    return digest_of(parts)


def _conduct(option: Option, mdp: FiniteMDP) -> np.ndarray:
    """Where an option can start, and its mean first action in a spread of those states."""
    states = states_where(option.initiation, mdp.observations)
    states = states[~mdp.terminal[states]]
    probed = map(mdp.observations.of, states[:: len(states) // _PROBED_STATES + 1].tolist())
    moves = [option.begin(x) if option.can_start(x) else () for x in probed]
    means = [sum(chance * action for chance, action, _ in own) for own in moves]
    return np.concatenate([states, _rounded(np.array(means))])
