import pickle

import gymnasium as gym
import numpy as np
import pytest
from worlds import corridor, make

from gym_options import Option, OptionWrapper, macro, scripted, sequence, subgoal_option, timeout

RIGHT, LEFT = 1, 3


def run(option, length=12, **arguments):
    env = OptionWrapper(corridor(length), [option], **arguments)
    env.reset(seed=0)
    state, _, _, _, info = env.step(4)
    return state, info


def test_termination_is_tested_on_arrival_only():
    assert run(Option(RIGHT, 1.0))[0] == 1
    assert run(Option(RIGHT, {0, 3}))[0] == 3
    assert run(Option([RIGHT] * 12, np.arange(12) == 5))[0] == 5
    assert run(Option(lambda _: np.int64(RIGHT), lambda s: np.bool_(s == 2)))[0] == 2


def test_a_constant_termination_gives_a_geometric_duration():
    env = OptionWrapper(corridor(max_episode_steps=-1), [Option(LEFT, 0.25)])
    env.reset(seed=0)
    assert np.mean([env.step(4)[4]["steps"] for _ in range(4000)]) == pytest.approx(4, abs=0.2)


def test_a_parent_tests_its_termination_only_when_its_child_ends():
    assert run(Option(macro([RIGHT] * 3), {1, 2, 4, 6}))[0] == 6


def test_a_parent_draws_among_children_that_can_start_and_stops_with_none():
    early, never = Option(RIGHT, 1.0, {0, 1, 2}), Option(LEFT, 1.0, set())
    assert run(Option({early: 0.01, never: 0.99}, 0.0))[0] == 3
    assert run(Option(lambda _: never, 0.0))[1]["unavailable"]


def test_a_sequence_ends_early_where_a_child_cannot_start():
    two = macro([RIGHT, RIGHT])
    assert run(sequence(two, Option(RIGHT, {5}, {2}), two))[0] == 7
    assert run(sequence(two, Option(RIGHT, {5}, {3}), two))[0] == 2
    assert run(sequence(Option(RIGHT, 1.0, {1}), two))[1]["unavailable"]


def test_a_timeout_counts_primitive_steps_at_any_depth():
    assert run(timeout(Option(sequence(macro([RIGHT] * 3)), 0.0), 5))[0] == 5
    assert run(sequence(timeout(Option(RIGHT, 0.0), 2), macro([RIGHT])))[0] == 3


def test_a_script_is_sent_each_observation():
    seen = []

    def there_and_back(state):
        while state < 3:
            seen.append(state)
            state = yield RIGHT
        yield LEFT

    assert run(scripted(there_and_back))[0] == 2 and seen == [0, 1, 2]
    assert run(sequence(scripted(there_and_back), macro([LEFT])))[0] == 1


def test_traits():
    table, coin = Option([1, 1], {1}), Option([[0.5, 0.5], [1, 0]], 0.5)
    assert table.traits() == (True, True, True) and coin.traits() == (True, False, False)
    assert not macro([1, 1]).is_markov and macro([1]).is_markov
    assert timeout(coin, 2).traits() == (False, False, False)
    assert Option(table, 1.0).traits() == (False, True, True)
    function = Option(lambda _: 1, lambda s: s / 2)
    assert function.traits() == (None, None, None)
    assert function.traits([0, 1, 2]) == (True, True, False)


def test_options_are_immutable_and_picklable():
    env = make("FourRooms")
    option = timeout(sequence(subgoal_option(env, 25), macro([1])), 40)
    assert pickle.loads(pickle.dumps(option)).begin(0) == option.begin(0)
    with pytest.raises(AttributeError, match="immutable"):
        option.name = "other"
    table = np.full(12, RIGHT)
    built = Option(table, {3})
    table[:] = LEFT
    assert run(built)[0] == 3


