"""Importing, making, stepping and rendering single envs."""

import os
import random
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pyspiel
from pettingzoo.classic.tictactoe import tictactoe

from benchmarks.timing import (
    alone,
    best_times,
    make,
    race,
    repeating,
    seconds_in_new_process,
    stepping,
    vault,
)
from gym_options.registration import WORLDS

# Every game visits the cells in one of these orders, and takes the first that is free.
ORDERS = [random.Random(seed).sample(range(9), 9) for seed in range(500)]


def our_games(env):
    """A call that replays seeded games, so that choosing free cells is timed on neither side."""
    games, moves = [], 0
    env.reset(seed=0)
    for order in ORDERS:
        (board, _), terminated = env.reset(), False
        games.append([])
        while not terminated:
            games[-1].append(next(cell for cell in order if board[cell] == 0))
            board, _, terminated, _, _ = env.step(games[-1][-1])
        moves += int(np.count_nonzero(board))

    def call():
        env.reset(seed=0)
        for game in games:
            env.reset()
            for cell in game:
                env.step(cell)
        return moves

    return call


def pettingzoo_games(env):
    moves = 0
    for order in ORDERS[:50]:
        env.reset()
        for cell in order:
            if env.last()[2]:
                break
            env.step(cell)
            moves += 1
    return moves


def openspiel_games(game):
    moves = 0
    for order in ORDERS:
        state = game.new_initial_state()
        for cell in order:
            state.observation_tensor(), state.legal_actions()
            state.apply_action(cell)
            moves += 1
            if state.is_terminal():
                break
    return moves


def large_map(folder):
    if os.environ["BENCHMARK_MAP"]:
        return Path(os.environ["BENCHMARK_MAP"])
    path = Path(folder) / "rooms-512.txt"
    walls = make("Rooms", rooms=256, room_size=31).unwrapped.scene.walls
    path.write_text("\n".join(map("".join, np.where(walls, "#", "."))))
    return path


def rows():
    times = [seconds_in_new_process("import gymnasium", "import gym_options") for _ in range(3)]
    yield alone("`import gym_options` after `gymnasium`", min(times), 0.05)
    setup = "import gymnasium, gym_options"
    # Pinball loads numba, and its own section times that.
    calls = [f"gymnasium.make('gym_options/{name}-v0')" for name in WORLDS if name != "Pinball"]
    slowest = max(min(seconds_in_new_process(setup, call) for _ in range(2)) for call in calls)
    yield alone("first `gym.make` in a process, slowest finite id", slowest, 0.05)
    planned = "gymnasium.make('gym_options/FourRoomsOptions-v0')"
    times = [seconds_in_new_process(setup, planned) for _ in range(2)]
    yield alone("first `gym.make` of FourRoomsOptions, which loads SciPy and numba", min(times))

    lake, rooms = gym.make("FrozenLake8x8-v1"), make("FourRooms")
    yield race(
        "`gym.make` of Four Rooms",
        lambda: make("FourRooms"),
        "FrozenLake8x8",
        lambda: gym.make("FrozenLake8x8-v1"),
    )
    yield race(
        "`reset`", repeating(rooms.reset, 5000), "FrozenLake8x8", repeating(lake.reset, 5000)
    )
    yield race("`step`, Four Rooms", stepping(rooms), "FrozenLake8x8", stepping(lake), 5)
    others = {"Office": make("Office"), "Hanoi": make("Hanoi"), "a map with things": vault(30_000)}
    for name, env in others.items():
        yield race(f"`step`, {name}", stepping(env), "FrozenLake8x8", stepping(lake, 2000), 5)
    with tempfile.TemporaryDirectory() as folder:
        path = large_map(folder)
        yield alone(
            f"`gym.make` of {path.name}",
            *best_times(lambda: make("GridWorld", layout_file=path)),
            1,
        )
        large = make("GridWorld", layout_file=path, render_mode=None)
    yield race(f"`step`, {path.name}", stepping(large), "our Four Rooms", stepping(rooms), 0.5)

    game, zoo, spiel = make("TicTacToe"), tictactoe.env(), pyspiel.load_game("tic_tac_toe")
    yield race("tic-tac-toe move", our_games(game), "PettingZoo", lambda: pettingzoo_games(zoo), 30)
    yield race("tic-tac-toe move", our_games(game), "OpenSpiel", lambda: openspiel_games(spiel), 1)

    drawn = {"render_mode": "rgb_array"}
    pairs = [
        (
            "Four Rooms",
            make("FourRooms", **drawn),
            "FrozenLake8x8",
            gym.make("FrozenLake8x8-v1", **drawn),
        ),
        ("Office", make("Office", **drawn), "FrozenLake8x8", gym.make("FrozenLake8x8-v1", **drawn)),
        ("tic-tac-toe", make("TicTacToe", **drawn), "PettingZoo", tictactoe.env(**drawn)),
    ]
    for name, ours, peer, theirs in pairs:
        ours.reset(), theirs.reset(), ours.step(4 % ours.action_space.n), theirs.step(1)
        yield race(
            f"`render`, {name}", repeating(ours.render, 50), peer, repeating(theirs.render, 10)
        )
