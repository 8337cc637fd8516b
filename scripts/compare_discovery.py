"""Compare the discovery methods on Four Rooms, on Taxi and on any map file.

Learning speed is the median, over five seeds, of the primitive steps that intra-option Q-learning
takes until its greedy policy is worth 90% of the optimum.
"""

import argparse
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import gym_options as go

COLUMNS = (
    *("World", "Method", "Options", "Diffusion, decisions", "Diffusion, steps"),
    *("Sweeps", "Value lost", "Steps to learn"),
)
MARKS = np.unique(np.geomspace(100, 10_000_000, 51).astype(int))
# Constants, since a schedule would depend on how the run is cut into pieces.
SETTINGS = {"alpha": 0.125, "epsilon": 0.1, "progress": False}
METHODS = {
    "none": lambda env: [],
    "betweenness": go.betweenness_options,
    "8 eigenoptions": partial(go.eigenoptions, count=8),
    "64 eigenoptions": partial(go.eigenoptions, count=64),
    "8 covering": partial(go.covering_options, count=8),
    "Louvain": go.louvain_options,
}


def steps_to_learn(env, seed, optimum):
    run = None
    for steps in np.diff(MARKS, prepend=0):
        run = go.intra_option_q_learning(env, steps=steps, seed=seed, resume=run, **SETTINGS)
        if go.start_value(env, run) >= 0.9 * optimum:
            return run.steps
    return np.inf


def corner_to_corner(path):
    """The map with a start in its first floor cell and a goal in its last."""
    world = gym.make("gym_options/GridWorld-v0", layout_file=path).unwrapped
    ends = {"start": world.cell_of(0), "goal": world.cell_of(world.nS - 1)}
    return gym.make("gym_options/GridWorld-v0", layout_file=path, **ends)


def shown(number):
    return f"{number:,.0f}" if number < 1e7 else f"{number:.0e}"


def diffusion_times(env):
    try:
        return [shown(go.diffusion_time(env, unit=unit)) for unit in ("decisions", "steps")]
    except ValueError as error:
        if "too long to compute" not in str(error):
            raise
        return ["too long"] * 2


def print_row(cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="*", type=Path)
    worlds = {
        "Four Rooms": gym.make("gym_options/FourRooms-v0", slip=0),
        "Taxi": gym.make("gym_options/TaxiOptions-v0").env,
    }
    worlds |= {path.name: corner_to_corner(path) for path in parser.parse_args().maps}
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    for world, inner in worlds.items():
        optimum = go.solve(inner).start_value
        for name, method in METHODS.items():
            env = go.OptionWrapper(inner, method)
            steps = np.median([steps_to_learn(env, seed, optimum) for seed in range(5)])
            learning = shown(steps) if np.isfinite(steps) else f"over {MARKS[-1]:.0e}"
            planning = go.sweeps_to_plan(env), f"{go.value_lost(env):.3f}"
            print_row([world, name, len(env.options), *diffusion_times(env), *planning, learning])


if __name__ == "__main__":
    main()
