import time

import numpy as np
import pytest
from worlds import make

from gym_options import (
    solve,
    watch,
)
from gym_options.rendering import scenes


def where(frame, colour):
    """The middle of the pixels of one colour, below the caption."""
    return (np.argwhere((frame[48:] == colour).all(axis=2)).mean(axis=0) + np.array([48, 0]))[::-1]


def test_a_frame_shows_the_agent_and_the_running_options_subgoal():
    env = make("FourRoomsOptions", slip=0, render_mode="rgb_array_list")
    env.reset()
    env.step(5)
    frames, painter = env.render(), env.unwrapped.painter
    assert len(frames) == 7 and painter.cell_at(*where(frames[0], scenes.BLUE)) == (1, 1)
    assert painter.cell_at(*where(frames[2], scenes.ORANGE)) == (6, 2)
    assert painter.cell_at(*where(frames[-1], scenes.BLUE)) == (6, 2)


def test_text_shows_them_too():
    env = make("FourRoomsOptions", slip=0, max_episode_steps=1, render_mode="ansi")
    env.reset()
    env.step(4)
    lines = env.render().splitlines()
    assert (
        lines[3][6] == "*"
        and "".join(lines).count("A") == 1
        and lines[-1].endswith("room 1 to (3, 6)")
    )
    game = make(
        "TicTacToe", player="o", opponent=lambda board: board.tolist().index(0), render_mode="ansi"
    )
    game.reset()
    game.step(4)
    assert game.render().startswith("X X .\n. O .\n")


@pytest.mark.parametrize("shape", [(1, 2), (512, 512), (3, 5000), (1500, 40)])
def test_any_map_fits_a_small_screen(shape):
    env = make("GridWorld", layout=np.zeros(shape), render_mode="rgb_array")
    env.reset()
    height, width, _ = env.render().shape
    assert height <= 720 and width <= 1280


def test_with_no_display_there_is_one_message_and_no_sleeping(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("it slept"))
    env = make("FourRoomsOptions", render_mode="human")
    with pytest.warns(UserWarning, match="no display") as caught:
        env.reset()
        env.step(4)
    assert len(caught) == 1
    env.close(), env.close()
    with pytest.warns(UserWarning, match="no display"):
        assert watch(solve(env), env) == []
