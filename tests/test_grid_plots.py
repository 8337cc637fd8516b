import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.quiver import Quiver
from worlds import corridor, make

from gym_options import (
    BaseOption,
    Option,
    OptionWrapper,
    batched,
    plot_option,
    plot_options,
    plot_sweeps,
    plot_values,
    smdp_q_learning,
    solve,
    with_info,
)


@pytest.fixture(autouse=True)
def every_figure_can_be_drawn():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def arrows(ax):
    (drawn,) = (x for x in ax.collections if isinstance(x, Quiver))
    return {
        (round(y), round(x)): (np.sign(v), np.sign(u))
        for x, y, u, v in zip(drawn.X, drawn.Y, drawn.U, drawn.V, strict=True)
    }


def test_values_and_policy_tell_options_from_primitives():
    env, ax = make("FourRoomsOptions"), plt.subplots()[1]
    plan, policy = solve(env), np.where(np.arange(104) == 0, 5, 1)
    assert plot_values(env, plan, policy, ax=ax) is ax
    assert ax.images[-1].get_array()[1, 1] == plan.values[0]
    assert (1, 1) not in arrows(ax) and set(arrows(ax).values()) == {(0, 1)}
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["5: room 1 to (6, 2)"]


def test_a_large_grid_gets_few_enough_arrows():
    env = make("GridWorld", layout=np.zeros((512, 512)), goal=(0, 0))
    assert 300 < len(arrows(plot_values(env, solve(env)))) < 2000


def test_options_and_sweeps():
    env = make("FourRoomsOptions", gamma=0.9)
    drawn = arrows(plot_option(env, env.options[0]))
    assert len(drawn) == 26 and drawn[3, 5] == (0, 1)
    assert [ax.get_title() for ax in plot_options(env)] == list(env.action_names[4:])
    assert [ax.images[-1].get_array().count() for ax in plot_sweeps(env, 2)] == [21, 78]


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_cell_that_loses_for_ever_is_told_from_one_with_no_value():
    env = make("GridWorld", layout=["S.G#.#."])
    ax = plot_values(env, [-1, 0, 0, -np.inf, np.nan], [1] * 5)
    assert [text.get_text() for text in ax.texts] == ["-1", "0", "−∞"]
    assert labels(ax) == ["−∞: loses for ever"] and set(arrows(ax)) == {(0, 0), (0, 1)}
    ground = ax.images[0].to_rgba(ax.images[0].get_array())[0]
    assert to_hex(ground[4]) == to_hex(ax.get_legend().get_patches()[0].get_facecolor())
    assert to_hex(ground[4]) != to_hex(ground[6]) and ax.images[1].get_clim() == (-1, 0)


def test_a_run_is_plotted_like_a_plan_and_a_cell_shows_its_best_heading():
    env = corridor(3, moves="turn", gamma=0.5)
    run = smdp_q_learning(env, steps=20_000, seed=0, progress=False)
    for ax in (plot_values(env, run), plot_values(env, solve(env))):
        assert ax.images[-1].get_array()[0, :2].tolist() == pytest.approx([0.5, 1], abs=0.01)
        assert arrows(ax) == {(0, 0): (0, 1), (0, 1): (0, 1)}


def arrow_lengths(ax):
    """The arrows of the first cell, by direction."""
    (drawn,) = (x for x in ax.collections if isinstance(x, Quiver))
    first = (drawn.X < 0.5) & (drawn.Y < 0.5)
    pairs = zip(drawn.U[first], drawn.V[first], strict=True)
    return {(np.sign(v), np.sign(u)): np.hypot(u, v) for u, v in pairs}


def test_a_batched_policy_of_probabilities_is_drawn_like_its_table():
    env, row = corridor(4), [0, 0.8, 0.2, 0]
    option = Option(batched(lambda x: np.tile(row, (len(x), 1))), batched(lambda x: x == 2))
    lengths = arrow_lengths(plot_option(env, option))
    assert lengths == pytest.approx(arrow_lengths(plot_option(env, Option([row] * 4, {2}))))
    assert len(lengths) == 2 and lengths[0, 1] / lengths[1, 0] == pytest.approx(2)


def test_a_users_own_kind_shows_its_starts_and_first_moves():
    class Dash(BaseOption):
        termination = "no part of the protocol"

        def can_start(self, state):
            return state < 2

        def begin(self, state):
            return ((0.25, 1, "short"), (0.25, 1, "long"), (0.5, 3, "back"))

        def resume(self, state, memory):
            return 1.0, ()

    class Twice(Option):
        def resume(self, state, memory):
            return (1.0, ()) if memory else (0.0, ((1.0, 1, "last"),))

    ax = plot_option(corridor(5), Dash())
    lengths = arrow_lengths(ax)
    assert set(arrows(ax)) == {(0, 0), (0, 1)} and lengths[0, 1] == pytest.approx(lengths[0, -1])
    assert labels(ax) == labels(plot_option(corridor(5), Twice(1, {4}, {0}))) == ["can start"]


@pytest.mark.parametrize("part", ["policy", "termination", "initiation"])
def test_an_option_that_reads_info_is_refused(part):
    parts = {"policy": 1, "termination": 1.0, part: with_info(lambda state, info: 1)}
    env = OptionWrapper(corridor(4), [Option(**parts, name="peek")])
    env.reset()
    env.step(4)
    with pytest.raises(ValueError, match=rf"'peek' cannot be drawn.*the {part}.*reads info"):
        plot_options(env)


def test_options_that_see_other_observations_are_refused():
    env = corridor(4)
    mirrored = gym.wrappers.TransformObservation(env, lambda s: 3 - s, env.observation_space)
    with pytest.raises(ValueError, match="changes the observations"):
        plot_options(OptionWrapper(mirrored, [Option(1, {0})]))
