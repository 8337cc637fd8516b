"""`OptionWrapper` and its companions."""

from gym_options.wrappers.discount_by_termination import DiscountByTermination
from gym_options.wrappers.option_wrapper import OptionWrapper
from gym_options.wrappers.subgoal_task import SubgoalTask

__all__ = ["DiscountByTermination", "OptionWrapper", "SubgoalTask"]
