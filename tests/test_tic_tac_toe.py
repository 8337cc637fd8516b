from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from worlds import make

from gym_options import NoModelError, evaluate, option_models, solve
from gym_options.envs.tic_tac_toe import rules, tactics

EMPTY = (0,) * 9


def children(board):
    mark = 1 if sum(board) == 0 else -1
    return {
        int(c): tuple(rules.play(board, c, mark).tolist())
        for c in np.flatnonzero(rules.legal_moves(board))
    }


@cache
def game_graph():
    graph, queue = {}, [EMPTY]
    for board in queue:
        if board not in graph:
            graph[board] = children(board)
            queue += graph[board].values()
    return graph


def test_counts():
    graph = game_graph()
    count = cache(lambda board: sum(map(count, graph[board].values())) or 1)
    squares = [np.reshape(board, (3, 3)) for board in graph]
    classes = {min(np.rot90(x, n).tobytes() for x in (b, b.T) for n in range(4)) for b in squares}
    assert (len(graph), sum(not moves for moves in graph.values())) == (5478, 958)
    assert (len(classes), count(EMPTY)) == (765, 255_168)


def test_random_against_random():
    @cache
    def chance(board, result):
        after = game_graph()[board].values()
        return (
            sum(chance(x, result) for x in after) / len(after)
            if after
            else Fraction(int(rules.winner(board) == result))
        )

    assert [chance(EMPTY, x) for x in (1, -1, 0)] == [
        Fraction(737, 1260),
        Fraction(121, 420),
        Fraction(8, 63),
    ]
    env = make("TicTacToe")
    mask = env.unwrapped.mdp.available
    assert evaluate(env, mask / mask.sum(axis=1, keepdims=True))[0] == pytest.approx(
        737 / 1260 - 121 / 420
    )


def test_the_rules_agree_with_pettingzoo_on_every_position():
    from pettingzoo.classic.tictactoe.tictactoe import raw_env

    theirs, games = raw_env(), {EMPTY: []}
    for board, moves in game_graph().items():
        games |= {after: [*games[board], cell] for cell, after in moves.items()}
        theirs.reset()
        for cell in games[board]:
            theirs.step(cell)
        assert all(theirs.terminations.values()) == rules.is_over(board)
        assert theirs.rewards["player_1"] == rules.winner(board)
        legal = np.flatnonzero(theirs.observe(theirs.agent_selection)["action_mask"])
        assert not moves or list(moves) == legal.tolist()


def test_the_best_reward_against_random():
    values = [solve(make("TicTacToe", player=x)).start_value for x in ("x", "o", "random")]
    assert values == pytest.approx([191 / 192, 874 / 945, (191 / 192 + 874 / 945) / 2])


@pytest.mark.parametrize("player", ["x", "o"])
@pytest.mark.parametrize("opponent", ["minimax", "rules"])
def test_minimax_and_the_rules_never_lose(player, opponent):
    # Any line of play that beats them, however unlikely, would lift the optimum above 0.
    assert solve(make("TicTacToe", player=player, opponent=opponent)).start_value == 0


def test_an_error_rate_of_one_is_random_play():
    values = [
        solve(make("TicTacToe", opponent="minimax", error_rate=x)).start_value for x in (0.2, 1)
    ]
    assert 0 < values[0] < values[1] == pytest.approx(191 / 192)


def test_a_taken_cell_loses():
    env = make("TicTacToe")
    env.reset(seed=0)
    board, *_, info = env.step(4)
    assert (
        board[4] == 1 and board.sum() == 0 and not info["illegal_move"] and board.dtype == np.int8
    )
    after, reward, terminated, _, info = env.step(4)
    assert (reward, terminated, info["illegal_move"]) == (-1, True, True) and (after == board).all()


def test_an_index_is_the_rank_of_the_positions_key():
    boards, indexed = (
        make("TicTacToe", player="o"),
        make("TicTacToe", player="o", observation="index"),
    )
    board, index = boards.reset(seed=2)[0], indexed.reset(seed=2)[0]
    keys = rules.position_key(rules.positions().boards)
    assert keys[index] == 2 * 3 ** board.argmin() and (np.diff(keys) > 0).all()


