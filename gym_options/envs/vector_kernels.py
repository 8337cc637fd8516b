"""Compiled steps of a batch of finite envs. Each returns the first env at fault, or -1."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gym_options.compiling import inline, linked_kernel
from gym_options.mdp.draws import Dynamics, draw_start, draw_step
from gym_options.options.running import draw_choice, draw_move, draw_stop, node_at, nodes_of
from gym_options.options.tables import OptionTables

FINISHED, TERMINATED, TRUNCATED, INTERRUPTED, STEP_LIMIT = range(5)

_compiled = linked_kernel("compiling.py", "mdp/draws.py", "options/running.py", "options/tables.py")


class Batch(NamedTuple):
    """Where each env stands."""

    state: np.ndarray
    episode_steps: np.ndarray
    episode_return: np.ndarray
    is_over: np.ndarray
    streams: np.ndarray
    time_limit: int


@inline
def _restart(world: Dynamics, batch: Batch, i: int) -> None:
    batch.state[i] = draw_start(world, batch.streams, i)
    batch.episode_steps[i], batch.episode_return[i], batch.is_over[i] = 0, 0.0, False


@inline
def _first_out_of_range(actions: np.ndarray, n_actions: int) -> int:
    highest = np.uint64(0)
    for i in range(len(actions)):
        highest = max(highest, np.uint64(actions[i]))
    if highest >= np.uint64(n_actions):
        for i in range(len(actions)):
            if not 0 <= actions[i] < n_actions:
                return i
    return -1


@_compiled
def restart(world: Dynamics, batch: Batch, which: np.ndarray) -> None:
    for i in range(len(which)):
        if which[i]:
            _restart(world, batch, i)


@_compiled
def step_primitives(
    world: Dynamics, batch: Batch, actions: np.ndarray, rewards: np.ndarray, flags: np.ndarray
) -> int:
    """The rows of `flags` are terminated, truncated, and stepped as opposed to reset."""
    fault = _first_out_of_range(actions, world.n_actions)
    if fault >= 0:
        return fault
    for i in range(len(actions)):
        reward, terminated, truncated, stepped = 0.0, False, False, not batch.is_over[i]
        if stepped:
            state, reward, terminated = draw_step(
                world, batch.state[i], actions[i], batch.streams, i
            )
            steps = batch.episode_steps[i] + 1
            truncated = steps >= batch.time_limit
            batch.state[i], batch.episode_steps[i] = state, steps
            batch.episode_return[i] += reward
            batch.is_over[i] = terminated | truncated
        else:
            _restart(world, batch, i)
        rewards[i], flags[0, i], flags[1, i], flags[2, i] = reward, terminated, truncated, stepped
    return -1


@_compiled
def step_options(
    world: Dynamics,
    tables: OptionTables,
    available: np.ndarray,
    batch: Batch,
    n_primitives: int,
    gamma: float,
    max_steps: int,
    actions: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    flags: np.ndarray,
) -> int:
    """`OptionWrapper.step` over tables.

    The rows of `sums` are the discounted reward, the undiscounted one and the discount. Those of
    `counts` are the steps and the stop reason. `flags` has two more rows, for an unavailable option
    and for a last step that was masked.
    """
    fault = _first_out_of_range(actions, tables.n_actions)
    if fault >= 0:
        return fault
    streams = batch.streams
    for i in range(len(actions)):
        steps, discount, discounted, undiscounted, reason = 0, 1.0, 0.0, 0.0, FINISHED
        terminated = truncated = unavailable = False
        before = primitive = 0
        state, node = batch.state[i], -1
        if batch.is_over[i]:
            _restart(world, batch, i)
        else:
            node = node_at(tables, state, actions[i])
            unavailable = node < 0 or (actions[i] >= n_primitives and not tables.startable[node])
            if unavailable:
                node = draw_choice(tables, state, n_primitives, streams, i)
                if node < 0:
                    node = draw_choice(tables, state, tables.n_actions, streams, i)
        left = batch.time_limit - batch.episode_steps[i]
        while node >= 0:
            move = draw_move(tables, node, streams, i)
            before, primitive = state, tables.primitive[move]
            state, reward, terminated = draw_step(world, state, primitive, streams, i)
            steps += 1
            discounted += discount * reward
            undiscounted += reward
            discount *= gamma
            truncated = steps >= left
            if terminated | truncated:
                reason = TERMINATED if terminated else TRUNCATED
                break
            node = node_at(tables, state, tables.next_key[move])
            if draw_stop(tables, node, streams, i):
                break
            if tables.interrupted[np.uint32(node)] | (steps >= max_steps):
                reason = INTERRUPTED if tables.interrupted[node] else STEP_LIMIT
                break
        if steps:
            batch.state[i], batch.is_over[i] = state, terminated | truncated
            batch.episode_steps[i] += steps
            batch.episode_return[i] += undiscounted
        sums[0, i], sums[1, i], sums[2, i] = discounted, undiscounted, discount
        counts[0, i], counts[1, i] = steps, reason
        flags[4, i] = steps > 0 and not available[before, primitive]
        flags[0, i], flags[1, i], flags[2, i], flags[3, i] = (
            terminated,
            truncated,
            steps > 0,
            unavailable,
        )
    return -1


@_compiled
def fill_masks(
    tables: OptionTables, batch: Batch, terminated: np.ndarray, masks: np.ndarray
) -> int:
    """Set the ones in a zeroed array. An env is at fault if it is live with nothing to choose."""
    fault = -1
    for i in range(len(terminated)):
        if terminated[i]:
            for action in range(tables.n_actions):
                masks[i, action] = 1
            continue
        start, stop = nodes_of(tables, batch.state[i])
        has_choice = batch.is_over[i]
        for node in range(start, stop):
            masks[i, np.uint32(tables.action[node])] |= tables.startable[node]
            has_choice |= tables.startable[node]
        fault = i if fault < 0 and not has_choice else fault
    return fault
