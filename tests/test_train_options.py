"""Options that are learned with no model, and then scored by the model where there is one."""

import pickle
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import torch
from gymnasium import spaces
from sb3_helpers import DEVICE, Loop
from worlds import corridor, hide_model

from gym_options import Option, OptionWrapper, option_models, save, subgoal_option, with_info
from gym_options.sb3 import (
    PPO,
    OptionCritic,
    TrainedOptions,
    make_vec_env,
    train_option,
    train_options,
)
from gym_options.sb3.curriculum import Curriculum
from gym_options.sb3.encoder import ObservationEncoder, flat_rows

SAVED = Path(__file__).parent / "saved"
QUICK = {"seed": 0, "n_envs": 8, "max_steps": 16, "learning_rate": 3e-3, "net_arch": [32]}
untrained = pytest.mark.filterwarnings("ignore:after .* steps some options")


def grid(*layout, **changes):
    return gym.make("gym_options/GridWorld-v0", layout=list(layout), **changes)


def values_of(env, option, subgoal):
    """E[γᵏ] on arrival, from each state where the option can start."""
    model = option_models(OptionWrapper(env, [option], gamma=0.95))[-1]
    return dict(zip(model.states.tolist(), model.transition.toarray()[:, subgoal], strict=True))


def run(env, option, seed=0):
    is_discrete = isinstance(env.action_space, spaces.Discrete)
    wrapped = OptionWrapper(env, [option], gamma=0.9, primitives=is_discrete or [[[20]]])
    wrapped.reset(seed=seed)
    observation, *_, info = wrapped.step(wrapped.action_space.n - 1)
    assert not info["unavailable"]
    return observation, info


class Ratchet(gym.Env):
    """A row of states, of which 0 to 2 are never seen again once the agent has passed them."""

    observation_space = spaces.Discrete(6)
    action_space = spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        self.state = 2
        return self.state, {}

    def step(self, action):
        lowest = 3 if self.state >= 3 else 0
        self.state = min(max(self.state + (1 if action == 0 else -1), lowest), 5)
        return self.state, 0.0, False, False, {}


@pytest.fixture(scope="module")
def ends():
    env = grid("..S..", observation="coordinates")
    return env, train_options(env, [(0, 0), (0, 4)], steps=6000, **QUICK)


def test_each_option_has_nearly_the_planned_value_from_every_state(ends):
    env, options = ends
    assert [option.name for option in options] == ["to (0, 0)", "to (0, 4)"]
    for option, end in zip(options, (0, 4), strict=True):
        learned = values_of(env, option, end)
        planned = values_of(env, subgoal_option(env, (0, end)), end)
        assert type(option) is Option and learned.keys() == planned.keys()
        assert all(0.9 * planned[s] < learned[s] <= planned[s] + 1e-9 for s in planned)
    assert min(options.arrival_rates.values()) > 0.95 and 6000 <= options.steps < 7000
    assert "to (0, 4)" in repr(options) and "100%" in options._repr_html_()


def test_an_option_neither_starts_nor_goes_on_where_it_cannot_arrive():
    back, on = train_options(Ratchet(), [0, 5], steps=8000, **QUICK)
    assert [back.can_start(state) for state in range(6)] == [0, 1, 1, 0, 0, 0]
    assert [back.termination(state) for state in range(6)] == [1, 1 / 128, 1 / 128, 1, 1, 1]
    assert [on.can_start(state) for state in range(6)] == [1, 1, 1, 1, 1, 0]
    assert run(Ratchet(), on)[0] == 5


@untrained
def test_an_option_goes_on_through_a_dip_in_its_value_where_it_could_not_start():
    options = train_options(grid("S#."), [1], steps=1, **QUICK | {"n_envs": 1})
    options._parts.network.value_weights.data[:] = 0
    options._parts.network.value_biases.data[:] = np.log(0.05)
    assert not options[0].can_start(0) and options[0].termination(0) < 0.01


class Ladder(gym.Env):
    """A wrong action leads back to the bottom, so chance alone gets to the top once in 4⁹ tries."""

    observation_space = spaces.Discrete(10)
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.rung = 0
        return 0, {"event": 0}

    def step(self, action):
        self.rung = self.rung + 1 if action == self.rung % 4 else 0
        return self.rung, 0.0, self.rung in (0, 9), False, {"event": self.rung}


def test_options_lead_to_one_anothers_starts():
    events = {f"rung {n}": with_info(lambda _, info, n=n: info["event"] == n) for n in (3, 6, 9)}
    options = train_options(Ladder, events, steps=14_000, **QUICK | {"learning_rate": 0.01})
    assert [options[2].policy(rung).argmax() for rung in (6, 7, 8)] == [2, 3, 0]
    assert options.arrival_rates["rung 9"] > 0.5


