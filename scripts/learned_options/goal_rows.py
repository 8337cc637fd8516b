"""Any goal in Four Rooms: the exact chance of arriving in time, over all starts and goals."""

from functools import partial

import gymnasium as gym
import numpy as np

from gym_options.sb3 import train_goal_option
from learned_options.agents import new_agent, with_repeats
from learned_options.rows import FLAT, HINTS, LEARNED, REPEATS, Result, Row

TARGET, BUDGET, MAX_STEPS = 0.95, 300_000, 100


def four_rooms(**changes):
    return gym.make("gym_options/FourRooms-v0", observation="coordinates", **changes)


def cells_of(env):
    mdp = env.unwrapped.mdp
    return mdp.observations.of_many(np.arange(mdp.n_states))


def arrival_chances(env, choose):
    """(goals, starts): the chance of arriving within `MAX_STEPS` steps. NaN where no run begins.

    `choose(cells, goals)` gives an action for each row. Those past the primitives hold one of them
    for some steps, as in `with_repeats`.
    """
    mdp = env.unwrapped.mdp
    cells = cells_of(env)
    size = len(cells)
    length = len(with_repeats(env).options[0].actions)
    pairs = np.repeat(np.arange(size * mdp.n_actions), np.diff(mdp.offsets))
    moves = np.zeros((size * mdp.n_actions, size))
    probabilities, next_states, *_ = mdp.outcomes
    np.add.at(moves, (pairs, next_states), probabilities)
    moves[np.repeat(mdp.terminal, mdp.n_actions)] = 0

    states, goals = np.indices((size, size))
    chosen = choose(cells[states.ravel()], cells[goals.ravel()]).reshape(size, size)
    is_held, primitives = np.divmod(chosen, mdp.n_actions)
    repeats = is_held * (length - 1)
    # By repeats still due, state, primitive and goal: the chance on arrival in that state.
    chances = np.zeros((length, size, mdp.n_actions, size))
    for _ in range(MAX_STEPS):
        chances[:, np.arange(size), :, np.arange(size)] = 1
        acting = np.einsum("saz,kzag->ksag", moves.reshape(size, -1, size), chances, optimize=True)
        deciding = acting[repeats, states, primitives, goals]
        chances[0] = deciding[:, None]
        chances[1:] = acting[:-1]
    return np.where(mdp.terminal[:, None] | (states == goals), np.nan, deciding).T


def scored(steps, choose):
    score = float(np.nanmean(arrival_chances(four_rooms(), choose)))
    return Result(steps, score, score >= TARGET)


def hindsight(seed):
    settings = {"tolerance": 0.5, "steps": BUDGET, "seed": seed, "progress": False}
    go_to = train_goal_option(four_rooms(), lambda cell: cell, **settings)
    return scored(BUDGET, go_to.policy.function)


class AnyGoal(gym.Wrapper):
    """Each episode shows a goal, and pays 1 there. It starts where the last one ended."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.MultiDiscrete(np.tile(env.observation_space.nvec, 2))
        self.cells = cells_of(env)
        self.is_over = True

    def reset(self, *, seed=None, options=None):
        if self.is_over:
            self.cell, _ = self.env.reset(seed=seed)
        self.goal = self.np_random.choice(self.cells)
        return np.concatenate([self.cell, self.goal]), {}

    def step(self, action):
        self.cell, _, terminated, truncated, _ = self.env.step(action)
        self.is_over = terminated or truncated
        arrived = np.array_equal(self.cell, self.goal)
        observation = np.concatenate([self.cell, self.goal])
        return observation, float(arrived), terminated or arrived, truncated, {}


def flat(seed, has_repeats=False):
    def make_env():
        env = gym.wrappers.TimeLimit(AnyGoal(four_rooms()), MAX_STEPS)
        return with_repeats(env) if has_repeats else env

    model = new_agent(make_env, seed)
    model.learn(primitive_steps=BUDGET)

    def choose(cells, goals):
        return model.predict(np.hstack([cells, goals]), deterministic=True)[0]

    return scored(model.num_primitive_steps, choose)


METHODS = {
    LEARNED: hindsight,
    FLAT: flat,
    HINTS: "the goal is the only hint",
    REPEATS: partial(flat, has_repeats=True),
}
ROWS = [Row("any-goal", "Four Rooms, any goal: 95% of all pairs arrive", 3, METHODS)]
