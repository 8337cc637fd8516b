import enum
import pickle

import numpy as np
import pytest
from worlds import make

from gym_options import (
    FiniteMDP,
    FiniteMDPEnv,
    GridWorld,
    Option,
    OptionWrapper,
    SubgoalTask,
    evaluate,
    finite_horizon,
    load,
    macro,
    option_models,
    save,
    scripted,
    sequence,
    solve,
    subgoal_option,
    timeout,
)
from gym_options.planning.policies import as_player
from gym_options.tasks import as_env


def stock(label=lambda level: level):
    levels = {label(level): level for level in range(6)}

    def outcomes(state):
        level = levels[state]
        changes = {"sell": max(level - 1, 0), "buy": min(level + 1, 5)}
        return {action: [(1, label(after), 0)] for action, after in changes.items()}

    return FiniteMDPEnv(FiniteMDP.from_rules(label(3), outcomes))


def test_a_bare_integer_is_an_observation_and_names_show_its_label():
    env = stock()
    assert subgoal_option(env, 0).name == "to 3"
    empty = subgoal_option(env, env.mdp.state_named(0))
    wrapped = OptionWrapper(env, [empty])
    wrapped.reset()
    assert empty.name == "to 0" and env.mdp.labels[wrapped.step(2)[0]] == 0


@pytest.mark.parametrize(
    "label", [str, lambda n: (n, "kg"), lambda n: (n, 1), lambda n: frozenset({n})]
)
def test_any_other_label_is_accepted_directly(label):
    env = stock(label)
    named = env.mdp.state_named
    assert subgoal_option(env, label(0)).name == f"to {label(0)}"
    several = subgoal_option(env, {label(0), label(5)}).subgoal.states
    assert set(several) == {named(label(0)), named(label(5))}
    assert env.reset(options={"state": label(1)})[0] == named(label(1))
    task = SubgoalTask(env, label(4))
    assert task.reset() and task.step(1)[1] == 1
    with pytest.raises(ValueError, match="subgoal"):
        subgoal_option(env, label(9))


@pytest.mark.parametrize("observation", ["index", "coordinates", "channels"])
def test_a_tuple_is_a_cell_and_means_all_the_states_there(observation):
    env = make("FourRooms", moves="turn", observation=observation)
    option = subgoal_option(env, (3, 6))
    assert option.name == "to (3, 6)"
    assert option.subgoal.states.tolist() == [env.unwrapped.state_at(3, 6, x) for x in range(4)]
    assert len(subgoal_option(env, {(3, 6), (9, 9)}).subgoal.states) == 8


def test_two_integers_in_a_list_have_two_readings_on_a_grid():
    env = make("FourRooms")
    for place in ([3, 6], np.array([3, 6])):
        with pytest.raises(ValueError, match=r"tuple \(3, 6\), or the states as the set \{3, 6\}"):
            subgoal_option(env, place)
    assert subgoal_option(env, {3, 6}).subgoal.states.tolist() == [3, 6]
    assert subgoal_option(env, [3, 6, 9]).subgoal.states.tolist() == [3, 6, 9]
    assert len(subgoal_option(env, [(3, 6), (6, 2)]).subgoal.states) == 2
    assert subgoal_option(make("FourRooms", observation="coordinates"), [3, 6]).name == "to (3, 6)"


def two_steps(gamma=0.5):
    rules = {"A": {"a": [(1, "B", 2)]}, "B": {"a": [(1, "end", 10)], "b": [(1, "end", -20)]}}
    return FiniteMDPEnv(FiniteMDP.from_rules("A", rules, terminal={"end"}), gamma)


def named_options(state, buy):
    def twice(_):
        yield from [buy, buy]

    return [
        macro([buy, buy], initiation={state(3)}),
        Option(buy, {state(5)}, {state(3)}, subgoal={state(5)}),
        Option({buy: 0.5, 1: 0.5} if buy != 1 else {1: 1.0}, {state(5)}, {state(3)}),
        timeout(sequence(macro([buy], initiation={state(3)}), macro([buy] * 4)), 2),
        Option(lambda _: buy, {state(5)}, {state(3)}),
        scripted(twice, initiation={state(3)}),
    ]


