from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from worlds import make

from gym_options import evaluate, finite_horizon, load, save, smdp_q_learning, solve
from gym_options.learning.self_play import self_play

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


@pytest.fixture(scope="module")
def agent():
    return self_play("TicTacToe", steps=200_000, seed=0)


def worst_result(agent, moves_first):
    """Over every line of play, by rules that are written out here."""

    @cache
    def worst(board, is_agents_turn):
        for mark in (1, -1):
            if any(all(board[cell] == mark for cell in line) for line in LINES):
                return mark
        free = [cell for cell in range(9) if not board[cell]]
        if not free:
            return 0
        cells = [agent.predict(np.array(board))[0]] if is_agents_turn else free
        assert set(cells) <= set(free)
        mark = 1 if is_agents_turn else -1
        return min(worst((*board[:x], mark, *board[x + 1 :]), not is_agents_turn) for x in cells)

    return worst((0,) * 9, moves_first)


@pytest.mark.parametrize("moves_first", [True, False])
def test_no_line_of_play_beats_it(agent, moves_first):
    assert worst_result(agent, moves_first) == 0


def test_it_knows_only_what_it_has_played():
    novice = self_play("TicTacToe", steps=501, seed=0)
    assert novice.steps == novice.arrays["visits"].sum() == 501
    assert worst_result(novice, moves_first=False) == -1
    assert np.array_equal(novice.q, self_play("TicTacToe", steps=501, seed=0).q)


def test_games_are_logged_with_their_results_for_x(agent):
    games = agent.episodes
    assert np.array_equal(games.end_step, games.length.cumsum())
    assert set(games.total_reward[games.length % 2 == 0]) == {-1}
    assert set(games.total_reward[games.length == 9]) == {0, 1}


def test_it_takes_its_chances_against_a_weak_opponent(agent):
    env = make("TicTacToe", player="random")
    score = env.unwrapped.mdp.initial @ evaluate(env, agent)
    assert score > 0.98 * (191 / 192 + 874 / 945) / 2


def test_its_values_are_discounted_as_the_envs_are():
    env = make("TicTacToe", gamma=0.5, observation="index")
    first = self_play(env, steps=100_000, seed=0)
    agent = self_play(env, steps=150_000, seed=0, resume=first)
    assert (first.steps, agent.steps) == (100_000, 250_000)
    assert agent.arrays["visits"].sum() == agent.steps
    games = agent.episodes
    # X wins in five steps with its third move, and loses in six after its third.
    assert set(games.discounted_reward[games.length <= 6]) == {0.5**2, -(0.5**2)}
    env.unwrapped.opponent = agent
    assert np.array_equal(agent.q, solve(env).q)


def test_it_refuses_other_games():
    for env, message in [
        ("FourRooms", "not GridWorld"),
        ("TicTacToeOptions", "without options"),
        (gym.wrappers.ClipReward(make("TicTacToe"), 0, 1), "ClipReward"),
    ]:
        with pytest.raises(ValueError, match=message):
            self_play(env, steps=10)


def test_a_saved_agent_loads_against_any_opponent(agent, tmp_path):
    path = tmp_path / "agent.npz"
    own = make("TicTacToe", opponent="minimax", error_rate=0.1)
    other = make("TicTacToe", opponent=lambda board: board.tolist().index(0), player="o")
    for saved in (agent, smdp_q_learning(own, steps=100), finite_horizon(own, 2), solve(own)):
        save(path, saved, other)
        loaded = load(path, make("TicTacToe", opponent=agent))
        assert type(loaded) is type(saved) and np.array_equal(loaded.policy, saved.policy)
    assert loaded.start_value == pytest.approx(saved.start_value) and np.allclose(loaded.q, saved.q)
    for wrong in ("TicTacToeOptions", "FourRooms"):
        with pytest.raises(ValueError, match="different world"):
            load(path, wrong)
    with pytest.raises(ValueError, match="not of this env"):
        save(path, solve("FourRooms"), own)
