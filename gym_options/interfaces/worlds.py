"""What a world offers beyond Gymnasium's own contract."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from types import MappingProxyType

import gymnasium as gym
import numpy as np

from gym_options.interfaces.description import Described, Description
from gym_options.interfaces.masks import MaskTable
from gym_options.mdp.finite import FiniteMDP, HasModel
from gym_options.mdp.observations import Observations
from gym_options.options import BaseOption


class World(gym.Env, Described):
    """An env with a discount and named actions, which can show the option that is running."""

    gamma: float
    #: Whether the action mask is all ones in every state.
    allows_every_action = True

    @property
    @abstractmethod
    def action_names(self) -> tuple[Hashable, ...]:
        """One for each action."""

    @abstractmethod
    def show_option(self, option: BaseOption | None) -> None:
        """Called at each decision of a world that renders. None stands for a primitive."""

    def describe_to_agents(self) -> Description:
        return Description(self.gamma)


class FiniteWorld(World, HasModel):
    """A world whose `step` and `reset` sample its `mdp`, so that tables can stand in for it.

    `FiniteMDPEnv` is the one implementation, and the class to derive a world from. A subclass that
    has a `step` or `reset` of its own is stepped for real, and never modelled.

    Attributes:
        observations: what the agent sees in each state.
        landmarks: the sorted states of each place that the world has a name for.
        model_version: counts the times that the model has been replaced. Whatever has compiled the
            model compares it at each step.
        model_may_change: whether users are meant to replace the model between steps, as by setting
            an opponent. An agent that is handed such a world steps it for real.
        follows_its_model: False while `step` asks the user's code for outcomes. `mdp` is then a
            fresh snapshot, which serves planners only.
    """

    observations: Observations
    landmarks: Mapping[str, np.ndarray] = MappingProxyType({})
    model_version = 0
    model_may_change = False
    follows_its_model = True

    @property
    @abstractmethod
    def action_mask(self) -> MaskTable:
        """The mask as a function of the observation."""

    @property
    def goalless_mdp(self) -> FiniteMDP:
        """The model on which options that outlive one task are planned."""
        return self.mdp

    @property
    def shared_dynamics(self) -> str | None:
        """A name, if options that were made for one model of this world hold in all its others."""
        return None

    @abstractmethod
    def label_of(self, state: int) -> Hashable:
        """How names and pictures show a state."""

    @abstractmethod
    def states_labelled(self, label: object) -> np.ndarray | None:
        """The states that a label stands for, or None if it is no label of this world."""
