import gymnasium as gym
import numpy as np
import pytest
from worlds import corridor, hide_model, make

from gym_options import (
    Option,
    OptionFamily,
    OptionWrapper,
    batched,
    check_options,
    covering_options,
    hallway_options,
    macro,
    scripted,
    subgoal_option,
    with_info,
)

both_ways = pytest.mark.parametrize("wrap", [lambda env: env, hide_model])


class Line(gym.Env):
    """Actions −1 and +1 move along 0 to 5. It reuses its observation array."""

    observation_space = gym.spaces.Box(0, 5, (1,))
    action_space = gym.spaces.Discrete(3, start=-1)

    def __init__(self):
        self.array = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return self.step(0)[::4]

    def step(self, action):
        assert action in self.action_space
        self.position = min(max(self.position + action, 0), 5)
        self.array[0] = self.position
        return self.array, 0.0, False, False, {"position": self.position}


@both_ways
def test_the_check_finds_each_kind_of_fault(wrap):
    options = [
        Option(1, np.arange(7) == 3, np.arange(7) < 2, "good", subgoal={3}),
        Option(3, 0.0, {2}, "endless"),
        Option(1, 1.0, set(), "idle"),
        Option(3, {0}, {4}, "astray", subgoal={5}),
        Option(lambda _: 1, lambda s: s == 3, lambda s: s < 2, "twin"),
    ]
    report = check_options(
        OptionWrapper(wrap(corridor(7, max_episode_steps=100)), options), steps=20_000
    )
    problems = [check.problems for check in report.options]
    assert problems == [
        (),
        ("may never stop",),
        ("never starts",),
        ("misses its subgoal more often than not",),
        ("repeats action 4",),
    ]
    assert report.options[0].success == 1 and report.options[0].duration == pytest.approx(
        2.5, abs=0.3
    )
    assert sorted(report.uncovered) == [3, 5] and not report.ok
    assert report.is_exact == (wrap is not hide_model) and "endless" in str(report)
    assert str(report).endswith("2 states: (0, 3), (0, 5)")


def test_sampling_finds_no_fault_in_sound_options():
    env = make("FourRooms", start=[], goal=[], max_episode_steps=40)
    options = hallway_options(env) + covering_options(env, 4)
    assert check_options(OptionWrapper(hide_model(env), options)).ok


def test_scripts_are_checked_by_sampling():
    def push(_):
        yield from (0, 0, 0)

    report = check_options(
        OptionWrapper(gym.make("MountainCar-v0"), [scripted(push)], gamma=1), steps=2000
    )
    assert report.ok and report.options[0].duration == 3


def test_options_that_read_the_env_are_refused_or_checked_in_an_env_of_their_own():
    def make_env():
        line = Line()
        options = [
            Option(1, lambda _, to=to: line.position >= to, lambda x: x[0] < 2) for to in (3, 4, 3)
        ]
        return OptionWrapper(line, options, gamma=1)

    with pytest.raises(ValueError, match=r"reads Line\.position.*Pass a function"):
        check_options(make_env())
    report = check_options(make_env, steps=2000)
    assert [check.problems for check in report.options] == [(), (), ("repeats action 3",)]
    assert report.options[1].duration == pytest.approx(report.options[0].duration + 1, abs=0.3)


def test_an_env_that_reuses_its_observation_array():
    options = [Option(1, lambda x, to=to: x[0] >= to, lambda x: x[0] < 2) for to in (3, 4)]
    report = check_options(OptionWrapper(Line(), options, gamma=1), steps=2000)
    assert report.ok and sorted(x[0] for x in report.uncovered) == [2, 3, 4, 5]


def test_marked_parts_and_subgoals():
    at_end = with_info(lambda _, info: info["position"] == 5)
    rows = batched(lambda x: np.tile([0.0, 0.5, 0.5], (len(x), 1)))
    options = [
        Option(rows, at_end, with_info(lambda _, info: info["position"] == 0), subgoal=at_end),
        Option({0: 0.5, 1: 0.5}, batched(lambda x: x[:, 0] == 5), lambda x: x[0] == 0),
        Option(-1, lambda x: x[0] == 0, subgoal=batched(lambda x: x[:, 0] == 5)),
    ]
    first, twin, back = check_options(OptionWrapper(Line(), options, gamma=1), steps=5000).options
    assert first.success == 1 and first.duration == pytest.approx(10, abs=1) and not first.problems
    assert twin.problems == ("repeats action 3",) and back.success == 0


