"""The weights of a network that has learned options, in a file that holds no code."""

from __future__ import annotations

import os

import gymnasium as gym
import torch
from torch import nn

from gym_options.storage.archive import Content, Members, read_archive, write_archive

Path = str | os.PathLike[str]


def write_network(path: Path, kind: str, content: Content, network: nn.Module) -> None:
    arrays = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    write_archive(path, {"kind": kind, **content}, arrays)


def read_network(path: Path, kind: str) -> tuple[Content, Members]:
    """What `write_network` wrote. The archive checks the version of the format, and a digest."""
    _, content, arrays = read_archive(path)
    if content.get("kind") != kind:
        raise ValueError(f"{path} holds {content.get('kind')!r}, not {kind!r}")
    return content, arrays


def set_weights(network: nn.Module, arrays: Members, path: Path) -> None:
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except RuntimeError as error:
        raise ValueError(f"{path} was trained on other observations or actions") from error


def form_of(space: gym.Space) -> str:
    """The kind and the size of a space, in words that do not change with NumPy's version."""
    if isinstance(space, gym.spaces.Dict):
        return f"Dict({', '.join(f'{key}: {form_of(part)}' for key, part in space.items())})"
    if isinstance(space, gym.spaces.Tuple):
        return f"Tuple({', '.join(map(form_of, space))})"
    sizes = space.shape if isinstance(space, gym.spaces.Box) else [gym.spaces.flatdim(space)]
    return f"{type(space).__name__}({', '.join(map(str, sizes))})"
