"""`OptionWrapper` on an env that does nothing, so that only the wrapper is timed."""

import gymnasium as gym
import numpy as np
import smdpfier

from benchmarks.timing import race, stepping
from gym_options import Option, OptionWrapper, macro, scripted, sequence, timeout

LENGTH, STATES = 8, 64


class Counter(gym.Env):
    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Discrete(STATES)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        self.state = (self.state + 1) % STATES
        return self.state, 0.0, False, False, {}


def script(_):
    for _ in range(LENGTH):
        yield 0


def ours(options):
    return OptionWrapper(Counter(), options, gamma=0.99, primitives=False)


def theirs(count, **settings):
    options = [smdpfier.Option([0] * LENGTH, str(number)) for number in range(count)]
    return smdpfier.SMDPfier(Counter(), options_provider=options, max_options=count, **settings)


def rows():
    ends, half = np.arange(STATES) % LENGTH == 0, macro([0] * (LENGTH // 2))
    kinds = {
        "macro": macro([0] * LENGTH),
        "table": Option(np.zeros(STATES, int), ends),
        "stochastic table": Option(np.full((STATES, 2), 0.5), ends),
        "functions": Option(lambda _: 0, lambda state: state % LENGTH == 0),
        "script": scripted(script),
        "timeout": timeout(Option(0, 0.0), LENGTH),
        "sequence": sequence(half, half),
        "nested option": Option(half, ends),
    }
    for kind, option in kinds.items():
        target = 2 if kind == "macro" else None
        yield race(
            f"8-step {kind}, one of 8",
            stepping(ours([option] * 8), 2000),
            "smdpfier's macro",
            stepping(theirs(8), 2000),
            target,
        )
    for count in (8, 2000):
        starts = np.random.default_rng(0).random((count, STATES)) < 0.5
        starts[:, ::LENGTH] = True
        masked = ours([macro([0] * LENGTH, initiation=row) for row in starts])
        peer = theirs(count, availability_fn=lambda _: [0, 1])
        yield race(
            f"macro and mask, {count:,} options",
            stepping(masked, 2000),
            "smdpfier",
            stepping(peer, 100),
        )
