"""Options on an env with no model: `OptionVectorEnv` beside Gymnasium's `SyncVectorEnv`."""

import gymnasium as gym
import numpy as np
import stable_baselines3 as stock
import torch

import gym_options as go
from benchmarks.timing import make, race
from gym_options.sb3 import model_option

LENGTHS = (10, 17, 23, 30)


def cars(options):
    return lambda: go.OptionWrapper(
        gym.make("MountainCar-v0"), options, gamma=0.99, primitives=False
    )


def stepping(envs, decisions=4):
    """A call that takes random actions, and counts their primitive steps."""
    envs.reset(seed=0)
    envs.action_space.seed(0)
    batches = [envs.action_space.sample() for _ in range(decisions)]
    return lambda: int(sum(np.sum(envs.step(x)[4].get("steps", 0)) for x in batches))


def synchronous(build, size):
    return gym.vector.SyncVectorEnv([build] * size)


def one_at_a_time(model):
    return go.primitive_policy(lambda x: int(model.predict(x, deterministic=True)[0]))


def bare_loop(models, size):
    """What a researcher would write by hand: no masks, no infos and no wrapper."""
    envs = [gym.make("MountainCar-v0") for _ in range(size)]
    observations = np.array([env.reset(seed=0)[0] for env in envs])
    chosen = np.random.default_rng(0).integers(len(models), size=size)

    def call():
        for number, (model, length) in enumerate(zip(models, LENGTHS, strict=True)):
            own = np.flatnonzero(chosen == number)
            for _ in range(length):
                actions = model.predict(observations[own], deterministic=True)[0]
                for i, action in zip(own.tolist(), actions.tolist(), strict=True):
                    observations[i] = envs[i].step(action)[0]
        return int(np.take(LENGTHS, chosen).sum())

    return call


def speed_family(mark):
    """Push until the car has the speed that the parameter asks for."""
    return go.OptionFamily(
        gym.spaces.Box(-0.03, 0.03, (1,)),
        mark(lambda x, speed: 2 * (x[..., 1] < speed[..., 0])),
        mark(lambda x, speed: abs(x[..., 1] - speed[..., 0]) < 0.001),
        max_steps=20,
    )


def rows():
    torch.set_num_threads(1)
    models = [stock.PPO("MlpPolicy", "MountainCar-v0", seed=i, device="cpu") for i in range(4)]
    pairs = list(zip(models, LENGTHS, strict=True))
    neural = cars([go.timeout(model_option(model, 0.0), n) for model, n in pairs])
    unbatched = cars([go.timeout(go.Option(one_at_a_time(model), 0.0), n) for model, n in pairs])
    for size in (64, 640):
        ours = stepping(go.OptionVectorEnv(neural, size))
        path = f"primitive step, {size} MountainCars with 4 neural options"
        yield race(path, ours, "`SyncVectorEnv`", stepping(synchronous(unbatched, size), 1), 5)
        yield race(path, ours, "a bare batched loop", bare_loop(models, size), None)
    others = {
        "`repeat_options`": [cars(go.repeat_options)] * 2,
        "a `Box` family": [cars([speed_family(x)]) for x in (go.batched, go.primitive_policy)],
    }
    for name, (ours, theirs) in others.items():
        yield race(
            f"primitive step, 64 MountainCars with {name}",
            stepping(go.OptionVectorEnv(ours, 64)),
            "`SyncVectorEnv`",
            stepping(synchronous(theirs, 64)),
        )
    yield race(
        "primitive step, `gym.make_vec` of 64 Four Rooms with `options=`",
        stepping(gym.make_vec("gym_options/FourRooms-v0", 64, options=go.hallway_options), 50),
        "`gym.make_vec` of FourRoomsOptions",
        stepping(gym.make_vec("gym_options/FourRoomsOptions-v0", 64)),
        None,
    )
    compiled = gym.make_vec("gym_options/FourRooms-v0", 1024, options=go.hallway_options)
    yield race(
        "primitive step, `gym.make_vec` of 1,024 Four Rooms with options and the vector discount",
        stepping(go.VectorDiscountByTermination(compiled), 50),
        "`SyncVectorEnv`",
        stepping(synchronous(lambda: go.DiscountByTermination(make("FourRoomsOptions")), 64)),
    )
