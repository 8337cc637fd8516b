"""The picture of docs/any-env.md."""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import gym_options as go

EPISODES = 20
GOAL_POSITION = 0.5


def _random_episode(env):
    """The observation after each primitive step."""
    observations = [env.reset()[0]]
    terminated = truncated = False
    while not (terminated or truncated):
        _, _, terminated, truncated, info = env.step(env.action_space.sample())
        observations += [step.next_observation for step in info["trajectory"]]
    return np.array(observations)


def held_actions():
    figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), sharex=True, sharey=True)
    titles = {1: "Random primitives", 16: "Random actions, each held for 16 steps"}
    for ax, (length, title) in zip(axes, titles.items(), strict=True):
        car = gym.make("MountainCar-v0")
        options = go.repeat_options(car, (length,))
        env = go.OptionWrapper(car, options, gamma=1, primitives=False, record_trajectory=True)
        env.reset(seed=0)
        env.action_space.seed(0)
        for _ in range(EPISODES):
            ax.plot(*_random_episode(env).T, color="#0072b2", linewidth=0.6, alpha=0.6)
        ax.axvline(GOAL_POSITION, color="#009e73", linestyle="--", label="goal")
        ax.set(title=title, xlabel="position")
    axes[0].set_ylabel("velocity")
    axes[0].legend(loc="lower left")
    return figure
