"""Time and memory on room grids of one size and of ten times that. Needs Linux."""

import math
import multiprocessing
import re
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import gym_options as go
from benchmarks.timing import duration, make, rooms, vault


def on(function, *arguments, world=rooms, options=None, **settings):
    def prepare(size):
        env = world(size) if options is None else go.OptionWrapper(world(size), options)
        return partial(function, env, *arguments, **settings)

    return prepare


def hanoi(n_states):
    return make("Hanoi", discs=round(math.log(n_states, 3)))


def going_right(env):
    go.evaluate(env, np.ones(env.unwrapped.nS, int))


def saved_and_loaded(env):
    with tempfile.TemporaryDirectory() as folder:
        go.save(Path(folder) / "options.npz", env.options, env)
        go.load(Path(folder) / "options.npz", env)


def vector_steps(env):
    envs = go.FiniteVectorEnv(env, 64)
    envs.reset(seed=0)
    for _ in range(100):
        envs.step(np.ones(64, int))


CASES = {
    "`gym.make`": (100_000, lambda size: partial(rooms, size)),
    "`gym.make`, a map with things": (30_000, lambda size: partial(vault, size)),
    "`gym.make`, Hanoi, 7 and 9 discs": (2187, lambda size: partial(hanoi, size)),
    "`solve`": (100_000, on(go.solve)),
    "`solve` at γ = 1": (
        10_000,
        lambda size: partial(go.solve, rooms(size, gamma=1, step_reward=-1)),
    ),
    "`solve` with hallway options": (10_000, on(go.solve, options=go.hallway_options)),
    "`solve` with Louvain options": (800, on(go.solve, options=go.louvain_options)),
    "`solve` with landmark options": (3000, on(go.solve, world=vault, options=go.landmark_options)),
    "`solve` with `repeat_options`": (1000, on(go.solve, options=go.repeat_options)),
    "`evaluate`": (10_000, on(going_right)),
    "`value_iteration`": (10_000, on(go.value_iteration)),
    "`policy_iteration`": (10_000, on(go.policy_iteration)),
    "`average_reward`": (10_000, on(go.average_reward)),
    "`finite_horizon`, 100": (10_000, on(go.finite_horizon, 100)),
    "`hallway_options`": (10_000, on(go.hallway_options)),
    "`landmark_options`": (3000, on(go.landmark_options, world=vault)),
    "`option_models`": (10_000, on(go.option_models, options=go.hallway_options)),
    "`check_options`": (10_000, on(go.check_options, options=go.hallway_options)),
    "`save` and `load` of options": (10_000, on(saved_and_loaded, options=go.hallway_options)),
    "`FiniteVectorEnv`, 100 steps": (10_000, on(vector_steps, options=go.hallway_options)),
    "`intra_option_q_learning`, 10⁶ steps": (
        10_000,
        on(go.intra_option_q_learning, options=go.hallway_options, steps=1e6),
    ),
    "`smdp_dyna`, 10⁵ steps": (10_000, on(go.smdp_dyna, options=go.hallway_options, steps=1e5)),
    "`eigenoptions`, 8": (10_000, on(go.eigenoptions, 8)),
    "`covering_options`, 8": (10_000, on(go.covering_options, 8)),
    "`louvain_options`": (3000, on(go.louvain_options)),
    "`betweenness_options`": (1000, on(go.betweenness_options)),
    "`diffusion_time`": (1000, on(go.diffusion_time)),
}


def megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, size):
    prepare = CASES[name][1]
    prepare(400)()
    call = prepare(size)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = megabytes("VmRSS")
    start = time.perf_counter()
    call()
    seconds = time.perf_counter() - start
    peak = megabytes("VmHWM")
    memory = f"+{peak - before:.0f} MB"
    if size >= 10**6:
        memory += f" (peak {peak:.0f})"
    return duration(seconds), memory


def rows():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, (size, _) in CASES.items():
            yield (
                name,
                f"{size:,}",
                *pool.apply(measure, (name, size)),
                *pool.apply(measure, (name, 10 * size)),
            )
