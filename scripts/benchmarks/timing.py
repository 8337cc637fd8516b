"""Timing, and the worlds that several sections use."""

import os
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
from scipy import sparse

from gym_options import FiniteMDP, FiniteMDPEnv

_MAX_ROUNDS = 1 if os.environ.get("BENCHMARK_ONCE") else 15
# The first round may compile, so only a very long one stands alone. The others share a budget.
_LONG_SECONDS = 15
_BUDGET_SECONDS = 1.6


def best_times(*calls):
    """The least seconds for each call, in turns. One that returns an int did so many units."""
    best, began = [np.inf] * len(calls), time.perf_counter()
    for count in range(_MAX_ROUNDS):
        for i, call in enumerate(calls):
            start = time.perf_counter()
            units = call()
            best[i] = min(
                best[i], (time.perf_counter() - start) / (units if type(units) is int else 1)
            )
        if time.perf_counter() - began > (_BUDGET_SECONDS if count else _LONG_SECONDS):
            break
        if count == 0:
            began = time.perf_counter()
    return best


def duration(seconds):
    unit, scale = next(
        x
        for x in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
        if seconds >= x[1] or x[0] == "ns"
    )
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


def row(path, ours, peer, theirs, target=None):
    ratio = theirs / ours
    shown = f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.1f}" if ratio >= 2 else f"{ratio:.2f}"
    verdict = "" if target is None else f"{target:g}×" + (" **missed**" if ratio < target else "")
    return path, duration(ours), peer, duration(theirs), shown + "×", verdict


def race(path, ours, peer, theirs, target=2):
    mine, other = best_times(ours, theirs)
    return row(path, mine, peer, other, target)


def alone(path, seconds, limit=None):
    verdict = (
        ""
        if limit is None
        else f"under {duration(limit)}" + (" **missed**" if seconds > limit else "")
    )
    return path, duration(seconds), "", "", "", verdict


def seconds_in_new_process(setup, statement, **settings):
    timed = "t = time.perf_counter()", statement, "print(time.perf_counter() - t)"
    code = "\n".join(["import time", setup, *timed])
    return float(subprocess.check_output([sys.executable, "-c", code], **settings).split()[-1])


def make(name, **arguments):
    return gym.make(f"gym_options/{name}-v0", **arguments)


def rooms(n_states, **arguments):
    return make("Rooms", **{"rooms": n_states // 100, "room_size": 10, "slip": 1 / 3, **arguments})


def maze(side, seed=0):
    """A binary-tree maze, as an array with 1 for a wall."""
    walls = np.ones((2 * side + 1, 2 * side + 1), bool)
    goes_up = np.random.default_rng(seed).random((side, side)) < 0.5
    goes_up[:, 0], goes_up[0] = True, False
    walls[1::2, 1::2], walls[:-1:2, 1::2], walls[1::2, :-1:2] = False, ~goes_up, goes_up
    walls[1, 0] = True
    return walls


def vault(n_states):
    """Two halls with a locked door between them, a key and three items: 12 states to a cell."""
    side = round((n_states / 12) ** 0.5)
    symbols = np.full((side, side), ".")
    symbols[:, side // 2] = "#"
    symbols[side // 2, side // 2] = "D"
    symbols[0, 0], symbols[-1, 0], symbols[-1, -1] = "SkG"
    symbols[[0, 1, 0], [1, 0, -1]] = "c"
    legend = {"k": ("key", "red"), "D": ("door", "red"), "c": ("item", 1)}
    return make("GridWorld", layout=list(map("".join, symbols)), legend=legend, slip=0.1)


def random_arrays(n_states, n_actions=4, successors=5):
    random, n_rows = np.random.default_rng(0), n_states * n_actions
    chances = random.dirichlet(np.ones(successors), n_rows).ravel()
    entries = (
        chances,
        random.integers(n_states, size=len(chances)),
        np.arange(n_rows + 1) * successors,
    )
    return sparse.csr_array(entries, shape=(n_rows, n_states)), random.random((n_states, n_actions))


def random_mdp(*sizes, gamma=0.99):
    return FiniteMDPEnv(FiniteMDP.from_arrays(*random_arrays(*sizes)), gamma)


def stepping(env, count=20_000):
    """A call that takes random actions."""
    actions = np.random.default_rng(0).integers(env.action_space.n, size=count).tolist()
    env.reset(seed=0)

    def call():
        for action in actions:
            result = env.step(action)
            if result[2] or result[3]:
                env.reset()
        return count

    return call


def repeating(function, count):
    def call():
        for _ in range(count):
            function()
        return count

    return call
