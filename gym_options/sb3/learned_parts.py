"""What an `OptionNetwork` says of an env's observations, as the parts of options."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

from gym_options.options import Option
from gym_options.options.batching import unstack
from gym_options.options.markers import MarkedFunction, batched, marked
from gym_options.options.parts import Part
from gym_options.options.protocol import STOP, Arrival, Moves, tagged
from gym_options.sb3.encoder import flat_rows
from gym_options.sb3.infos import Info
from gym_options.sb3.network_actions import NetworkActions
from gym_options.sb3.option_network import OptionNetwork
from gym_options.skills.subgoals import GuidedParts

#: An option can start from this value. A sure run of `max_steps` steps is worth 0.13.
MIN_VALUE = 0.1
# It goes on down to this one, since under a partial view its value dips when it looks away.
_HOPELESS_VALUE = 0.01
# A value can be wrong, as in a state that training never saw. So an option also stops by chance,
# on average after this many times `max_steps`. A timeout would leave the option no longer Markov.
_PATIENCE = 8


class LearnedParts:
    """The network, with what it takes to read the env's observations and to give its actions.

    Args:
        env: a spare one, which is reset to see whether its infos hold masks.
    """

    def __init__(self, env: gym.Env, net_arch: Sequence[int]) -> None:
        self.observation_space = env.observation_space
        self.actions = NetworkActions(env)
        self.network = OptionNetwork(env.observation_space, env.action_space, net_arch)
        # Each is marked once, so that all the options share its batch.
        self._policy = batched(self._act)
        self._is_worth = batched(self._has_value)
        self.values = batched(self._values)

    def option(self, number: int, name: str, subgoal: Part, max_steps: int) -> Option:
        policy = marked(self._policy, bound=(number,), reads_info=self.actions.reads_masks)
        start_region = marked(self._is_worth, bound=(number, MIN_VALUE))
        running_region = marked(self._is_worth, bound=(number, _HOPELESS_VALUE))
        starts = GuidedParts(policy, subgoal, start_region, None).starts
        stops = GuidedParts(policy, subgoal, running_region, None).stops
        if isinstance(subgoal, MarkedFunction) and subgoal.reads_info:
            return _TimedOption(max_steps, policy, stops, starts, name, subgoal=subgoal)
        termination = partial(_stop_chance, stops, 1 / (_PATIENCE * max_steps))
        return Option(policy, termination, starts, name, subgoal=subgoal)

    def _act(
        self, observations: Any, options: np.ndarray, infos: list[Info] | None = None
    ) -> np.ndarray:
        """The options' policies: probabilities of Discrete actions, or the mean in a `Box`."""
        listed = unstack(observations, len(options))
        with torch.inference_mode():
            features = self._features(flat_rows(self.observation_space, listed))
            outputs = self.network.policy_outputs(features, torch.as_tensor(options))
            if isinstance(self.actions.space, spaces.Box):
                return np.array([self.actions.env_action(row) for row in outputs.numpy()])
            masks = list(map(self.actions.mask, listed, infos or [{}] * len(listed)))
            if masks[0] is not None:
                outputs = outputs.masked_fill(torch.as_tensor(np.array(masks) == 0), -torch.inf)
            return outputs.double().softmax(dim=1).numpy()

    def _values(self, rows: np.ndarray) -> np.ndarray:
        """For `flat_rows`, the value of each option."""
        with torch.inference_mode():
            return self.network.value_logits(self._features(rows)).sigmoid().numpy()

    def _has_value(self, observations: Any, options: np.ndarray, least: np.ndarray) -> np.ndarray:
        rows = flat_rows(self.observation_space, unstack(observations, len(options)))
        return self._values(rows)[np.arange(len(rows)), options] >= least

    def _features(self, rows: np.ndarray) -> torch.Tensor:
        return self.network.encoder(torch.from_numpy(rows))


class _TimedOption(Option):
    """Stops after `max_steps` at the latest. Its memory holds the steps that it has taken.

    The network cannot see whether an event in the info is still to come, so it may hope for ever.
    """

    def __init__(self, max_steps: int, *parts: Any, subgoal: Part) -> None:
        super().__init__(*parts, subgoal=subgoal)
        self.max_steps = max_steps

    def begin(self, observation: Any) -> Moves:
        return tagged(super().begin(observation), 1)

    def resume(self, observation: Any, memory: tuple[int, None]) -> Arrival:
        taken, _ = memory
        if taken >= self.max_steps or self.termination(observation):
            return STOP
        return 0.0, tagged(super().begin(observation), taken + 1)


def _stop_chance(stops: Part, least: float, observation: Any) -> float:
    return 1.0 if stops(observation) else least
