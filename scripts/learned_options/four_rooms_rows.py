"""Options to the hallways of Four Rooms: their exact values, and their reuse on a new task."""

from functools import partial

import gymnasium as gym
import numpy as np
import torch

from gym_options import OptionWrapper, evaluate, option_models, solve, subgoal_option
from gym_options.sb3 import make_vec_env, train_options
from learned_options.agents import GAMMA, TARGET, Hints, new_agent, train_to_success, with_repeats
from learned_options.rows import FLAT, HINTS, LEARNED, N_ENVS, REPEATS, Result, Row

HALLWAYS = [(3, 6), (7, 9), (10, 6), (6, 2)]
GOAL = (9, 9)
STEPS_BETWEEN_SCORES = 10_000
HALLWAYS_STEPS = 300_000
HALLWAYS_BUDGET = 400_000
REUSE_BUDGET = 1_000_000
# The best policy takes about 70 steps for the round of the hallways.
ROUND_LIMIT = 200
# These decisions take about as many primitive steps as the 64 of a flat agent's rollout.
CONTROLLER_ROLLOUT = 8


def four_rooms(**changes):
    return gym.make("gym_options/FourRooms-v0", observation="coordinates", **changes)


def share_of_planned_value(env, option, hallway):
    """The option's exact value over the planned option's, both summed over the latter's starts."""
    both = OptionWrapper(env, [option, subgoal_option(env, hallway)])
    learned, planned = option_models(both)[-2:]
    column = [env.unwrapped.mdp.observations.state_of(hallway)]
    is_counted = np.isin(learned.states, planned.states)
    return learned.transition[:, column][is_counted].sum() / planned.transition[:, column].sum()


def learn_hallways(seed):
    return train_options(four_rooms(), HALLWAYS, steps=HALLWAYS_STEPS, seed=seed, progress=False)


def learned_hallways(seed):
    """The score is that of the worst option."""
    options = learn_hallways(seed)
    score = float(min(map(partial(share_of_planned_value, four_rooms()), options, HALLWAYS)))
    return Result(options.steps, score, score >= TARGET)


def flat_hallways(wrap, seed):
    """An agent for each hallway, with a quarter of the budget."""
    results = [flat_hallway(hallway, wrap, seed) for hallway in HALLWAYS]
    score = min(score for _, score in results)
    return Result(sum(steps for steps, _ in results), score, score >= TARGET)


def flat_hallway(hallway, wrap, seed):
    world = four_rooms(goal=hallway, holes=[GOAL])  # The task's own goal still ends the episode.
    env = wrap(world)
    best = solve(world).values.sum()
    mdp = world.unwrapped.mdp
    observations = torch.as_tensor(mdp.observations.of_many(np.arange(mdp.n_states)))
    model = new_agent(env, seed)
    score = 0.0
    while score < TARGET and model.num_primitive_steps < HALLWAYS_BUDGET / len(HALLWAYS):
        model.learn(primitive_steps=STEPS_BETWEEN_SCORES, reset_num_timesteps=False)
        chances = model.policy.get_distribution(observations).distribution.probs
        score = float(evaluate(env, chances.detach().numpy()).sum() / best)
    return model.num_primitive_steps, score


class Route(gym.Wrapper):
    """Pays 1 once the cells have been visited in their order. Each visit is an event."""

    def __init__(self, cells):
        super().__init__(four_rooms(goal=[], max_episode_steps=ROUND_LIMIT))
        self.cells = cells

    def reset(self, **arguments):
        self.stage = 0
        return self.env.reset(**arguments)[0], {"event": None}

    def step(self, action):
        cell, _, _, truncated, _ = self.env.step(action)
        if tuple(cell) != self.cells[self.stage]:
            return cell, 0.0, False, truncated, {"event": None}
        self.stage += 1
        is_last = self.stage == len(self.cells)
        return cell, float(is_last), is_last, truncated, {"event": "goal" if is_last else "visit"}


def route_env(cells, wrap):
    """The agent sees its cell and its stage. Options, which are inside, see only the cell."""
    route = Route(cells)
    space = gym.spaces.MultiDiscrete([*route.observation_space.nvec, len(HALLWAYS) + 1])
    return gym.wrappers.TransformObservation(wrap(route), lambda x: [*x, route.stage], space)


def reused_options(seed):
    options = learn_hallways(seed)
    make_env = partial(route_env, HALLWAYS, lambda env: OptionWrapper(env, options, gamma=GAMMA))
    controller = new_agent(make_env, seed, n_steps=CONTROLLER_ROLLOUT)
    return train_to_success(controller, make_env, REUSE_BUDGET, options.steps)


def fine_tuned(wrap, seed):
    make_first = partial(route_env, [GOAL], wrap)
    make_new = partial(route_env, HALLWAYS, wrap)
    model = new_agent(make_first, seed)
    first = train_to_success(model, make_first, REUSE_BUDGET // 2)
    model.set_env(make_vec_env(make_new, N_ENVS, seed))
    return train_to_success(model, make_new, REUSE_BUDGET, first.steps)


ROWS = [
    Row(
        "hallways",
        "Four Rooms, an option to each hallway: 90% of the planned value",
        3,
        {
            LEARNED: learned_hallways,
            FLAT: partial(flat_hallways, lambda env: env),
            HINTS: "as flat PPO: the hallway is the only hint",
            REPEATS: partial(flat_hallways, with_repeats),
        },
    ),
    Row(
        "reuse",
        "Reuse, from Four Rooms' goal to a round of its hallways: 90% success",
        3,
        {
            LEARNED: reused_options,
            FLAT: partial(fine_tuned, lambda env: env),
            HINTS: partial(fine_tuned, Hints),
            REPEATS: partial(fine_tuned, with_repeats),
        },
    ),
]
