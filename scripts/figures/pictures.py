"""The gallery in docs/pictures.md."""

from matplotlib.figure import Figure

import gym_options as go


def gallery_options() -> Figure:
    return go.plot_options("gym_options/FourRoomsOptions-v0")[0].figure
