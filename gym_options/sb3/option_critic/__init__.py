"""Option-critic on PPO, in the form of Zhang and Whiteson's double actor-critic (2019)."""

from gym_options.sb3.option_critic.agent import OptionCritic

__all__ = ["OptionCritic"]
