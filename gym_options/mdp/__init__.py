"""Finite MDPs as arrays, and the ways to build one."""

from gym_options.mdp.finite import FiniteMDP

__all__ = ["FiniteMDP"]
