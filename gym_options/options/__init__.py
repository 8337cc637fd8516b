"""Options, their combinators and their tables."""

from gym_options.options.combinators import macro, scripted, sequence, timeout
from gym_options.options.option import Option

__all__ = ["Option", "macro", "scripted", "sequence", "timeout"]
