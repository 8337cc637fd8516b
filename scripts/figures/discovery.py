"""The picture of docs/discovery.md."""

import gymnasium as gym
from matplotlib.figure import Figure

import gym_options as go


def discovered_options() -> Figure:
    rooms = gym.make("gym_options/FourRooms-v0", slip=0)
    examples = {
        "betweenness": go.betweenness_options(rooms, region_size=30)[0],
        "eigenoption": go.eigenoptions(rooms, 1)[0],
        "covering": go.covering_options(rooms, 1)[0],
        "Louvain": go.louvain_options(rooms)[-1],
    }
    panels = go.plot_options(rooms, list(examples.values())).ravel()
    for ax, method in zip(panels, examples, strict=True):
        ax.set_title(method)
    return panels[0].figure
