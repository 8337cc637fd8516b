"""What a decision costs our agents and their SB3 parents, on the same envs."""

import gymnasium as gym
import sb3_contrib
import stable_baselines3 as stock
import torch
from stable_baselines3.common.env_util import make_vec_env as stock_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.timing import best_times, make, race, rooms, row
from gym_options import OptionWrapper, macro, sb3, timeout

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


def rollouts(agent, envs, n_steps, batch_size):
    """A call that collects one rollout and trains on it, and gives the primitive steps taken."""
    model = agent("MlpPolicy", envs, n_steps=n_steps, batch_size=batch_size, seed=0, device="cpu")
    size = n_steps * envs.num_envs
    model.learn(size)

    def call():
        if agent is stock.PPO:
            model.learn(size, reset_num_timesteps=False)
            return size
        before = model.num_primitive_steps
        model.learn(size, reset_num_timesteps=False)
        return model.num_primitive_steps - before

    return call


def decisions(agent, env, n_envs, n_steps, batch_size):
    train = rollouts(agent, sb3.make_vec_env(env, n_envs), n_steps, batch_size)

    def call():
        train()
        return n_envs * n_steps

    return call


def cars_with_neural_options():
    networks = [stock.PPO("MlpPolicy", "MountainCar-v0", seed=x, device="cpu") for x in range(4)]
    options = [
        timeout(sb3.model_option(network, termination=0.0), steps)
        for network, steps in zip(networks, (10, 15, 20, 30), strict=True)
    ]
    return OptionWrapper(gym.make("MountainCar-v0"), options, gamma=0.99, primitives=False)


def ppo_rows():
    """Both agents have the same settings and the same env, which is compiled where it can be."""
    cases = [
        ("Four Rooms with options, 1,024 envs", make("FourRoomsOptions"), 1024, 16, 8192, 6),
        ("10,000 states, 64 envs", rooms(10_000), 64, 16, 512, 10),
        ("CartPole, 8 envs", gym.make("CartPole-v1"), 8, 64, 64, 1),
    ]
    for name, env, n_envs, n_steps, batch_size, target in cases:
        ours, theirs = (
            decisions(agent, env, n_envs, n_steps, batch_size) for agent in (sb3.PPO, stock.PPO)
        )
        path = f"`PPO`, a decision, {name}, batches of {batch_size:,}"
        yield race(path, ours, "stock SB3", theirs, target)
    yield race(
        "`PPO` over four neural options, a primitive step, 64 MountainCars",
        rollouts(sb3.PPO, sb3.make_vec_env(cars_with_neural_options(), 64), 16, 512),
        "stock PPO, flat",
        rollouts(stock.PPO, stock_vec_env("MountainCar-v0", 64), 16, 512),
        target=1,
    )


def learned_option_rows(steps=8192):
    """Flat PPO learns in 32 envs, as `train_options` does by default."""
    env = make("FourRooms", observation="coordinates")
    flat = rollouts(sb3.PPO, sb3.make_vec_env(env, 32), 64, 512)
    hallways = [(3, 6), (6, 2), (7, 9), (10, 6)]

    def options():
        return sb3.train_options(env, hallways, steps=steps, seed=0, progress=False).steps

    def goals():
        settings = {"tolerance": 0.5, "steps": steps // 2, "seed": 0, "progress": False}
        sb3.train_goal_option(env, lambda cell: cell, **settings)
        return steps // 2

    calls = {
        "`train_options`, 4 subgoals": options,
        "`train_goal_option`": goals,
        "`OptionCritic`, 4 options": rollouts(sb3.OptionCritic, sb3.make_vec_env(env, 32), 64, 512),
    }
    for name, call in calls.items():
        yield race(f"{name}, a primitive step", call, "our PPO, flat", flat, None)


def rows():
    torch.set_num_threads(1)
    yield from ppo_rows()
    yield from learned_option_rows()
    for ours, parent in PAIRS:
        for n_envs in (1, 8):
            mine, theirs = best_times(training(ours, n_envs), training(parent, n_envs))
            yield row(
                f"`{ours.__name__}`, a decision, {n_envs} env" + "s" * (n_envs > 1),
                mine,
                "stock SB3",
                theirs,
                0.91,
            )
