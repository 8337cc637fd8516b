"""The picture of docs/tic-tac-toe.md."""

from matplotlib.figure import Figure

import gym_options as go


def self_play_moves() -> Figure:
    agent = go.self_play("TicTacToe", steps=200_000, seed=0)
    return go.plot_moves("TicTacToe", agent, [-1, 0, 0, 0, 1, 0, 0, 0, -1]).figure
