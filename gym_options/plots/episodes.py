"""Plays an agent, and shows or records every primitive step."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from gym_options.interfaces.stack import TransparentWrapper, wrappers_of
from gym_options.planning.policies import PolicyLike
from gym_options.plots.films import FINAL_PAUSE_SECONDS, Gif, Video, open_film
from gym_options.plots.notebook import InlineGif, in_notebook
from gym_options.plots.playing import decisions
from gym_options.tasks import as_env
from gym_options.validation import as_count, as_number

# An animation keeps all its frames in memory, and a notebook keeps them in its file.
MAX_FRAMES = 2000
# The names under which Gymnasium's own envs keep their pygame surface.
_SURFACES = ("screen", "window", "window_surface")


class _StopPlaying(Exception):
    """Leaves a running option at once."""


class FrameTap(TransparentWrapper):
    """Hands on a frame after each reset and step, and adds up each episode's rewards."""

    def __init__(self, env: gym.Env, on_frame: Callable[[np.ndarray], None]) -> None:
        super().__init__(env)
        self._on_frame = on_frame
        self.returns: list[float] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        self.returns.append(0.0)
        self._on_frame(self.env.render())  # type: ignore[arg-type]
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self.returns[-1] += float(result[1])
        self._on_frame(self.env.render())  # type: ignore[arg-type]
        return result


@contextlib.contextmanager
def _tapped(
    env: gym.Env, on_frame: Callable[[np.ndarray], None]
) -> Iterator[tuple[gym.Env, FrameTap]]:
    """For a while, the env draws frames and the tap sits below all its wrappers."""
    base = env.unwrapped
    wrappers = list(wrappers_of(env))
    if "rgb_array" not in base.metadata.get("render_modes", ()):
        raise ValueError(f"{type(base).__name__} draws no pictures: it has no rgb_array mode")
    tap = FrameTap(base, on_frame)
    mode = base.render_mode
    base.render_mode = "rgb_array"
    # Gymnasium's own envs keep one surface, which is either a window's or not.
    surfaces = {name: vars(base)[name] for name in _SURFACES if name in vars(base)}
    vars(base).update(dict.fromkeys(surfaces))
    if wrappers:
        wrappers[-1].env = tap
    try:
        yield env if wrappers else tap, tap
    finally:
        vars(base).update(surfaces)
        base.render_mode = mode
        if wrappers:
            wrappers[-1].env = base


def _play(
    agent: PolicyLike,
    env: gym.Env,
    episodes: int,
    seed: int | None,
    on_frame: Callable[[np.ndarray], None],
    on_end: Callable[[], None] = lambda: None,
) -> list[float]:
    episodes = as_count("episodes", episodes)
    finished: list[float] = []
    with _tapped(env, on_frame) as (played, tap), contextlib.suppress(_StopPlaying):
        for decision in decisions(agent, played, seed):
            if decision.ends_episode:
                finished.append(tap.returns[-1])
                on_end()
            if len(finished) == episodes:
                break
    return finished


def _film(
    agent: PolicyLike,
    env: gym.Env,
    episodes: int,
    seed: int | None,
    films: list[Gif | Video],
    max_frames: int,
) -> list[float]:
    count = 0

    def add(frame: np.ndarray) -> None:
        nonlocal count
        if count == max_frames:
            warnings.warn(f"the recording stops at max_frames={max_frames:,}", stacklevel=2)
            raise _StopPlaying
        count += 1
        for film in films:
            film.add(np.ascontiguousarray(frame))

    with contextlib.ExitStack() as stack:
        for film in films:
            stack.callback(film.close)
        return _play(agent, env, episodes, seed, add)


def _title(env: gym.Env) -> str:
    return env.spec.name if env.spec else "gym_options"


def _frame_rate(env: gym.Env, fps: float | None) -> float:
    if fps is not None and as_number("fps", fps) <= 0:
        raise ValueError(f"fps must be above 0, not {fps}")
    return float(fps or env.metadata.get("render_fps", 8))


def watch(
    agent: PolicyLike,
    env: gym.Env | str,
    episodes: int = 1,
    *,
    seed: int | None = None,
    fps: float | None = None,
    inline: bool = True,
) -> list[float]:
    """Play an agent, and show every primitive step, in a window or in a notebook's output.

    Closing the window ends the call at once. With no display there is a warning, and no episode is
    played. In a notebook no window opens: the episodes play below the cell as an animation of at
    most 2,000 frames. The env needs an `rgb_array` mode, but may have any `render_mode`.

    Args:
        agent: any policy that `evaluate` takes, such as a plan, a run, an SB3 model, a table or a
            function of the observation. Where it gives probabilities, an action is drawn. A
            recurrent model or an `OptionCritic` keeps its memory through each episode.
        env: the env or its id.
        episodes: how many to play.
        seed: for the first reset, and for the draws of the policy.
        fps: primitive steps in a second. By default the env's `render_fps`.
        inline: False opens a window even from a notebook.

    Returns:
        The undiscounted return of each episode that finished.

    Raises:
        ValueError: if the env draws no pictures.

    Examples:
        >>> from gym_options import GridWorld, solve, watch
        >>> world = GridWorld(["S.G"])
        >>> returns = watch(solve(world), world, fps=30)
    """
    from gym_options.rendering.window import Window

    env = as_env(env)
    rate = _frame_rate(env, fps)
    if inline and in_notebook():
        return _film(agent, env, episodes, seed, [InlineGif(_title(env), rate)], MAX_FRAMES)
    window = Window(_title(env))

    def show(frame: np.ndarray) -> None:
        window.show(np.ascontiguousarray(frame), rate)
        if window.is_closed:
            raise _StopPlaying

    with contextlib.closing(window):
        return _play(agent, env, episodes, seed, show, lambda: window.wait(FINAL_PAUSE_SECONDS))


def record(
    agent: PolicyLike,
    env: gym.Env | str,
    path: str | os.PathLike[str],
    episodes: int = 1,
    *,
    seed: int | None = None,
    fps: float | None = None,
    max_frames: int = MAX_FRAMES,
) -> list[float]:
    """Play an agent, and write every primitive step to a GIF or a video. It needs no display.

    In a notebook, the episodes also play below the cell.

    Args:
        agent: any policy that `evaluate` takes, such as a plan, a run, an SB3 model, a table or a
            function of the observation. Where it gives probabilities, an action is drawn. A
            recurrent model or an `OptionCritic` keeps its memory through each episode.
        env: the env or its id. It needs an `rgb_array` mode.
        path: a .gif file or, with the `video` extra, a .mp4, .mov, .mkv or .avi file.
        episodes: how many to play.
        seed: for the first reset, and for the draws of the policy.
        fps: primitive steps in a second. By default the env's `render_fps`.
        max_frames: the recording stops there, with a warning.

    Returns:
        The undiscounted return of each episode that finished.

    Raises:
        ValueError: if the env draws no pictures, or the suffix is none of those.
        FileNotFoundError: if the file's folder does not exist.

    Examples:
        >>> from gym_options import GridWorld, record, solve
        >>> world = GridWorld(["S.G"])
        >>> record(solve(world), world, "episode.gif")
        [1.0]
    """
    env = as_env(env)
    max_frames = as_count("max_frames", max_frames)
    rate = _frame_rate(env, fps)
    films = [open_film(Path(path), rate)]
    if in_notebook():
        films.append(InlineGif(_title(env), rate))
    return _film(agent, env, episodes, seed, films, max_frames)
