"""`OptionCritic` beside PPO. Each is scored as it plays in training, by drawing its actions."""

from functools import partial

import gymnasium as gym
import numpy as np
import torch

from gym_options import OptionWrapper, solve, start_value
from gym_options.sb3 import PPO, OptionCritic, evaluate_policy, make_vec_env
from learned_options.agents import with_repeats
from learned_options.rows import FLAT, HINTS, LEARNED, N_ENVS, PPO_SETTINGS, REPEATS, Result, Row

TARGET, BUDGET, STEPS_BETWEEN_SCORES = 0.95, 400_000, 10_000
# An option is in use if it takes this share of the steps, and lasts this long on average.
LEAST_SHARE, LEAST_DURATION = 0.1, 3


def exact_score(env, model):
    """The value of the start, as a share of the optimum."""
    if isinstance(model, OptionCritic):
        env = OptionWrapper(env, model.options, primitives=False)
        policy = model.policy_over_options
    else:
        states = torch.arange(env.observation_space.n)
        policy = model.policy.get_distribution(states).distribution.probs.detach().numpy()
    return start_value(env, policy) / solve(env.unwrapped).start_value


def sampled_score(env, model):
    """The mean return of 20 episodes, as a share of the most that CartPole pays."""
    envs = make_vec_env(env, 20, seed=model.num_timesteps)
    return evaluate_policy(model, envs, 20, deterministic=False)[0] / 500


def uses_two_options(model):
    use = model.option_use
    return np.sum((use.shares >= LEAST_SHARE) & (use.durations >= LEAST_DURATION)) >= 2


def run(world, score_of, seed, algorithm=PPO, has_repeats=False):
    env = gym.make(world)
    if has_repeats:
        env = with_repeats(env)
    envs = make_vec_env(env, N_ENVS, seed)
    model = algorithm("MlpPolicy", envs, seed=seed, **PPO_SETTINGS)
    reached = False
    while not reached and model.num_primitive_steps < BUDGET:
        model.learn(primitive_steps=STEPS_BETWEEN_SCORES, reset_num_timesteps=False)
        score = float(score_of(env, model))
        reached = score >= TARGET and (algorithm is PPO or bool(uses_two_options(model)))
    if algorithm is OptionCritic:
        print(model.option_use)
    return Result(model.num_primitive_steps, score, reached)


def row(key, title, world, score_of):
    flat = partial(run, world, score_of)
    methods = {
        LEARNED: partial(flat, algorithm=OptionCritic),
        FLAT: flat,
        HINTS: "no hints",
        REPEATS: partial(flat, has_repeats=True),
    }
    return Row(key, f"`OptionCritic` on {title}, to 95% of the optimum", 3, methods)


ROWS = [
    row("critic-rooms", "Four Rooms", "gym_options/FourRooms-v0", exact_score),
    row("critic-cartpole", "CartPole", "CartPole-v1", sampled_score),
]
