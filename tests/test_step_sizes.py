"""The default step sizes, which adapt to each value, and schedules over the budget."""

import numpy as np
import pytest
from worlds import make

from gym_options import (
    FiniteMDP,
    FiniteMDPEnv,
    evaluate,
    intra_option_q_learning,
    option_critic,
    smdp_dyna,
    smdp_q_learning,
    smdp_sarsa,
    solve,
)

Q_LEARNERS = [smdp_q_learning, intra_option_q_learning]


def one_step(*outcomes):
    return FiniteMDPEnv(FiniteMDP.from_rules("A", {"A": {"go": outcomes}}, terminal="end"), 1)


@pytest.mark.parametrize("learner", Q_LEARNERS)
@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "TaxiOptions", "Gridworld687"])
def test_the_defaults_converge(learner, name):
    gamma = 0.99 if name == "FrozenLake8x8-v1" else None
    plan, run = solve(name, gamma=gamma), learner(name, steps=2e6, seed=0, gamma=gamma)
    assert plan.task.mdp.initial @ evaluate(name, run, gamma=gamma) > 0.99 * plan.start_value


@pytest.mark.parametrize("learner", Q_LEARNERS)
def test_landmark_options_find_the_shortest_patrol(learner):
    env = make("OfficeOptions", task="patrol")
    start, _ = env.reset()
    for seed in range(5):
        assert evaluate(env, learner(env, steps=20_000, seed=seed))[start] == pytest.approx(0.9**29)


@pytest.mark.parametrize("learner", [*Q_LEARNERS, smdp_sarsa])
def test_a_sure_reward_is_learned_at_once_and_a_noisy_one_is_averaged(learner):
    assert learner(one_step((1, "end", 7)), steps=1).q[0, 0] == 7
    lottery = one_step((0.1, "end", 10), (0.9, "end", 0))
    run = learner(lottery, steps=200_000, seed=0)
    assert run.q[0, 0] == pytest.approx(1, abs=0.1)
    # A step of 1 would give 0 or 10, whether or not the earlier run had step sizes of its own.
    assert learner(lottery, steps=1, resume=run).q[0, 0] == pytest.approx(1, abs=0.3)
    given = learner(lottery, steps=200_000, seed=0, alpha=(0.01, 0))
    assert 0.5 < learner(lottery, steps=1, resume=given).q[0, 0] < 2.5


def test_a_warm_up_finds_the_shorter_of_two_routes():
    # Five of these seeds keep to a longer route if ε starts at 0.3.
    plan = solve("Rooms")
    for seed in range(1000, 1010):
        run = smdp_q_learning("Rooms", steps=2e6, seed=seed)
        assert plan.task.mdp.initial @ evaluate("Rooms", run) == pytest.approx(plan.start_value)


def test_a_long_run_still_follows_a_goal_that_moves():
    before = smdp_q_learning("FourRooms", steps=1e6, seed=2)
    after = smdp_q_learning(make("FourRooms", goal=(11, 1)), episodes=1000, seed=2, resume=before)
    assert after.episodes.length[-100:].mean() < 30


@pytest.mark.parametrize("budget", [{"steps": 4}, {"episodes": 4}, {"steps": 40, "episodes": 4}])
def test_a_pair_goes_linearly_over_each_budget(budget):
    env = one_step((1, "end", 1))
    left = np.prod(1 - np.array([0.8, 0.6, 0.4, 0.2]))
    run = smdp_q_learning(env, alpha=(0.8, 0), **budget)
    assert run.q[0, 0] == pytest.approx(1 - left)
    again = smdp_q_learning(env, alpha=(0.8, 0), resume=run, **budget)
    assert again.q[0, 0] == pytest.approx(1 - left**2)


def test_options_are_ahead_early_and_no_worse_at_the_end():
    flat, options = (
        np.mean([smdp_q_learning(env, episodes=300, seed=x).episodes.length for x in range(30)], 0)
        for env in (make("FourRooms"), make("FourRoomsOptions"))
    )
    assert options[:10].mean() < flat[:10].mean() / 2
    assert options[-30:].mean() < 1.05 * flat[-30:].mean() < 37


@pytest.mark.parametrize("learner", [smdp_dyna, option_critic])
def test_a_learner_with_no_adaptive_step_sizes_refuses_to_use_them(learner):
    with pytest.raises(ValueError, match="alpha cannot be None"):
        learner("FourRooms", steps=10, alpha=None)