def test_a_subgoal_that_still_holds_takes_no_practice_from_the_next():
    curriculum = Curriculum(dict.fromkeys(["has key", "door"], bool), max_steps=16)
    values = np.array([0.9, 0.0])
    rng = np.random.default_rng(0)
    with_key = np.array([False, True])
    without_key = np.array([True, True])
    assert {curriculum.draw(values, with_key, rng) for _ in range(50)} == {1}
    assert 0 < sum(curriculum.draw(values, without_key, rng) for _ in range(50)) < 15
    assert curriculum.is_outdone(1, values, without_key)
    assert not curriculum.is_outdone(1, values, with_key)


@untrained
def test_an_option_whose_value_is_wrong_stops_all_the_same():
    env = grid("S#.", max_episode_steps=500)
    subgoals = [1, with_info(lambda _, info: False)]
    options = train_options(env, subgoals, steps=1, **QUICK | {"n_envs": 1})
    options._parts.network.value_biases.data[:] = 10
    model = option_models(OptionWrapper(env, options[:1]))[-1]
    assert model.duration.tolist() == pytest.approx([8 * QUICK["max_steps"]])
    _, info = run(env, options[1])
    assert (info["steps"], info["stop_reason"]) == (QUICK["max_steps"], "finished")


class Slider(gym.Env):
    """Its numbers are far from a network's usual ones, and its observation is nested."""

    position = spaces.Box(900, 1100, (1,))
    observation_space = spaces.Dict(at=spaces.Dict(x=position), kind=spaces.Discrete(2, start=5))
    action_space = spaces.Box(10, 30, (1, 1))

    def reset(self, *, seed=None, options=None):
        self.x = 1000.0
        return self.step(np.full((1, 1), 20, np.float32))[0], {}

    def step(self, action):
        assert action in self.action_space
        self.x = min(max(self.x + action.item() - 20, 900), 1100)
        return {"at": {"x": np.float32([self.x])}, "kind": 6}, 0.0, False, False, {}


def test_box_actions_and_dict_observations():
    sides = {"low": lambda x: x["at"]["x"][0] < 975, "high": lambda x: x["at"]["x"][0] > 1025}
    options = train_options(Slider(), sides, steps=5000, **QUICK)
    middle = flat_rows(Slider.observation_space, [Slider().reset()[0]])
    assert abs(options._parts.network.encoder(torch.tensor(middle))[0, 0]) < 1
    for option in options:
        observation, info = run(Slider(), option)
        assert option.subgoal(observation) and info["steps"] <= 5


def test_an_option_learns_from_images():
    env = grid("S..", observation="channels")
    settings = QUICK | {"n_envs": 1, "learning_rate": 1e-3}
    (option,) = train_options(env, [(0, 1)], steps=600, **settings)
    assert option.policy(env.reset()[0])[1] > 0.6


def test_the_encoder_reads_images_in_both_layouts_and_standardises_other_boxes():
    image = np.random.default_rng(0).integers(256, size=(3, 36, 40), dtype=np.uint8)
    features = []
    for layout in (image, np.moveaxis(image, 0, -1)):
        torch.manual_seed(0)
        space = spaces.Box(0, 255, layout.shape, np.uint8)
        features.append(ObservationEncoder(space)(torch.tensor(flat_rows(space, [layout]))))
    assert features[0].any() and torch.allclose(*features, atol=1e-6)
    encoder = ObservationEncoder(spaces.Tuple([spaces.Box(0, 1), spaces.Box(0, 9)]))
    rows = torch.tensor([[1.0, 1], [1, 1], [0, 7], [0, 7]])
    encoder.observe(rows[:1])
    encoder.observe(rows[1:])
    assert torch.allclose(encoder(rows), torch.tensor([[1.0, -1], [1, -1], [0, 1], [0, 1]]))


@untrained
def test_options_keep_to_the_envs_mask():
    env = Loop(spaces.Discrete(5, start=-1), lambda state: {"action_mask": np.eye(5)[state]})
    (option,) = train_options(lambda: env, [3], steps=300, **QUICK | {"n_envs": 1})
    assert run(env, option)[1]["steps"] == 3
    assert all(action == state - 1 for state, action in env.received)


