"""PPO in one file, in the manner of CleanRL, on compiled envs with options and action masks.

The agent knows nothing of options, and discounts each decision by γ. The vector discount makes
that right. Change the env and the networks, and keep the rest.
"""

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import gym_options as go

N_ENVS, N_STEPS, UPDATES, EPOCHS, BATCH_SIZE = 256, 16, 30, 2, 512
LEARNING_RATE, GAE_LAMBDA, CLIP, ENTROPY_BONUS = 0.01, 0.95, 0.2, 0.001

torch.manual_seed(0)
envs = gym.make_vec(
    "gym_options/FourRooms-v0", N_ENVS, options=go.hallway_options, autoreset_mode="SameStep"
)
envs = go.VectorDiscountByTermination(envs)
n_states, n_actions = envs.single_observation_space.n, envs.single_action_space.n
actor = nn.Sequential(nn.Embedding(n_states, 32), nn.Tanh(), nn.Linear(32, n_actions))
critic = nn.Sequential(nn.Embedding(n_states, 32), nn.Tanh(), nn.Linear(32, 1), nn.Flatten(0))
optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], LEARNING_RATE)


def policy(states, masks):
    return Categorical(logits=actor(states).masked_fill(~masks, -1e8), validate_args=False)


@torch.no_grad()
def collect(states):
    """One rollout as flat tensors, and the states that the next one starts from."""
    decisions, errors, dones = [], [], []
    for _ in range(N_STEPS):
        masks = torch.as_tensor(envs.action_masks(), dtype=torch.bool)
        chances = policy(states, masks)
        actions = chances.sample()
        values = critic(states)
        decisions.append((states, masks, actions, chances.log_prob(actions), values))
        observations, rewards, terminated, truncated, info = envs.step(actions.numpy())
        reached = observations.copy()
        if truncated.any():
            reached[truncated] = info["final_obs"][truncated]
        later = critic(torch.as_tensor(reached)) * torch.as_tensor(~terminated)
        errors.append(torch.as_tensor(rewards, dtype=torch.float32) + envs.gamma * later - values)
        dones.append(torch.as_tensor(terminated | truncated))
        states = torch.as_tensor(observations)
    advantages = torch.stack(errors)
    for step in reversed(range(N_STEPS - 1)):
        advantages[step] += envs.gamma * GAE_LAMBDA * ~dones[step] * advantages[step + 1]
    return [*map(torch.cat, zip(*decisions, strict=True)), advantages.flatten()], states


def improve(states, masks, actions, old_log_chances, values, advantages):
    chances = policy(states, masks)
    ratios = (chances.log_prob(actions) - old_log_chances).exp()
    scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = torch.min(ratios * scaled, ratios.clamp(1 - CLIP, 1 + CLIP) * scaled).mean()
    value_loss = (critic(states) - values - advantages).square().mean()
    optimiser.zero_grad()
    (0.5 * value_loss - gain - ENTROPY_BONUS * chances.entropy().mean()).backward()
    optimiser.step()


states = torch.as_tensor(envs.reset(seed=0)[0])
for _ in range(UPDATES):
    rollout, states = collect(states)
    for _ in range(EPOCHS):
        for batch in torch.randperm(N_ENVS * N_STEPS).split(BATCH_SIZE):
            improve(*(column[batch] for column in rollout))

env = gym.make("gym_options/FourRoomsOptions-v0")
plan = go.solve(env)
every_mask = torch.as_tensor(np.isfinite(plan.q))
score = go.start_value(env, policy(torch.arange(n_states), every_mask).mode.numpy())
print(f"score {score:.3f}, and the optimum is {plan.start_value:.3f}")
