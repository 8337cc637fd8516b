"""Train PPO on Taxi with an option to each landmark."""

import gymnasium as gym

from gym_options import solve, start_value
from gym_options.sb3 import PPO, make_vec_env

WORLD = "gym_options/TaxiOptions-v0"

model = PPO(
    "MlpPolicy",
    make_vec_env(WORLD, 64),
    n_steps=32,
    batch_size=512,
    n_epochs=4,
    learning_rate=3e-3,
    ent_coef=0.01,
    seed=0,
)
model.learn(400_000)

env = gym.make(WORLD)
score = start_value(env, model)
print(f"score {score:.4f}, optimum {solve(env).start_value:.4f}")
