import json
import random
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from worlds import Offset, corridor, hide_model, make, random_env, random_options

import gym_options
from gym_options import (
    Option,
    OptionWrapper,
    load,
    louvain_options,
    macro,
    save,
    smdp_q_learning,
    solve,
    timeout,
)
from gym_options.storage import archive

KEPT = Path(__file__).parent / "saved"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.npz"


def test_options_of_every_kind(path):
    tables = [
        x for x in random_options(0) if x.name in ("drifting", "sure") or not hasattr(x, "policy")
    ][:4]
    mixed = timeout(Option({tables[0]: 0.3, tables[2]: 0.5, 1: 0.2}, 0.5), 5)
    rooms, game = make("FourRooms", observation="coordinates"), make("TicTacToeOptions")
    for env, options in [
        (random_env(0), [*tables, mixed]),
        (rooms, louvain_options(rooms)),
        (game.env, game.options),
    ]:
        save(path, options, env)
        before, after = OptionWrapper(env, options), OptionWrapper(env, load(path, env))
        assert after.action_names == before.action_names
        assert np.array_equal(solve(after).q, solve(before).q)


def test_one_option_for_an_env_with_no_model(path):
    save(path, macro([0, 2]), "MountainCar-v0")
    assert load(path, "MountainCar-v0").actions == (0, 2)
    with pytest.raises(ValueError, match="different world"):
        load(path, gym.make("CartPole-v1"))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("solve", ()), ("lookahead", (2,)), ("average_reward", ()), ("value_iteration", ())],
)
def test_plans(name, arguments, path):
    plan = getattr(gym_options, name)(make("FourRoomsOptions"), *arguments)
    save(path, plan, make("FourRoomsOptions"))
    loaded = load(path, make("FourRoomsOptions"))
    assert repr(loaded) == repr(plan) and np.array_equal(loaded.q, plan.q)


def test_a_horizon_plan(path):
    plan = gym_options.finite_horizon(make("DynaMaze"), 20, gamma=0.5)
    save(path, plan, make("DynaMaze"))
    assert np.array_equal(load(path, make("DynaMaze")).values, plan.values)


@pytest.mark.parametrize(
    "name",
    ["smdp_sarsa", "intra_option_q_learning", "smdp_model_learning", "option_critic", "smdp_dyna"],
)
def test_a_loaded_run_goes_on_as_the_original_does(name, path):
    learner = getattr(gym_options, name)
    env = make("FourRooms" if name == "option_critic" else "FourRoomsOptions")
    run = learner(env, steps=5000, seed=0)
    save(path, run, env)
    one, other = (learner(env, steps=5000, seed=1, resume=x) for x in (run, load(path, env)))
    assert all(np.array_equal(one.arrays[key], other.arrays[key]) for key in one.arrays)
    assert np.array_equal(one.episodes.length, other.episodes.length)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_files_of_each_format_still_open(version):
    env = make("FourRoomsOptions", gamma=0.9)
    options = load(KEPT / f"{version}-options.npz", env)
    assert solve(
        OptionWrapper(env.env, options[:8], primitives=False)
    ).start_value == pytest.approx(0.022507, abs=1e-6)
    assert options[8].steps == 3
    assert load(KEPT / f"{version}-plan.npz", env).start_value == pytest.approx(0.062541, abs=1e-6)
    assert (
        smdp_q_learning(env, steps=10, resume=load(KEPT / f"{version}-run.npz", env)).steps == 2010
    )


def test_format_1_options_still_take_the_actions_that_they_took():
    env = OptionWrapper(Offset(), load(KEPT / "v1-offset-options.npz", Offset()), gamma=1)
    env.reset(seed=0)
    rewards = [{env.step(action)[1] for _ in range(30)} for action in (3, 4, 5, 6)]
    assert rewards == [{2}, {-1}, {-1, 1}, {1}]


def test_a_format_1_plan_opens_for_a_subclass_that_is_no_longer_modelled():
    class Counted(FrozenLakeEnv):
        def step(self, action):
            return super().step(action)

    plan = load(KEPT / "v1-subclass-plan.npz", Counted())
    assert plan.start_value == pytest.approx(0.542026, abs=2e-6) == plan.q[0].max()


def test_a_format_1_plan_of_tic_tac_toe_opens_against_another_opponent():
    plan = load(KEPT / "v1-minimax-plan.npz", make("TicTacToe", opponent="random"))
    assert plan.start_value == 0 == abs(plan.q[0]).max()


def test_a_kept_result_of_self_play_goes_on():
    agent = load(KEPT / "v2-self-play.npz", "TicTacToe")
    assert agent.arrays["visits"].sum() == 100
    assert gym_options.self_play("TicTacToe", steps=50, resume=agent).arrays["visits"].sum() == 150


def test_options_that_are_code_are_refused(path):
    class Stubborn(Option):
        def resume(self, observation, memory):
            return 1.0, ()

    with pytest.raises(ValueError, match="its class is code"):
        save(path, timeout(Stubborn(1, 0.0), 3), make("FourRooms"))


def test_a_plan_of_a_function_that_has_since_changed_is_refused(path):
    table = [1] * 5
    env = OptionWrapper(corridor(5), [Option(lambda s: table[s], 1.0)], primitives=False)
    plan = solve(env)
    table[0] = 3
    with pytest.raises(ValueError, match="not of this env"):
        save(path, plan, env)


