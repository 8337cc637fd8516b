import csv
import random
import threading
import time
from functools import partial

import gymnasium as gym
import joblib
import numpy as np
import pytest
from scipy import stats
from worlds import corridor, make

from gym_options import (
    Episodes,
    Experiment,
    Option,
    OptionWrapper,
    RecordedRun,
    TimedActions,
    macro,
    plot_curves,
    run_experiment,
    smdp_q_learning,
)
from gym_options.learning.recording import without_recorder
from gym_options.tasks import can_compile


def small_experiment(**settings):
    agents = {
        "=flat": (make("FourRooms"), smdp_q_learning),
        "options": partial(smdp_q_learning, alpha=0.25),
    }
    return run_experiment(
        make("FourRoomsOptions"), agents, seeds=4, episodes=20, alpha=0.1, **settings
    )


def test_curves_rows_and_csv(tmp_path):
    experiment = small_experiment()
    firsts = [run.episodes.length[0] for run in experiment.runs["options"].values()]
    curve = experiment.curves()["options"]
    assert (curve.low[0], curve.high[0]) == pytest.approx(
        stats.t.interval(0.95, 3, np.mean(firsts), stats.sem(firsts))
    )
    assert curve.mean.mean() < experiment.curves()["=flat"].mean.mean()
    by_step = experiment.curves("total_reward", by="step", points=10)["options"]
    assert len(by_step.x) == 10 and by_step.mean[-1] == 1
    experiment.to_csv(tmp_path / "runs.csv")
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert len(rows) == len(experiment.rows()) == 160 and rows[0]["agent"] == "'=flat"


def test_results_do_not_depend_on_the_backend():
    from distributed import Client, LocalCluster

    expected = small_experiment(n_jobs=1).rows()
    assert small_experiment(n_jobs=2).rows() == expected
    with joblib.parallel_config(backend="loky"):
        assert small_experiment(n_jobs=2).rows() == expected
    cluster = LocalCluster(
        host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        assert small_experiment().rows() == expected


def test_runs_that_draw_from_the_global_generators_repeat_also_on_threads():
    def student(env, *, steps):
        env.reset()
        time.sleep(0.01)  # Another thread would seed the generator meanwhile.
        return env.step(np.random.randint(4)), np.random.rand()

    def outcomes(n_jobs):
        stumble = Option(lambda _: np.random.randint(4), 0.5)
        env = OptionWrapper(corridor(4), [stumble], primitives=False)
        agents = {"ours": (env, smdp_q_learning), "student": student}
        runs = run_experiment(corridor(), agents, steps=200, seeds=2, n_jobs=n_jobs).runs
        draws = [run.result[1] for run in runs["student"].values()]
        return draws, [run.episodes.length.tolist() for run in runs["ours"].values()]

    with joblib.parallel_config(backend="threading"):
        assert outcomes(n_jobs=4) == outcomes(n_jobs=1)


def always(action):
    def learner(env, *, seed, episodes):
        for _ in range(episodes):
            env.reset()
            while not any(env.step(action)[2:4]):
                pass
        return seed, env.gamma

    return learner


def test_a_function_is_recorded_in_primitive_steps_and_plotted_beside_a_learner():
    world = corridor(4, gamma=0.5, step_reward=-1)
    agents = {
        "own": always(0),
        "flat": (world.unwrapped, always(1)),
        "timed": (TimedActions(world, lambda info: 2, gamma=0.5), always(1)),
        "tabular": smdp_q_learning,
    }
    env = OptionWrapper(world, [Option(1, 0.0)], primitives=False)
    experiment = run_experiment(env, agents, episodes=2, seeds=[5, 6], n_jobs=1)
    expected = [[3, 6], [3, 3], [-1, -1], [-1.25, -1.25], [True, True]]
    for name in ("own", "flat", "tabular"):
        run = experiment.runs[name][6]
        assert [x.tolist() for x in run.episodes] == expected and run.steps == 6
    assert experiment.runs["own"][6].result == (6, 0.5)
    assert experiment.runs["timed"][5].episodes.discounted_reward[0] == -1 - 1 / 4 + 1 / 16
    assert [x.get_ydata().tolist() for x in plot_curves(experiment).lines] == [[3, 3]] * 4
    assert env.env is world


def wander(env, *, seed, episodes):
    for _ in range(episodes):
        env.reset()
        for _ in range(4):
            if any(env.step(env.action_space.sample())[2:4]):
                break
    env.reset()


def test_a_function_that_seeds_nothing_gets_seeded_copies_and_its_own_cuts_count():
    env = gym.make("FrozenLake-v1")
    env.reset(seed=0)
    one, other = (run_experiment(env, wander, episodes=30, seeds=2, n_jobs=1) for _ in range(2))
    first, second = (run.episodes for run in one.runs["wander"].values())
    assert one.rows() == other.rows() and first.length.tolist() != second.length.tolist()
    assert len(first.length) == 30 and (first.length[~first.terminated] == 4).all()


def test_a_learner_of_copies_returns_its_own_episodes():
    def of_copies(env, *, seed, steps):
        assert can_compile(without_recorder(env))
        return RecordedRun(Episodes.from_rows([(8, 4 + seed, 1, 0.5, True)]), steps)

    env = make("FourRoomsOptions")
    curve = run_experiment(env, of_copies, steps=9, seeds=2, n_jobs=1).curves()["of_copies"]
    assert curve.mean.tolist() == [4.5]
    with pytest.raises(ValueError, match=r"never stepped.*RecordedRun"):
        run_experiment(env, {"idle": lambda env, seed, steps: None}, steps=9, n_jobs=1)
    with pytest.raises(ValueError, match="budget"):
        run_experiment(env, smdp_q_learning)


def test_options_that_read_the_env_need_a_factory():
    def build():
        lake = gym.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False)
        right = Option(2, lambda _: lake.unwrapped.s == 2)
        return OptionWrapper(lake, [right], gamma=0.5, primitives=False)

    with pytest.raises(ValueError, match="function that makes the env"):
        run_experiment(build(), smdp_q_learning, steps=10)
    experiment = run_experiment(build, smdp_q_learning, steps=30, alpha=1, seeds=1, n_jobs=1)
    assert experiment.runs["smdp_q_learning"][0].values[[0, 2]].tolist() == [0.25, 1]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_no_run_goes_on_after_an_experiment_has_ended(failure):
    calls, both_began = [], threading.Barrier(2, timeout=60)

    def alpha(step):
        calls.append(step)
        if step == 0 and both_began.wait() == 0:
            raise failure
        return 0.1

    def start():
        env = make("FourRooms")
        return run_experiment(env, smdp_q_learning, steps=2e9, alpha=alpha, seeds=2, n_jobs=2)

    if failure is KeyboardInterrupt:
        assert start().interrupted
    else:
        with pytest.raises(failure):
            start()
    count = len(calls)
    time.sleep(0.2)
    assert len(calls) == count < 1000


