"""Opens a saved model whose algorithm is not known beforehand."""

from __future__ import annotations

import json
import os
import zipfile
import zlib

from gym_options.sb3.agent import OptionAgent
from gym_options.sb3.off_policy import DQN, QRDQN
from gym_options.sb3.on_policy import A2C, PPO


def load_any(path: str | os.PathLike[str]) -> OptionAgent:
    """A model of PPO, A2C, DQN or QR-DQN, on the CPU. SB3's files do not name their algorithm."""
    try:
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read("data"))
        module = saved["policy_class"]["__module__"]
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is no model of SB3 ({error!r})") from None
    algorithm: type[OptionAgent]
    if "gae_lambda" in saved:
        algorithm = PPO if "clip_range" in saved else A2C
    elif "exploration_rate" in saved:
        algorithm = QRDQN if "qrdqn" in module else DQN
    else:
        raise ValueError(f"{path} holds no model of PPO, A2C, DQN or QR-DQN")
    return algorithm.load(path, device="cpu")
