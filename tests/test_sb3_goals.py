import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from learned_options.goal_rows import arrival_chances
from sb3_helpers import Loop
from worlds import corridor, make

from gym_options import Option, OptionVectorEnv, OptionWrapper, check_options, timeout, with_info
from gym_options.sb3 import GoalFamily, train_goal_option
from gym_options.sb3.goals.experience import HindsightReplay, Places, Steps
from gym_options.sb3.goals.practice import Practice
from gym_options.sb3.goals.seeker import GoalSeeker, Views
from gym_options.sb3.goals.training import _Learner

pytestmark = pytest.mark.filterwarnings("ignore:after .* steps only")


def position(observation):
    return observation


def quickly(env, goal_of=position, **changes):
    settings = {"tolerance": 0.5, "steps": 64, "seed": 0, "max_steps": 8, "net_arch": [32, 32]}
    return train_goal_option(env, goal_of, **settings | changes)


@pytest.fixture(scope="module")
def bend():
    """The short way between the two ends leads through a hole."""
    env = make("GridWorld", layout=["S..", "H#.", "..."], observation="coordinates")
    return env, quickly(env, steps=4000, n_envs=8, max_steps=12)


def test_every_goal_is_reached_from_every_start_by_a_shortest_path(bend):
    env, go_to = bend
    path = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0)]
    assert {*map(tuple, go_to.goals.tolist())} == {*path, (1, 0)}
    wrapped = OptionWrapper(env, [go_to], primitives=False)
    for i, start in enumerate(path):
        for j, goal in enumerate(path):
            wrapped.reset(options={"state": env.unwrapped.state_at(*start)})
            reached, *_, info = wrapped.step(np.add(goal, 0.2))
            assert i == j or (tuple(reached), info["steps"]) == (goal, abs(i - j))


def test_the_family_is_checked_exactly_or_in_one_sampled_row(bend):
    env, go_to = bend
    sampled = check_options(OptionWrapper(env, [go_to], primitives=False), steps=200)
    assert sampled.ok and sampled.options[0].success > 0.9
    (exact,) = check_options(OptionWrapper(env, [go_to((2, 2))])).options
    assert (exact.starts, exact.success) == (7, 1)


def test_a_vector_env_runs_it_in_batches(bend):
    env, go_to = bend
    envs = OptionVectorEnv(OptionWrapper(env, [go_to], primitives=False), 3)
    envs.reset(seed=0)
    goals = [[0, 2], [2, 1], [1, 2]]
    assert envs.step(np.float32(goals))[0].tolist() == goals


def test_files_and_pickles(bend, tmp_path):
    env, go_to = bend
    path = tmp_path / "go_to.npz"
    go_to.save(path)
    cells = go_to.goals.astype(int)
    questions = cells.repeat(8, axis=0), np.tile(go_to.goals, (8, 1))
    for copy in (GoalFamily.load(path, env, position), pickle.loads(pickle.dumps(go_to))):
        assert np.array_equal(copy.policy.function(*questions), go_to.policy.function(*questions))
        assert (copy.space, copy.max_steps) == (spaces.Box(-0.5, 2.5, (2,)), 12)
        assert np.array_equal(copy.goals, go_to.goals)
    with pytest.raises(ValueError, match=r"goals of size 2, not on .* goals of size 1"):
        GoalFamily.load(path, env, lambda cell: cell[0])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="damaged"):
        GoalFamily.load(path, env, position)


def test_a_kept_file_opens():
    env = make("GridWorld", layout=["S..."], observation="coordinates")
    go_to = GoalFamily.load(Path(__file__).parent / "saved" / "v2-goal-options.npz", env, position)
    wrapped = OptionWrapper(env, [go_to], primitives=False)
    wrapped.reset()
    assert [wrapped.step([0, column])[4]["steps"] for column in (3, 1, 2, 0)] == [3, 2, 1, 2]
    assert (go_to.max_steps, len(go_to.goals)) == (8, 4)


class Slider(gym.Env):
    """Action 3 stands still, and 2 and 4 are the longest steps."""

    observation_space = spaces.Dict(x=spaces.Box(0, 6))
    action_space = spaces.Box(2, 4)

    def reset(self, *, seed=None, options=None):
        self.x = np.float32([3])
        return {"x": self.x}, {}

    def step(self, action):
        assert action in self.action_space
        self.x = (self.x + action - 3).clip(0, 6)
        return {"x": self.x}, 0.0, False, False, {}


def test_box_actions_and_dict_observations():
    go_to = quickly(Slider, lambda seen: seen["x"], steps=3000, n_envs=8)
    env = OptionWrapper(Slider(), [go_to], primitives=False, gamma=0.9)
    env.reset()
    for goal in (5.5, 0.5, 3):
        assert env.step([goal])[0]["x"] == pytest.approx(goal, abs=0.5)


def test_masks_hold_in_training_and_in_the_options():
    made = []

    def masked():
        mask_of = lambda state: {"action_mask": np.arange(3) != state % 3}  # noqa: E731
        made.append(Loop(spaces.Discrete(3, start=-1), mask_of))
        return made[-1]

    env = OptionWrapper(masked(), [quickly(masked, steps=320)], primitives=False, gamma=0.9)
    env.reset()
    env.step([3])
    assert all(env.received for env in made)
    assert all(action != state % 3 - 1 for env in made for state, action in env.received)


