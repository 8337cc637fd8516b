import base64
import io
import re

import gymnasium as gym
import matplotlib.pyplot as plt
import pytest
from PIL import Image
from worlds import corridor, make

from gym_options import (
    Option,
    OptionWrapper,
    evaluate,
    macro,
    record,
    watch,
)
from gym_options.plots import episodes
from gym_options.plots.timeline import plot_timeline


def test_a_recording_has_every_primitive_step(tmp_path):
    import imageio_ffmpeg

    env = OptionWrapper(corridor(8), [macro([1] * 7)])
    assert (
        record(lambda _: 4, env, tmp_path / "a.gif")
        == record(lambda _: 4, env, tmp_path / "a.mp4")
        == [1]
    )
    assert (
        Image.open(tmp_path / "a.gif").n_frames
        == imageio_ffmpeg.count_frames_and_secs(tmp_path / "a.mp4")[0]
        == 8
    )
    assert env.render_mode is None and "FrameTap" not in str(env)
    cart = OptionWrapper(gym.make("CartPole-v1"), [macro([0, 1])], gamma=1)
    with pytest.warns(UserWarning, match="max_frames"):
        record(lambda _: 2, cart, tmp_path / "b.gif", max_frames=6)
    with pytest.raises(ValueError, match="suffix"):
        record(lambda _: 4, env, tmp_path / "a.png")


@pytest.mark.parametrize(
    "policy",
    [
        [1, 1, 1],
        [[0, 1, 0, 0]] * 3,
        {(0, 0): "right", (0, 1): {"right": 1}},
        lambda state: {1: 0.5, "right": 0.5},
    ],
)
def test_a_recording_takes_the_policies_that_evaluate_takes(policy, tmp_path):
    env = make("GridWorld", layout=["S.G"], step_reward=-2, gamma=1)
    assert record(policy, env, tmp_path / "a.gif", 2) == [evaluate(env, policy)[0]] * 2 == [-1, -1]


def test_a_notebook_gets_an_animation_and_no_window(monkeypatch, tmp_path):
    shown = []
    monkeypatch.setattr(episodes, "in_notebook", lambda: True)
    monkeypatch.setattr("IPython.display.display", lambda data, raw: shown.append(data))
    env = corridor(4)
    env.unwrapped.spec = gym.envs.registration.EnvSpec("a-v0")
    env.spec.name = '"><b>'
    assert watch([1] * 4, env) == record([1] * 4, env, tmp_path / "a.gif") == [1]
    assert len(shown) == 2 and shown[0] == shown[1] and "<b>" not in shown[0]["text/html"]
    data = base64.b64decode(re.search(r'image/gif;base64,([^"]*)', shown[0]["text/html"])[1])
    assert Image.open(io.BytesIO(data)).n_frames == 4 and data == (tmp_path / "a.gif").read_bytes()
    with pytest.warns(UserWarning, match="no display"):
        watch([1] * 4, env, inline=False)


def bars(ax):
    """The first and last step of each bar, by the name of its row."""
    plt.close(ax.figure)
    return {
        name.get_text(): [tuple(path.get_extents().intervalx) for path in row.get_paths()]
        for name, row in zip(ax.get_yticklabels(), ax.collections, strict=True)
    }


def test_a_timeline_shows_what_ran_and_not_what_was_asked_for():
    options = [macro([1] * 3, name="$3 or $"), Option(1, {8}, {7}, name="too early")]
    env = OptionWrapper(corridor(9), options, primitives=[1])
    ax = plot_timeline(env, lambda state: {0: 0, 1: 1, 4: 2}.get(state, 1))
    assert ax.get_title() == "4 decisions, 8 primitive steps, return 1"
    assert bars(ax) == {r"\$3 or \$": [(1, 4), (5, 8)], "right": [(0, 1), (4, 5)]}


def test_many_actions_share_rows_and_no_step_is_lost():
    options = [macro([0], name=f"wait {number}") for number in range(40)]
    env = OptionWrapper(make("GridWorld", layout=["S" + "." * 9 + "G"]), options)
    turns = iter([0, 1, 2, 3] * 2 + list(range(4, 44)))
    rows = bars(plot_timeline(env, lambda state: next(turns), max_steps=48))
    assert len(rows) == 30 and len(rows["primitives"]) == 8 and len(rows["others"]) == 12


def test_a_timeline_of_a_random_policy_is_seeded_and_stops():
    policy = [[0.5, 0, 0.5, 0]] * 3
    first, again = (plot_timeline(corridor(3), policy, seed=1, max_steps=20) for _ in range(2))
    assert first.get_title().endswith("(stopped by max_steps)")
    assert bars(first) == bars(again) and set(bars(first)) == {"up", "down"}
