"""What the tests of the learners share."""

import gymnasium as gym
import numpy as np
from worlds import hide_model, random_arrays, random_options

from gym_options import FiniteMDP, FiniteMDPEnv, Option, OptionWrapper, macro, sequence, with_info


def settling(start, end, steps):
    """A step size that falls by the same factor at every step."""
    return lambda step: start * (end / start) ** (step / steps)


def gap(learned, exact):
    assert (np.isfinite(learned) == np.isfinite(exact)).all()
    return abs(learned[np.isfinite(exact)] - exact[np.isfinite(exact)]).max()


def stepped(env):
    """The same task with no model, though the learner still sees inside the options."""
    return rewrapped(env, hide_model(env.env), env.options)


def opaque(env):
    """The same task, with one more option that has no tables and can never start."""
    never = Option(0, with_info(lambda *_: True), with_info(lambda *_: False))
    return rewrapped(env, env.env, [*env.options, never])


def rewrapped(env, inner, options):
    actions = env.actions
    return OptionWrapper(
        inner, options, primitives=actions.primitives, max_option_steps=actions.max_steps
    )


def random_task(seed):
    """Episodes start in states 0 and 1. With an even seed, no other state ever sees a decision."""
    random = np.random.default_rng(seed)
    transitions, rewards = random_arrays(seed, successors=5)
    states = np.arange(7)
    mdp = FiniteMDP.from_arrays(
        transitions, rewards + 0.5, initial=0.5 * (states < 2), terminal=states == 6
    )
    world = gym.wrappers.TimeLimit(FiniteMDPEnv(mdp, 0.8), int(random.integers(4, 7)))
    homing = [Option(random.dirichlet([1] * 3, 7), {0, 1}), Option(random.integers(3, size=7), {0})]
    if seed % 2 == 0:
        return OptionWrapper(world, [*homing, sequence(macro([0, 1]), homing[0])], primitives=False)
    others = random.choice(random_options(seed), 3, replace=False)
    return OptionWrapper(world, [homing[0], *others], primitives=seed == 1, max_option_steps=4)
