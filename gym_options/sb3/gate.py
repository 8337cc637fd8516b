"""Masks for networks whose callers, SB3's own loops, cannot pass any."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch


class Gate:
    """A forward hook that lowers the unavailable actions in a network's next output, once."""

    def __init__(self, network: torch.nn.Module, floor: float) -> None:
        self._floor = floor
        self._blocked: np.ndarray | None = None
        network.register_forward_hook(self)

    def arm(self, masks: np.ndarray | None) -> None:
        self._blocked = None if masks is None else ~masks

    def __call__(self, network: torch.nn.Module, inputs: Any, output: torch.Tensor) -> Any:
        blocked, self._blocked = self._blocked, None
        if blocked is None:
            return None
        # Quantile networks have one more axis, between the batch and the actions.
        blocked = blocked[:, None] if output.dim() == 3 else blocked
        if output.is_cpu and not output.requires_grad:
            # This runs at every decision, and NumPy is several times faster on arrays so small.
            np.copyto(output.numpy(), self._floor, where=blocked)
            return None
        return output.masked_fill(torch.from_numpy(blocked).to(output.device), self._floor)
