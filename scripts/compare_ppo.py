"""Seconds and primitive steps to 95% of the optimum: flat PPO beside PPO with options.

Both agents get the same grid search, on other seeds than those that are reported, and the
same compiled envs. The policy is scored exactly after each update, while the clock is stopped.
Where the world masks its own actions, the flat agent is MaskablePPO, so that both sides get masks.
"""

import argparse
import itertools
import time

import gymnasium as gym
import numpy as np
import stable_baselines3 as stock
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

from gym_options import sb3, solve, start_value

SEEDS, LIMIT_SECONDS = range(5), 25
#: For each world, the seeds and the seconds that each setting gets in the search.
SEARCHES = {"FourRooms": ((10, 11), 3), "TicTacToe": ((10,), 4), "Taxi": ((10,), 12)}
GRID = [
    {"n_steps": steps, "learning_rate": rate, "ent_coef": entropy, "batch_size": 512, "n_epochs": 4}
    for steps, rate, entropy in itertools.product((8, 32), (3e-3, 1e-2), (0.0, 0.01))
]


class Race(BaseCallback):
    def __init__(self, env, limit):
        super().__init__()
        self.env, self.limit, self.optimum = env, limit, solve(env).start_value
        self.seconds, self.steps, self.share, self.since = 0.0, 0, 0.0, None

    def _on_rollout_start(self):
        if self.since is not None:
            self.seconds += time.process_time() - self.since
        self.share = start_value(self.env, self.model) / self.optimum
        self.since = time.process_time()

    def _on_step(self):
        if self.share >= 0.95 or self.seconds > self.limit:
            return False
        is_ours = isinstance(self.model, sb3.PPO)
        self.steps = self.model.num_primitive_steps if is_ours else self.num_timesteps
        return True


def race(agent, env, settings, seed, limit):
    envs = sb3.make_vec_env(env, 64)
    result = Race(env, limit)
    agent("MlpPolicy", envs, gamma=env.unwrapped.gamma, seed=seed, device="cpu", **settings).learn(
        10**9, result
    )
    return (
        (result.seconds, result.steps, result.share)
        if result.share >= 0.95
        else (np.inf, np.inf, result.share)
    )


def tuned(agent, env, seeds, limit):
    def cost(settings):
        seconds, _, share = np.mean([race(agent, env, settings, x, limit) for x in seeds], axis=0)
        return seconds, -share

    return min(GRID, key=cost)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--world", choices=SEARCHES, help="by default all three")
    only = parser.parse_args().world
    torch.set_num_threads(1)
    print("| World | Agent | Seconds | Primitive steps | Seeds that got there | Settings |")
    print("|" + " --- |" * 6)
    for world in [only] if only else SEARCHES:
        search = SEARCHES[world]
        env = gym.make(f"gym_options/{world}Options-v0")
        has_masks = not env.unwrapped.mdp.available.all()
        flat, label = (MaskablePPO, "MaskablePPO") if has_masks else (stock.PPO, "stock PPO")
        contenders = [
            (f"{label}, flat", flat, env.env, tuned(flat, env.env, *search)),
            ("our PPO with options", sb3.PPO, env, tuned(sb3.PPO, env, *search)),
        ]
        for name, agent, own_env, settings in contenders:
            results = np.array([race(agent, own_env, settings, x, LIMIT_SECONDS) for x in SEEDS])
            seconds, steps, _ = np.median(results, axis=0)
            cells = (
                f"{seconds:.2f} | {steps:,.0f}" if seconds < np.inf else f"over {LIMIT_SECONDS} | "
            )
            chosen = "{n_steps}, {learning_rate}, {ent_coef}".format(**settings)
            print(
                f"| {world} | {name} | {cells} | {np.isfinite(results[:, 0]).sum()} | {chosen} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