def test_a_controller_trains_over_them_with_one_call_of_the_network_for_many_envs(ends, tmp_path):
    env, options = ends
    envs = make_vec_env(env, 8, options=options)
    sizes = []
    with options._parts.network.encoder.register_forward_hook(lambda *x: sizes.append(len(x[2]))):
        envs.reset()
        envs.step(np.array([4, 5] * 4))
    assert sizes[:3] == [8, 8, 8]
    PPO("MlpPolicy", envs, n_steps=8, device=DEVICE).learn(1).save(tmp_path / "controller")
    at_the_end = np.zeros((50, 2), int)
    assert set(PPO.load(tmp_path / "controller").predict(at_the_end)[0]) == {0, 1, 2, 3, 5}


def test_training_goes_on_from_a_file_with_more_subgoals(ends, tmp_path):
    env, options = ends
    options.save(tmp_path / "ends")
    loaded = TrainedOptions.load(tmp_path / "ends", env, [(0, 4), (0, 0)], seed=0)
    assert (loaded.steps, loaded.arrival_rates) == (options.steps, options.arrival_rates)
    assert values_of(env, loaded[0], 0) == values_of(env, options[0], 0)
    assert values_of(env, pickle.loads(pickle.dumps(loaded[1])), 4) == values_of(env, options[1], 4)
    loaded.learn(4000, {"middle": (0, 2)})
    assert loaded.steps >= options.steps + 4000
    for option, end in zip(loaded, (0, 4, 2), strict=True):
        values = values_of(env, option, end)
        assert len(values) == 4 and all(x > 0.9 * 0.95 ** abs(s - end) for s, x in values.items())
    with pytest.raises(ValueError, match="'middle' already"):
        loaded.learn(1, {"middle": (0, 1)})


def test_a_file_of_the_first_release_opens_and_wrong_files_are_refused(tmp_path):
    path = SAVED / "v2-trained-options.npz"
    env = grid("..S..", observation="coordinates")
    west, east = TrainedOptions.load(path, env, [(0, 0), (0, 4)])
    assert values_of(env, west, 0)[4] > 0.95**5 and values_of(env, east, 4)[0] > 0.95**5
    with pytest.raises(ValueError, match=r"has the subgoals \['to \(0, 0\)', 'to \(0, 4\)'\]"):
        TrainedOptions.load(path, env, [(0, 0), (0, 3)])
    with pytest.raises(ValueError, match=r"the env has Discrete\(5\) observations"):
        TrainedOptions.load(path, grid("..S.."), [(0, 0), (0, 4)])
    save(tmp_path / "table", Option(1, 1.0), env)
    with pytest.raises(ValueError, match="holds 'option', not 'trained options'"):
        TrainedOptions.load(tmp_path / "table", env, [])
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="damaged"):
        TrainedOptions.load(tmp_path / "cut", env, [])


def test_a_seed_repeats_and_the_bar_and_a_warning_show_an_option_that_fails(capsys, monkeypatch):
    monkeypatch.setattr("tqdm.std.time", iter(range(10_000)).__next__)
    env = grid("S.#.")
    policies = []
    torch_state = torch.get_rng_state()
    numpy_state = np.random.get_state()[1].copy()
    for _ in range(2):
        with pytest.warns(UserWarning, match="'walled in' in 0%"):
            options = train_options(env, {"near": 1, "walled in": 2}, steps=600, **QUICK)
        policies.append(options[0].policy(0).tolist())
    assert policies[0] == policies[1] and not options[1].can_start(0)
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert np.array_equal(np.random.get_state()[1], numpy_state)
    assert re.search(r"near \d+%, walled in 0%", capsys.readouterr().err)


def test_what_cannot_be_learned_is_refused():
    cart = gym.make("CartPole-v1")
    words = gym.wrappers.TransformObservation(cart, str, spaces.Text(9))
    huge = gym.wrappers.TransformObservation(cart, id, spaces.Discrete(10**6))
    for env, subgoals, message in [
        (corridor(), (0, 3), "must be a list or a dict"),
        (corridor(), [], "empty"),
        (corridor(), [99], "99 is out of range"),
        (corridor(), [lambda _: True], "hold wherever"),
        (cart, [lambda _: cart.unwrapped.state[0] > 1], "reads .* from the env itself"),
        (words, [bool], "cannot read a Text"),
        (huge, [bool], "past the limit"),
        (Loop(spaces.MultiDiscrete([2, 2])), [1], "Discrete or a bounded Box"),
    ]:
        with pytest.raises(ValueError, match=message):
            train_options(env, subgoals, steps=1, n_envs=1)


def test_one_trained_option_reaches_its_subgoal_and_pickles():
    env = hide_model(corridor(8, max_episode_steps=30))
    option = train_option(env, (0, 5), steps=3000, seed=0, device=DEVICE)
    wrapped = OptionWrapper(env, [pickle.loads(pickle.dumps(option))])
    wrapped.reset()
    state, *_, info = wrapped.step(4)
    assert (state, info["steps"], info["action_mask"][4]) == (5, 5, 0)


