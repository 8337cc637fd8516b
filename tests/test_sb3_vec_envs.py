"""`make_vec_env` gives the fastest env that does what the real ones would."""

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as stock
from sb3_helpers import tiny
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper
from worlds import corridor, hide_model, make

from gym_options import (
    Option,
    OptionWrapper,
    batched,
    evaluate,
    hallway_options,
    macro,
    solve,
    timeout,
)
from gym_options.sb3 import PPO, make_vec_env
from gym_options.sb3.vec_env import FiniteVecEnv


def test_the_compiled_env_is_used_where_it_changes_nothing():
    class Own(Option):
        pass

    seeds = iter(range(9))
    assert isinstance(tiny(PPO, "gym_options/FourRoomsOptions-v0").env, FiniteVecEnv)
    for envs in (
        make_vec_env("FrozenLake-v1", 4, options=[macro([1, 1])], gamma=0.9),
        make_vec_env(lambda: OptionWrapper(make("Rooms"), hallway_options), 2),
    ):
        assert isinstance(envs, FiniteVecEnv)
    for envs in (
        make_vec_env(lambda: make("Rooms", seed=next(seeds)), 2),
        make_vec_env(hide_model(corridor()), 2),
        make_vec_env(corridor(), 2, options=[Own(1, 1.0)]),
    ):
        assert isinstance(envs, DummyVecEnv)


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: make_vec_env(env, 2)])
def test_a_function_is_never_compiled(wrap):
    table = [3] * 5
    option = Option(lambda state: table[state], 1.0)
    model = tiny(PPO, wrap(OptionWrapper(corridor(5), [option], primitives=False)))
    assert not model.learn(64).ep_info_buffer
    table[:] = [1] * 5
    model.learn(64, reset_num_timesteps=False)
    assert {episode["r"] for episode in model.ep_info_buffer} == {1}


def comparable(result):
    observations, rewards, dones, infos = result
    infos = [{k: np.asarray(x).tolist() for k, x in info.items()} for info in infos]
    for info in infos:
        info.get("episode", {}).pop("t", None)
    return observations.tolist(), rewards.tolist(), dones.tolist(), infos


def assert_same_steps(env, n_envs=6):
    fast, plain = (make_vec_env(env, n_envs, 0, vec_env_cls=x) for x in (None, DummyVecEnv))
    assert np.array_equal(fast.reset(), plain.reset())
    for actions in np.random.default_rng(0).integers(env.action_space.n, size=(20, n_envs)):
        assert comparable(fast.step(actions)) == comparable(plain.step(actions))
        for ours, theirs in zip(fast.reset_infos, plain.reset_infos, strict=True):
            assert np.array_equal(ours["action_mask"], theirs["action_mask"])
    return fast


def test_the_compiled_env_gives_what_real_ones_give():
    env = OptionWrapper(corridor(5, max_episode_steps=7), [macro([1] * 3)])
    assert isinstance(assert_same_steps(env), FiniteVecEnv)


def test_batched_parts_are_called_once_for_all_envs_with_the_same_results():
    sizes = []

    def swing(observations):
        sizes.append(len(observations))
        return np.where(observations[:, 1] > 0, 2, 0)

    option = timeout(Option(batched(swing), 0.0), 12)
    envs = assert_same_steps(
        OptionWrapper(gym.make("MountainCar-v0", max_episode_steps=40), [option], gamma=0.9)
    )
    envs.reset()
    sizes.clear()
    envs.step(np.full(6, 3))
    assert sizes == [6] * 12


def test_an_agent_sees_what_a_wrapper_writes_into_the_compiled_envs_infos():
    class Halving(VecEnvWrapper):
        def reset(self):
            return self.venv.reset()

        def step_wait(self):
            result = self.venv.step_wait()
            result[3][0]["discount"] = 0.5
            return result

    model = tiny(PPO, Halving(make_vec_env(make("FourRoomsOptions")))).learn(1)
    assert (model.rollout_buffer.discounts == 0.5).all()


def test_an_option_that_reads_the_env_is_refused_or_given_its_own():
    def rushing(env):
        return [Option(1, lambda _: env.unwrapped.state[1] > 0.5)]

    cart = gym.make("CartPole-v1")
    for misuse in (
        lambda: make_vec_env(OptionWrapper(cart, rushing, gamma=0.9), 2),
        lambda: make_vec_env(cart, 2, options=rushing(cart), gamma=0.9),
    ):
        with pytest.raises(ValueError, match="Pass a function that makes the env"):
            misuse()
    envs = make_vec_env(cart, 2, seed=0, options=rushing, gamma=0.9)
    envs.reset()
    assert [info["steps"] for info in envs.step(np.array([2, 2]))[3]] == [3, 3]


def test_channels_suit_the_stock_cnn_and_a_model_can_be_an_opponent():
    env = make("FourRoomsOptions", observation="channels")
    model = tiny(PPO, env, "CnnPolicy").learn(32)
    assert evaluate(env, model)[0] <= solve(env).start_value
    assert model.predict(env.reset()[0])[0] < 6
    for rival in (tiny(PPO, make("TicTacToe")), tiny(stock.DQN, make("TicTacToe"))):
        game = make("TicTacToe", opponent=rival, player="random")
        assert tiny(PPO, game).learn(32).ep_info_buffer


def test_a_new_opponent_is_played_or_refused_but_never_ignored():
    env = make("TicTacToeOptions")
    model = tiny(PPO, env)
    env.unwrapped.opponent = "minimax"
    assert max(episode["r"] for episode in model.learn(200).ep_info_buffer) <= 0
    envs = make_vec_env("gym_options/TicTacToe-v0", 2)
    envs.reset()
    envs.get_attr("unwrapped")[0].opponent = "minimax"
    with pytest.raises(ValueError, match="opponent was changed"):
        envs.step(np.array([0, 0]))
    rival = tiny(PPO, make("TicTacToe")).learn(32)
    assert make_vec_env(make("TicTacToe", opponent=rival), 2).get_attr("opponent") == [rival] * 2
    with pytest.raises(ValueError, match="without options"):
        make("TicTacToe", opponent=model)


def test_short_ids():
    assert PPO("MlpPolicy", "FourRoomsOptions", device="cpu").action_space.n == 12
    assert make_vec_env("FrozenLake", env_kwargs={"map_name": "8x8"}).observation_space.n == 64