@pytest.mark.parametrize("label", [str, lambda n: (n, 1)])
def test_options_take_labels_and_action_names(label, tmp_path):
    env = stock(label)
    options = named_options(label, "buy")
    full = env.mdp.state_named(label(5))
    wrapped = OptionWrapper(env, options, primitives=["sell"])
    assert wrapped.options[1].subgoal(full) and not wrapped.options[1].subgoal(0)
    for action in range(1, len(options) + 1):
        wrapped.reset()
        state, *_, info = wrapped.step(action)
        assert (state, info["steps"]) == (full, 2) and not info["action_mask"][1:].any()
    for model in option_models(OptionWrapper(env, options[:-1], primitives=False)):
        assert model.states.tolist() == [0]
        assert model.transition[0, full] == pytest.approx(0.99**2)
    save(tmp_path / "options.npz", options[:4], env)
    assert load(tmp_path / "options.npz", env)[0].actions == (1, 1)


def test_actions_can_be_named_by_tuples_and_in_toy_text_envs():
    rules = {0: {(0, 1): [(1, 1, 1)], (1, 0): [(1, 1, 7)]}}
    env = FiniteMDPEnv(FiniteMDP.from_rules(0, rules, terminal={1}))
    assert evaluate(env, {0: (1, 0)})[0] == 7 and evaluate(env, {0: [1, 0]})[0] == 1
    assert OptionWrapper(env, [macro([(1, 0)])]).options[0].actions == (1,)
    lake = OptionWrapper("FrozenLake", [macro(["down", "right"])], gamma=1)
    assert lake.options[0].actions == (1, 2) and lake.action_names[0] == "left"


