"""Pictures and landmarks for a user's own `FiniteMDPEnv`."""

import numpy as np
import pytest
from PIL import Image

from gym_options import (
    FiniteMDP,
    FiniteMDPEnv,
    OptionWrapper,
    landmark_options,
    record,
    solve,
    subgoal_option,
)
from gym_options.rendering import scenes

LIME = (0, 255, 0)


def walk(**arguments):
    """Places "0" to "3" in a row, of which the last ends the episode."""

    def outcomes(place):
        left, right = str(max(int(place) - 1, 0)), str(int(place) + 1)
        return {"left": [(1, left, 0)], "right": [(1, right, right == "3")]}

    return FiniteMDPEnv(FiniteMDP.from_rules("0", outcomes, terminal="3"), **arguments)


def as_row(place):
    return ["".join("A" if str(column) == place else x for column, x in enumerate("..kG"))]


def as_pixels(place):
    pixels = np.zeros((1, 4, 3), int)
    pixels[0, int(place)] = LIME
    return pixels


def quarters_with(colour, frame):
    columns = np.flatnonzero((frame[48:] == colour).all(axis=2).any(axis=0))
    return set((4 * columns // frame.shape[1]).tolist())


def test_an_array_is_enlarged_and_follows_the_state():
    env = walk(draw=as_pixels, render_mode="rgb_array_list")
    env.reset()
    for action in (1, 1, 0, 1, 1):
        env.step(action)
    assert [quarters_with(LIME, frame) for frame in env.render()] == [
        {x} for x in (0, 1, 2, 1, 2, 3)
    ]
    env = walk(draw=as_pixels, render_mode="ansi")
    env.reset()
    assert "'0'" in env.render()


@pytest.mark.parametrize(
    "form", [list, "\n".join, np.array, lambda rows: np.array([list(row) for row in rows])]
)
def test_symbols_in_any_form_give_text(form):
    env = walk(draw=lambda place: form([*as_row(place), "####"]), render_mode="ansi")
    env.reset()
    env.step(1)
    assert env.render() == ".AkG\n####\nstep 1 | return 0 | right\n"


def test_symbols_give_tiles_thin_walls_and_the_trail_of_an_option():
    def draw(place):
        wide = "".join(symbol * 2 if symbol != "A" else "A." for symbol in as_row(place)[0])
        return [wide, "+-    +-", "#\u200b......"]

    env = OptionWrapper(
        walk(draw=draw, landmarks={"key": "2"}, render_mode="rgb_array"), landmark_options
    )
    env.reset()
    first = env.render()
    assert first.shape == (48 + 70 + 11 + 70 + 1, 560, 3)
    assert quarters_with(scenes.BLUE, first) == {0} and quarters_with(scenes.GREEN, first) == {3}
    assert quarters_with(scenes.WALL, first) == {0, 3} and not quarters_with(scenes.SKY, first)
    env.step(2)
    assert quarters_with(scenes.BLUE, env.render()) == {2}
    assert quarters_with(scenes.SKY, env.render()) == {0, 1, 2}


@pytest.mark.parametrize("draw", [as_row, as_pixels])
def test_a_drawn_world_can_be_recorded_and_shown_in_a_notebook(draw, tmp_path):
    env = walk(draw=draw)
    assert record(solve(env), env, tmp_path / "walk.gif") == [1]
    with Image.open(tmp_path / "walk.gif") as film:
        assert film.n_frames == 4
    assert env._repr_html_().startswith("<img") and "<img" not in walk()._repr_html_()


def test_a_model_without_labels_is_drawn_by_its_numbers():
    mdp = FiniteMDP.from_arrays(np.array([[[0, 1]], [[1, 0]]]), np.ones(2), initial=[0, 1])
    env = FiniteMDPEnv(mdp, draw=lambda state: ["A.", ".A"][state], render_mode="ansi")
    env.reset()
    assert env.render().startswith(".A\n")


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (None, "None, not an RGB array or rows of symbols"),
        ([], "no symbols"),
        (["A..", ".."], "2 symbols in row 1, but 3 in row 0"),
        ([["A", "10"]], "each cell must be one character"),
        (["." * 257], "past the limit of 256"),
        (np.zeros((4, 4)), r"shape \(4, 4\), not \(height, width, 3\)"),
        (np.zeros((4, 4, 4), np.uint8), r"shape \(4, 4, 4\)"),
        (np.zeros((1, 4097, 3), np.uint8), "past the limit of 4096"),
        (np.zeros((4, 4, 3)), "float64, whose colours could run to 1 or to 255"),
        (np.full((4, 4, 3), 256), "outside 0 to 255"),
        ([[1, 2], [3]], "rows of different lengths"),
    ],
)
def test_a_bad_picture_is_refused_when_the_env_is_made(picture, message):
    with pytest.raises(ValueError, match=rf"draw\('0'\) gave .*{message}"):
        walk(draw=lambda place: picture)


def test_pictures_must_keep_their_size_and_need_a_function():
    env = walk(draw=lambda place: "." * int(place) + "A", render_mode="rgb_array")
    env.reset()
    env.step(1)
    with pytest.raises(ValueError, match=r"draw\('1'\) gave 1×2 symbols, but draw\('0'\) gave 1×1"):
        env.render()
    with pytest.raises(ValueError, match="'human' needs draw="):
        walk(render_mode="human")
    with pytest.raises(ValueError, match="draw must be a function"):
        walk(draw=["A."])
    assert FiniteMDPEnv.metadata["render_modes"] == ["ansi"]


def test_landmarks_are_labels_sets_or_predicates_and_their_names_are_subgoals():
    env = walk(landmarks={"home": "0", "ends": {"0", "3"}, "odd": lambda state: state % 2 == 1})
    options = landmark_options(env)
    subgoals = {option.name: option.subgoal.states.tolist() for option in options}
    assert subgoals == {"to home": [0], "to ends": [0, 3], "to odd": [1, 3]}
    assert [options[1].policy(state) for state in (1, 2)] == [0, 1]
    assert subgoal_option(env, "ends").subgoal.states.tolist() == [0, 3]


@pytest.mark.parametrize(
    ("landmarks", "message"),
    [
        ({"far": "9"}, r"landmarks\['far'\].*'9'"),
        ({"none": set()}, "holds no state"),
        ({1: "1"}, "name must be a string"),
        (["1"], "must map names to states"),
    ],
)
def test_bad_landmarks_are_refused(landmarks, message):
    with pytest.raises(ValueError, match=message):
        walk(landmarks=landmarks)
