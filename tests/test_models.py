import numpy as np
import pytest
from scipy import sparse
from worlds import corridor, make, random_env, random_options, random_wrapped

from gym_options import (
    NoModelError,
    Option,
    OptionModel,
    OptionWrapper,
    evaluate,
    macro,
    option_models,
    scripted,
    solve,
    timeout,
)


def test_the_hallway_option():
    env = make("FourRoomsOptions", gamma=0.9)
    model, at = option_models(env)[4], env.unwrapped.state_at
    assert model.states[0] == at(1, 1) and len(model.states) == 26
    assert model.transition[0, at(3, 6)] == pytest.approx(0.299515, abs=1e-6)
    assert model.transition[0, at(6, 2)] == pytest.approx(0.000145, abs=1e-6)
    assert model.duration[0] == pytest.approx(12.4548, abs=1e-4)
    assert option_models(env) is option_models(env)


@pytest.mark.parametrize(
    ("seed", "settings"),
    [
        (0, {}),
        (1, {"max_option_steps": 2}),
        (2, {"interrupt": lambda s, action: (s + action) % 3 == 0}),
    ],
)
def test_models_agree_with_sampled_runs_of_the_wrapper(seed, settings):
    env, runs = random_wrapped(seed, **settings), 1500
    env.reset(seed=0)
    for action, model in enumerate(option_models(env)):
        expected = [
            s for s in range(6) if env.reset(options={"state": s})[1]["action_mask"][action]
        ]
        assert model.states.tolist() == expected
        row = seed % len(expected)
        samples = np.zeros((runs, 9))
        for sample in samples:
            env.reset(options={"state": expected[row]})
            state, reward, terminated, _, info = env.step(action)
            sample[[state, 7, 8]] = info["discount"] * (not terminated), reward, info["steps"]
        exact = [*model.transition.toarray()[row], model.reward[row], model.duration[row]]
        assert all(
            abs(samples.mean(axis=0) - exact) <= 4.5 * samples.std(axis=0) / runs**0.5 + 2e-3
        )


def test_a_macros_model_on_a_large_grid_is_a_product_of_steps():
    env = OptionWrapper(make("GridWorld", layout=np.zeros((70, 70)), slip=0.3), [macro([1, 2, 1])])
    _, right, down, _, whole = (model.transition for model in option_models(env))
    assert abs(whole - right @ down @ right).max() < 1e-15


def test_stochastic_termination_on_a_large_grid_is_a_geometric_series():
    env = OptionWrapper(make("GridWorld", layout=np.zeros((70, 70)), slip=0.1), [Option(1, 0.9)])
    model = option_models(env)[4]
    assert model.transition.sum(axis=1) == pytest.approx(0.99 * 0.9 / (1 - 0.99 * 0.1), abs=1e-12)
    assert model.duration == pytest.approx(1 / 0.9)


def test_a_cutoff_reports_what_it_drops():
    env = make("FourRoomsOptions", gamma=0.9)
    exact, cut = option_models(env)[4], option_models(env, cutoff=0.001)[4]
    assert cut.transition.nnz < exact.transition.nnz and not exact.dropped.any()
    assert cut.dropped[0] == pytest.approx(0.000145, abs=1e-6)
    assert cut.transition.sum(axis=1) + cut.dropped == pytest.approx(exact.transition.sum(axis=1))


def test_an_option_that_never_stops():
    def bumping(gamma):
        return OptionWrapper(corridor(gamma=gamma, step_reward=-1), [Option(3, 0.0, name="bump")])

    model = option_models(bumping(0.9))[4]
    assert model.reward == pytest.approx(-10) and np.isinf(model.duration).all()
    with pytest.raises(NoModelError, match="'bump' has no finite model"):
        option_models(bumping(1))


def test_options_that_cannot_be_enumerated_are_named():
    def script(_):
        yield 1

    random = np.random.default_rng(0)
    for option in (
        scripted(script, name="mine"),
        Option(lambda _, child=scripted(script): child, 1.0, name="mine"),  # noqa: B008
        Option(lambda _: int(random.integers(4)), 1.0, name="mine"),
        Option(lambda _: macro([1, 1]), 0.5, name="mine"),
    ):
        with pytest.raises(NoModelError, match="'mine'"):
            solve(OptionWrapper(corridor(), [option]))


def test_an_option_may_supply_its_own_model():
    def dash(_):
        yield from [1] * 4

    def model(mdp, gamma):
        return OptionModel([0], [gamma**3], [4], sparse.csr_array((1, mdp.n_states)))

    env = OptionWrapper(corridor(5, gamma=0.5), [scripted(dash, initiation={0}, model=model)])
    assert solve(env).q[0, 4] == 0.125 and option_models(env)[4].duration.tolist() == [4]
    with pytest.raises(ValueError, match="cover every state"):
        solve(OptionWrapper(corridor(5), [scripted(dash, model=model)]))


def test_models_of_many_rooms_grow_with_the_map():
    env = OptionWrapper(make("Rooms", rooms=900, slip=1 / 3), "gym_options:hallway_options")
    models = option_models(env)[4:]
    assert len(models) >= 2 * 2 * 30 * 29
    assert sum(model.transition.nnz for model in models) < 30 * env.unwrapped.nS


@pytest.mark.parametrize("seed", range(6))
def test_a_parent_that_is_a_table_has_the_model_of_the_same_parent_as_a_function(seed):
    drifting, sure, steps, *_ = random_options(seed)
    stop = np.random.default_rng(seed).choice([0, 0.4, 1], 7)

    def hierarchy(as_policy):
        random = np.random.default_rng(seed)
        options = [drifting, sure, steps, timeout(drifting, 2)]
        for _ in range(3):
            picks = [options[i] for i in random.integers(len(options), size=7)]
            options.append(Option(as_policy(picks), stop, random.random(7) < 0.7))
        options.append(Option(as_policy([options[-1]] * 7), 0.5))
        return OptionWrapper(random_env(seed), options[4:])

    tables, functions = hierarchy(list), hierarchy(lambda picks: picks.__getitem__)
    assert tables.actions.is_tabular and not functions.actions.is_tabular
    for ours, theirs in zip(option_models(tables), option_models(functions), strict=True):
        assert ours.states.tolist() == theirs.states.tolist()
        np.testing.assert_allclose(ours.reward, theirs.reward)
        np.testing.assert_allclose(ours.duration, theirs.duration)
        np.testing.assert_allclose(ours.transition.toarray(), theirs.transition.toarray())
    everything = np.full((7, 7), 1 / 7)
    interrupted = [evaluate(env, everything, interrupt=True) for env in (tables, functions)]
    np.testing.assert_allclose(*interrupted)


def test_a_timeout_asks_its_child_about_each_state_and_not_about_each_count():
    asked = []
    pacing = Option(lambda state: asked.append(state) or 1 + 2 * (state % 2), 0.0)
    model = option_models(OptionWrapper(corridor(5, gamma=0.5), [timeout(pacing, 50)]))[4]
    assert model.duration.tolist() == [50] * 4
    assert len(asked) < 100
