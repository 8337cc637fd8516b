"""Count the seeds with which the tabular learners' defaults reach the optimum, and print tables."""

import argparse
from collections import defaultdict
from functools import partial

import gymnasium as gym
import numpy as np

import gym_options as go
from gym_options.registration import SUMMARIES

# Office needs a search for its sparse reward, and has a table of its own. Pinball is not finite.
WORLDS = [name for name in SUMMARIES if not name.startswith(("Office", "Pinball"))]
TOY_TEXT = ["FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4"]
Q_LEARNERS = [go.smdp_q_learning, go.intra_option_q_learning]


def shortfalls(env, learner, steps, seeds, gamma=None):
    """For each seed, how far the greedy policy's start value is below the optimum, as a share."""
    plan = go.solve(env, gamma=gamma)
    initial = plan.task.mdp.initial
    starts = initial > 0
    start_values = []
    for seed in seeds:
        run = learner(env, steps=steps, seed=seed, gamma=gamma, progress=False)
        start_values.append(initial[starts] @ go.evaluate(env, run, gamma=gamma)[starts])
    return np.maximum(0, plan.start_value - np.array(start_values)) / abs(plan.start_value)


def convergence(seeds):
    yield "Within 1% after 2,000,000 steps", *(f"`{x.__name__}`" for x in Q_LEARNERS), "Worst run"
    # Worlds with the same counts share a row.
    worst_gaps = defaultdict(dict)
    for name in WORLDS + TOY_TEXT:
        gamma = 0.99 if name in TOY_TEXT else None
        gaps = np.array([shortfalls(name, x, 2_000_000, seeds, gamma) for x in Q_LEARNERS])
        counts = tuple(f"{count} of {len(seeds)}" for count in (gaps <= 0.01).sum(axis=1))
        worst_gaps[counts][name] = gaps.max()
    for counts, by_world in worst_gaps.items():
        yield ", ".join(by_world), *counts, f"{max(by_world.values()):.2%} short"


def patrol(seeds):
    office = gym.make("gym_options/Office-v0", task="patrol")
    with_options = go.OptionWrapper(office, go.landmark_options)
    agents = {
        "`smdp_q_learning` with landmark options": (with_options, go.smdp_q_learning),
        "`intra_option_q_learning` with landmark options": (
            with_options,
            go.intra_option_q_learning,
        ),
        "`smdp_dyna` with landmark options": (with_options, go.smdp_dyna),
        "Flat Q-learning": (office, go.smdp_q_learning),
        "Flat Q-learning with `initial_q=1`": (office, partial(go.smdp_q_learning, initial_q=1)),
    }
    budgets = (20_000, 200_000, 2_000_000)
    yield "Optimal on Office's patrol after", *(f"{steps:,} steps" for steps in budgets)
    for name, agent in agents.items():
        counts = ((shortfalls(*agent, steps, seeds) < 1e-6).sum() for steps in budgets)
        yield name, *(f"{count} of {len(seeds)}" for count in counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for table in (convergence, patrol):
        for number, row in enumerate(table(seeds)):
            print(f"| {' | '.join(row)} |", flush=True)
            if number == 0:
                print("| --- " * len(row) + "|")
        print()


if __name__ == "__main__":
    main()
