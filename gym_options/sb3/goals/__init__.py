"""One family of options that goes to any goal, learned with hindsight."""

from gym_options.sb3.goals.family import GoalFamily
from gym_options.sb3.goals.training import train_goal_option

__all__ = ["GoalFamily", "train_goal_option"]
