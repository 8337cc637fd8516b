"""The plot that suits a world."""

from __future__ import annotations

import gymnasium as gym
from matplotlib.axes import Axes

from gym_options.envs.tic_tac_toe.env import TicTacToe
from gym_options.plots.board import plot_moves
from gym_options.plots.maps import has_map
from gym_options.plots.mdp import plot_mdp
from gym_options.plots.solutions import Solution
from gym_options.plots.values import plot_values


def plot_plan(env: gym.Env, plan: Solution) -> Axes:
    """A plan or a run on its grid, on its board, or else in a state diagram."""
    if isinstance(env.unwrapped, TicTacToe):
        return plot_moves(env, plan)
    return plot_values(env, plan) if has_map(env) else plot_mdp(env, plan)
