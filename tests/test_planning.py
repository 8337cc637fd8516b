import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse
from worlds import corridor, make, random_arrays, random_env, random_wrapped, three_states

from gym_options import (
    FiniteMDP,
    FiniteMDPEnv,
    NoModelError,
    Option,
    OptionWrapper,
    average_reward,
    evaluate,
    finite_horizon,
    hallway_options,
    lookahead,
    macro,
    option_models,
    policy_iteration,
    solve,
    start_value,
    subgoal_option,
    value_iteration,
)

PLANNERS = [solve, value_iteration, policy_iteration]


def four_rooms(goal, actions):
    env = make("FourRooms", gamma=0.9, goal=goal)
    return env if actions == "A" else OptionWrapper(env, hallway_options, primitives="A" in actions)


def from_rules(rules, gamma=1):
    return FiniteMDPEnv(FiniteMDP.from_rules(next(iter(rules)), rules.get), gamma)


@pytest.mark.parametrize(
    ("goal", "actions", "value", "reached"),
    [
        ((7, 9), "A", 0.093109, [2, 8, 18, 28]),
        ((7, 9), "H", 0.092742, [52, 103, 103, 103]),
        ((9, 9), "A", 0.062541, [4, 12, 19, 25]),
        ((9, 9), "H", 0.022507, [21, 78, 103, 103]),
        ((9, 9), "AH", 0.062541, [21, 78, 103, 103]),
    ],
)
def test_four_rooms(goal, actions, value, reached):
    env = four_rooms(goal, actions)
    for planner in PLANNERS:
        assert planner(env).start_value == pytest.approx(value, abs=2e-6)
    assert (value_iteration(env, sweeps=4).history[1:] > 0).sum(axis=1).tolist() == reached


def test_interruption_in_the_model_and_in_the_wrapper():
    env = four_rooms((9, 9), "H")
    plan = solve(env)
    assert evaluate(env, plan, interrupt=True)[0] == pytest.approx(0.030458, abs=1e-6)
    cut = OptionWrapper(env.env, env.options, primitives=False, interrupt=plan.interrupt)
    assert evaluate(cut, plan)[0] == pytest.approx(0.030458, abs=1e-6)
    assert sampled_value(cut, lambda s: plan.predict(s)[0], 2000) == pytest.approx(
        0.030458, rel=0.12
    )


def sampled_value(env, choose, episodes):
    total = 0
    for episode in range(episodes):
        (state, _), discount, is_over = env.reset(seed=0 if episode == 0 else None), 1, False
        while not is_over:
            state, reward, *ended, info = env.step(choose(state))
            total, discount, is_over = (
                total + discount * reward,
                discount * info["discount"],
                any(ended),
            )
    return total / episodes


def test_gamma_replaces_a_worlds_but_not_the_wrappers():
    assert solve(make("FourRooms")).start_value == pytest.approx(0.749416, abs=2e-6)
    assert solve(make("FourRooms"), gamma=0.9).start_value == pytest.approx(0.062541, abs=2e-6)
    assert solve(three_states(), gamma=0.5).q[0].tolist() == [0.375, 0.25, 0.25]
    with pytest.raises(ValueError, match="differs"):
        solve(three_states(), gamma=0.9)


@pytest.mark.parametrize("gamma", [0.0, 0.5, 0.95, 0.9999])
@pytest.mark.parametrize(("seed", "size"), [(0, 6), (1, 40), (2, 700)])
def test_planners_agree_with_quantecon_within_their_bound(seed, size, gamma):
    from quantecon.markov import DiscreteDP

    transitions, rewards = random_arrays(seed, size, successors=1 + seed)
    env = FiniteMDPEnv(FiniteMDP.from_arrays(transitions, rewards), gamma)
    exact = DiscreteDP((transitions * rewards).sum(axis=2), transitions, gamma).solve("pi").v
    slack = 1e-7 * (gamma > 0.99) + 1e-12
    planners = [solve, policy_iteration] + [value_iteration] * (gamma < 0.99)
    for plan in [planner(env) for planner in planners]:
        assert abs(plan.values - exact).max() <= plan.error_bound + slack
        assert plan.error_bound <= 1e-6
        assert evaluate(env, plan) == pytest.approx(exact, abs=1e-5)
    rough = value_iteration(env, sweeps=3)
    assert abs(rough.values - exact).max() <= rough.error_bound + slack