def test_a_run_or_plan_is_saved_only_with_the_env_that_it_was_made_for(path):
    def lake(desc):
        return hide_model(gym.make("FrozenLake-v1", desc=[desc]))

    def with_macro(**settings):
        return OptionWrapper(corridor(5, **settings), [macro([1, 1])])

    for own, other in [
        (corridor(5), make("GridWorld", layout=["G...S"])),
        (corridor(5), gym.wrappers.ClipReward(corridor(5), 0, 0.5)),
        (lake("SFG"), lake("GFS")),
        (gym.make("Blackjack-v1", natural=True), gym.make("Blackjack-v1", natural=False)),
        (with_macro(), with_macro(gamma=0.5)),
    ]:
        settings = {} if isinstance(own, OptionWrapper) else {"gamma": 0.9}
        run = smdp_q_learning(own, steps=50, **settings)
        save(path, run, own)
        for misuse in (run, load(path, own)):
            with pytest.raises(ValueError, match="run is not of this env"):
                save(path, misuse, other)
        with pytest.raises(ValueError, match="different world"):
            load(path, other)
    with pytest.raises(ValueError, match="plan is not of this env"):
        save(path, solve(with_macro()), with_macro(gamma=0.5))


def test_another_world_is_refused(path):
    env = make("FourRoomsOptions")
    save(path, solve(env), env)
    swapped = OptionWrapper(env.env, env.options[::-1])
    for other in (
        env.env,
        swapped,
        *(
            make("FourRoomsOptions", **x)
            for x in ({"goal": (7, 9)}, {"gamma": 0.5}, {"slip": 0.1}, {"step_reward": -1})
        ),
    ):
        with pytest.raises(ValueError, match="different world"):
            load(path, other)
    save(path, env.options, env)
    assert len(load(path, make("FourRooms", goal=(7, 9)))) == 8
    with pytest.raises(ValueError, match="different world"):
        load(path, make("Rooms", rooms=4))


def test_a_run_is_not_saved_with_an_env_that_differs_in_a_function(path):
    def scaled(factor):
        calls = 0

        def pay(reward):
            nonlocal calls
            calls += 1
            return factor * reward

        return gym.wrappers.TransformReward(corridor(3), pay)

    def left(_):
        yield 3

    def right(_):
        yield 1

    def with_script(script):
        return OptionWrapper(corridor(3), [gym_options.scripted(script, name="go")])

    for build, own, other in [(scaled, 1, -1), (with_script, right, left)]:
        run = smdp_q_learning(build(own), steps=50, seed=0)
        with pytest.raises(ValueError, match="not of this env"):
            save(path, run, build(other))
        save(path, run, build(own))
        save(path, load(path, build(own)), build(own))


def test_options_that_differ_after_their_first_step_are_other_options(path):
    one, other = (OptionWrapper(make("FourRooms"), [macro(x)]) for x in ([1, 2, 3], [1, 3, 2]))
    with pytest.raises(ValueError, match="not of this env"):
        save(path, solve(one), other)
    save(path, solve(one), one)
    with pytest.raises(ValueError, match="other options"):
        load(path, other)


def test_a_subgoal_option_with_a_given_table(path):
    env = make("FourRooms")
    save(path, gym_options.subgoal_option(env, 4, policy=np.ones(104, int)), env)
    assert load(path, env).begin(0) == ((1.0, 1, None),)
    with pytest.raises(ValueError, match="does not fit"):
        gym_options.subgoal_option(env, 4, policy=np.ones(10, int))


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError("full")

    env = make("FourRooms")
    save(path, macro([1]), env)
    with pytest.raises(ValueError, match="'mine' cannot be saved"):
        save(path, Option(lambda _: 0, 1.0, name="mine"), env)
    with pytest.raises(ValueError, match="not of this env"):
        save(path, solve(make("DynaMaze")), env)
    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match="full"):
        save(path, macro([2]), env)
    assert load(path, env).actions == (1,) and list(path.parent.iterdir()) == [path]


def test_newer_foreign_and_pickled_files(path, monkeypatch):
    env = make("FourRooms")
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", 3)
        save(path, macro([1]), env)
    with pytest.raises(ValueError, match=r"format 3.*upgrade"):
        load(path, env)
    for members in (
        {"values": np.arange(3)},
        {"header": np.array([{}], object)},
        {"header": np.frombuffer(json.dumps([]).encode(), np.uint8)},
    ):
        np.savez(path, **members)
        with pytest.raises(ValueError, match="damaged"):
            load(path, env)


def test_a_fuzzed_file_is_right_or_gets_our_own_error(path):
    env, chance = make("DynaMaze"), random.Random(0)
    plan = solve(env)
    save(path, plan, env)
    whole = path.read_bytes()
    assert zipfile.is_zipfile(path)
    for _ in range(2000):
        content, start = bytearray(whole), chance.randrange(len(whole))
        content[start : start + chance.choice([1, 1, 2, 50, 9999])] = chance.randbytes(
            chance.choice([0, 1, 1, 2])
        )
        path.write_bytes(content)
        try:
            assert np.array_equal(load(path, env).values, plan.values)
        except ValueError as error:
            assert "is damaged" in str(error)
