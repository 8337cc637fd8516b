"""Keys, doors and items in maps, and the options that go to them."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from worlds import make

from gym_options import (
    GridWorld,
    OptionWrapper,
    hallway_options,
    landmark_options,
    solve,
    subgoal_option,
)

LEGEND = {
    "k": ("key", "red"),
    "D": ("door", "red"),
    "j": ("key", "blue"),
    "E": ("door", "blue"),
    "c": ("item", 1),
    "p": ("item", -2),
}
TWO_ROOMS = ["S..#..c", "...D...", "k..#..G"]
UP, RIGHT, DOWN, LEFT = range(4)


def world_of(layout, **arguments):
    return GridWorld(layout, legend=LEGEND, **arguments)


def names_startable(options, state):
    return [option.name for option in options if option.can_start(state)]


def test_an_item_pays_once_and_in_place_of_the_step():
    world = world_of(["S.c..G"], step_reward=-0.25, gamma=1)
    world.reset()
    rewards = [world.step(action)[1] for action in (RIGHT, RIGHT, UP, LEFT, RIGHT)]
    assert rewards == [-0.25, 1, -0.25, -0.25, -0.25]
    assert solve(world).start_value == pytest.approx(1.25)
    world.reset()
    assert [world.step(RIGHT)[1] for _ in range(2)] == [-0.25, 1]


def test_a_door_is_a_wall_until_a_key_of_its_colour_is_held():
    world = world_of(["kjSDEG"], bump_reward=-1)
    world.reset()
    steps = [world.step(action) for action in (RIGHT, LEFT, RIGHT, RIGHT, LEFT, LEFT, *[RIGHT] * 5)]
    assert [world.cell_of(step[0])[1] for step in steps] == [2, 1, 2, 2, 1, 0, 1, 2, 3, 4, 5]
    assert [step[1] for step in steps] == [-1, 0, 0, -1, 0, 0, 0, 0, 0, 0, 1]
    assert world.mdp.labels[world.s] == (0, 5, ("red key", "blue key"))


def test_a_closed_door_stops_the_wind_and_closes_a_corner():
    windy = world_of(["..", "D#", "..", "Sk"], wind=[3, 0])
    windy.reset()
    cells = [windy.cell_of(windy.step(x)[0]) for x in (UP, RIGHT, DOWN, LEFT, UP)]
    assert cells == [(2, 0), (2, 1), (3, 1), (3, 0), (0, 0)]
    assert solve(world_of(["kS#", "#DG"], moves="king", gamma=0.5)).start_value == 0.5**2


def by_hand(rows):
    """Each reachable (row, col, cells taken) with its four (next, reward), by the plain rules."""
    grid = {(r, c): x for r, row in enumerate(rows) for c, x in enumerate(row)}
    queue = [(*cell, frozenset()) for cell, x in grid.items() if x == "S"]
    table = {}
    for state in queue:
        row, column, taken = state
        keys = {grid[cell] for cell in taken}
        table[state] = []
        for down, right in ((-1, 0), (0, 1), (1, 0), (0, -1)):
            cell = row + down, column + right
            symbol = grid.get(cell, "#")
            is_locked = symbol in "DE" and {"D": "k", "E": "j"}[symbol] not in keys
            if symbol == "#" or is_locked or grid[row, column] == "H":
                cell = row, column
            is_new = grid[cell] in "kjcp" and cell not in taken
            after = (*cell, taken | {cell} if is_new else taken)
            table[state].append((after, {"c": 1, "p": -2}.get(grid[cell], 0) * is_new))
            if after not in queue:
                queue.append(after)
    return table


@pytest.mark.parametrize("seed", range(5))
def test_random_maps_have_the_states_and_outcomes_of_the_plain_rules(seed):
    symbols = np.random.default_rng(seed).permutation(list("SSkkjDDEccpH###" + "." * 15))
    rows = ["".join(row) for row in symbols.reshape(5, 6)]
    world = world_of(rows)
    table = by_hand(rows)
    names = {thing.cell: thing.name for thing in world.scene.things}

    def number(state):
        return world.state_at(*state[:2], taken=[names[cell] for cell in state[2]])

    assert sorted(map(number, table)) == list(range(world.nS))
    for state, outcomes in table.items():
        ours = [world.P[number(state)][action][0][1:3] for action in range(4)]
        assert ours == [(number(after), reward) for after, reward in outcomes]


def test_only_reachable_states_are_built():
    assert world_of(["S" + "c" * 32]).nS == sum(range(1, 34))
    with pytest.raises(
        ValueError, match=r"no episode can get to the cell \(1, 4\) holding nothing"
    ):
        world_of(TWO_ROOMS).reset(options={"start": (1, 4)})
    anywhere = world_of(["k.D.G"])
    starts = [anywhere.mdp.labels[state] for state in anywhere.mdp.starts[0]]
    assert starts == [(0, 1, ()), (0, 3, ())]


@pytest.mark.parametrize(
    ("layout", "arguments", "message"),
    [
        (["S" + "c" * 33], {}, "33 keys, doors and items, past the limit of 32"),
        (["S" + "c" * 19, *["." * 20] * 99], {}, "combinations.*past the limit of 2,000,000"),
        (["SjDG"], {}, r"red door at \(0, 2\), but no red key"),
        (["SkKG"], {}, "line 1, column 3: 'K' could be another key, as 'k' is"),
        (["SDkG"], {}, "no start can reach the goal"),
        (["ScG"], {"goal": (0, 1)}, r"item at \(0, 1\) cannot share its cell"),
        (["SkG"], {"teleports": {(0, 0): ((0, 1), 0)}}, "cannot share its cell"),
        (["Sk"], {"legend": {"k": ("key", 1)}}, r"legend\['k'\] must be.*\('key', colour\)"),
        (["Sk"], {"legend": {"k": ("item", "red")}}, r"\('item', reward\)"),
        (["Sk"], {"legend": {"k": "key"}}, r"\('key', colour\)"),
        (["Sk#."], {"landmarks": {"far": (0, 3)}}, r"'far'.*no episode can get to"),
        (["Sk"], {"landmarks": {"red key": (0, 0)}}, "already the name of a thing"),
    ],
)
def test_bad_maps_are_refused(layout, arguments, message):
    with pytest.raises(ValueError, match=message):
        GridWorld(layout, **{"legend": LEGEND, **arguments})


def test_letter_case_matters_only_if_the_legend_lists_both_cases():
    assert list(world_of(["SKdG"]).landmarks) == ["red key", "red door"]
    both = GridWorld(["kSKG"], legend={"k": ("key", "red"), "K": ("door", "red")})
    assert list(both.landmarks) == ["red key", "red door"]


def test_labels_can_be_sliced():
    assert GridWorld(["S.G"]).mdp.labels[1:] == ((0, 1), (0, 2))
    assert world_of(["SkG"]).mdp.labels[-1:] == ((0, 2, ("red key",)),)


def test_things_come_from_arrays_and_from_minigrids_print():
    coded = GridWorld(np.array([[2, 3, 4]]), legend={2: "start", 3: ("item", 5), 4: "goal"})
    assert solve(coded, gamma=1).start_value == 6
    real = gym.make("minigrid:MiniGrid-DoorKey-5x5-v0").unwrapped
    real.reset(seed=1)
    legend = {"KY": ("key", "yellow"), "LY": ("door", "yellow")}
    world = GridWorld(real.pprint_grid(), legend=legend, moves="turn")
    assert sorted(world.landmarks) == ["yellow door", "yellow key"]


@pytest.mark.parametrize("moves", ["four", "turn"])
@pytest.mark.parametrize("observation", ["index", "coordinates", "channels"])
def test_every_observation_tells_the_states_apart_and_serves_options(moves, observation):
    settings = {"layout": TWO_ROOMS, "legend": LEGEND, "moves": moves}
    env = make("GridWorld", observation=observation, **settings)
    mdp = env.unwrapped.mdp
    seen = mdp.observations.of_many(np.arange(mdp.n_states))
    assert [mdp.state_of(x) for x in seen] == list(range(mdp.n_states))
    assert all(x in env.observation_space for x in seen[::7])
    check_env(env.unwrapped, skip_render_check=True)
    rebuilt = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert rebuilt.unwrapped.observations.identity == mdp.observations.identity

    env = OptionWrapper(pickle.loads(pickle.dumps(env)), landmark_options)
    env.reset(seed=0)
    for name, cell in (("to red key", (2, 0)), ("to red door", (1, 3)), ("to item", (0, 6))):
        observed, *_ = env.step(env.action_names.index(name))
        assert env.unwrapped.cell_of(mdp.state_of(observed)) == cell


def test_what_coordinates_and_channels_show():
    world = world_of(["cSkD"], observation="coordinates")
    assert world.reset()[0].tolist() == [0, 1, 0, 0]
    assert world.step(RIGHT)[0].tolist() == [0, 2, 0, 1]
    with pytest.raises(ValueError, match="no observation that an episode"):
        world.mdp.state_of([0, 3, 0, 0])
    world = world_of(["cSkD"], observation="channels")
    before, after = world.reset()[0], world.step(RIGHT)[0]
    assert (before[4:, 0, ::36] // 255).tolist() == [[1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert (after[4:, 0, ::36] // 255).tolist() == [[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]


def test_landmark_options_start_while_their_thing_is_there_and_the_way_is_open():
    world = world_of(["ckSDcG"], landmarks={"exit": (0, 5)})
    options = landmark_options(world)
    near, far = "item at (0, 0)", "item at (0, 4)"
    assert names_startable(options, world.state_at(0, 2)) == [f"to {near}", "to red key", "to exit"]
    with_key = world.state_at(0, 2, taken="red key")
    expected = [f"to {near}", "to red door", f"to {far}", "to exit"]
    assert names_startable(options, with_key) == expected
    past_door = world.state_at(0, 4, taken=[near, "red key", far])
    assert names_startable(options, past_door) == ["to red door", "to exit"]


def test_landmark_options_go_round_goals_and_holes_and_warn_of_what_is_out_of_reach():
    env = OptionWrapper(world_of(["SGHc", "...."]), landmark_options)
    env.reset()
    _, _, terminated, _, info = env.step(4)
    assert (info["steps"], terminated) == (5, False)
    with pytest.warns(UserWarning, match=r"no option: \['item'\]"):
        assert len(landmark_options(world_of(["kSGc"]))) == 1
    with pytest.raises(ValueError, match="no landmarks"):
        landmark_options("FourRooms")


def test_a_cell_a_name_and_a_whole_label_are_subgoals():
    world = world_of(TWO_ROOMS)

    def labels(subgoal):
        return [world.mdp.labels[s] for s in subgoal_option(world, subgoal).subgoal.states]

    both = ("item", "red key")
    assert labels((0, 0)) == [(0, 0, ()), (0, 0, ("red key",)), (0, 0, both)]
    assert labels((2, 6)) == [(2, 6, ("red key",)), (2, 6, both)]
    assert labels("red door") == [(1, 3, ("red key",)), (1, 3, both)]
    assert labels((0, 0, both)) == [(0, 0, both)]
    with pytest.raises(ValueError, match="Did you mean 'red key'"):
        labels("red kye")
    with pytest.raises(ValueError, match="stands for 3 states"):
        world.reset(options={"state": (0, 0)})


def test_hallway_options_respect_doors_and_skip_rooms_that_are_sealed():
    world = world_of(["S..#..c#...#...", "...D...#.......", "k..#..G#...#..."])
    options = hallway_options(world)
    assert [option.name for option in options] == ["room 1 to (1, 3)", "room 2 to (1, 3)"]
    env = OptionWrapper(world, options)
    env.reset()
    assert env.step(4)[4]["steps"] == 6


def test_text_and_frames_show_the_things_and_what_is_held():
    world = world_of(["cSkD"], render_mode="ansi")
    world.reset()
    assert world.render().splitlines()[:2] == ["cAkD", "holding nothing"]
    world.step(RIGHT)
    assert world.render().splitlines()[:2] == ["c.A/", "holding red key"]

    world = world_of(["Sk."], render_mode="rgb_array")
    red = world.scene.things[0].colour

    def rows_with_red(world):
        return np.flatnonzero((world.render() == red).all(axis=2).any(axis=1))

    world.reset()
    on_map = rows_with_red(world)
    world.step(RIGHT)
    world.step(RIGHT)
    assert on_map.max() < rows_with_red(copy.deepcopy(world)).min()
