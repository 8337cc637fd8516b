"""The gallery in docs/pictures.md."""

import gymnasium as gym
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import gym_options as go


def gallery_values() -> Figure:
    _, axes = plt.subplots(1, 2, figsize=(10, 4.5), layout="compressed")
    for name, ax in zip(("Gridworld687", "TeleportGrid"), axes, strict=True):
        go.plot_values(name, go.solve(name), ax=ax).set_title(name)
    return axes[0].figure


def gallery_holdings() -> Figure:
    legend = {"k": ("key", "red"), "D": ("door", "red")}
    world = go.GridWorld(["S..#..", "...D..", "k..#.G"], legend=legend, gamma=0.9)
    return go.plot_values(world, go.solve(world)).figure


def gallery_options() -> Figure:
    env = gym.make("gym_options/FourRoomsOptions-v0", gamma=0.9)
    return go.plot_options(env, env.options[:4])[0].figure


def gallery_sweeps() -> Figure:
    env = gym.make("gym_options/FourRoomsOptions-v0", gamma=0.9)
    return go.plot_sweeps(env, 4)[0].figure


def gallery_timeline() -> Figure:
    return go.plot_timeline("TaxiOptions", go.solve("TaxiOptions"), seed=0).figure


def gallery_mdp() -> Figure:
    rules = {
        "high": {"search": [(0.7, "high", 3), (0.3, "low", 3)], "wait": [(1, "high", 1)]},
        "low": {"search": [(0.6, "low", 3), (0.4, "high", -3)], "recharge": [(1, "high", 0)]},
    }
    robot = go.FiniteMDPEnv(go.FiniteMDP.from_rules("high", rules), gamma=0.9)
    return go.plot_mdp(robot, go.solve(robot)).figure


def gallery_curves() -> Figure:
    agents = {"Sarsa": go.smdp_sarsa, "Q-learning": go.smdp_q_learning}
    settings = {"alpha": 0.5, "epsilon": 0.1, "gamma": 1}
    experiment = go.run_experiment("CliffWalking", agents, episodes=500, **settings)
    return go.plot_curves(experiment, "total_reward").figure


def gallery_moves() -> Figure:
    return go.plot_moves("TicTacToe", go.solve("TicTacToe")).figure
