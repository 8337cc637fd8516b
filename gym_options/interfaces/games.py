"""Worlds in which the agent plays against an opponent."""

from __future__ import annotations

from abc import abstractmethod

from gym_options.interfaces.worlds import FiniteWorld
from gym_options.mdp import FiniteMDP


class Game(FiniteWorld):
    """A world whose model depends on the opponent, but whose states and actions do not.

    So a plan or a run that was made against one opponent can be played against any other.
    """

    @property
    @abstractmethod
    def open_mdp(self) -> FiniteMDP:
        """The model of playing either side against an opponent who may make any move."""