def test_a_target_leaves_out_masked_actions_and_each_episode_has_its_own_number():
    env = gym.wrappers.TimeLimit(Loop(spaces.Discrete(2), lambda _: {"action_mask": [1, 0]}), 2)
    seeker = GoalSeeker(env, position, tolerance=0.5, net_arch=[])
    outputs = seeker.network.critic[0]
    outputs.weight.data.zero_()
    outputs.bias.data.copy_(torch.tensor([5, 0, 10]))  # The chances are 1/2 and, if masked, 1.
    random = np.random.default_rng(0)
    practice = Practice([env], seeker, Places(1, 1, random), 8, random)
    steps = [practice.explore() for _ in range(5)]
    assert np.diff([step.episodes[0] for step in steps]).tolist() == [0, 1, 0, 1]
    learner = _Learner(seeker, 0.8, 1e-3, 1, random)
    assert learner._targets(steps[1], np.float32([[9]])).item() == pytest.approx(0.4)


def test_a_seed_settles_the_result_and_leaves_torch_alone():
    before = torch.get_rng_state()
    first, again, other = (quickly(corridor(), seed=seed)._seeker.network for seed in (1, 1, 2))
    assert torch.equal(before, torch.get_rng_state())
    assert all(map(torch.equal, first.parameters(), again.parameters()))
    assert not all(map(torch.equal, first.parameters(), other.parameters()))


def test_it_warns_of_a_policy_that_does_not_arrive():
    with pytest.warns(UserWarning, match=r"after 64 steps only \d+% of the attempts"):
        quickly("CartPole-v1", tolerance=1e-3)


def test_ctrl_c_keeps_what_has_been_learned():
    def interrupt_in_state_3(state):
        if state == 3:
            raise KeyboardInterrupt
        return state

    with pytest.warns(UserWarning, match="Ctrl-C ended the training"):
        go_to = quickly(lambda: Loop(spaces.Discrete(2)), interrupt_in_state_3, steps=10**6)
    assert go_to.goals.tolist() == [[0], [1], [2]]


def test_goals_in_hindsight_come_later_in_the_same_episode(monkeypatch):
    monkeypatch.setattr("gym_options.sb3.goals.experience._MAX_STEPS", 20)
    random = np.random.default_rng(0)
    places = Places(1, 1, random)
    places.add(np.float32([[-1]]))
    replay = HindsightReplay(100, 10, places, random)
    for time in range(33):
        views = Views(np.zeros((1, 1)), np.float32([[time]]), np.ones((1, 1)))
        replay.add(Steps(views, np.zeros(1), views, np.zeros(1), np.array([time // 5])))
    steps, goals = replay.sample(4000)
    pairs = set(zip(steps.after.achieved[:, 0].tolist(), goals[:, 0].tolist(), strict=True))
    kept = range(13, 33)
    later = {(t, u) for t in kept for u in kept if t <= u and t // 5 == u // 5}
    assert pairs <= later | {(t, -1) for t in kept} and len(pairs & later) > 0.8 * len(later)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"tolerance": 0}, "tolerance must be above 0"),
        ({"goal_of": lambda _: "door"}, "finite numbers.*'door'"),
        ({"goal_of": lambda state: [0] * (state + 1)}, "as many finite numbers"),
        ({"goal_of": with_info(lambda _, info: 0)}, "observation alone"),
        ({"env": lambda: Loop(spaces.MultiBinary(2))}, "Discrete or a bounded Box"),
        ({"env": lambda env=corridor(): env}, "the same env each time"),  # noqa: B008
    ],
)
def test_wrong_arguments_are_named(wrong, message):
    with pytest.raises(ValueError, match=message):
        quickly(**{"env": corridor()} | wrong)


def test_a_goal_that_reads_the_env_itself_is_refused():
    env = Slider()
    with pytest.raises(ValueError, match=r"reads Slider\.x"):
        quickly(env, lambda _: env.x)


def test_the_score_of_the_manuals_table():
    env = make("GridWorld", layout=["H.S.."], observation="coordinates", slip=0.5)
    right = timeout(Option(1, {(0, 4)}, lambda x: x[1] < 4, subgoal={(0, 4)}), 100)
    (check,) = check_options(OptionWrapper(env, [right])).options
    chances = arrival_chances(env, lambda cells, goals: np.full(len(cells), 1))
    assert np.nanmean(chances[4]) == pytest.approx(check.success) and check.success < 1

    # Held for four steps, a move to the right passes the cell where it would turn back.
    env = make("GridWorld", layout=["S....."], observation="coordinates")
    for first, arrives in [(1, [1, 0, 0, 0, 0]), (5, [1, 1, 1, 1, 0])]:
        chances = arrival_chances(env, lambda cells, _, x=first: np.where(cells[:, 1], 3, x))
        assert chances[1:, 0].tolist() == arrives
