from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import TaxiEnv
from learning_checks import gap, settling
from worlds import (
    hide_model,
    make,
    random_env,
    random_options,
    random_wrapped,
    three_states,
)

from gym_options import (
    FiniteMDP,
    FiniteMDPEnv,
    NoModelError,
    Option,
    OptionWrapper,
    evaluate,
    hallway_options,
    intra_option_model_learning,
    intra_option_q_learning,
    option_critic,
    option_models,
    scripted,
    smdp_model_learning,
    smdp_q_learning,
    smdp_sarsa,
    solve,
    subgoal_learning,
)

Q_LEARNERS = [smdp_q_learning, intra_option_q_learning]
MODEL_LEARNERS = [smdp_model_learning, intra_option_model_learning]


def four_rooms():
    return make("FourRoomsOptions", gamma=0.9, start=[], max_episode_steps=25)


@pytest.mark.parametrize("learner", Q_LEARNERS)
@pytest.mark.parametrize(
    "build",
    [four_rooms, partial(random_wrapped, 0, 4), partial(random_wrapped, 1, 3, primitives=False)],
)
def test_q_learners_converge_under_frequent_truncation(learner, build):
    steps = 6e6 if learner is smdp_q_learning else 2e6
    run = learner(build(), steps=steps, seed=0, epsilon=1, alpha=settling(0.1, 2e-4, steps))
    assert gap(run.q, solve(build()).q) < 0.03


@pytest.mark.parametrize("trace_decay", [0, 0.7])
@pytest.mark.parametrize("build", [four_rooms, partial(random_wrapped, 2, 5)])
def test_sarsa_converges_to_the_values_of_its_own_policy(trace_decay, build):
    env = build()
    steps = 6e6 if build is four_rooms else 2e6
    alpha = settling(0.05, 2e-4, steps)
    run = smdp_sarsa(env, trace_decay=trace_decay, steps=steps, seed=0, epsilon=1, alpha=alpha)
    uniform = np.isfinite(run.q) / np.isfinite(run.q).sum(axis=1, keepdims=True)
    assert (np.where(uniform > 0, run.q, 0) * uniform).sum(axis=1) == pytest.approx(
        evaluate(env, uniform), abs=0.02
    )
    greedy = smdp_sarsa(env, trace_decay=trace_decay, steps=1e6, seed=0)
    assert evaluate(env, greedy) == pytest.approx(solve(env).values, abs=0.1)


@pytest.mark.parametrize("learner", Q_LEARNERS)
def test_values_where_an_option_runs_but_cannot_start(learner):
    env, drifting = random_wrapped(0, 4), random_options(0)[0]
    anywhere = OptionWrapper(env.env, [Option(drifting.policy, drifting.termination)])
    run = learner(env, steps=2e6, seed=0, epsilon=1, alpha=settling(0.1, 2e-4, 2e6))
    assert np.isinf(run.q[1, 3]) and run.q_running[:, 3] == pytest.approx(
        solve(anywhere).q[:, 3], abs=0.03
    )


@pytest.mark.parametrize("learner", MODEL_LEARNERS)
@pytest.mark.parametrize("build", [four_rooms, partial(random_wrapped, 0, 4)])
def test_model_learners_converge(learner, build):
    steps = 4e6 if build is four_rooms else 2e6
    run = learner(build(), steps=steps, seed=0, alpha=settling(0.1, 3e-4, steps))
    for learned, exact in zip(run.models, option_models(build()), strict=True):
        assert learned.states.tolist() == exact.states.tolist()
        assert abs(learned.transition - exact.transition).max() < 0.05
        assert learned.reward == pytest.approx(exact.reward, abs=0.06)
        assert learned.duration == pytest.approx(exact.duration, rel=0.08)


def test_subgoal_learning_finds_the_hallway_options():
    env = make("FourRooms", gamma=0.9, goal=[])
    planned = hallway_options(env)
    run = subgoal_learning(env, [*planned, 0], steps=5e6, seed=0, alpha=settling(0.1, 5e-4, 5e6))
    assert run.q[0, 0].max() == pytest.approx(0.299515, abs=0.01)
    learned, exact = (option_models(OptionWrapper(env, x))[4:] for x in (run.options[:8], planned))
    for mine, theirs in zip(learned, exact, strict=True):
        assert abs(mine.transition - theirs.transition).max() < 0.03
    assert run.options[8].can_start(103)


