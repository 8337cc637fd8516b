"""Digests that tell one world from another.

They are part of the file format. So they do not depend on the order of a world's outcomes or on
their last digits, and a change to how options' memories are numbered needs a migration.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gym_options.interfaces.games import Game
from gym_options.interfaces.stack import is_transparent, wrappers_of
from gym_options.interfaces.worlds import FiniteWorld
from gym_options.introspection import fingerprints_in, overridden_method
from gym_options.mdp import FiniteMDP, toy_text
from gym_options.mdp.action_names import toy_text_names
from gym_options.mdp.graphs import matrix_of
from gym_options.mdp.ragged import owners_of
from gym_options.tasks.reading import option_wrapper_of, task_on, without_options
from gym_options.tasks.task import Task
from gym_options.validation import NoModelError
from gym_options.wrappers import OptionWrapper

_PLAIN_SETTINGS = (bool, int, float, str)


def digest_of(arrays: Iterable[ArrayLike]) -> str:
    digest = hashlib.sha256()
    for array in map(np.asarray, arrays):
        digest.update(f"{array.dtype.kind}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()


def _rounded(values: np.ndarray) -> np.ndarray:
    # Scaled by an irrational number, so that no round number lies on the edge between two results.
    return (np.asarray(values, float) * np.pi).astype(np.float32) + np.float32(0)


def _dynamics(mdp: FiniteMDP) -> list[np.ndarray]:
    probability, next_state, _, terminated = mdp.outcomes
    shape = mdp.available.size, 2 * mdp.n_states
    matrix = matrix_of(probability, owners_of(mdp.offsets), 2 * next_state + terminated, shape)
    return [
        mdp.available,
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int64),
        _rounded(matrix.data),
    ]


def name_and_spaces(env: gym.Env) -> str:
    base = env.unwrapped
    return f"{type(base).__name__} {env.observation_space} {env.action_space}"


def declared_model(env: gym.Env) -> FiniteMDP:
    """The model that the unwrapped env declares, whether or not its steps follow it."""
    world = env.unwrapped
    if isinstance(world, FiniteWorld):
        return world.mdp
    toy_text.check_form(world)
    return FiniteMDP(*toy_text.read_table(world), action_names=toy_text_names(world))


def dynamics_identity(env: gym.Env) -> str:
    """For options, which hold whatever the rewards, the starts and a gridworld's goals."""
    inner = without_options(env)
    world = inner.unwrapped
    if isinstance(world, FiniteWorld) and world.shared_dynamics is not None:
        return world.shared_dynamics
    try:
        mdp = world.goalless_mdp if isinstance(world, FiniteWorld) else declared_model(world)
    except NoModelError:
        return name_and_spaces(inner)
    return digest_of(_dynamics(mdp))


def env_identities(env: gym.Env) -> Iterator[str]:
    """What tells the env's task from another, from the most exact description to the least."""
    world = env.unwrapped
    if not isinstance(world, FiniteWorld) or world.follows_its_model:
        for known in (env, world):
            with contextlib.suppress(NoModelError):
                yield task_identity(task_on(declared_model(env), known, 1.0))
    yield name_and_spaces(env)


def run_identity(env: gym.Env) -> str:
    """For plans and runs: the task, and the settings of whatever part of it has no model.

    A game's identity leaves out its opponent and the agent's side.
    """
    wrapper = option_wrapper_of(env)
    world = env.unwrapped
    task = _game_identity(world, env) if isinstance(world, Game) else next(env_identities(env))
    described: list[object] = [task, wrapper and wrapper.gamma]
    described += [type(layer).__name__ for layer in _unmodelled_wrappers(env)]
    if overridden_method(world) is not None:
        described.append(type(world).__name__)
    if described[0] == name_and_spaces(env) and world.spec is not None:
        plain = {k: v for k, v in world.spec.kwargs.items() if isinstance(v, _PLAIN_SETTINGS)}
        described += sorted(item for item in plain.items() if item[0] != "render_mode")
    if wrapper is not None and not wrapper.actions.is_tabular:
        described += wrapper.action_names
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def _game_identity(game: Game, env: gym.Env) -> str:
    try:
        return task_identity(task_on(game.open_mdp, env, 1.0))
    except NoModelError:
        return task_identity(task_on(game.open_mdp, game, 1.0))


def origin_of(env: gym.Env) -> str:
    """What a run remembers of its env: `run_identity`, and the functions that no file can know."""
    holders: list[object] = [*_unmodelled_wrappers(env)]
    wrapper = option_wrapper_of(env)
    if wrapper is not None and not wrapper.actions.is_tabular:
        holders += wrapper.options
    described = [run_identity(env), *(x for holder in holders for x in fingerprints_in(holder))]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def _unmodelled_wrappers(env: gym.Env) -> list[gym.Wrapper]:
    return [x for x in wrappers_of(env) if not is_transparent(x) and type(x) is not OptionWrapper]


def task_identity(task: Task) -> str:
    """The dynamics, the rewards, and all that the options do."""
    return task.cached("identity", lambda: _task_digest(task))


def _task_digest(task: Task) -> str:
    mdp, actions = task.mdp, task.actions
    expected = np.bincount(owners_of(mdp.offsets), mdp.outcomes.probability * mdp.outcomes.reward)
    tables = task.tables(with_primitives=False, with_modelled=False)
    counts = [*actions.primitives, len(actions), actions.max_steps]
    whole = (
        counts,
        tables.state,
        tables.key,
        tables.startable,
        tables.interrupted,
        tables.primitive,
        tables.next_key,
    )
    fractions = expected.round(9), tables.stop, tables.probability
    return digest_of(
        [*_dynamics(mdp), *(np.asarray(x, np.int64) for x in whole), *map(_rounded, fractions)]
    )
