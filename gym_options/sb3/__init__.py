"""Stable-Baselines3 agents that discount an option of k steps by γᵏ and respect action masks."""

try:
    import sb3_contrib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"gym_options.sb3 needs the sb3 extra, and {error.name} is missing. In a clone of "
        'gym_options, run: pip install ".[sb3]"',
        name=error.name,
    ) from None

from gym_options.sb3.evaluation import EvalCallback, evaluate_policy
from gym_options.sb3.goals import GoalFamily, train_goal_option
from gym_options.sb3.learners import learner
from gym_options.sb3.model_options import model_option
from gym_options.sb3.off_policy import DQN, QRDQN, SAC, TD3
from gym_options.sb3.on_policy import A2C, PPO
from gym_options.sb3.option_critic import OptionCritic
from gym_options.sb3.replay_buffer import DictOptionReplayBuffer, OptionReplayBuffer
from gym_options.sb3.rollout_buffer import DictOptionRolloutBuffer, OptionRolloutBuffer
from gym_options.sb3.skills import train_option
from gym_options.sb3.trained_options import TrainedOptions, train_options
from gym_options.sb3.vec_env_factory import make_vec_env

__all__ = [
    "A2C",
    "DQN",
    "PPO",
    "QRDQN",
    "SAC",
    "TD3",
    "DictOptionReplayBuffer",
    "DictOptionRolloutBuffer",
    "EvalCallback",
    "GoalFamily",
    "OptionCritic",
    "OptionReplayBuffer",
    "OptionRolloutBuffer",
    "TrainedOptions",
    "evaluate_policy",
    "learner",
    "make_vec_env",
    "model_option",
    "train_goal_option",
    "train_option",
    "train_options",
]
