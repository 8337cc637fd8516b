import itertools
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from sb3_helpers import Loop, same_weights, tiny
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize
from worlds import corridor, make

from gym_options import (
    NoModelError,
    OptionWrapper,
    TimedActions,
    check_options,
    evaluate,
    macro,
    record,
)
from gym_options.plots.playing import decisions
from gym_options.sb3 import PPO, OptionCritic, evaluate_policy, make_vec_env, model_option


def critic(env, **changes):
    return tiny(OptionCritic, env, **{"n_steps": 16, "batch_size": 16, "n_epochs": 1} | changes)


def with_fixed_outputs(model, actions, stop, choices):
    """Whatever it sees, each option has these logits and this chance of stopping."""
    policy = model.policy
    biases = {
        policy.action_net: np.ravel(actions),
        policy.stop_net: np.log(stop) - np.log1p(-np.array(stop)),
        policy.choice_net: np.log(choices),
    }
    with torch.no_grad():
        for layer, bias in biases.items():
            layer.weight.zero_()
            layer.bias.copy_(torch.tensor(bias))
    return model


def test_it_learns_a_task_and_its_options_are_planned_with_exactly():
    env = corridor(4, gamma=0.9)
    settings = {"batch_size": 128, "n_epochs": 4, "learning_rate": 0.02}
    model = critic(make_vec_env(env, 8), n_options=2, **settings).learn(1280)
    assert evaluate_policy(model, env, 2, return_episode_rewards=True) == ([1, 1], [3, 3])
    wrapped = OptionWrapper(env, model.options, primitives=False)
    assert evaluate(wrapped, model.policy_over_options)[0] > 0.75
    assert check_options(wrapped).is_exact


def test_the_options_and_predict_are_the_same_agent():
    # Option 0 goes right and 1 goes left. From the middle of three cells the goal is one step
    # away. Option 1 stops with chance 1/2 and then 0 is chosen with 1/4, which takes 8 steps.
    env = make("GridWorld", layout=[".SG"], gamma=1, step_reward=-1, goal_reward=-1)
    logits = [[0, 50, 0, 0], [0, 0, 0, 50]]
    model = with_fixed_outputs(critic(env, n_options=2), logits, [1e-9, 0.5], [0.25, 0.75])
    length = 0.25 * 1 + 0.75 * (8 + 2)
    wrapped = OptionWrapper(env, model.options, primitives=False)
    assert evaluate(wrapped, model.policy_over_options)[1] == pytest.approx(-length, rel=1e-5)
    mean, _ = evaluate_policy(model, make_vec_env(env, 500), 1000, deterministic=False)
    assert mean == pytest.approx(-length, abs=0.7)

    running = (np.array([0, 0]),)
    actions, (options,) = model.predict([1, 1], running, np.array([False, True]), True)
    assert actions.tolist() == [1, 3] and options.tolist() == [0, 1]


def test_it_is_played_with_its_running_option_and_is_not_evaluated_without(tmp_path):
    # Option 0 goes right and never stops. Everywhere but at the start, the choice is 1: go left.
    env = make("GridWorld", layout=["S..G"], max_episode_steps=6)
    model = critic(env, n_options=2, policy_kwargs={"net_arch": []})
    with_fixed_outputs(model, [[0, 50, 0, 0], [0, 0, 0, 50]], [1e-9, 1e-9], [0.25, 0.75])
    model.policy.choice_net.weight.data[0, 0] = 10
    assert evaluate_policy(model, env, 1) == (1, 0)
    assert record(model, env, tmp_path / "film.gif") == [1]
    with pytest.raises(NoModelError, match=r"has a memory.*policy_over_options"):
        evaluate(env, model)


def test_a_recurrent_model_is_played_with_a_memory_that_each_episode_clears():
    env = gym.make("Pendulum-v1", max_episode_steps=3)
    model = RecurrentPPO("MlpLstmPolicy", env, policy_kwargs={"lstm_hidden_size": 4}, device="cpu")
    played = [x.action for x in itertools.islice(decisions(model, env, seed=0), 6)]
    for seed in (0, None):
        observation, state = env.reset(seed=seed)[0], None
        for _ in range(3):
            action, state = model.predict(observation, state, deterministic=True)
            assert np.array_equal(action, played.pop(0))
            observation = env.step(action)[0]


