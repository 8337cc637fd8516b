"""What a decision costs our agents and their SB3 parents, on the same envs."""

import sb3_contrib
import stable_baselines3 as stock
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.timing import best_times, make, row
from gym_options import OptionWrapper, macro, sb3

PAIRS = [
    (sb3.PPO, stock.PPO),
    (sb3.A2C, stock.A2C),
    (sb3.DQN, stock.DQN),
    (sb3.QRDQN, sb3_contrib.QRDQN),
]


def make_env():
    """Every option can start everywhere, so that masks do not change the env's own work."""
    return OptionWrapper(
        make("FourRooms"), [macro([move] * n) for move in range(4) for n in (2, 4)]
    )


def training(agent, n_envs):
    settings = {"n_steps": 512 // n_envs} if agent.__name__ == "PPO" else {}
    envs = sb3.make_vec_env(make_env, n_envs, vec_env_cls=DummyVecEnv)
    model = agent("MlpPolicy", envs, seed=0, device="cpu", **settings)
    decisions = 128 * n_envs if agent.__name__ == "QRDQN" else 512

    model.learn(decisions)  # Past the warm-up, in which nothing is trained.

    def call():
        model.learn(decisions, reset_num_timesteps=False)
        return decisions

    return call


def rows():
    torch.set_num_threads(1)
    for ours, parent in PAIRS:
        for n_envs in (1, 8):
            mine, theirs = best_times(training(ours, n_envs), training(parent, n_envs))
            yield row(
                f"`{ours.__name__}`, a decision, {n_envs} env" + "s" * (n_envs > 1),
                mine,
                "its parent",
                theirs,
                0.91,
            )
