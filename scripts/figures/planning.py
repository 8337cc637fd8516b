"""The picture of docs/planning.md."""

import gymnasium as gym
from matplotlib.figure import Figure

import gym_options as go


def planning_values() -> Figure:
    env = gym.make("gym_options/FourRoomsOptions-v0", gamma=0.9)
    return go.plot_values(env, go.solve(env)).figure
