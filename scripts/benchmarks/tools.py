"""Compiling, files, plots and the command line."""

import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import gym_options as go
from benchmarks.timing import alone, best_times, make, race, rooms, seconds_in_new_process

FIRST_CALLS = {
    "solve": "solve(env)",
    "evaluate": "evaluate(env, [0] * 104)",
    "smdp_q_learning": "smdp_q_learning(env, steps=1, progress=False)",
    "FiniteVectorEnv": "envs = FiniteVectorEnv(env, 1); envs.reset(); envs.step([0])",
}


def drawn(ax):
    figure = np.ravel(ax)[0].figure
    figure.savefig(io.BytesIO())
    plt.close(figure)


def plain_plot(env, plan):
    """The usual few lines of Matplotlib: an image, a colour bar and an arrow for each cell."""
    scene, ax = env.unwrapped.scene, plt.subplots(figsize=(7, 6), layout="constrained")[1]
    image = np.full(scene.walls.shape, np.nan)
    image[~scene.walls] = plan.values
    ax.figure.colorbar(ax.imshow(image))
    ax.quiver(
        *scene.cells.T[::-1], np.sin(plan.policy * np.pi / 2), np.cos(plan.policy * np.pi / 2)
    )
    return ax


def rows():
    for name, call in FIRST_CALLS.items():
        setup = f"import gymnasium\nfrom gym_options import {name}\n"
        setup += "env = gymnasium.make('gym_options/FourRooms-v0')"
        with tempfile.TemporaryDirectory() as cache:
            variables = {**os.environ, "NUMBA_CACHE_DIR": cache}
            yield alone(
                f"first `{name}` ever, which compiles",
                seconds_in_new_process(setup, call, env=variables),
            )
            yield alone(
                f"first `{name}` in a later process",
                seconds_in_new_process(setup, call, env=variables),
                1,
            )

    for name, env in (("Four Rooms", make("FourRooms")), ("100,000 states", rooms(100_000))):
        plan = go.solve(env)
        yield race(
            f"`plot_values`, {name}",
            lambda env=env, plan=plan: drawn(go.plot_values(env, plan)),
            "plain Matplotlib",
            lambda env=env, plan=plan: drawn(plain_plot(env, plan)),
            None,
        )
    env, game = make("FourRoomsOptions"), make("TicTacToe")
    plan, experiment = go.solve(env), go.run_experiment(env, [go.smdp_q_learning], episodes=1000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "saved.npz"
        calls = {
            "`plot_options`, 8": lambda: drawn(go.plot_options(env)),
            "`plot_sweeps`, 4": lambda: drawn(go.plot_sweeps(env)),
            "`plot_curves`": lambda: drawn(go.plot_curves(experiment)),
            "`plot_moves`": lambda: drawn(go.plot_moves(game, go.solve(game))),
            "`plot_mdp`, Hanoi's 81 states": lambda: drawn(go.plot_mdp("Hanoi")),
            "`plot_timeline`, one episode": lambda: drawn(go.plot_timeline(env, plan, seed=0)),
            "`record`, one episode as a GIF": lambda: go.record(
                plan, env, path.with_suffix(".gif"), seed=0
            ),
            "`check_options`, Four Rooms": lambda: go.check_options(env),
            "`save` and `load`, a plan": lambda: go.save(path, plan, env) or go.load(path, env),
        }
        for name, call in calls.items():
            yield alone(name, *best_times(call))
    for command in ("list", "solve FourRoomsOptions"):
        words = [sys.executable, "-m", "gym_options.cli", *command.split()]
        yield alone(
            f"`gym-options {command}`",
            *best_times(lambda words=words: subprocess.check_output(words)),
        )
