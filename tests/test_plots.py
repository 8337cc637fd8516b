"""Learning curves, tic-tac-toe's moves and state diagrams."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.patches import Ellipse, FancyBboxPatch
from worlds import corridor, make

from gym_options import (
    Episodes,
    FiniteMDP,
    FiniteMDPEnv,
    OptionWrapper,
    RecordedRun,
    macro,
    plot_curves,
    plot_moves,
    solve,
)
from gym_options.plots.mdp import plot_mdp
from gym_options.plots.style import ORANGE


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def run_of(returns, lengths=None):
    lengths = np.ones(len(returns)) if lengths is None else lengths
    rows = np.c_[np.cumsum(lengths), lengths, returns, returns, np.ones(len(returns))]
    return RecordedRun(Episodes.from_rows(rows), int(np.sum(lengths)))


def test_each_seed_is_smoothed_before_the_band_is_found():
    ax = plot_curves(run_of([0, 3, 9, 0, 6]), "total_reward", smooth=3)
    assert ax.lines[0].get_ydata().tolist() == [0, 4, 4, 5, 3]
    # These seeds differ in every episode, and agree over any two.
    ax = plot_curves({"$5 or $\\": [run_of([0, 2] * 20), run_of([2, 0] * 20)]}, "total_reward")
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert ax.get_xlabel() == "episode (moving average of 2)" and set(y[x > 1]) == {1}
    ax.figure.canvas.draw()


def test_the_first_episodes_do_not_hide_the_gap_between_two_learners():
    runs = {name: run_of([-3000] * 5 + [late] * 195) for name, late in (("a", -25), ("b", -50))}
    bottom, top = plot_curves(runs, "total_reward").get_ylim()
    assert -150 < bottom < -50 and -25 < top < 0
    bottom, top = plot_curves(run_of([0] * 20 + [1] * 180), "total_reward").get_ylim()
    assert bottom <= 0 and top > 1


def test_lengths_have_plain_ticks():
    ax = plot_curves(run_of([0] * 3, [1500, 90, 30]))
    ticks = {tick.get_text() for tick in ax.get_yticklabels(which="both")}
    assert ax.get_yscale() == "log" and {"50", "200", "1,000"} <= ticks
    assert not any("$" in tick for tick in ticks)


def test_the_first_moves_of_tic_tac_toe_have_three_shades():
    game = make("TicTacToe")
    ax = plot_moves(game, solve(game))
    assert ax.texts[0].get_text() == f"+{191 / 192:.3f}"
    lightness = ax.images[0].to_rgba(ax.images[0].get_array()).sum(axis=2)
    assert lightness[0, 0] + 0.1 < lightness[1, 1] < lightness[0, 1] - 0.1
    framed = {tuple(np.round(frame.get_center())) for frame in ax.patches}
    assert framed == {(0, 0), (0, 2), (2, 0), (2, 2)}


def robot():
    """Sutton and Barto's recycling robot."""
    rules = {
        "$high$": {"search": [(0.7, "$high$", 3), (0.3, "low", 3)], "wait": [(1, "$high$", 1)]},
        "low": {
            "search": [(0.6, "low", 3), (0.4, "$high$", -3)],
            "wait": [(1, "low", 1)],
            "recharge": [(1, "$high$", 0)],
            "retire": [(1, "low", 2, True)],
        },
    }
    return FiniteMDPEnv(FiniteMDP.from_rules("$high$", rules.get), gamma=0.9)


def texts(ax):
    return sorted(text.get_text() for text in ax.texts)


def chosen(ax):
    """The texts in orange boxes."""
    boxes = [x for x in ax.patches if isinstance(x, FancyBboxPatch)]
    areas = [x.get_bbox() for x in boxes if to_hex(x.get_edgecolor()) == ORANGE]
    return {x.get_text() for x in ax.texts for area in areas if area.contains(*x.get_position())}


def test_a_diagram_shows_every_outcome_and_no_text_covers_another():
    ax = plot_mdp(robot())
    assert texts(ax) == sorted(
        [
            *(r"\$high\$", "low", "end", "start"),
            *("search, +3", "0.7", "0.3", "wait, +1"),
            *("search", "0.6, +3", "0.4, −3", "wait, +1", "recharge", "retire, +2"),
        ]
    )
    ax.figure.canvas.draw()
    pairs = itertools.combinations([text.get_window_extent() for text in ax.texts], 2)
    assert not any(one.overlaps(other) for one, other in pairs)


def test_a_diagram_marks_any_policy():
    env = robot()
    assert chosen(plot_mdp(env, solve(env))) == {"search, +3", "recharge"}
    policy = {"$high$": "wait", "low": {"retire": 0.25, "recharge": 0.75}}
    assert chosen(plot_mdp(env, policy)) == {"wait, +1", "retire (25%), +2", "recharge (75%)"}
    ax = plot_mdp(OptionWrapper(corridor(2), [macro([1], name="dash")]), [4, 4])
    assert chosen(ax) == {"right, +1"} and {"dash", "other actions"} <= set(texts(ax))


def test_a_long_chain_is_bent_and_its_arrows_point_along_it():
    rules = {n: {"go": [(1, n + 1, -1)]} for n in range(70)}
    ax = plot_mdp(FiniteMDPEnv(FiniteMDP.from_rules(0, rules.get), gamma=1))
    centres = np.array([x.center for x in ax.patches if isinstance(x, Ellipse)])[:71]
    width, height = np.ptp(centres, axis=0)
    assert width < 2 * height and ax.get_xlabel().endswith("Every step pays −1.")
    tips = [path.vertices[0] for path in ax.collections[1].get_paths()]
    reached = [np.linalg.norm(centres - tip, axis=1).argmin() for tip in tips]
    assert reached == [*range(1, 71), 0]


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda: plot_mdp("TicTacToe"), "at most 110 states"),
        (lambda: plot_mdp(robot(), solve(corridor(4))), "the env that it was made for"),
        (lambda: plot_moves("TicTacToe", solve(corridor(4))), "not made for tic-tac-toe"),
        (lambda: plot_curves(solve(corridor(3))), "not Plan"),
        (lambda: plot_curves({"mine": [1, 2]}), "'mine' must have a run"),
        (lambda: plot_curves(run_of([1]), smooth=0), "smooth"),
    ],
)
def test_a_refusal_leaves_no_figure(plot, message):
    with pytest.raises(ValueError, match=message):
        plot()
    assert not plt.get_fignums()
