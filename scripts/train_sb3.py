"""Train PPO on Four Rooms with hallway options, and score it against the exact optimum."""

import gymnasium as gym

from gym_options import solve, start_value
from gym_options.sb3 import PPO, make_vec_env

WORLD = "gym_options/FourRoomsOptions-v0"

model = PPO(
    "MlpPolicy",
    make_vec_env(WORLD, 64),
    n_steps=32,
    batch_size=512,
    n_epochs=4,
    learning_rate=3e-3,
    seed=0,
)
model.learn(40_000)
model.save("four_rooms_ppo")

env = gym.make(WORLD)
score = start_value(env, model)
print(f"score {score:.4f}, optimum {solve(env).start_value:.4f}")
