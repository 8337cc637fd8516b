import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.quiver import Quiver
from worlds import corridor, make

from gym_options import (
    BaseOption,
    GridWorld,
    Option,
    OptionWrapper,
    batched,
    evaluate,
    landmark_options,
    macro,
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
        figure = plt.figure(number)
        figure.set_layout_engine("none")  # The layout would draw it twice more.
        figure.canvas.draw()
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
    assert labels(ax) == ["5: room 1 to (6, 2)", "start", "goal"]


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
    assert [text.get_text() for text in ax.texts][:3] == ["−1", "0", "−∞"]
    assert labels(ax)[0] == "−∞: loses for ever" and set(arrows(ax)) == {(0, 0), (0, 1)}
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
    assert not plt.get_fignums()


def test_options_that_see_other_observations_are_refused():
    env = corridor(4)
    mirrored = gym.wrappers.TransformObservation(env, lambda s: 3 - s, env.observation_space)
    with pytest.raises(ValueError, match="changes the observations"):
        plot_options(OptionWrapper(mirrored, [Option(1, {0})]))


def moves(ax):
    """For each cell, its arrows as letters: up, right, down and left."""
    (drawn,) = (x for x in ax.collections if isinstance(x, Quiver))
    letters = {(-1, 0): "u", (0, 1): "r", (1, 0): "d", (0, -1): "l"}
    found = {}
    for x, y, u, v in zip(drawn.X, drawn.Y, drawn.U, drawn.V, strict=True):
        found.setdefault((round(y), round(x)), set()).add(letters[np.sign(v), np.sign(u)])
    return found


def notes(ax):
    return {
        (round(x.get_position()[1]), round(x.get_position()[0]), x.get_text()) for x in ax.texts
    }


def test_teleports_and_ties_are_those_of_sutton_and_bartos_figure_3_5():
    env = make("TeleportGrid")
    ax = plot_values(env, solve(env))
    book = ["r urdl l urdl l", "ur u ul l l", *["ur u ul ul ul"] * 3]
    assert moves(ax) == {
        (row, column): set(letters)
        for row, line in enumerate(book)
        for column, letters in enumerate(line.split())
    }
    assert {(0, 1, "A"), (4, 1, "A′"), (0, 3, "B"), (2, 3, "B′"), (0, 1, "24.4")} <= notes(ax)


def test_water_wind_and_the_start_are_shown():
    env = make("Gridworld687", wind=[0, 1, 0, -2, 0])
    ax = plot_values(env, np.zeros(23))
    assert {(0, 0, "S"), (4, 2, "−10"), (4, 4, "+10")} <= notes(ax)
    assert {x.get_position()[0]: x.get_text() for x in ax.get_xticklabels()} == {1: "↑", 3: "↓↓"}


def test_a_run_has_no_arrow_where_it_has_learned_nothing():
    env = corridor(6)
    run = smdp_q_learning(env, episodes=1, seed=0, progress=False)
    assert moves(plot_values(env, run)) == {(0, 4): {"r"}}


def test_a_flat_plan_fits_an_env_with_options_but_a_plan_of_options_needs_them():
    flat = corridor(3)
    env = OptionWrapper(flat, [macro([1, 1])])
    assert moves(plot_values(env, solve(flat))) == {(0, 0): {"r"}, (0, 1): {"r"}}
    only_option = OptionWrapper(flat, [macro([1, 1])], primitives=False)
    for other in (solve(only_option), smdp_q_learning(only_option, steps=20, seed=0)):
        with pytest.raises(ValueError, match="the env that it was made for"):
            plot_values(flat, other)


def test_likelier_moves_get_longer_arrows():
    env, table = corridor(3), np.tile([0, 0.8, 0.2, 0], (3, 1))
    for policy in (table, lambda state: {"right": 0.8, "down": 0.2}):
        lengths = arrow_lengths(plot_values(env, evaluate(env, policy), policy))
        assert len(lengths) == 2 and lengths[0, 1] / lengths[1, 0] == pytest.approx(2)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("FrozenLake-v1", {"is_slippery": False}), ("CliffWalking-v1", {}), ("Taxi-v4", {})],
)
def test_each_arrow_of_a_toy_text_world_points_where_its_action_leads(name, settings):
    env = gym.make(name, **settings)
    world, plan = env.unwrapped, solve(env, gamma=0.9)
    ax = plot_values(env, plan, plan.policy)
    n_columns = ax.images[0].get_array().shape[1]
    drawn = arrows(ax)
    assert len(drawn) == {"FrozenLake-v1": 11, "CliffWalking-v1": 37, "Taxi-v4": 24}[name]
    for (row, column), (down, right) in drawn.items():
        state, after = row * n_columns + column, (row + down) * n_columns + column + right
        if name == "Taxi-v4":
            state, after = (world.encode(*divmod(cell, 5), 0, 1) for cell in (state, after))
        assert world.P[state][plan.policy[state]][0][1] == after
        assert ax.images[1].get_array()[row, column] == plan.values[state]


def titles(ax):
    return [panel.get_title() for panel in ax.figure.axes if panel.get_title()]


def test_each_holding_gets_a_panel():
    env = GridWorld(["kSDG"], legend={"k": ("key", "$1 $"), "D": ("door", "$1 $")}, gamma=0.5)
    plan = solve(env)
    before, after, _ = plot_values(env, plan).figure.axes
    assert titles(before) == ["holding nothing", r"holding \$1 \$ key"]
    assert moves(before) == {(0, 1): {"l"}} and set(moves(after)) == {(0, 0), (0, 1), (0, 2)}
    assert {(0, 1, "0.125")} <= notes(before) and {(0, 1, "0.5")} <= notes(after)
    assert moves(plot_values(env, plan, holding="$1 $ key")) == moves(after)
    assert moves(plot_values(env, plan, ax=plt.subplots()[1])) == moves(before)
    to_key, to_door = plot_options(env, landmark_options(env))
    assert moves(to_key) == {(0, 1): {"l"}} and moves(to_door) == {(0, 0): {"r"}, (0, 1): {"r"}}
    reached = [ax.images[1].get_array().count() for ax in plot_sweeps(env, 2)]
    assert reached == [0, 0, 1, 2]


def test_of_many_holdings_those_on_the_policys_way_get_a_panel():
    env = make("TaxiOptions")
    assert titles(plot_values(env, solve(env))) == [
        "passenger at red, destination green",
        "passenger on board, destination green",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env": "Hanoi"}, "plot_mdp draws"),
        ({"values": [0, 1]}, r"shape \(3,\)"),
        ({"policy": [4, 4, 4]}, "not an action below 4"),
        ({"holding": "red key"}, r"never occurs: the holdings are \[\]"),
    ],
)
def test_a_refusal_leaves_no_figure(arguments, message):
    with pytest.raises(ValueError, match=message):
        plot_values(**{"env": corridor(3), "values": [0, 1, 2], **arguments})
    assert not plt.get_fignums()
