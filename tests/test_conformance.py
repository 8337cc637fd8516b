"""What Gymnasium and SB3 expect, for every id."""

import copy
import multiprocessing
import pickle
import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from worlds import IDS, make, run_python

from gym_options.displays import env_html

every_id = pytest.mark.parametrize("name", IDS)


def trace(env, seed=None, steps=30):
    results = [] if seed is None else [env.reset(seed=seed)]
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        results.append(env.step(action))
        if any(results[-1][2:4]):
            results.append(env.reset())
    return tuple(results)


def trace_of_id(name):
    return trace(gym.make(name), seed=0)


@every_id
def test_checkers_have_no_complaint(name):
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for unavoidable in (".*different from the unwrapped", "there is no display"):
            warnings.filterwarnings("ignore", unavoidable)
        check_env(gym.make(name))
        sb3_check_env(gym.make(name, render_mode="rgb_array"), skip_render_check=False)


@every_id
def test_a_seed_fixes_the_episode_and_a_spec_rebuilds_the_env(name):
    env = gym.make(name)
    first = trace(env, seed=3)
    assert data_equivalence(first, trace(env, seed=3), exact=True)
    rebuilt = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert data_equivalence(first, trace(rebuilt, seed=3), exact=True)
    assert str(gym.make(env.spec)) == str(env)


@every_id
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_from_where_the_rendered_original_stood(name, clone):
    env = gym.make(name, render_mode="rgb_array")
    trace(env, seed=1, steps=3)
    env.render()
    twin = clone(env)
    assert data_equivalence(trace(env), trace(twin), exact=True)
    assert np.array_equal(env.render(), twin.render())


@every_id
@pytest.mark.parametrize("mode", [None, "sync"])
def test_vector_envs(name, mode):
    envs = gym.make_vec(name, 3, vectorization_mode=mode)
    envs.reset(seed=0)
    for _ in range(30):
        assert envs.step(envs.action_space.sample())[0] in envs.observation_space


@pytest.fixture(scope="module")
def spawned_worker():
    """One process serves every id, since starting it takes far longer than any episode."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@every_id
def test_a_spawned_worker_repeats_the_episode(name, spawned_worker):
    theirs = spawned_worker.submit(trace_of_id, f"gym_options:{name}").result()
    assert data_equivalence(theirs, trace_of_id(name), exact=True)


def test_a_spawned_vector_env_finds_an_id_with_options():
    name = "gym_options/OfficeOptions-v0"
    settings = {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}}
    results = []
    for envs in (gym.make_vec(f"gym_options:{name}", 1, **settings), gym.make_vec(name, 1, "sync")):
        envs.reset(seed=0)
        results.append(tuple(envs.step([i % envs.single_action_space.n]) for i in range(20)))
        envs.close()
    assert data_equivalence(*results, exact=True)


@every_id
def test_a_notebook_shows_the_world_without_disturbing_it(name):
    env = gym.make(name)
    before_reset = env_html(env)
    assert before_reset.startswith('<img src="data:image/png') and "γ" in before_reset
    env.reset(seed=0)
    assert env_html(env).startswith("<img")
    twin = gym.make(name)
    twin.reset(seed=0)
    assert data_equivalence(trace(env), trace(twin), exact=True)


@every_id
def test_bad_use_is_named(name):
    env = gym.make(name)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    for action in (-1, env.action_space.n, 0.5, "up", None, [0]):
        with pytest.raises(ValueError, match="action"):
            env.step(action)
    env.step(np.array(0))
    for gamma in (-0.1, 1.5, float("nan"), "0.9"):
        with pytest.raises(ValueError, match="gamma"):
            gym.make(name, gamma=gamma)


def test_a_generator_that_is_set_takes_over_at_once():
    env, traces = make("FourRooms"), []
    for _ in range(2):
        env.np_random = np.random.default_rng(5)
        env.reset()
        traces.append(trace(env))
    assert traces[0] == traces[1]


def test_every_gridworld_has_a_time_limit():
    assert all(gym.spec(name).max_episode_steps for name in IDS if "TicTacToe" not in name)


def test_a_spec_with_option_objects_rebuilds_but_refuses_json():
    from gym_options import OptionWrapper, macro

    env = OptionWrapper(make("FourRooms"), [macro([1, 1])])
    assert gym.make(env.spec).options[0] is env.options[0]
    with pytest.raises(TypeError):
        env.spec.to_json()


def test_plain_ids_load_no_heavy_library():
    """Pinball is the exception: its step is compiled, so it loads numba."""
    loaded = run_python(
        "import sys, gymnasium as gym, gym_options\n"
        "for name in gym_options.registration.WORLDS.keys() - {'Pinball'}:\n"
        "    env = gym.make(f'gym_options/{name}-v0', render_mode='ansi')\n"
        "    env.reset(); env.step(0); env.render()\n"
        "print({'scipy', 'numba', 'pygame', 'matplotlib', 'torch'} & set(sys.modules))"
    )
    assert loaded.strip() == "set()"


def test_all_but_sb3_works_without_the_extra():
    printed = run_python(
        "import sys\n"
        "sys.modules.update(torch=None, stable_baselines3=None, sb3_contrib=None)\n"
        "from gym_options import *\n"
        "print(round(solve('gym_options/FourRoomsOptions-v0').start_value, 4))\n"
        "try:\n    import gym_options.sb3\nexcept ImportError as error:\n    print(error)"
    )
    assert printed.startswith("0.7494") and 'pip install ".[sb3]"' in printed


def documented_defaults(name):
    """The last four cells of the id's row in the manual's table."""
    page = (Path(__file__).parents[1] / "docs" / "worlds.md").read_text(encoding="utf-8")
    short = name.removeprefix("gym_options/").removesuffix("-v0")
    (row,) = re.findall(rf"^\| `{short}` \|.*", page, re.MULTILINE)
    cells = row.replace("−", "-").replace(",", "").split("|")[-5:-1]
    return [[float(Fraction(x)) for x in re.findall(r"-?[\d./]+", cell)] for cell in cells]


@every_id
def test_the_manual_gives_each_worlds_own_defaults(name):
    (slip,), rewards, (gamma,), limit = documented_defaults(name)
    world = gym.make(name).unwrapped
    assert (gamma, *(limit or [None])) == (world.gamma, gym.spec(name).max_episode_steps)
    if "Pinball" in name:
        near = gym.make(name, layout=[], start=(0.4, 0.5), target=(0.5, 0.5))
        near.reset()
        paid = {near.step(action)[1] for action in [4] + [0] * 10} - {0}
    else:
        paid = set(world.mdp.outcomes.reward.tolist()) - {0}
    assert set(rewards) == paid
    if "Pinball" not in name and "TicTacToe" not in name:
        assert slip == pytest.approx(1 - world.mdp.outcomes.probability.max())