def test_a_function_is_asked_at_each_move_and_the_model_is_a_snapshot():
    order = list(range(9))
    leads = set()

    # It holds no assert, which would make the search for hidden state walk all of pytest.
    def first_free(board):
        leads.add(board.sum())
        return next(cell for cell in order if board[cell] == 0)

    env = make("TicTacToe", opponent=first_free)
    assert env.reset() and env.step(4)[0].argmin() == 0
    before = env.unwrapped.mdp
    order.reverse()
    assert env.reset() and env.step(4)[0].argmin() == 8
    assert (before.outcomes.next_state != env.unwrapped.mdp.outcomes.next_state).any()
    assert solve(env).start_value == 1
    assert leads == {0, -1}


def test_a_plan_draws_against_itself():
    env = make("TicTacToe", player="random")
    env.unwrapped.opponent = plan = solve(make("TicTacToe", opponent="minimax"))
    for seed in range(6):
        board, terminated = env.reset(seed=seed)[0], False
        while not terminated:
            board, reward, terminated, *_ = env.step(plan.predict(board)[0])
        assert reward == 0


def test_a_plan_as_the_opponent_replies_as_its_predict_does():
    plan = solve(make("TicTacToe", observation="index", player="random"))
    as_table = make("TicTacToe", opponent=plan, player="o").unwrapped.mdp
    asked = make("TicTacToe", opponent=lambda x: plan.predict(x)[0], observation="index")
    assert all(map(np.array_equal, as_table.outcomes, asked.unwrapped.mdp.outcomes))


def test_a_position_is_labelled_by_its_rows():
    env = make("TicTacToe")
    board, _ = env.reset(options={"state": "XO./.X./..."})
    assert board.tolist() == [-1, 1, 0, 0, -1, 0, 0, 0, 0]
    won = rules.positions().boards[env.unwrapped.states_labelled("xxx/oo./...")]
    assert sorted(won[:, 0]) == [-1, 1] and not won.sum(axis=0).any()


def test_bad_opponents():
    with pytest.raises(ValueError, match="opponent"):
        make("TicTacToe", opponent="perfect")
    env = make("TicTacToe", opponent=lambda _: 4)
    with pytest.raises(ValueError, match="taken cell 4"):
        env.reset() and env.step(4)
    random = np.random.default_rng(0)
    with pytest.raises(NoModelError, match="two answers"):
        solve(make("TicTacToe", opponent=lambda board: random.choice(np.flatnonzero(board == 0))))


@pytest.mark.parametrize(
    ("name", "board", "cells"),
    [
        ("win", "xx.oo....", [2]),
        ("block", "xx.oo....", [5]),
        ("fork", "xo..x...o", [3, 6]),
        ("block a fork", "o...x...o", [1, 3, 5, 7]),
        ("centre", "o........", [4]),
        ("corner", "o...x...o", [2, 6]),
        ("win", ".........", []),
        ("complete top row", "x...o....", [1, 2]),
        ("complete diagonal", "x...o....", []),
        ("play safe", "o........", [4]),
    ],
)
def test_tactics(name, board, cells):
    (option,) = (x for x in make("TicTacToeOptions").options if x.name == name)
    board = np.array([".xo".index(mark) for mark in board], np.int8)
    board[board == 2] = -1
    assert option.can_start(board) == bool(cells)
    assert not cells or [action for _, action, _ in option.begin(board)] == cells


def test_the_subgoal_options_keep_their_promises():
    env = make("TicTacToeOptions", opponent="minimax")
    models = dict(zip(env.action_names, option_models(env), strict=True))
    fork, safe = models["fork and win"], models["play safe"]
    assert fork.reward == pytest.approx(1) and fork.duration == pytest.approx(2)
    assert safe.reward.min() >= 0 and not safe.transition.nnz
    assert len(safe.states) == (tactics.move_values().max(axis=1) >= 0).sum()


def test_labels_show_x_as_the_player_who_moved_first():
    game = make("TicTacToe").unwrapped
    assert {x.count("X") - x.count("O") for x in game.mdp.labels} == {0, 1}
    won_by_o = game.states_labelled("OOO/XX./X..")
    assert sorted(game.observations.of(state)[0] for state in won_by_o) == [-1, 1]
    assert {game.mdp.labels[state] for state in won_by_o} == {"OOO/XX./X.."}