@pytest.mark.parametrize(
    ("logits", "difference"), [(50 * np.eye(2, 4), 1), ([[1, 0, 2, 0]] * 2, 0)]
)
def test_the_logs_show_shares_durations_and_difference(logits, difference):
    settings = {"n_steps": 128, "batch_size": 2048, "learning_rate": 0}
    model = critic(make_vec_env(make("GridWorld", layout=["S."]), 16), n_options=2, **settings)
    with_fixed_outputs(model, logits, [0.5, 0.25], [0.5, 0.5]).set_logger(Logger(None, []))
    use = model.learn(1).option_use
    assert use.durations == pytest.approx([2, 4], rel=0.15)
    assert use.shares == pytest.approx([1 / 3, 2 / 3], abs=0.05)
    assert use.difference == pytest.approx(difference, abs=1e-4)
    logged = model.logger.name_to_value
    assert logged["option_critic/duration_1"] == use.durations[1]
    assert logged["option_critic/share_0"] == use.shares[0]
    assert logged["option_critic/difference"] == use.difference


def test_each_term_of_the_upper_actor_pulls_its_own_way():
    def trained(choices, **terms):
        """With no reward and values of 0, only the terms act."""
        envs = make_vec_env(make("GridWorld", layout=["S."]), 8)
        off = {"deliberation_cost": 0, "option_ent_coef": 0, "balance_coef": 0}
        model = critic(envs, n_options=2, batch_size=128, learning_rate=0.01, **off | terms)
        for weights in model.policy.value_net.parameters():
            weights.data.zero_()
        with_fixed_outputs(model, np.zeros(8), [0.25, 0.25], choices).learn(1)
        outputs = model.policy(torch.tensor([0], device=model.device))
        return outputs.stops.mean().item(), outputs.choices[0, 0].item()

    assert trained([0.9, 0.1]) == pytest.approx((0.25, 0.9))
    assert trained([0.5, 0.5], deliberation_cost=0.1)[0] < 0.249
    assert trained([0.5, 0.5], option_ent_coef=0.1)[0] > 0.251
    assert trained([0.9, 0.1], balance_coef=0.1)[1] < 0.899


def test_the_upper_actor_learns_to_leave_a_bad_option():
    envs = make_vec_env(lambda: Loop(spaces.Discrete(2)), 8)  # Action 1 pays 1.
    settings = {"batch_size": 128, "n_epochs": 4, "learning_rate": 0.01, "gamma": 0.0}
    model = critic(envs, n_options=2, balance_coef=0, **settings)
    with_fixed_outputs(model, [[50, 0], [0, 50]], [0.5, 0.5], [0.5, 0.5]).learn(256)
    bad, good = model.options
    assert bad.termination(1) > 0.55 > 0.45 > good.termination(1)
    assert model.policy_over_options(0)[1] > 0.55


def test_values_use_the_discount_of_each_decision_and_bootstrap_at_a_time_limit():
    def timed():
        paying = gym.wrappers.TransformReward(Loop(spaces.Discrete(2)), lambda _: 1.0)
        return TimedActions(paying, lambda info: 2, gamma=0.5)

    settings = {"n_steps": 8, "batch_size": 32, "n_epochs": 8, "learning_rate": 0.02}
    model = critic(make_vec_env(timed, 4), n_options=2, **settings).learn(384)
    values = model.policy(torch.arange(4, device=model.device)).values
    assert values.detach().cpu().numpy() == pytest.approx(np.full((4, 2), 4 / 3), abs=0.1)


def test_a_rollout_follows_the_running_option_to_each_time_limit_and_no_further():
    env = gym.wrappers.TimeLimit(make("GridWorld", layout=["S."]), 3)
    model = critic(env, n_options=2, gamma=0.5, gae_lambda=0, learning_rate=0)
    with_fixed_outputs(model, np.zeros(8), [1e-9, 1e-9], [0.5, 0.5])
    model.policy.value_net.weight.data.zero_()
    model.policy.value_net.bias.data.copy_(torch.tensor([0, 2]))
    buffer = model.learn(16).rollout_buffer
    assert buffer.choices.is_fresh.tolist() == [step % 3 == 0 for step in range(16)]
    # No step pays, so a return is half the value of the option that acted.
    assert buffer.returns.ravel() == pytest.approx(buffer.choices.options.tolist(), abs=1e-5)


def test_masks_hold_in_training_in_predict_and_in_the_options():
    def masked():
        return Loop(spaces.Discrete(3, start=-1), lambda s: {"action_mask": np.arange(3) != s % 3})

    env = masked()
    model = critic(env, learning_rate=0).learn(64)
    assert all(action != state % 3 - 1 for state, action in env.received)
    assert model.logger.name_to_value["train/approx_kl"] == pytest.approx(0, abs=1e-6)
    assert set(model.predict([0] * 50, action_masks=[1, 0, 1])[0]) == {-1, 1}
    with pytest.raises(ValueError, match="does not follow from this observation"):
        model.predict(0)
    env = masked()
    wrapped = OptionWrapper(env, model.options, primitives=False, gamma=0.9)
    for seed in range(8):
        wrapped.reset(seed=seed)
        wrapped.step(seed % 4)
    assert all(action != state % 3 - 1 for state, action in env.received)


