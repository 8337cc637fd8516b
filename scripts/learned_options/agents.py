"""The flat agents and the controllers of the table, each trained until it succeeds."""

import gymnasium as gym
from stable_baselines3.common.callbacks import BaseCallback

from gym_options import OptionWrapper, repeat_options
from gym_options.sb3 import PPO, evaluate_policy, make_vec_env
from learned_options.rows import BONUS, N_ENVS, PPO_SETTINGS, Result

GAMMA = 0.99
TARGET = 0.9
TEST_EPISODES = 200
# A test costs more than a rollout, so one that fails is not repeated at once.
STEPS_BETWEEN_TESTS = 10_000


class Hints(gym.Wrapper):
    """Pays a bonus for each event in the info."""

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward + BONUS * bool(info["event"]), terminated, truncated, info


def with_repeats(env):
    return OptionWrapper(env, repeat_options(env, 4), gamma=GAMMA)


def new_agent(make_env, seed, **changes):
    envs = make_vec_env(make_env, N_ENVS, seed)
    return PPO("MlpPolicy", envs, gamma=GAMMA, seed=seed, **(PPO_SETTINGS | changes))


def success_rate(model, make_env, seed):
    """The share of fresh episodes that reach the goal, with actions sampled as in training."""
    events = []

    def note(names, _):
        if names["done"] and names["episode_counts"][names["i"]] < TEST_EPISODES // 40:
            events.append(names["info"]["event"])

    envs = make_vec_env(make_env, 40, seed)
    evaluate_policy(model, envs, TEST_EPISODES, deterministic=False, callback=note)
    return events.count("goal") / len(events)


class StopOnSuccess(BaseCallback):
    """Tests the agent once its training episodes succeed, since short episodes flatter those."""

    def __init__(self, make_env):
        super().__init__()
        self.make_env = make_env
        self.successes = []
        self.next_test = 0
        self.score = 0.0

    def test(self):
        steps = self.model.num_primitive_steps
        self.score = success_rate(self.model, self.make_env, seed=1000 + steps)
        self.next_test = steps + max(STEPS_BETWEEN_TESTS, steps // 20)

    def _on_step(self):
        infos = self.locals["infos"]
        self.successes += [infos[i]["event"] == "goal" for i in self.locals["dones"].nonzero()[0]]
        is_due = self.model.num_primitive_steps >= self.next_test
        if is_due and sum(self.successes[-100:]) >= 100 * TARGET:
            self.test()
        return self.score < TARGET


def train_to_success(model, make_env, budget, pretraining=0):
    """Train until 90% of test episodes succeed, or `budget` steps are spent in all."""
    stop = StopOnSuccess(make_env)
    model.learn(primitive_steps=budget - pretraining, callback=stop)
    if stop.score < TARGET:
        stop.test()
    steps = pretraining + model.num_primitive_steps
    return Result(steps, stop.score, stop.score >= TARGET, pretraining)
