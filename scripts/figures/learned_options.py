"""The picture of docs/learned-options.md."""

import gymnasium as gym
import matplotlib.pyplot as plt

from gym_options import plot_options
from gym_options.sb3 import train_options


def learned_hallways():
    world = gym.make("gym_options/FourRooms-v0", observation="coordinates")
    options = train_options(world, [(3, 6), (6, 2), (7, 9), (10, 6)], steps=300_000, seed=0)
    figure, axes = plt.subplots(1, 4, figsize=(11, 3), layout="constrained")
    plot_options(world, options, axes=axes)
    return figure
