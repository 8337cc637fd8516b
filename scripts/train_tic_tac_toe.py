"""Train PPO to play X against a random opponent, with tactical options."""

import gymnasium as gym

from gym_options import solve, start_value
from gym_options.sb3 import PPO, make_vec_env

WORLD = "gym_options/TicTacToeOptions-v0"

model = PPO(
    "MlpPolicy",
    make_vec_env(WORLD, 256),
    n_steps=8,
    batch_size=1024,
    n_epochs=4,
    learning_rate=0.01,
    ent_coef=0.01,
    seed=0,
)
model.learn(80_000)

env = gym.make(WORLD)
score = start_value(env, model)
print(f"score {score:.4f}, optimum {solve(env).start_value:.4f}")
