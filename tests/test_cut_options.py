"""What the learners make of options that a time limit or `max_option_steps` stops."""

import gymnasium as gym
import numpy as np
import pytest
from learning_checks import gap, opaque, random_task, settling, stepped
from worlds import hide_model, make

from gym_options import (
    FiniteMDP,
    FiniteMDPEnv,
    NoModelError,
    Option,
    OptionWrapper,
    evaluate,
    hallway_options,
    intra_option_q_learning,
    macro,
    option_models,
    scripted,
    smdp_model_learning,
    smdp_q_learning,
    smdp_sarsa,
    solve,
)


def modelled(env):
    return env


SOURCES = [modelled, stepped, opaque]


@pytest.mark.parametrize("source", SOURCES)
def test_hallway_options_alone_under_a_short_limit(source):
    env = OptionWrapper(make("FourRooms", max_episode_steps=50), hallway_options, primitives=False)
    steps = 2e6 if source is modelled else 1e5
    run = smdp_q_learning(source(env), steps=steps, seed=0, epsilon=0.3, alpha=(0.5, 0))
    assert solve(env).start_value == pytest.approx(0.551, abs=1e-3)
    assert run.values[0] == pytest.approx(0.551, abs=0.01 if source is modelled else 0.04)


@pytest.mark.parametrize("source", [*SOURCES, lambda env: hide_model(env)])
def test_a_macro_that_is_always_cut(source):
    world = make("GridWorld", layout=["....G"], gamma=0.9, max_episode_steps=3)
    env = source(OptionWrapper(world, [macro([1] * 4)], primitives=False))
    settings = {"steps": 600, "seed": 0, "alpha": 0.5}
    for learner in (smdp_q_learning, smdp_sarsa):
        run = learner(env, **settings)
        assert run.q[:4, 0] == pytest.approx([0.729, 0.81, 0.9, 1], abs=1e-4)
        assert set(run.episodes.total_reward[~run.episodes.terminated]) == {0}
    model = smdp_model_learning(env, **settings).models[0]
    assert (model.reward[0], model.duration[0]) == pytest.approx((0.729, 4), abs=1e-4)


@pytest.mark.parametrize("learner", [smdp_q_learning, smdp_sarsa])
def test_an_option_that_stops_at_the_limit_where_no_decision_is_ever_made(learner):
    # From state 0 the macro stops in state 2, which only the run from state 1 ever leaves.
    world = make("GridWorld", layout=["SS.G"], gamma=0.5, max_episode_steps=2)
    run = learner(OptionWrapper(world, [macro([1, 1])], primitives=False), steps=2000, seed=0)
    assert run.q[0, 0] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("source", "seed"),
    [
        *((modelled, seed) for seed in range(6)),
        (stepped, 0),
        (opaque, 4),
    ],
)
def test_random_tasks_under_short_limits(source, seed):
    env = random_task(seed)
    n_actions = env.action_space.n
    steps, last_alpha, tolerance = (1e6, 2e-4, 0.03) if source is modelled else (3e4, 5e-4, 0.12)
    settings = {
        "steps": steps,
        "seed": seed,
        "epsilon": 1,
        "alpha": settling(0.1, last_alpha, steps),
    }

    exact = solve(env).q
    assert gap(smdp_q_learning(source(env), **settings).q[:2, :n_actions], exact[:2]) < tolerance

    is_available = np.isfinite(exact)
    uniform = is_available / is_available.sum(axis=1, keepdims=True)
    q = smdp_sarsa(source(env), trace_decay=0.5, **settings).q[:, :n_actions]
    values = (np.where(is_available, q, 0) * uniform).sum(axis=1)
    assert values[:2] == pytest.approx(evaluate(env, uniform)[:2], abs=tolerance)

    models = smdp_model_learning(source(env), **settings).models
    for learned, model in zip(models, option_models(env), strict=False):
        for state in set(model.states) & {0, 1}:
            mine, row = learned.states.searchsorted(state), model.states.searchsorted(state)
            assert learned.reward[mine] == pytest.approx(model.reward[row], abs=tolerance)
            assert abs(learned.transition[[mine]] - model.transition[[row]]).max() < tolerance


def waiting_room(chance_to_end, limit):
    """Every step pays −1. From the door, state 0, it leads to the room, and stays there."""
    rules = {
        "door": {0: [(1, "room", -1)]},
        "room": {0: [(1 - chance_to_end, "room", -1), (chance_to_end, "end", -1)]},
    }
    return gym.wrappers.TimeLimit(FiniteMDPEnv(FiniteMDP.from_rules("door", rules.get), 1), limit)


def test_cut_runs_of_a_script_are_not_skipped():
    def short_or_long(state):
        for _ in range(lengths.choice([1, 6])):
            yield 0

    lengths = np.random.default_rng(0)
    env = OptionWrapper(waiting_room(0, 10), [scripted(short_or_long)], primitives=False)
    for outer in (env, hide_model(env)):
        run = smdp_model_learning(outer, steps=20_000, seed=0, alpha=settling(0.1, 1e-3, 20_000))
        # The runs that finish in time last under 3 steps on average.
        assert run.models[0].duration[1] == pytest.approx(3.5, abs=0.25)


@pytest.mark.parametrize("source", SOURCES)
def test_an_option_that_mostly_outlasts_the_limit_and_cannot_start_where_it_is_cut(source):
    env = OptionWrapper(waiting_room(0.1, 5), [Option(0, 0.0, {0})], primitives=False)
    run = smdp_q_learning(source(env), steps=15_000, seed=0, alpha=settling(0.1, 1e-3, 15_000))
    assert run.q[0, 0] == pytest.approx(-11, abs=1)


def test_a_step_limit_that_is_too_large_for_the_tables():
    # The option runs into a wall until it is stopped, and then the way to the goal is short.
    world = make("GridWorld", layout=["G" + "S" + "." * 300], gamma=0.99, max_episode_steps=-1)
    options = [Option(0, 0.0, {1}), macro([3])]
    env = OptionWrapper(hide_model(world), options, primitives=False, max_option_steps=100)
    run = smdp_q_learning(env, steps=3000, seed=0, alpha=1, epsilon=1)
    assert run.q[1] == pytest.approx([0.99**100, 1])
    with pytest.raises(NoModelError, match="max_option_steps=100"):
        intra_option_q_learning(env, steps=3000, seed=0, epsilon=1)
