"""DoorKey-8x8 and MultiRoom-N6, from the partial view."""

from functools import partial
from types import SimpleNamespace

import gymnasium as gym

from gym_options import OptionWrapper
from gym_options.sb3 import train_options
from learned_options.agents import GAMMA, Hints, new_agent, train_to_success, with_repeats
from learned_options.minigrid_events import SUBGOALS, Events
from learned_options.quick_view import QuickView
from learned_options.rows import FLAT, HINTS, LEARNED, REPEATS, Row


def make_world(name):
    world = gym.make(f"MiniGrid-{name}-v0").unwrapped
    world.gen_obs = QuickView(world)
    # Minigrid's step looks up to seven actions up, which is slow in an enum.
    world.actions = SimpleNamespace(**{x.name: x.value for x in world.actions})
    return Events(world)


def flat(name, budget, wrap, seed):
    def make_env():
        return wrap(make_world(name))

    return train_to_success(new_agent(make_env, seed), make_env, budget)


def learned(name, events, max_steps, pretraining, budget, seed):
    subgoals = {x: SUBGOALS[x] for x in events}
    make_plain = partial(make_world, name)
    options = train_options(
        make_plain, subgoals, steps=pretraining, max_steps=max_steps, seed=seed, progress=False
    )

    def make_env():
        return OptionWrapper(make_plain(), options, gamma=GAMMA)

    return train_to_success(new_agent(make_env, seed), make_env, budget, options.steps)


def row(key, name, events, *, seeds, max_steps, pretraining, budget):
    methods = {
        LEARNED: partial(learned, name, events, max_steps, pretraining, budget),
        FLAT: partial(flat, name, budget, lambda env: env),
        HINTS: partial(flat, name, budget, Hints),
        REPEATS: partial(flat, name, budget, with_repeats),
    }
    return Row(key, f"{name}: 90% success", seeds, methods)


ROWS = [
    row(
        "doorkey",
        "DoorKey-8x8",
        ["key", "door", "goal"],
        seeds=5,
        max_steps=64,
        pretraining=250_000,
        budget=400_000,
    ),
    row(
        "multiroom",
        "MultiRoom-N6",
        ["door", "goal"],
        seeds=3,
        max_steps=32,
        pretraining=1_800_000,
        budget=2_000_000,
    ),
]
