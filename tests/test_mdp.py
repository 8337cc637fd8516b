import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from worlds import make

from gym_options import FiniteMDP, FiniteMDPEnv, NoModelError, evaluate, solve


def values(mdp, gamma=0.9):
    return solve(FiniteMDPEnv(mdp, gamma), tolerance=1e-10).values


def two_states(second):
    rules = {"A": {"a": [(1, "B", 2)]}, "B": {"a": [(1, "end", 10)], "b": second}}
    return FiniteMDPEnv(FiniteMDP.from_rules("A", rules.get), gamma=0.5)


def test_the_small_worked_examples():
    env, mixed = two_states([(1, "end", -20)]), [[1, 0], [0.8, 0.2], [1, 0]]
    assert evaluate(env, [0, 0, 0]) == pytest.approx([7, 10, 0])
    assert evaluate(env, mixed) == pytest.approx([4, 4, 0])
    assert evaluate(two_states([(0.6, "end", -20), (0.4, "end", 50)]), mixed) == pytest.approx(
        [6.8, 9.6, 0]
    )
    assert env.action_names == ("a", "b") and env.mdp.state_named("B") == 1


def test_a_die_advances_to_each_of_the_next_four():
    def roll(square):
        return {"roll": [(0.25, square + n, 0) for n in (1, 2, 3, 4)]} if square < 10 else None

    env = FiniteMDPEnv(FiniteMDP.from_rules(0, roll))
    assert [(p, env.mdp.labels[s]) for p, s, _, _ in env.P[0][0]] == [
        (0.25, n) for n in (1, 2, 3, 4)
    ]


def test_an_action_that_does_not_exist_takes_one_that_does():
    env = two_states([(1, "end", -20)])
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 0]
    state, reward, _, _, info = env.step(1)
    assert (state, reward, info["illegal_move"]) == (1, 2, True)
    assert solve(env).q[0].tolist() == [7, -np.inf]
    assert evaluate(env, [1, 0, 0])[0] == 7


def test_rules_are_not_followed_past_an_ending():
    mdp = FiniteMDP.from_rules(0, lambda n: {"on": [(1, n + 1, 1, n == 4)]})
    assert values(mdp, gamma=1).tolist() == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize("terminal", [0, {0}, [0], range(1), lambda n: n <= 0])
def test_the_rules_are_not_asked_about_terminal_states(terminal):
    mdp = FiniteMDP.from_rules(3, lambda n: {"take": [(1, n - 1, 6 / n)]}, terminal=terminal)
    assert values(mdp, gamma=1).tolist() == [11, 9, 6, 0]


def test_with_terminal_any_other_state_without_actions_is_an_error():
    rules = {"A": {"a": [(1, "B", 2)]}, "B": {"a": [(1, "won", 1)], "b": [(1, "lsot", 0)]}}
    assert FiniteMDP.from_rules("A", rules).terminal.tolist() == [False, False, True, True]
    for outcomes in (rules, rules.get):
        with pytest.raises(ValueError, match=r"\('B'\)\['b'\] leads to 'lsot', .* mean 'lost'"):
            FiniteMDP.from_rules("A", outcomes, terminal={"won", "lost"})
    with pytest.raises(ValueError, match="leads to 'won'"):
        FiniteMDP.from_rules("A", rules, terminal=set())
    with pytest.raises(ValueError, match="initial holds 'a'"):
        FiniteMDP.from_rules("a", rules, terminal="won")
    with pytest.raises(ValueError, match="A tuple is one state"):
        FiniteMDP.from_rules("A", rules, terminal=("won", "lsot"))


def test_a_terminal_state_that_cannot_be_reached_is_named():
    def ring(cell):
        return {"on": [(1, (0, (cell[1] + 1) % 3), 1)]}

    assert FiniteMDP.from_rules((0, 0), ring, terminal=(0, 2)).terminal.tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match=r"terminal holds \(2, 0\), which no episode"):
        FiniteMDP.from_rules((0, 0), ring, terminal={(2, 0)})
    with pytest.warns(UserWarning, match=r"terminal holds \(2, 0\)"):
        FiniteMDP.from_rules((0, 0), ring, terminal={(0, 2), (2, 0)})


def test_bad_rules():
    with pytest.raises(ValueError, match="max_states=100"):
        FiniteMDP.from_rules(0, lambda n: {"on": [(1, n + 1, 0)]}, max_states=100)
    with pytest.raises(ValueError, match=r"outcomes\('A'\)\['go'\] sums to 0.5"):
        FiniteMDP.from_rules("A", lambda _: {"go": [(0.5, "A", 0)]})
    with pytest.raises(ValueError, match="hashable"):
        FiniteMDP.from_rules("A", lambda _: {"go": [(1, ["A"], 0)]})


@pytest.mark.parametrize(
    ("name", "value"),
    [("FrozenLake-v1", 0.542026), ("Taxi-v4", 6.327464), ("CliffWalking-v1", -12.247898)],
)
def test_toy_text_values(name, value):
    name = name if name in gym.registry else name.replace("v4", "v3")
    assert solve(name, gamma=0.99).start_value == pytest.approx(value, abs=2e-6)


def test_repeated_successors_keep_their_own_rewards():
    env = gym.make("CliffWalking-v1", is_slippery=True)
    table, expected = env.unwrapped.P, np.zeros(48)
    for _ in range(400):
        q = [
            [
                sum(p * (r + 0.9 * expected[n] * (not end)) for p, n, r, end in table[s][a])
                for a in range(4)
            ]
            for s in range(48)
        ]
        expected = np.max(q, axis=1)
    assert solve(env, gamma=0.9).values == pytest.approx(expected, abs=1e-5)


def test_reading_a_model_leaves_the_env_alone_and_sees_edits():
    env, twin = gym.make("FrozenLake-v1"), gym.make("FrozenLake-v1")
    env.reset(seed=1), twin.reset(seed=1)
    before = solve(env, gamma=0.9).start_value
    assert [env.step(1)[0] for _ in range(5)] == [twin.step(1)[0] for _ in range(5)]
    for choices in env.unwrapped.P.values():
        choices.update({a: [(p, s, 2 * r, end) for p, s, r, end in x] for a, x in choices.items()})
    assert solve(env, gamma=0.9).start_value == pytest.approx(2 * before, abs=1e-5)


def test_a_model_that_the_env_contradicts_is_refused():
    class NeverSlips(FrozenLakeEnv):
        def step(self, action):
            _, self.s, reward, terminated = self.P[self.s][action][-2:][0]
            return self.s, reward, terminated, False, {}

    class PaysMore(FrozenLakeEnv):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, reward - 1, *rest

    for env in (NeverSlips(), PaysMore()):
        with pytest.raises(NoModelError, match=rf"cannot see what {type(env).__name__}\.step"):
            FiniteMDP.from_env(env)
    with pytest.raises(NoModelError, match="fickle"):
        FiniteMDP.from_env(gym.envs.toy_text.TaxiEnv(fickle_passenger=True))
    with pytest.raises(NoModelError, match="CartPoleEnv has no model"):
        FiniteMDP.from_env(gym.make("CartPole-v1"))


def test_course_code_runs_on_our_table():
    table, value = make("DynaMaze").unwrapped.P, [0.0] * 47
    for _ in range(30):
        value = [
            max(sum(p * (r + 0.95 * value[n]) for p, n, r, _ in x) for x in table[s].values())
            for s in table
        ]
    assert value[make("DynaMaze").unwrapped.state_at(2, 0)] == pytest.approx(0.513342, abs=1e-6)