@pytest.mark.parametrize(
    "build", [partial(make, "FourRooms"), partial(random_env, 0), partial(make, "TicTacToe")]
)
def test_option_critic_nears_the_optimum(build):
    env = build()
    run = option_critic(env, steps=5e5, seed=0)
    assert env.unwrapped.mdp.initial @ evaluate(env, run) == pytest.approx(
        solve(env).start_value, abs=0.03
    )
    assert OptionWrapper(env, run.options).action_space.n == env.action_space.n + 4


@pytest.mark.parametrize("seed", range(3))
def test_option_critic_recovers_after_the_goal_moves(seed):
    moved = make("FourRooms", goal=(11, 1))
    before = option_critic(make("FourRooms"), episodes=1000, seed=seed)
    after = option_critic(moved, episodes=1000, seed=seed, resume=before)
    assert evaluate(moved, before)[0] < 0.1 and after.episodes.final_mean("length") < 30


@pytest.mark.parametrize("learner", Q_LEARNERS)
def test_acting_with_interruption_beats_the_options_alone(learner):
    env = OptionWrapper(make("FourRooms", gamma=0.9, start=[]), hallway_options, primitives=False)
    run = learner(env, steps=5e6, seed=0, interrupt=True, epsilon=0.3, alpha=(0.1, 0))
    assert run.values[0] > 1.25 * 0.022507


@pytest.mark.parametrize("learner", [*Q_LEARNERS, smdp_sarsa])
def test_without_a_model_the_same_rules_step_the_env(learner):
    env = three_states()
    hidden = OptionWrapper(hide_model(env.env), env.options)
    run = learner(hidden, steps=6000, seed=0, epsilon=(1, 0))
    assert run.q[0] == pytest.approx([0.375, 0.25, 0.25], abs=0.05)
    assert np.isinf(run.q[2, 2]) and run.predict(0)[0] == 0


def test_the_other_learners_step_too():
    env = three_states()
    hidden = OptionWrapper(hide_model(env.env), env.options)
    for learner in MODEL_LEARNERS:
        assert learner(hidden, steps=2000, seed=0).models[2].transition[0, 2] == pytest.approx(0.25)
    assert subgoal_learning(hidden, [2], steps=2000, seed=0).q[0, 0, 1] == pytest.approx(0.25)
    assert option_critic(hidden.env, steps=3000, seed=0).predict(0)[0] == 0


def test_a_reward_wrapper_is_learned_from_and_scripts_are_opaque():
    def to_two(state):
        while state != 2:
            state = yield 1

    inner = gym.wrappers.TransformReward(three_states().env, lambda reward: 2 * reward)
    env = OptionWrapper(inner, [scripted(to_two, initiation={0, 1})])
    assert smdp_q_learning(env, steps=3000, seed=0, epsilon=1).q[0] == pytest.approx(
        [0.75, 0.5, 0.5]
    )
    with pytest.raises(NoModelError, match="see inside"):
        intra_option_q_learning(env, steps=10)


@pytest.mark.parametrize("wrap", [lambda env: env, hide_model])
@pytest.mark.parametrize("learner", [*Q_LEARNERS, smdp_sarsa, option_critic])
def test_masks_hold_in_choices_and_targets(learner, wrap):
    rules = {"A": {"on": [(1, "B", 0)], "other": [(1, "B", 0)]}, "B": {"on": [(1, "end", -1)]}}
    env = wrap(FiniteMDPEnv(FiniteMDP.from_rules("A", rules.get), gamma=1))
    run = learner(env, steps=4000, seed=0, initial_q=5, epsilon=0.5)
    assert run.q[0].max() == pytest.approx(-1, abs=0.01) and run.q[1, 1] == -np.inf


def test_other_discrete_envs():
    assert (
        smdp_q_learning(
            "Blackjack-v1", gamma=1, steps=20_000, seed=0, alpha=0.05, epsilon=1
        ).predict((20, 10, 0))[0]
        == 0
    )
    fickle = gym.wrappers.TimeLimit(TaxiEnv(fickle_passenger=True), 200)
    assert (
        smdp_q_learning(fickle, gamma=0.9, episodes=3, seed=0).episodes.total_reward.min() >= -200
    )
    with pytest.raises(ValueError, match="discrete observations"):
        smdp_q_learning("CartPole-v1", gamma=0.9, steps=10)


def test_at_gamma_one_learned_policies_still_arrive():
    env = make("GridWorld", layout=["S..", "..G"], gamma=1)
    assert evaluate(env, smdp_q_learning(env, steps=100_000, alpha=0.5, seed=0))[0] == 1
    options = subgoal_learning(env, [3], steps=500_000, alpha=0.5, seed=0).options
    assert option_models(OptionWrapper(env, options))[4].duration.max() == 3
