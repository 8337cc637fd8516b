"""`OptionWrapper` and its companions."""

from gym_options.wrappers.discount_by_termination import DiscountByTermination
from gym_options.wrappers.option_wrapper import STOP_REASONS, OptionWrapper
from gym_options.wrappers.subgoal_task import SubgoalTask

__all__ = ["STOP_REASONS", "DiscountByTermination", "OptionWrapper", "SubgoalTask"]