def nested(depth):
    return sequence(nested(depth - 1)) if depth else macro([RIGHT])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: macro([]), "at least one action"),
        (lambda: macro([4]), "gives 4, which is no action"),
        (lambda: timeout(macro([1]), 0), "timeout"),
        (lambda: sequence(), "one or more"),
        (lambda: scripted(lambda _: (x for x in ())), "yields no action"),
        (lambda: Option(1, float("nan"), name="mine"), "'mine'"),
        (lambda: Option(1, 1.5), "between 0 and 1"),
        (lambda: Option(1, [3, 5]), "must be a set"),
        (lambda: Option(1, {99}), "does not fit"),
        (lambda: Option(1, lambda _: float("nan"), name="mine"), "termination of 'mine' at 1"),
        (lambda: Option(1, lambda _: None, name="mine"), "termination of 'mine'"),
        (lambda: Option(lambda _: {1: 0.7}, 1.0, name="mine"), "'mine' sums to 0.7"),
        (lambda: Option(lambda _: {1: 1.5, 2: -0.5}, 1.0), "between 0 and 1"),
        (lambda: Option(lambda _: "upp", 1.0, name="mine"), "action 4: 'mine' gives 'upp'.*'up'"),
        (lambda: Option(lambda _: -1, 1.0), "no action"),
        (lambda: Option(lambda _: 1.0, 1.0), "no action"),
        (lambda: Option([1, 1], 1.0), "does not fit"),
        (lambda: Option(np.full((12, 2), 0.5), 1.0), "2 columns"),
        (lambda: Option(np.ones((12, 4)), 1.0), r"\[0\] sums to 4"),
        (lambda: Option({0: 0, 1: 1}, 1.0), "choice: probability"),
        (lambda: nested(100), "nested at most"),
    ],
)
def test_bad_options_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        run(build())


def test_the_deepest_allowed_nesting_runs():
    assert run(nested(99))[0] == 1


def test_users_exceptions_are_never_swallowed():
    def script(_):
        yield RIGHT
        raise KeyError("mine")

    def fail(*_):
        raise KeyError("mine")

    for option in (Option(fail, 1.0), Option(1, fail), Option(1, 1.0, fail), scripted(script)):
        with pytest.raises(KeyError, match="mine"):
            run(option)
    with pytest.raises(KeyError, match="mine"):
        run(macro([1, 1]), interrupt=fail)


def test_subgoal_regions_and_entries():
    env = corridor(12)
    option = subgoal_option(env, 6, region=lambda s: 2 <= s <= 8 or s == 10, entries={1})
    assert [s for s in range(12) if option.can_start(s)] == [1, 2, 3, 4, 5, 7, 8]
    assert [option.begin(s)[0][1] for s in (1, 8)] == [RIGHT, LEFT]
    assert option.resume(1, None)[0] == 1
    with pytest.raises(ValueError, match="unreachable"):
        subgoal_option(env, 6, region={1, 2})
    assert subgoal_option(env, (0, 6)).subgoal.states.tolist() == [6]


def test_a_given_policy_stops_where_it_is_undefined_or_hopeless():
    option = subgoal_option(
        corridor(12), 4, policy={0: LEFT, 1: RIGHT, 2: RIGHT, 3: RIGHT, 6: LEFT}
    )
    assert [s for s in range(12) if option.can_start(s)] == [1, 2, 3]
    car = gym.make("MountainCar-v0")
    env = OptionWrapper(car, [subgoal_option(car, lambda x: x[1] > 0.005, policy=2)], gamma=1)
    env.reset(seed=0)
    observation, *_, info = env.step(3)
    assert observation[1] > 0.005 and info["action_mask"][3] == 0


def test_a_reward_respecting_option_goes_round_a_penalty():
    env = make("GridWorld", layout=["S~.", "..."], legend={"~": -5})
    assert subgoal_option(env, 2).begin(0)[0][1] == RIGHT
    assert subgoal_option(env, 2, reward_respecting=True).begin(0)[0][1] == 2
    assert subgoal_option(env, 2, reward_respecting=True, bonus=1000).begin(0)[0][1] == RIGHT
