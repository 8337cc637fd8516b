"""A table of actions that can be played wherever an SB3 model can."""

from __future__ import annotations

from typing import Any

import numpy as np

from gym_options.interfaces.predictors import PolicyTable
from gym_options.mdp.observations import Observations


class TableAgent(PolicyTable):
    """An agent whose `policy` holds an action for each state."""

    observations: Observations

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, tuple[np.ndarray, ...] | None]:
        """The action for an observation or a batch of them, and `state` unchanged, as in SB3."""
        return look_up(self.policy, self.observations, observation), state


def look_up(policy: np.ndarray, observations: Observations, observation: Any) -> Any:
    # Asking whether it is a batch takes several times as long as looking up one number.
    if type(observation) is not int and observations.is_batch(observation):
        return policy[[observations.state_of(one) for one in observation]]
    return int(policy[observations.state_of(observation)])
