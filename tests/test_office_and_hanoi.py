import numpy as np
import pytest
from worlds import make

from gym_options import OptionWrapper, landmark_options, louvain_options, solve, subgoal_option

# As the source has them: (x, y), with y upward.
PLACES = {
    "A": {(1, 1)},
    "B": {(1, 7)},
    "C": {(10, 7)},
    "D": {(10, 1)},
    "coffee": {(8, 2), (3, 6)},
    "mail": {(7, 4)},
    "office": {(4, 4)},
}
PLANTS = {(4, 1), (7, 1), (4, 7), (7, 7), (1, 4), (10, 4)}


def place_of(cell):
    row, column = cell
    return column, 8 - row


def is_open(one, other):
    (x, y), (far_x, far_y) = sorted([one, other])
    if min(x, y) < 0 or far_x > 11 or far_y > 8:
        return False
    if x // 3 != far_x // 3:
        return y in (1, 7)
    return y // 3 == far_y // 3 or x in ((1, 4, 7, 10) if y == 5 else (1, 10))


def rewards_of_best_episode(env):
    plan, rewards = solve(env), []
    state, ended = env.reset()[0], [False]
    while not any(ended):
        state, reward, *ended, _ = env.step(plan.predict(state)[0])
        rewards.append(reward)
    assert ended[0]
    return rewards


@pytest.mark.parametrize(
    ("task", "steps"), [("coffee", 15), ("mail", 29), ("both", 29), ("patrol", 30)]
)
def test_the_shortest_solutions_of_office(task, steps):
    assert rewards_of_best_episode(make("Office", task=task)) == [0] * (steps - 1) + [1]


def test_office_has_the_walls_plants_and_places_of_its_source():
    world = make("Office", task="both").unwrapped
    places = [place_of(world.cell_of(state)) for state in range(world.nS)]
    assert places[world.reset()[0]] == (2, 1) and len(set(places)) == 108
    assert {name: {places[s] for s in x} for name, x in world.landmarks.items()} == PLACES
    for state in np.flatnonzero(~world.mdp.terminal):
        x, y = places[state]
        for action, aim in enumerate([(x, y + 1), (x + 1, y), (x, y - 1), (x - 1, y)]):
            ((_, after, reward, terminated),) = world.P[state][action]
            assert places[after] == (aim if is_open((x, y), aim) else (x, y))
            assert (terminated and not reward) == (places[after] in PLANTS)
    walls = [(place_of(one), place_of(other)) for one, other in world.scene.thin_walls]
    assert len(walls) == 3 * 7 + 8 + 10 and not any(is_open(*pair) for pair in walls)
    assert {place_of(cell) for cell in np.argwhere(world.scene.holes)} == PLANTS


def test_the_patrol_counts_places_only_in_order_and_options_avoid_the_plants():
    env = make("OfficeOptions", task="patrol", render_mode="ansi")
    world = env.unwrapped
    env.reset()
    visits = [("B", ""), ("A", "A"), ("D", "A"), ("B", "AB"), ("C", "ABC"), ("D", "ABCD")]
    for name, done in visits:
        state, _, terminated, _, _ = env.step(env.action_names.index(f"to {name}"))
        assert place_of(world.cell_of(state)) in PLACES[name]
        assert world.mdp.labels[state][2] == tuple(done) and terminated == (done == "ABCD")
    assert env.render().count("✓") == 3
    only_options = solve(OptionWrapper(world, landmark_options, primitives=False))
    assert only_options.start_value == pytest.approx(0.9**29)


def test_a_cell_of_office_stands_for_all_its_states():
    world = make("Office").unwrapped
    labels = [world.mdp.labels[s] for s in subgoal_option(world, (4, 4)).subgoal.states]
    assert sorted(labels) == [(4, 4, ()), (4, 4, ("coffee", "office"))]
    assert world.mdp.labels[world.reset(options={"start": (4, 4)})[0]] == (4, 4, ())


@pytest.mark.parametrize("discs", [1, 2, 3, 6])
def test_hanoi_has_its_known_size_and_solution(discs):
    env = make("Hanoi", discs=discs)
    assert (env.observation_space.n, env.action_space.n) == (3**discs, 6)
    assert rewards_of_best_episode(env) == [-1] * (2**discs - 1)


def test_an_illegal_move_in_hanoi_changes_nothing_and_pays():
    env = make("Hanoi", discs=3, render_mode="ansi")
    names = env.unwrapped.action_names
    env.reset()
    moved = env.step(names.index("left to middle"))[0]
    for illegal in ("left to middle", "right to left"):
        assert env.step(names.index(illegal))[:3] == (moved, -1, False)
    assert env.render().splitlines()[:3] == ["  left | 3 2", "middle | 1", " right |"]


def test_each_level_of_louvain_options_moves_a_larger_disc_of_hanoi():
    world = make("Hanoi").unwrapped
    options = louvain_options(world)
    assert [option.depth for option in options] == [1] * 24 + [2] * 6
    for option in options:
        # A cluster is all the states that agree on the discs from this one up.
        disc = option.depth + 1
        subgoal = [world.mdp.labels[state][disc:] for state in option.subgoal.states]
        assert len(subgoal) == 3**disc and len(set(subgoal)) == 1


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Office", {"task": "tea"}, "task must be one of 'coffee'"),
        ("Hanoi", {"discs": 0}, "discs must be a whole number"),
        ("Hanoi", {"discs": 13}, "past the limit of 12"),
    ],
)
def test_bad_arguments(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(name, **arguments)