def test_an_option_that_arrives_only_while_it_explores_is_not_returned():
    lake = gym.make("FrozenLake-v1", desc=["SFFF", "FFFF", "FFFF", "FFFG"], is_slippery=False)
    with pytest.raises(ValueError, match="does not reach the subgoal in 20 of 20 runs"):
        train_option(lake, 10, steps=1000, seed=1)
    _, info = run(lake, train_option(lake, 10, steps=1000, seed=1, min_arrival_rate=0))
    assert info["stop_reason"] == "truncated"


@pytest.mark.parametrize("name", ["DoorKey-5x5", "MultiRoom-N2-S4"])
def test_the_tables_quick_minigrid_shows_what_the_real_one_does(name, monkeypatch):
    from learned_options import minigrid_rows, quick_view

    for kernel in ("_view", "_hide_unseen"):  # Compiling them would take seconds.
        monkeypatch.setattr(quick_view, kernel, getattr(quick_view, kernel).py_func)
    quick = minigrid_rows.make_world(name)
    real = gym.make(f"MiniGrid-{name}-v0").unwrapped
    events = []
    for seed in range(3):
        quick.reset(seed=seed)
        real.reset(seed=seed)
        events.append([])
        for action in np.random.default_rng(seed).integers(6, size=200).tolist():
            events[-1].append(quick.step(action)[4]["event"])
            assert np.array_equal(quick.unwrapped.gen_obs()["image"], real.step(action)[0]["image"])
    first = "key" if "Key" in name else "door"
    assert max(episode.count(first) for episode in events) == 1


def test_a_wrong_algorithm_or_subgoal_is_refused_before_training():
    env = Loop(spaces.Discrete(2))
    for algorithm in ("PPO", dict, lambda **_: None, sb3_contrib.MaskablePPO, OptionCritic):
        with pytest.raises(ValueError, match="algorithm"):
            train_option(env, 3, algorithm=algorithm)
    assert env.received == []
    with pytest.raises(ValueError, match="one cell or two states"):
        train_option(corridor(), [0, 3])


def test_a_subgoal_that_reads_the_env_is_refused_or_trained_in_that_env():
    cart = gym.make("CartPole-v1")

    def is_fast(*observations):
        return cart.unwrapped.state[1] > 0.5

    for part in ("subgoal", "region", "shaping"):
        with pytest.raises(ValueError, match="n_envs=1"):
            train_option(cart, **{"subgoal": lambda x: x[0] > 1, part: is_fast})
    option = train_option(cart, is_fast, n_envs=1, steps=256, seed=0, device=DEVICE)
    env = OptionWrapper(cart, [option], gamma=0.9)
    env.reset(seed=0)
    observation, *_, info = env.step(2)
    assert info["stop_reason"] == "finished" and observation[1] > 0.5


@untrained
def test_loading_refuses_other_places_under_the_same_names(tmp_path):
    env = grid("..S..")
    subgoals = {"west": (0, 0), "east": {3, 4}}
    train_options(env, subgoals, steps=1, **QUICK).save(tmp_path / "ends")
    retyped = {"east": {np.int64(4), 3}, "west": (np.int64(0), 0)}
    assert len(TrainedOptions.load(tmp_path / "ends", env, retyped)) == 2
    with pytest.raises(ValueError, match=r"has \(0, 0\) as the subgoal of 'west', not \(0, 1\)"):
        TrainedOptions.load(tmp_path / "ends", env, {**subgoals, "west": (0, 1)})


def test_ctrl_c_returns_the_options_as_they_are():
    asked = iter(range(2000))

    def subgoal(state):
        if next(asked, None) is None:
            raise KeyboardInterrupt
        return state == 0

    with pytest.warns(UserWarning, match="Ctrl-C") as caught:
        options = train_options(grid("..S.."), [subgoal], steps=10**6, **QUICK)
    assert 0 < options.steps < 10_000 and caught[0].filename == __file__


@untrained
def test_the_manuals_subgoal_of_holding_a_key():
    env = grid("S.k", legend={"k": ("key", "red")})
    holding = {label for label in env.unwrapped.mdp.labels if "red key" in label[-1]}
    (option,) = train_options(env, [holding], steps=1, **QUICK)
    labels = env.unwrapped.mdp.labels
    assert [labels[s][:2] for s in range(len(labels)) if not option.subgoal(s)] == [(0, 0), (0, 1)]