def test_it_trains_over_options_but_cannot_hand_out_its_own_there(tmp_path):
    env = OptionWrapper(corridor(), [macro([1, 1], initiation={1})])
    critic(env).learn(primitive_steps=16).save(tmp_path / "model")
    model = OptionCritic.load(tmp_path / "model")
    assert set(model.predict([0] * 200)[0]) == {0, 1, 2, 3}
    with pytest.raises(ValueError, match="chooses among options"):
        _ = model.options


@pytest.mark.parametrize(
    "actions", [spaces.Box(-0.1, 0.1, (2,)), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)]
)
def test_other_actions(actions):
    model = critic(Loop(actions)).learn(16)
    assert model.predict(0)[0] in actions
    env = OptionWrapper(Loop(actions), model.options, primitives=False, gamma=0.9)
    env.reset(seed=0)
    env.step(0)
    assert np.array_equal(env.unwrapped.received[0][1], model.options[0].policy(0))


def test_images_dicts_and_normalised_observations():
    images = make("GridWorld", layout=["S.", ".G"], observation="channels")
    in_dict = gym.wrappers.TransformObservation(
        corridor(), lambda x: {"cell": x}, spaces.Dict(cell=corridor().observation_space)
    )
    small = {"features_extractor_kwargs": {"features_dim": 8}}
    for model, env in [
        (critic(images, policy="CnnPolicy", policy_kwargs=small), images),
        (critic(in_dict, policy="MultiInputPolicy"), in_dict),
    ]:
        observation = env.reset()[0]
        assert model.learn(16).policy_over_options(observation).shape == (4,)
        assert model.options[0].policy(observation).sum() == pytest.approx(1)

    envs = VecNormalize(make_vec_env("CartPole-v1", 1))
    model = critic(envs).learn(16)
    observation = np.float32([0.1, 0, 0.1, 0])
    stops = model.policy(model.policy.obs_to_tensor(envs.normalize_obs(observation))[0]).stops
    assert model.options[2].termination(observation) == pytest.approx(stops[0, 2].item())


def test_files_and_pickles_keep_the_agent(tmp_path):
    model = critic("FourRooms", n_options=3, deliberation_cost=0.5).learn(16)
    model.save(tmp_path / "model")
    loaded = OptionCritic.load(tmp_path / "model", "FourRooms")
    assert (loaded.n_options, loaded.deliberation_cost) == (3, 0.5) and same_weights(model, loaded)
    assert not same_weights(model, loaded.learn(16, reset_num_timesteps=False))
    copied = pickle.loads(pickle.dumps(model.options))
    assert copied[1].policy(5) == pytest.approx(model.options[1].policy(5))

    with pytest.raises(ValueError, match=r"take them from model\.options"):
        model_option(tmp_path / "model.zip", termination=0.1)
    tiny(PPO, "FourRooms").save(tmp_path / "flat")
    with pytest.raises(ValueError, match="loads only its own files"):
        OptionCritic.load(tmp_path / "flat")


def test_a_kept_file_opens_and_trains_on():
    env = corridor(4, gamma=0.9)
    model = OptionCritic.load(Path(__file__).parent / "saved" / "v2-option-critic.zip", env)
    wrapped = OptionWrapper(env, model.options, primitives=False)
    assert evaluate(wrapped, model.policy_over_options)[0] == pytest.approx(0.80269, abs=1e-4)
    assert (model.n_options, model.deliberation_cost) == (2, 0.05)
    assert model.learn(1).option_use.shares.sum() == 1


@pytest.mark.parametrize("agent", [PPO, OptionCritic])
def test_observations_that_do_not_count_from_zero_are_refused_with_a_way_out(agent):
    env = gym.wrappers.TransformObservation(
        corridor(4), lambda state: state + 1, spaces.Discrete(4, start=1)
    )
    with pytest.raises(ValueError, match=r"count from 0.*FlattenObservation"):
        tiny(agent, env)
    assert tiny(agent, gym.wrappers.FlattenObservation(env)).observation_space.shape == (4,)


@pytest.mark.parametrize(
    "wrong", [{"n_options": 0}, {"deliberation_cost": -1}, {"use_sde": True}], ids=str
)
def test_wrong_arguments_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        critic("Pendulum-v1", **wrong)
