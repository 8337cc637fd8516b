"""DoorKey-8x8 and MultiRoom-N6, from the partial view."""

from functools import partial
from types import SimpleNamespace

import gymnasium as gym

from learned_options.agents import Hints, new_agent, train_to_success, with_repeats
from learned_options.minigrid_events import Events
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


def row(key, name, seeds, budget):
    methods = {
        LEARNED: "",
        FLAT: partial(flat, name, budget, lambda env: env),
        HINTS: partial(flat, name, budget, Hints),
        REPEATS: partial(flat, name, budget, with_repeats),
    }
    return Row(key, f"{name}: 90% success", seeds, methods)


ROWS = [row("doorkey", "DoorKey-8x8", 5, 400_000), row("multiroom", "MultiRoom-N6", 3, 2_000_000)]