@pytest.mark.parametrize(
    ("name", "state", "changes"),
    [
        ("FrozenLake8x8", 9, {"up": -8, "right": 1, "down": 8, "left": -1}),
        ("CliffWalking", 13, {"up": -12, "right": 1, "down": 12, "left": -1}),
        ("Taxi", 241, {"north": -100, "east": 20, "south": 100, "west": -20}),
    ],
)
def test_toy_text_actions_go_where_their_names_say(name, state, changes):
    env = as_env(name)
    names = OptionWrapper(env, [], gamma=1).action_names
    for move, change in changes.items():
        outcomes = env.unwrapped.P[state][names.index(move)]
        # On the lake, the two slips stand around the move that was meant.
        assert outcomes[len(outcomes) // 2][1] == state + change


def test_options_without_labels_are_left_as_they_are():
    options = named_options(int, 1)
    assert list(OptionWrapper(stock(), options).options) == options


def test_a_subgoal_options_policy_takes_labels():
    env = stock(str)
    for policy in ("buy", {"3": "buy", "4": 1}, lambda _: "buy"):
        wrapped = OptionWrapper(env, [subgoal_option(env, "5", policy=policy)])
        wrapped.reset()
        assert env.mdp.labels[wrapped.step(2)[0]] == "5"


@pytest.mark.parametrize(
    "policy",
    [
        {"A": "a", "B": {"a": 0.8, "b": 0.2}},
        {0: 0, "B": [0.8, 0.2], "end": None},
        ["a", {0: 0.8, "b": 0.2}, None],
        [[1, 0], [0.8, 0.2], [1, 0]],
        lambda state: {"a": 0.8, "b": 0.2} if state else "a",
    ],
)
def test_a_policy_is_evaluated_and_played_in_any_form(policy):
    env = two_steps()
    assert evaluate(env, policy) == pytest.approx([4, 4, 0])
    play = as_player(env, policy, np.random.default_rng(0))
    assert play(0, None, True) == 0
    assert np.mean([play(1, None, False) for _ in range(500)]) == pytest.approx(0.2, abs=0.05)


def test_a_plan_is_played_where_the_env_shows_other_observations():
    plan = solve(GridWorld(["S.G"]))
    coordinates = GridWorld(["S.G"], observation="coordinates")
    assert as_player(coordinates, plan, None)(np.array([0, 1]), None, True) == 1
    with pytest.raises(ValueError, match=r"shape \(4,\)"):
        as_player(GridWorld(["S..G"]), plan, None)


def test_a_dict_policy_lists_only_what_it_reaches_and_can_name_options():
    grid = make("GridWorld", layout=[".S.G"], gamma=0.5)
    values = evaluate(grid, {(0, 1): "right", (0, 2): "right"})
    assert np.isnan(values[0]) and values[1] == 0.5
    wrapped = OptionWrapper(grid, [macro(["right"] * 2, name="dash")])
    assert evaluate(wrapped, {(0, 1): "dash"})[1] == 0.5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda env: evaluate(env, {"A": "a"}), r"no available action in state 1 \('B'\)"),
        (lambda env: evaluate(env, {"A": "a", "B": "c"}), r"\('B'\): no action .* are 'a', 'b'"),
        (lambda env: evaluate(env, {"A": "a", "C": "a"}), "'C' is no label"),
        (lambda env: evaluate(env, {"A": "a", 0: "a"}), "lists the state 'A' twice"),
        (lambda env: as_player(env, {"A": "a"}, None)(1, None, True), "no action in the state 'B'"),
        (lambda env: OptionWrapper(env, [macro(["a", "bb"])]), "'macro a bb'.*Did you mean 'b'"),
        (lambda env: OptionWrapper(env, [Option("a", {"C"})]), "termination: 'C' is no label"),
    ],
)
def test_errors_show_labels(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(two_steps())


def test_a_near_miss_gets_the_way_to_write_it():
    def steps(level):
        return {step: [(1, level + step, step)] for step in (-1, 2)}

    env = FiniteMDPEnv(FiniteMDP.from_rules(50, steps, terminal=lambda x: abs(x - 50) > 2))
    with pytest.raises(ValueError, match=r"write mdp.state_named\(52\)"):
        subgoal_option(env, 52)
    with pytest.raises(ValueError, match="write '2'"):
        OptionWrapper(env, [macro([2])])
    assert OptionWrapper(env, [macro(["2"])]).options[0].actions == (env.mdp.action_named(2),)
    with pytest.raises(ValueError, match="Did you mean 'end'"):
        subgoal_option(two_steps(), "ends")


def test_the_wrapper_names_the_state_where_an_option_cannot_start():
    wrapped = OptionWrapper(two_steps(), [macro(["b"], initiation={"B"})], unavailable="raise")
    wrapped.reset()
    with pytest.raises(ValueError, match=r"cannot start at 0 \('A'\)"):
        wrapped.step(2)


def test_plans_and_models_print_labels_and_names():
    def rows(printed):
        return [line.split() for line in str(printed).splitlines()[2:]]

    env = two_steps()
    for plan in (solve(env), finite_horizon(env, 2), pickle.loads(pickle.dumps(solve(env)))):
        assert rows(plan) == [["0", "A", "7", "a"], ["1", "B", "10", "a"]]
    assert rows(env.mdp.table()) == [
        ["A", "a", "1", "B", "2"],
        ["B", "a", "1", "end", "10", "yes"],
        ["B", "b", "1", "end", "-20", "yes"],
    ]
    assert rows(solve(stock()).table(2))[1:] == [["1", "2", "0", "sell"], ["…", "and", "4", "more"]]
    assert "&lt;3" in solve(stock(lambda n: f"<{n}"))._repr_html_()


class Lamp(enum.IntEnum):
    OFF = 0
    ON = 1


def lamp(on, off, stay="stay", flip="flip"):
    """Staying on pays 1. The state `on` and the action `stay` have the number 0."""
    rules = {
        on: {stay: [(1, on, 1)], flip: [(1, off, 0)]},
        off: {stay: [(1, off, 0)], flip: [(1, on, 0)]},
    }
    return FiniteMDPEnv(FiniteMDP.from_rules(on, rules, terminal=set()), gamma=0.5)


@pytest.mark.parametrize(("on", "off"), [(True, False), (Lamp.ON, Lamp.OFF)])
def test_bools_and_enums_are_labels_though_they_equal_integers(on, off):
    env = lamp(on, off)
    assert evaluate(env, {on: "stay", off: "flip"}) == pytest.approx([2, 1])
    assert subgoal_option(env, off).subgoal.states.tolist() == [1]
    assert env.reset(options={"state": on})[0] == 0
    (option,) = OptionWrapper(env, [Option("flip", termination={on})]).options
    assert option.termination(0) and not option.termination(1)
    # Beside integer labels they are numbers.
    assert lamp(1, 0).reset(options={"state": on})[0] == 1


@pytest.mark.parametrize(
    ("stay", "flip", "given"),
    [(True, False, True), (Lamp.ON, Lamp.OFF, Lamp.ON), ((0, 1), (1, 0), (0, 1)), (1, 0, "1")],
)
def test_an_action_is_found_by_a_name_that_looks_like_a_number(stay, flip, given):
    env = lamp("on", "off", stay, flip)
    for policy in ({"on": given}, lambda state: given, [given, given]):
        assert evaluate(env, policy)[0] == pytest.approx(2)
        assert evaluate(OptionWrapper(env, []), policy)[0] == pytest.approx(2)
    options = [macro([given]), Option(lambda state: given, 1.0)]
    assert solve(OptionWrapper(env, options, primitives=False)).q[0] == pytest.approx([2, 2])


def test_an_action_named_none_is_not_taken_for_a_missing_policy():
    assert subgoal_option(lamp("on", "off", stay=None), "off").policy(0) == 1


@pytest.mark.parametrize("observation", ["index", "coordinates", "channels"])
def test_a_cell_in_a_set_or_a_dict_holds_where_observations_show_more(observation):
    world = GridWorld(["Sk...G"], legend={"k": ("key", "red")}, observation=observation)
    options = [
        Option("right", termination={(0, 3)}),
        Option("right", termination={(0, 3, ("red key",))}),
        subgoal_option(world, (0, 3), policy={(0, column): "right" for column in range(3)}),
    ]
    env = OptionWrapper(world, options, primitives=False)
    for action in range(len(options)):
        env.reset()
        assert env.step(action)[4]["steps"] == 3


def test_a_landmark_cannot_take_the_label_of_another_state():
    mdp = lamp("on", "off").mdp
    assert subgoal_option(FiniteMDPEnv(mdp, landmarks={"dark": "off"}), "dark").name == "to dark"
    assert FiniteMDPEnv(mdp, landmarks={"off": "off"}).landmarks["off"].tolist() == [1]
    with pytest.raises(ValueError, match="'on' is already the label of another state"):
        FiniteMDPEnv(mdp, landmarks={"on": "off"})


def test_a_new_model_must_keep_the_numbers_of_labels_and_names():
    def fork(left, right, initial="start"):
        rules = {"start": {"left": [(1, left, 0)], "right": [(1, right, 0)]}}
        return FiniteMDP.from_rules(initial, rules, terminal={left, right})

    env = FiniteMDPEnv(fork("cheese", "trap"))
    with pytest.raises(ValueError, match=r"'trap' has another number.*initial=dict"):
        env.set_model(fork("trap", "cheese"))
    env.set_model(fork("trap", "cheese", dict(zip(env.mdp.labels, env.mdp.initial, strict=True))))
    env.reset()
    assert env.step(1)[0] == 1 and env.mdp.labels[1] == "cheese"
    with pytest.raises(ValueError, match="the action 'flip' has another number"):
        lamp("on", "off").set_model(lamp("on", "off", "flip", "stay").mdp)
