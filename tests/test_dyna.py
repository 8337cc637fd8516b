"""Dyna-Q over primitives and options."""

from pathlib import Path

import numpy as np
import pytest
from learning_checks import gap, opaque, random_task, stepped
from worlds import corridor, make, random_wrapped

from gym_options import (
    OptionWrapper,
    evaluate,
    hallway_options,
    load,
    macro,
    option_models,
    run_experiment,
    smdp_dyna,
    solve,
)
from gym_options.learning import counted_model


def test_the_textbooks_maze():
    """Sutton and Barto's Figure 8.2: about 25, 5 and 3 episodes with 0, 5 and 50 planning steps."""
    maze = make("DynaMaze", max_episode_steps=-1)
    episodes_needed = []
    for planning_steps in (0, 5, 50):
        settings = {"planning_steps": planning_steps, "alpha": 0.1, "epsilon": 0.1}
        experiment = run_experiment(maze, smdp_dyna, episodes=40, n_jobs=1, **settings)
        episodes_needed.append(1 + np.argmax(experiment.curves()["smdp_dyna"].mean < 25))
    assert episodes_needed == pytest.approx([25, 5, 3], rel=0.25)


@pytest.mark.parametrize("primitives", [True, False])
def test_values_and_models_converge_in_a_stochastic_world_with_a_time_limit(primitives):
    env = random_wrapped(1, 3, primitives=primitives)
    run = smdp_dyna(env, 1, steps=500_000, seed=0, epsilon=1)
    assert gap(run.q, solve(env).q) < 0.03
    for learned, exact in zip(run.models, option_models(env), strict=True):
        assert learned.states.tolist() == exact.states.tolist()
        assert abs(learned.transition - exact.transition).max() < 0.03
        assert learned.reward == pytest.approx(exact.reward, abs=0.04)
        assert learned.duration == pytest.approx(exact.duration, rel=0.05)


@pytest.mark.parametrize(("source", "seed"), [(stepped, 0), (opaque, 4)])
def test_without_a_model(source, seed):
    env = random_task(seed)
    run = smdp_dyna(source(env), steps=8000, seed=0, epsilon=1)
    assert gap(run.q[:2, : env.action_space.n], solve(env).q[:2]) < 0.1


def test_hallway_options_alone_under_a_short_limit():
    env = OptionWrapper(make("FourRooms", max_episode_steps=50), hallway_options, primitives=False)
    assert smdp_dyna(env, steps=200_000, seed=0).values[0] == pytest.approx(0.551, abs=0.01)


def test_an_option_that_stops_at_the_limit_where_no_decision_is_ever_made():
    world = make("GridWorld", layout=["SS.G"], gamma=0.5, max_episode_steps=2)
    run = smdp_dyna(OptionWrapper(world, [macro([1, 1])], primitives=False), steps=200, seed=0)
    assert run.q[0, 0] == pytest.approx(0.25)


def test_a_resumed_run_keeps_its_model_unless_the_env_has_changed():
    first = smdp_dyna("FourRooms", steps=50_000, seed=0)
    same = smdp_dyna("FourRooms", 10_000, steps=10, seed=0, resume=first)
    assert same.arrays["n_tries"].sum() == 50_010
    assert same.values[0] == pytest.approx(first.values[0], abs=1e-3)

    moved = make("FourRooms", goal=(11, 1))
    after = smdp_dyna(moved, steps=50_000, seed=0, resume=first)
    assert evaluate(moved, after)[0] > 0.97 * solve(moved).start_value


@pytest.mark.parametrize("name", ["outcome_row", "outcome_next_state"])
def test_a_model_that_points_outside_the_env_is_refused(name):
    run = smdp_dyna(corridor(), steps=50, seed=0)
    run.arrays[name][0] = 999
    with pytest.raises(ValueError, match="other states"):
        smdp_dyna(corridor(), steps=1, resume=run)


def test_limits(monkeypatch):
    with pytest.raises(ValueError, match="planning_steps"):
        smdp_dyna(corridor(), -1, steps=1)
    monkeypatch.setattr(counted_model, "MAX_OUTCOMES", 5)
    with pytest.raises(ValueError, match="limit of 10,000,000 outcomes"):
        smdp_dyna("FourRooms", steps=1000)


def test_a_stored_run_opens_with_its_model_and_goes_on():
    env = OptionWrapper(make("GridWorld", layout=["S...G"], gamma=0.5), [macro([1, 1])])
    run = load(Path(__file__).parent / "saved/v2-dyna.npz", env)
    assert run.models[4].transition[0, 2] == pytest.approx(0.5**2)
    resumed = smdp_dyna(env, steps=100, seed=0, resume=run)
    assert resumed.steps == 1100 and resumed.values[0] == pytest.approx(0.5**3)