@pytest.mark.parametrize("gamma", [0.8, 1])
@pytest.mark.parametrize("primitives", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_planners_agree_over_random_options(seed, primitives, gamma):
    env = random_wrapped(seed, gamma=gamma, primitives=primitives)
    plans = [planner(env) for planner in PLANNERS]
    for plan in plans:
        assert plan.values == pytest.approx(plans[0].values, abs=2e-6)
        assert evaluate(env, plan) == pytest.approx(plan.values, abs=1e-5)
        assert plan.q.max(axis=1) == pytest.approx(plan.values, abs=1e-5)
    flat = solve(env.env).values
    assert (
        plans[0].values == pytest.approx(flat, abs=1e-5)
        if primitives
        else all(plans[0].values <= flat + 1e-5)
    )
    assert all(evaluate(env, plans[0], interrupt=True) >= plans[0].values - 1e-5)


@pytest.mark.parametrize("primitives", [True, False])
def test_evaluate_models_the_replacement_of_unavailable_options(primitives):
    env, random = random_wrapped(3, primitives=primitives), np.random.default_rng(0)
    table = random.dirichlet([0.3] * env.action_space.n, 7)
    exact = env.unwrapped.mdp.initial @ evaluate(env, table)
    draws = [iter(random.choice(len(row), 60_000, p=row).tolist()) for row in table]
    assert sampled_value(env, lambda s: next(draws[s]), 5000) == pytest.approx(exact, abs=0.05)
    assert evaluate(env, lambda s: dict(enumerate(table[s]))) == pytest.approx(evaluate(env, table))


@pytest.mark.parametrize(
    "settings",
    [{"gamma": 0.5}, {"gamma": 1}, {"gamma": 0.99, "step_reward": -1}, {"gamma": 0.9, "slip": 0.2}],
)
def test_a_goal_4000_steps_away_is_reached(settings):
    env = make("GridWorld", layout=["G" + "." * 4000, "." * 4001, "." * 4000 + "S"], **settings)
    option = subgoal_option(env, 0)
    for plan in (solve(env), policy_iteration(env), value_iteration(env, sweeps=5)):
        state, ended = env.reset(seed=0)[0], [False, False]
        while not any(ended):
            state, _, *ended, _ = env.step(plan.predict(state)[0])
        assert state == 0
    wrapped = OptionWrapper(env, [option])
    wrapped.reset(seed=0)
    assert wrapped.step(4)[0] == 0


@pytest.mark.parametrize(
    "name", ["FourRooms", "FourRoomsOptions", "FourByThree", "WindyGrid", "TaxiOptions"]
)
@pytest.mark.parametrize("planner", PLANNERS)
def test_undiscounted_plans_are_worth_their_own_values(name, planner):
    env = make(name, gamma=1)
    plan = planner(env)
    assert evaluate(env, plan) == pytest.approx(plan.values, abs=2e-6)


@pytest.mark.parametrize("moves", ["four", "turn"])
@pytest.mark.parametrize("step_reward", [0, -1])
def test_where_values_round_away_a_slippery_plan_is_still_quick(moves, step_reward):
    world = {"rooms": (2, 30), "slip": 1 / 3, "moves": moves}
    counting = make("Rooms", gamma=1, step_reward=-1, goal_reward=-1, **world)
    plan = solve(make("Rooms", gamma=0.6, step_reward=step_reward, **world))
    assert evaluate(counting, plan).min() > 1.3 * solve(counting).values.min()


def test_outcomes_may_share_a_successor():
    rules = {0: {"on": [(0.5, 1, 0), (0.5, 1, 1)]}, 1: {"on": [(0.5, 2, 1), (0.5, 2, 2)]}}
    assert solve(from_rules(rules)).start_value == 2
    assert average_reward(from_rules(rules)).gain == pytest.approx(1)


def test_a_high_step_limit_needs_no_modelling():
    env = OptionWrapper(corridor(gamma=0.9), [Option(3, 0.0)], max_option_steps=90_000)
    assert solve(env).start_value == pytest.approx(0.9**8)


def test_no_unconverged_answer_is_returned():
    with pytest.raises(ValueError, match="larger tolerance"):
        solve(make("TeleportGrid"), tolerance=1e-30)


def test_lookahead_and_finite_horizon():
    rules = {"A": {"now": [(1, "end", 1)], "wait": [(1, "B", 0)]}, "B": {"now": [(1, "end", 5)]}}
    env = from_rules(rules)
    assert [lookahead(env, depth).policy[0] for depth in (0, 1)] == [0, 1]
    assert lookahead(env, 0).q[0].tolist() == [1, 0]
    plan = finite_horizon(env, 2)
    assert plan.values[:, 0].tolist() == [0, 1, 5] and plan.start_value == 5
    assert [plan.predict(0, steps_left=left)[0] for left in (1, 2)] == [0, 1]
    assert finite_horizon(random_env(0), 90).values[-1] == pytest.approx(
        solve(random_env(0)).values, abs=1e-5
    )
    with pytest.raises(ValueError, match="primitives only"):
        finite_horizon(three_states(), 2)


@pytest.mark.parametrize(("n_actions", "successors"), [(1, 2), (4, 1), (4, 12), (9, 2), (9, 12)])
def test_backward_induction_agrees_with_dense_arrays(n_actions, successors):
    transitions, rewards = random_arrays(0, 12, n_actions, successors)
    is_missing = np.random.default_rng(0).random((12, n_actions)) < 0.3
    is_missing[:, -1] = False
    transitions[is_missing] = 0
    env = FiniteMDPEnv(FiniteMDP.from_arrays(transitions, rewards), 0.9)
    plan = finite_horizon(env, 5)
    values = np.zeros(12)
    for left in range(1, 6):
        q = np.where(is_missing, -np.inf, (transitions * (rewards + 0.9 * values)).sum(axis=2))
        values = q.max(axis=1)
        np.testing.assert_allclose(plan.values[left], values)
        assert plan.policy[left].tolist() == q.argmax(axis=1).tolist()
    np.testing.assert_allclose(lookahead(env, 4).values, values)


def test_average_reward_is_per_primitive_step():
    assert average_reward(make("TeleportGrid")).gain == pytest.approx(10 / 5)
    assert average_reward(make("DynaMaze")).gain == pytest.approx(1 / 14)
    strides = OptionWrapper(corridor(10), [macro([1, 1, 3, 1])], primitives=False)
    assert average_reward(strides).gain == pytest.approx(1 / 17)
    split = {
        "A": {"l": [(1, "B", 0)], "r": [(1, "C", 0)]},
        "B": {"l": [(1, "B", 1)]},
        "C": {"l": [(1, "C", 2)]},
    }
    plan = average_reward(from_rules(split))
    assert plan.gain == 2 and plan.values[1] == plan.q[0, 0] == -np.inf and plan.policy[0] == 1
    split["A"] = {"l": [(0.5, "B", 0), (0.5, "C", 0)]}
    with pytest.raises(ValueError, match=r"varies by state: it is 1.5 .* more from state 2 \('C'"):
        average_reward(from_rules(split))


def test_an_average_reward_plan_interrupts_by_its_relative_values():
    """The option overshoots the paying state, and the episode never ends."""
    line = {
        n: {"left": [(1, max(n - 1, 0), 0)], "right": [(1, min(n + 1, 4), n == 1)]}
        for n in range(5)
    }
    world, options = from_rules(line), [Option(1, {4}, {0, 1}), Option(0, {1}, {2, 3, 4})]
    plan = average_reward(OptionWrapper(world, options, primitives=False))
    cut = OptionWrapper(world, options, primitives=False, interrupt=plan.interrupt)
    assert (plan.gain, average_reward(cut).gain) == pytest.approx((1 / 6, 1 / 2))


@pytest.mark.parametrize("seed", range(5))
def test_the_gain_is_the_limit_of_discounted_values(seed):
    env = FiniteMDPEnv(FiniteMDP.from_arrays(*random_arrays(seed, 12)), gamma=1 - 1e-6)
    plan = average_reward(env)
    assert plan.gain == pytest.approx(1e-6 * policy_iteration(env).start_value, abs=1e-5)
    assert plan.q.max(axis=1) == pytest.approx(plan.values)


def test_a_large_well_connected_mdp_is_evaluated_without_factorising():
    random, size = np.random.default_rng(0), 20_000
    entries = (
        np.full(size * 6, 1 / 3),
        random.integers(size, size=size * 6),
        np.arange(2 * size + 1) * 3,
    )
    mdp = FiniteMDP.from_arrays(sparse.csr_array(entries), random.random((size, 2)))
    env = FiniteMDPEnv(mdp, gamma=0.999)
    plan = solve(env)
    assert evaluate(env, plan) == pytest.approx(plan.values, abs=1e-5)
    assert policy_iteration(env).values == pytest.approx(plan.values, abs=1e-5)


def test_states_with_nothing_to_choose():
    env = OptionWrapper(corridor(5), [Option(1, {2}, {0, 2})], primitives=False)
    assert np.isnan(solve(env).values).tolist() == [False, True, False, True, False]
    with pytest.raises(ValueError, match="no action is available in state 2"):
        solve(OptionWrapper(corridor(5), [Option(1, {2}, {0})], primitives=False))


@pytest.mark.parametrize("call", [*PLANNERS, option_models, average_reward])
def test_wrappers_that_change_the_problem_are_refused_by_name(call):
    class Kinder(FiniteMDPEnv):
        def step(self, action):
            return 0, 1.0, False, False, {}

    for env, name in [
        (gym.wrappers.ClipReward(corridor(), 0, 0.5), "ClipReward"),
        (gym.wrappers.FlattenObservation(make("FourRoomsOptions")), "FlattenObservation"),
        (Kinder(corridor().unwrapped.mdp), "Kinder.step"),
    ]:
        with pytest.raises(NoModelError, match=name):
            call(env)
    assert call(gym.wrappers.RecordEpisodeStatistics(corridor()))


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (np.full((10, 4), 0.3), r"policy\[0\] sums to 1.2"),
        (np.full(10, 4), r"policy\[0\] is 4"),
        (np.zeros(3), "shape"),
        (lambda _: "north", "state 0"),
    ],
)
def test_bad_policies(policy, message):
    with pytest.raises(ValueError, match=message):
        evaluate(corridor(), policy)


def test_the_start_value_weighs_the_starts_and_ignores_states_that_are_never_reached():
    world = make("GridWorld", layout=["GS.S#."], step_reward=-1, goal_reward=-1, gamma=1)
    assert evaluate(world, lambda state: "left")[-1] == -np.inf
    assert start_value(world, lambda state: "left") == (-1 + -3) / 2
