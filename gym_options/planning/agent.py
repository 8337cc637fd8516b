"""A table of actions that can be played wherever an SB3 model can."""

from __future__ import annotations

from typing import Any

import numpy as np

from gym_options.mdp.observations import Observations


class TableAgent:
    policy: np.ndarray
    observations: Observations

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action for an observation or a batch of them, and `state` unchanged, as in SB3."""
        return look_up(self.policy, self.observations, observation), state


def look_up(policy: np.ndarray, observations: Observations, observation: Any) -> Any:
    if type(observation) is not int and observations.is_batch(observation):
        return policy[[observations.state_of(one) for one in observation]]
    return int(policy[observations.state_of(observation)])
