"""The picture of docs/sb3.md."""

from gym_options import plot_curves, run_experiment
from gym_options.sb3 import PPO, learner


def sb3_curves():
    ppo = learner(PPO, n_envs=8, n_steps=64, n_epochs=4, learning_rate=1e-3, ent_coef=0.01)
    agents = {"PPO with hallway options": ppo, "flat PPO": ("gym_options/FourRooms-v0", ppo)}
    env = "gym_options/FourRoomsOptions-v0"
    experiment = run_experiment(env, agents, steps=40_000, seeds=5, n_jobs=1)
    return plot_curves(experiment, by="step").figure
