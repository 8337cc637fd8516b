"""`gym-options demo`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import gymnasium as gym
from tqdm import tqdm

from gym_options.planning.evaluation import evaluate
from gym_options.planning.planners import solve
from gym_options.plots.episodes import record, watch
from gym_options.plots.films import open_film
from gym_options.rendering.window import has_display
from gym_options.sb3 import PPO, make_vec_env

_WORLD = "gym_options/FourRoomsOptions-v0"
_ENVS, _ROLLOUT, _ROLLOUTS = 64, 32, 20
_EPISODES = 3


def run(arguments: argparse.Namespace) -> None:
    path = arguments.gif or (None if has_display() else "demo.gif")
    if path:
        open_film(Path(path), fps=1)  # Refuses a bad path before the training, not after it.
    settings: dict[str, Any] = {
        "n_steps": _ROLLOUT,
        "batch_size": 512,
        "n_epochs": 4,
        "learning_rate": 3e-3,
    }
    model = PPO(
        "MlpPolicy", make_vec_env(_WORLD, _ENVS), seed=arguments.seed, device="cpu", **settings
    )
    decisions = _ENVS * _ROLLOUT * _ROLLOUTS
    with tqdm(desc="PPO on Four Rooms", total=decisions, unit=" decisions") as bar:

        def advance(*_: object) -> bool:
            bar.update(_ENVS)
            return True

        model.learn(decisions, callback=advance)

    env = gym.make(_WORLD)
    plan = solve(env)
    score = plan.task.mdp.initial @ evaluate(env, model)
    print(
        f"agent {score:.4f}, exact optimum {plan.start_value:.4f}: {score / plan.start_value:.1%}"
    )
    if path:
        record(model, env, path, _EPISODES, seed=arguments.seed)
        print(
            f"wrote {path}"
            if arguments.gif
            else f"there is no display, so the episodes are in {path}"
        )
    else:
        watch(model, env, _EPISODES, seed=arguments.seed)
