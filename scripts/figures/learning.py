"""The picture in docs/learning.md."""

from matplotlib.figure import Figure

import gym_options as go


def learning_curves() -> Figure:
    agents = {
        "Q-learning": ("FourRooms", go.smdp_q_learning),
        "Q-learning with options": go.smdp_q_learning,
        "Dyna with options": go.smdp_dyna,
    }
    experiment = go.run_experiment("FourRoomsOptions", agents, episodes=100, seeds=30)
    return go.plot_curves(experiment).figure
