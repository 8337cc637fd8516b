"""The rollout buffer of `OptionCritic`, which also keeps which option acted."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch

from gym_options.sb3.rollout_buffer import (
    DictOptionRolloutBuffer,
    OptionRolloutBuffer,
    RolloutSamples,
)


class OptionChoices(NamedTuple):
    """The upper actor's part of n decisions."""

    #: The options that were running on arrival, and those that then acted.
    running: torch.Tensor
    options: torch.Tensor
    #: Whether the option was chosen afresh. It may be the one that has just stopped.
    is_fresh: torch.Tensor
    log_probs: torch.Tensor
    arrival_values: torch.Tensor


class CriticSamples(NamedTuple):
    """A minibatch for each of the two actors."""

    steps: RolloutSamples
    choices: OptionChoices


class OptionCriticBuffer(OptionRolloutBuffer):
    """Its `values` are those of the options that acted."""

    def reset(self) -> None:
        super().reset()
        self._added: list[OptionChoices] = []

    def add_choices(self, choices: OptionChoices) -> None:
        self._added.append(choices)

    def compute_returns_and_advantage(self, last_values: torch.Tensor, dones: np.ndarray) -> None:
        super().compute_returns_and_advantage(last_values, dones)
        #: Those of the whole rollout, step by step and within a step env by env.
        self.choices = OptionChoices(*map(torch.cat, zip(*self._added, strict=True)))

    def steps_at(self, indices: np.ndarray) -> RolloutSamples:
        return super()._get_samples(indices)

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> CriticSamples:  # type: ignore[override]
        choices = OptionChoices(*(field[batch_inds] for field in self.choices))
        return CriticSamples(self.steps_at(batch_inds), choices)


class DictOptionCriticBuffer(OptionCriticBuffer, DictOptionRolloutBuffer):  # type: ignore[misc]
    """For `Dict` observations."""
