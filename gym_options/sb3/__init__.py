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
from gym_options.sb3.off_policy import DQN, QRDQN
from gym_options.sb3.on_policy import A2C, PPO
from gym_options.sb3.skills import model_option, train_option
from gym_options.sb3.stacking import make_vec_env

__all__ = [
    "A2C",
    "DQN",
    "PPO",
    "QRDQN",
    "EvalCallback",
    "evaluate_policy",
    "make_vec_env",
    "model_option",
    "train_option",
]
