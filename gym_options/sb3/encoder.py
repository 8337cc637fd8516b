"""Any observation as a row of numbers, and such rows as a network's features."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.torch_layers import NatureCNN
from torch import nn

#: A rollout of 2,048 such rows takes 1.6 GB.
MAX_ROW_LENGTH = 200_000
# The smallest picture that SB3's convolutions take.
_MIN_PIXELS = 36
_IMAGE_FEATURES = 128
# In standard deviations. It bounds a number that has hardly varied so far.
_MAX_DEVIATION = 5.0
_MIN_VARIANCE = 1e-8


def flat_rows(space: spaces.Space, observations: Iterable[Any]) -> np.ndarray:
    """A float32 row for each observation, with its discrete parts one-hot."""
    return np.array([spaces.flatten(space, x) for x in observations], np.float32)


class ObservationEncoder(nn.Module):
    """Turns `flat_rows` into `n_features` numbers each.

    A large image goes through SB3's convolutions. Any other `Box` is standardised, unless it lies
    between 0 and 1.
    """

    def __init__(self, space: spaces.Space) -> None:
        super().__init__()
        leaves = list(_leaves_of(space))
        self._lengths = [spaces.flatdim(leaf) for leaf in leaves]
        if sum(self._lengths) > MAX_ROW_LENGTH:
            raise ValueError(
                f"an observation makes {sum(self._lengths):,} numbers, which is past the limit of "
                f"{MAX_ROW_LENGTH:,}: make it smaller with a wrapper"
            )
        self.parts = nn.ModuleList(map(_encoder_of, leaves))
        self.n_features = sum(
            _IMAGE_FEATURES if isinstance(part, _Image) else length
            for part, length in zip(self.parts, self._lengths, strict=True)
        )

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        if len(self._lengths) == 1:
            return self.parts[0](rows)
        return torch.cat([part(columns) for part, columns in self._split(rows)], dim=1)

    def observe(self, rows: torch.Tensor) -> None:
        """Add rows to the running means and variances."""
        for part, columns in self._split(rows):
            if isinstance(part, _Standardised):
                part.observe(columns)

    def _split(self, rows: torch.Tensor) -> Iterator[tuple[nn.Module, torch.Tensor]]:
        return zip(self.parts, rows.split(self._lengths, dim=1), strict=True)


def _leaves_of(space: spaces.Space) -> Iterator[spaces.Space]:
    """The parts of a space, in the order in which Gymnasium flattens them."""
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves_of(part)
    elif isinstance(space, (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)):
        yield space
    else:
        raise ValueError(
            f"a network cannot read a {type(space).__name__}: leave that part of the observation "
            "out, with a wrapper such as Gymnasium's FilterObservation"
        )


def _encoder_of(leaf: spaces.Space) -> nn.Module:
    if not isinstance(leaf, spaces.Box) or (leaf.low.min() >= 0 and leaf.high.max() <= 1):
        return nn.Identity()
    if is_image_space(leaf) and sorted(leaf.shape)[1] >= _MIN_PIXELS:
        return _Image(leaf)
    return _Standardised(spaces.flatdim(leaf))


class _Image(nn.Module):
    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        self._shape = space.shape
        self._channel_axis = 0 if is_image_space_channels_first(space) else 2
        shape = np.moveaxis(space.low, self._channel_axis, 0).shape
        self.convolutions = NatureCNN(spaces.Box(0, 255, shape, np.uint8), _IMAGE_FEATURES)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        images = rows.reshape(-1, *self._shape).movedim(1 + self._channel_axis, 1)
        return self.convolutions(images / 255)


class _Standardised(nn.Module):
    count: torch.Tensor
    mean: torch.Tensor
    variance: torch.Tensor

    def __init__(self, length: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.tensor(0))
        self.register_buffer("mean", torch.zeros(length))
        self.register_buffer("variance", torch.ones(length))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        deviations = (rows - self.mean) * (self.variance + _MIN_VARIANCE).rsqrt()
        return deviations.clamp(-_MAX_DEVIATION, _MAX_DEVIATION)

    def observe(self, rows: torch.Tensor) -> None:
        self.count += len(rows)
        share = len(rows) / int(self.count)
        variance, mean = torch.var_mean(rows, dim=0, correction=0)
        between = share * (1 - share) * (mean - self.mean) ** 2
        self.variance = self.variance.lerp(variance, share) + between
        self.mean = self.mean.lerp(mean, share)
