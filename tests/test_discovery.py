import gymnasium as gym
import networkx
import numpy as np
import pytest
from worlds import corridor, hide_model, make

from gym_options import (
    FiniteMDP,
    FiniteMDPEnv,
    FiniteVectorEnv,
    Option,
    OptionWrapper,
    betweenness_options,
    check_options,
    covering_options,
    diffusion_time,
    eigenoptions,
    hallway_options,
    louvain_options,
    macro,
    scripted,
    smdp_q_learning,
    solve,
    subgoal_option,
    sweeps_to_plan,
    value_lost,
)
from gym_options.mdp.samples import random_steps
from gym_options.skills.spectra import smoothest_modes
from gym_options.skills.state_graph import read_graph

METHODS = {
    "betweenness": betweenness_options,
    "eigen": lambda env, **more: eigenoptions(env, 4, **more),
    "covering": lambda env, **more: covering_options(env, 2, **more),
    "louvain": louvain_options,
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def sure_rooms(**arguments):
    return make("FourRooms", slip=0, **arguments)


def subgoal_cells(env, options):
    return [env.unwrapped.cell_of(option.subgoal.states[0]) for option in options]


def test_the_laplacians_second_eigenvalue():
    graph = read_graph(sure_rooms(), None, 0).undirected
    values = [smoothest_modes(graph, 1, normed, 0)[0].value for normed in (False, True)]
    assert values == pytest.approx([0.022903, 0.007007], abs=1e-6)


def test_sparse_eigenvalues_match_closed_forms_and_a_dense_solve():
    graph = read_graph(make("GridWorld", layout=np.zeros((30, 50))), None, 0).undirected
    values = [mode.value for mode in smoothest_modes(graph, 2, False, 0)]
    assert values == pytest.approx([2 - 2 * np.cos(np.pi / n) for n in (50, 30)])
    tangle = networkx.random_regular_graph(4, 900, seed=0)
    value = smoothest_modes(networkx.to_scipy_sparse_array(tangle, dtype=float), 1, False, 0)[
        0
    ].value
    assert value == pytest.approx(networkx.laplacian_spectrum(tangle)[1])


def test_diffusion_times():
    env = sure_rooms()
    assert diffusion_time(env) == pytest.approx(620.769, abs=1e-3)
    few, many = (diffusion_time(OptionWrapper(env, eigenoptions(env, n))) for n in (4, 64))
    assert many < 620.769 < few
    pair = OptionWrapper(
        make("GridWorld", layout=[".."]), [macro([1, 1, 1]), macro([3, 3, 3])], primitives=False
    )
    assert (diffusion_time(pair), diffusion_time(pair, unit="steps")) == pytest.approx((2, 6))


def test_the_first_covering_options():
    env = sure_rooms()
    options = covering_options(env, 4)
    cells = subgoal_cells(env, options)
    assert (set(cells[:2]), set(cells[2:])) == ({(11, 1), (1, 11)}, {(1, 1), (11, 11)})
    assert [env.unwrapped.cell_of(*x.initiation.states) for x in options[:2]] == cells[1::-1]


def test_betweenness_peaks_beside_the_hallways():
    beside = {(3, 5), (3, 7), (5, 2), (7, 2), (6, 9), (8, 9), (10, 5), (10, 7)}
    assert set(subgoal_cells(sure_rooms(), betweenness_options(sure_rooms()))) == beside


def test_louvain_options_nest_and_arrive():
    env = OptionWrapper(sure_rooms(goal=[]), louvain_options)
    assert env.options[0].depth == 1 < env.options[-1].depth
    assert [check.success for check in check_options(env).options] == pytest.approx(
        [1] * len(env.options)
    )


@every_method
@pytest.mark.parametrize("name", ["FourRooms", "TaxiOptions", "TicTacToe"])
def test_discovered_options_are_repeatable_sound_and_usable(method, name):
    inner = make(name).env if name == "TaxiOptions" else make(name)
    env, again = OptionWrapper(inner, method(inner)), OptionWrapper(inner, method(inner))
    assert env.options and np.array_equal(solve(env).q, solve(again).q)
    assert solve(env).start_value == pytest.approx(solve(inner).start_value, abs=1e-5)
    assert all(
        np.isfinite(check.duration) or not check.starts for check in check_options(env).options
    )
    assert smdp_q_learning(env, steps=2000, seed=0).steps == 2000
    assert FiniteVectorEnv(env, 2).reset()[1]["action_mask"].shape == (2, env.action_space.n)


@every_method
def test_samples_give_what_the_model_gives(method):
    env = sure_rooms(goal=[], start=[])
    expected = [option.subgoal.states.tolist() for option in method(env)]
    logged = [step[:3] for step in random_steps(env, 30_000, 1)]
    for found in (method(hide_model(env)), method(env, samples=logged)):
        assert [option.subgoal.states.tolist() for option in found] == expected


@every_method
def test_disconnected_and_one_way_worlds(method):
    apart = make("GridWorld", layout=["........#......."] * 3)
    downhill = FiniteMDP.from_rules(0, lambda n: {"on": [(1, n + 1, 0)]} if n < 40 else None)
    for env in (apart, FiniteMDPEnv(downhill)):
        report = check_options(OptionWrapper(env, method(env)))
        assert report.options and all(check.success == pytest.approx(1) for check in report.options)


def test_a_count_that_the_world_cannot_give():
    for method in (eigenoptions, covering_options, betweenness_options):
        with pytest.raises(ValueError, match="count is 50"):
            method(corridor(4), 50)
    with pytest.raises(ValueError, match="infinite"):
        diffusion_time(make("GridWorld", layout=[".#."]))
    with pytest.raises(ValueError, match="Discrete observations"):
        eigenoptions("CartPole-v1", 2)


def test_sweeps_and_lost_value():
    env = corridor(10)
    assert sweeps_to_plan(env) == 9
    assert sweeps_to_plan(OptionWrapper(env, [subgoal_option(env, 9)])) == 1
    rooms = OptionWrapper(make("FourRooms", gamma=0.9), hallway_options)
    assert value_lost(rooms) == pytest.approx(0.062541 - 0.022507, abs=2e-6)


@pytest.mark.parametrize("wrap", [lambda env: env, hide_model])
def test_the_check_finds_each_kind_of_fault(wrap):
    options = [
        Option(1, np.arange(7) == 3, np.arange(7) < 2, "good", subgoal={3}),
        Option(3, 0.0, {2}, "endless"),
        Option(1, 1.0, set(), "idle"),
        Option(3, {0}, {4}, "astray", subgoal={5}),
        Option(lambda _: 1, lambda s: s == 3, lambda s: s < 2, "twin"),
    ]
    report = check_options(
        OptionWrapper(wrap(corridor(7, max_episode_steps=100)), options), steps=20_000
    )
    problems = [check.problems for check in report.options]
    assert problems == [
        (),
        ("may never stop",),
        ("never starts",),
        ("misses its subgoal more often than not",),
        ("repeats action 4",),
    ]
    assert report.options[0].success == 1 and report.options[0].duration == pytest.approx(
        2.5, abs=0.3
    )
    assert sorted(report.uncovered) == [3, 5] and not report.ok
    assert report.is_exact == (wrap is not hide_model) and "endless" in str(report)


def test_sampling_finds_no_fault_in_sound_options():
    env = make("FourRooms", start=[], goal=[], max_episode_steps=40)
    options = hallway_options(env) + covering_options(env, 4)
    assert check_options(OptionWrapper(hide_model(env), options)).ok


def test_scripts_are_checked_by_sampling():
    def push(_):
        yield from (0, 0, 0)

    report = check_options(
        OptionWrapper(gym.make("MountainCar-v0"), [scripted(push)], gamma=1), steps=2000
    )
    assert report.ok and report.options[0].duration == 3