def test_a_subgoal_with_no_table_is_sampled():
    random = np.random.default_rng(0)
    for subgoal, chance in [(lambda _: random.random() < 0.7, 0.7), (with_info(lambda *_: 1), 1)]:
        env = OptionWrapper(corridor(), [Option(3, 1.0, subgoal=subgoal)])
        report = check_options(env, steps=3000)
        assert not report.is_exact and report.options[0].success == pytest.approx(chance, abs=0.06)


@both_ways
def test_states_with_nothing_to_choose_are_reported(wrap):
    env = OptionWrapper(wrap(corridor(4)), [Option(1, 1.0, {0, 1})], primitives=False)
    assert check_options(env, steps=100).uncovered == [2]


def test_continuous_actions():
    pushes = [macro([np.float32([x])] * 2) for x in (1, -1, 1)]
    env = OptionWrapper(gym.make("Pendulum-v1"), pushes, primitives=False, gamma=1)
    problems = [check.problems for check in check_options(env, steps=300).options]
    assert problems == [(), (), ("repeats action 0",)]


def walking_family(space):
    """It cannot get past 3, though it is asked for up to 5."""
    return OptionFamily(
        space,
        lambda x, goal: int(np.sign(np.round(np.minimum(goal, 3) - x)).item()),
        lambda x, goal: abs(x - goal).item() <= 0.5,
        max_steps=6,
        name="go",
        subgoal=lambda x, goal: abs(x - goal).item() <= 0.5,
    )


def test_a_family_over_a_box_is_sampled_in_one_row():
    family = walking_family(gym.spaces.Box(0, 5))
    report = check_options(OptionWrapper(Line(), [family], primitives=False, gamma=1), steps=2000)
    (check,) = report.options
    assert check.success == pytest.approx(3.5 / 5, abs=0.05) and check.name == "go"
    assert report.ok and len(str(report).splitlines()) == 3


def test_a_large_finite_family_shares_one_row():
    family = OptionFamily(
        gym.spaces.Discrete(12),
        policy=1,
        termination=lambda state, goal: state == goal,
        initiation=lambda state, goal: state < goal < 5,
        subgoal=lambda state, goal: state == goal,
        name="<go>",
    )
    report = check_options(OptionWrapper(corridor(7), [family, macro([3], name="back")]))
    _, _, row, other = str(report).splitlines()
    # Goals 1 to 4 have 1 + 2 + 3 + 4 starts, which are 1 + 3 + 6 + 10 steps away in all.
    assert row.split() == ["4", "<go>", "(12", "options)", "10", "1", "2", "never", "starts", "(8)"]
    assert "back" in other and len(report.options) == 13 and report.is_exact
    assert "&lt;go&gt;" in report._repr_html_()


def test_problems_are_printed_however_many_options_there_are():
    options = [macro([3] * n) for n in range(1, 30)] + [Option(1, 1.0, set(), "idle")]
    lines = str(check_options(OptionWrapper(corridor(), options))).splitlines()
    assert "idle" in lines[2] and lines[-1] == "… and 10 more"


@pytest.mark.parametrize("in_dict", [False, True])
def test_large_observations_are_counted_and_not_printed(in_dict, monkeypatch):
    monkeypatch.setattr("gym_options.skills.sampled_checks._MAX_KEPT_BYTES", 1000)
    space = gym.spaces.Box(0, 255, (16, 16, 3), np.uint8)

    def view(x):
        image = np.full(space.shape, x[0], np.uint8)
        return {"image": image} if in_dict else image

    env = gym.wrappers.TransformObservation(
        Line(), view, gym.spaces.Dict(image=space) if in_dict else space
    )
    option = Option(1, 1.0, with_info(lambda _, info: info["position"] == 0))
    report = check_options(OptionWrapper(env, [option], gamma=1), steps=300)
    assert str(report).splitlines()[3:] == ["No option can start in 5 states"]
    assert len(report.uncovered) == 2


@pytest.mark.parametrize("right", [lambda _: "right", with_info(lambda _, info: "right")])
def test_a_policy_may_name_its_actions(right):
    env = OptionWrapper(corridor(4), [Option(1, {2}, {0, 1}), Option(right, {2}, {0, 1})])
    assert check_options(env, steps=100).options[1].problems == ("repeats action 4",)


def test_uncovered_states_show_what_is_held():
    world = gym.make("gym_options/GridWorld-v0", layout=["S.k"], legend={"k": ("key", "red")})
    report = check_options(OptionWrapper(world, [subgoal_option(world, (0, 0))]))
    assert report.uncovered_labels == ((0, 0, ()), (0, 0, ("red key",)))
