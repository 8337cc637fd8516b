"""Solve MountainCar with options whose subgoals are predicates. -110 counts as solved."""

import gymnasium as gym

from gym_options import OptionWrapper, subgoal_option
from gym_options.sb3 import PPO, evaluate_policy, make_vec_env

LEFT, RIGHT = 0, 2


def rolls_right(observation):
    return observation[1] > 0


def rolls_left(observation):
    return observation[1] < 0


def far_left(observation):
    return observation[0] < -0.85 or rolls_right(observation)


def make_env():
    env = gym.make("MountainCar-v0")
    swings = [(rolls_right, LEFT), (far_left, LEFT), (rolls_left, RIGHT)]
    options = [subgoal_option(env, subgoal, policy=push) for subgoal, push in swings]
    return OptionWrapper(env, options, gamma=0.99)


model = PPO(
    "MlpPolicy", make_vec_env(make_env, 16), n_steps=64, batch_size=256, learning_rate=3e-3, seed=0
)
model.learn(60_000)

score, _ = evaluate_policy(model, make_vec_env(make_env, 10, seed=1), n_eval_episodes=100)
print(f"score {score:.1f} over 100 episodes")
