"""Options whose policies are SB3 models."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as stock
import torch
from sb3_helpers import Loop, tiny
from stable_baselines3.common.vec_env import VecNormalize
from worlds import corridor, make

from gym_options import NoModelError, OptionWrapper, solve, timeout
from gym_options.sb3 import DQN, PPO, QRDQN, TD3, make_vec_env, model_option


def alone(env, option, **arguments):
    return OptionWrapper(env, [option], primitives=False, **{"gamma": 0.9, **arguments})


def trajectories(env, option, n_envs=3):
    envs = make_vec_env(alone(env, option, record_trajectory=True), n_envs, seed=0)
    envs.reset()
    return [info["trajectory"] for _ in range(2) for info in envs.step(np.zeros(n_envs, int))[3]]


@pytest.mark.parametrize(
    ("agent", "name"),
    [
        *[(agent, "CartPole-v1") for agent in (stock.A2C, stock.DQN, QRDQN)],
        *[(agent, "Pendulum-v1") for agent in (stock.SAC, TD3, PPO)],
        (PPO, "FrozenLake-v1"),
    ],
)
def test_a_saved_model_becomes_a_policy(agent, name, tmp_path):
    model = tiny(agent, name)
    model.save(tmp_path / "model")
    for trajectory in trajectories(gym.make(name), model_option(tmp_path / "model.zip", 0.2)):
        for step in trajectory:
            action, _ = model.predict(step.observation, deterministic=True)
            assert step.action == pytest.approx(action, abs=1e-5)


def test_the_network_runs_once_for_all_envs_on_normalised_observations():
    model = tiny(stock.PPO, VecNormalize(make_vec_env("MountainCar-v0", 2))).learn(64)
    seen = []
    layer = model.policy.mlp_extractor.policy_net
    layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].cpu().numpy()))
    runs = trajectories(gym.make("MountainCar-v0"), timeout(model_option(model, 0.0), 5))
    assert [len(batch) for batch in seen] == [3] * 10
    firsts = np.array([run[0].observation for run in runs[:3]])
    assert seen[0] == pytest.approx(model.get_env().normalize_obs(firsts))


def test_an_option_follows_its_model_as_that_is_trained_further():
    world = corridor(3, max_episode_steps=10)
    model = tiny(PPO, make_vec_env(world, 4), learning_rate=0.02)
    model.policy.action_net.bias.data[3] = 0.1
    env = alone(world, model_option(model, 1.0))
    agent = tiny(PPO, make_vec_env(env, 2))
    assert solve(env).start_value == 0
    assert {episode["r"] for episode in agent.learn(64).ep_info_buffer} == {0}
    model.learn(1000)
    assert solve(env).start_value == pytest.approx(0.9)
    assert {episode["r"] for episode in agent.learn(64).ep_info_buffer} == {1}


@pytest.mark.parametrize("agent", [stock.PPO, DQN])
def test_a_sampling_option_has_the_models_probabilities(agent):
    model = tiny(agent, corridor(2))
    if agent is DQN:
        model.exploration_rate = 0.4
        model.q_net.q_net[-1].bias.data[1] = 99
    else:
        model.policy.action_net.weight.data[:] = 0
        model.policy.action_net.bias.data[:] = torch.tensor([0.1, 0.7, 0.1, 0.1]).log()
    env = alone(corridor(2), model_option(model, 1.0, deterministic=False), gamma=0.5)
    assert solve(env).start_value == pytest.approx(0.7 / (1 - 0.3 * 0.5), abs=1e-6)
    arrivals = [env.reset(seed=seed) and env.step(0)[2] for seed in range(300)]
    assert np.mean(arrivals) == pytest.approx(0.7, abs=0.08)


def test_a_model_over_a_box_samples_too():
    option = model_option(tiny(PPO, "Pendulum-v1"), 1.0, deterministic=False)
    actions = [option.policy(np.float32([1, 0, 0])) for _ in range(100)]
    assert np.std(actions) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_a_recurrent_model_has_a_memory_for_each_run(name):
    network = {"net_arch": [], "lstm_hidden_size": 6, "n_lstm_layers": 2, "ortho_init": False}
    model = tiny(sb3_contrib.RecurrentPPO, name, "MlpLstmPolicy", policy_kwargs=network)
    option = pickle.loads(pickle.dumps(timeout(model_option(model, 0.1), 6)))
    runs = trajectories(gym.make(name), option)
    assert max(map(len, runs)) == 6
    for trajectory in runs:
        state = None
        for step in trajectory:
            action, state = model.predict(step.observation, state, deterministic=True)
            assert step.action == pytest.approx(action, abs=2e-3)


def test_a_recurrent_option_has_no_finite_model():
    network = {"net_arch": [], "lstm_hidden_size": 4}
    model = tiny(sb3_contrib.RecurrentPPO, corridor(), "MlpLstmPolicy", policy_kwargs=network)
    with pytest.raises(NoModelError):
        solve(alone(corridor(), model_option(model, 0.5)))


def test_a_model_gets_its_masks():
    env = make("TicTacToe")
    maskable = tiny(sb3_contrib.MaskablePPO, env)
    with pytest.raises(ValueError, match="action_masks="):
        model_option(maskable, 0.0)
    for option in (
        model_option(maskable, 0.0, action_masks=env.unwrapped.action_mask),
        model_option(tiny(DQN, env), 0.0),
        model_option(tiny(PPO, env), 0.0, deterministic=False),
    ):
        steps = [step for run in trajectories(env, option, 8) for step in run]
        assert all(step.observation[step.action] == 0 for step in steps)
    loop = Loop(gym.spaces.Discrete(5, start=-1), lambda state: {"action_mask": np.eye(5)[state]})
    (run, _) = trajectories(loop, model_option(tiny(PPO, loop).learn(1), 0.0), 1)
    assert [step.action for step in run] == [-1, 0, 1, 2]


def test_what_cannot_be_an_options_policy_is_refused():
    with pytest.raises(ValueError, match="chooses among options"):
        model_option(tiny(PPO, make("FourRoomsOptions")), 1.0)
