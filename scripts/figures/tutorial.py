"""The pictures of docs/tutorial.md and the README."""

import gymnasium as gym
import matplotlib.pyplot as plt

import gym_options as go


def hallway_option():
    world = gym.make("gym_options/FourRooms-v0")
    return go.plot_option(world, go.hallway_options(world)[0]).figure


def options_win():
    agents = {
        "primitives only": ("FourRooms", go.smdp_q_learning),
        "with options": ("FourRoomsOptions", go.smdp_q_learning),
    }
    experiment = go.run_experiment("FourRoomsOptions", agents, episodes=300, n_jobs=1)
    figure, ax = plt.subplots(figsize=(5, 3.6))
    go.plot_curves(experiment, ax=ax)
    ax.set_title("Q-learning on Four Rooms")
    return figure
