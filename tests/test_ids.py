import gymnasium as gym
import pytest

import gym_options
from gym_options.validation import as_id


@pytest.mark.parametrize(
    "name", ["FourRooms", "fourrooms", "FourRooms-v0", "gym_options/FourRooms"]
)
def test_our_ids_need_no_namespace_version_or_capitals(name):
    assert as_id(name) == "gym_options/FourRooms-v0"


def test_other_ids_take_their_newest_version():
    assert [as_id(x) for x in ("CartPole", "CartPole-v0")] == ["CartPole-v1", "CartPole-v0"]


def test_a_mistyped_id_gets_the_nearest():
    with pytest.raises(ValueError, match="did you mean gym_options/FourRooms-v0"):
        gym_options.solve("FourRoom")


def test_a_short_id_with_two_readings_is_refused(monkeypatch):
    theirs = gym.envs.registration.EnvSpec("FourRooms-v2", "elsewhere:FourRooms")
    monkeypatch.setitem(gym.registry, theirs.id, theirs)
    with pytest.raises(ValueError, match="gym_options/FourRooms-v0 or FourRooms-v2"):
        as_id("FourRooms")


def test_functions_and_wrappers_take_short_ids():
    assert gym_options.FiniteMDP.from_env("FourRooms").n_states == 104
    assert gym_options.OptionWrapper("FourRooms", gym_options.hallway_options).action_space.n == 12
    assert gym_options.SubgoalTask("FourRooms", (3, 6)).spec.name == "FourRooms"
    assert gym_options.DiscountByTermination("FourRoomsOptions").gamma == 0.99
    assert gym_options.TimedActions("FourRooms", "ticks", gamma=0.5).spec.name == "FourRooms"
    assert gym_options.OptionVectorEnv("FourRoomsOptions", 2).single_action_space.n == 12