def test_a_students_learner_needs_no_seed_and_gets_only_the_arguments_that_it_takes():
    def student(env, steps):
        env.reset()
        for _ in range(steps):  # These are decisions, of two steps each.
            if any(env.step(0)[2:4]):
                env.reset()
        return np.random.rand(), random.random()

    env = OptionWrapper(corridor(5), [macro([1, 1])], primitives=False)
    agents = [student, partial(smdp_q_learning, epsilon=0)]
    np.random.seed(1)
    one, other = (run_experiment(env, agents, steps=10, seeds=2, alpha=1, n_jobs=1) for _ in "ab")
    assert np.random.rand() == np.random.RandomState(1).rand()
    first, second = one.runs["student"].values()
    assert first.result == other.runs["student"][0].result
    assert set(first.result).isdisjoint(second.result)
    for run in (first, one.runs["smdp_q_learning"][0]):
        assert run.steps == 10 and run.episodes.end_step.tolist() == [4, 8]
    capped = run_experiment(env, student, steps=10, episodes=1, seeds=1, n_jobs=1)
    assert capped.runs["student"][0].steps == 4
    with pytest.raises(ValueError, match="'student' takes no episodes: give the experiment steps="):
        run_experiment(env, agents, episodes=1)
    with pytest.raises(ValueError, match=r"no agent takes.*Did you mean 'alpha'"):
        run_experiment(env, agents, steps=1, alhpa=1)


def test_a_learners_own_generator_does_not_repeat_the_envs():
    def draws(env, *, seed, steps):
        env.reset()
        env.step(0)
        generators = np.random.default_rng(seed), env.np_random, env.action_space.np_random
        return {generator.bit_generator.state["state"]["inc"] for generator in generators}

    experiment = run_experiment("FrozenLake-v1", draws, steps=1, seeds=1, n_jobs=1)
    assert len(experiment.runs["draws"][0].result) == 3


def test_experiments_and_runs_print_their_final_results():
    def ending_with(length):
        lengths = [100] * 18 + [length - 1, length + 1]
        rows = [(end, n, 1, 0.5, True) for end, n in zip(np.cumsum(lengths), lengths, strict=True)]
        return RecordedRun(Episodes.from_rows(rows), sum(lengths))

    empty = RecordedRun(Episodes.from_rows([]), 5)
    experiment = Experiment({"<b>": {0: ending_with(10), 1: ending_with(20)}, "idle": {0: empty}})
    agent, seeds, *figures = experiment.table().rows[0]
    assert (agent, seeds) == ("<b>", 2)
    assert figures == pytest.approx([15, 5 * 12.706, 1, 0, 0.5, 0], abs=0.01)
    assert len(repr(experiment).splitlines()) == 4 and "&lt;b&gt;" in experiment._repr_html_()
    run = ending_with(10)
    assert repr(run) == "RecordedRun(1,820 steps, 20 episodes, final length 10, final return 1)"
    assert run.episodes.table().rows[-1] == ("19 to 20", 10, 1, 0.5)
    assert repr(empty) == "RecordedRun(5 steps, 0 episodes)" and "0 episodes" in empty._repr_html_()
