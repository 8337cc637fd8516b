"""Writers of GIFs and videos, a frame at a time."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from gym_options.validation import check_choice

FINAL_PAUSE_SECONDS = 1.0
_SUFFIXES = (".gif", ".mp4", ".mov", ".mkv", ".avi")


def open_film(path: Path, fps: float) -> Gif | Video:
    check_choice("the file's suffix", path.suffix.lower(), _SUFFIXES)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    return Gif(path, fps) if path.suffix.lower() == ".gif" else Video(path, fps)


class Gif:
    def __init__(self, file: Path | BinaryIO, fps: float) -> None:
        self._file = file
        self._fps = fps
        self._images: list[Image.Image] = []

    def add(self, frame: np.ndarray) -> None:
        self._images.append(Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE))

    def close(self) -> None:
        if self._images:
            durations = [1000 / self._fps] * (len(self._images) - 1) + [1000 * FINAL_PAUSE_SECONDS]
            first, *rest = self._images
            first.save(
                self._file, "gif", save_all=True, append_images=rest, duration=durations, loop=0
            )


class Video:
    def __init__(self, path: Path, fps: float) -> None:
        try:
            from imageio_ffmpeg import write_frames
        except ModuleNotFoundError:
            message = 'videos need the video extra: in a clone, run pip install ".[video]"'
            raise ModuleNotFoundError(message) from None
        # An absolute path cannot be taken for one of ffmpeg's flags or protocols.
        self._open = lambda size: write_frames(
            str(path.resolve()), size, fps=fps, macro_block_size=2
        )
        self._writer: Generator[None, np.ndarray | None, None] | None = None

    def add(self, frame: np.ndarray) -> None:
        if self._writer is None:
            height, width, _ = frame.shape
            self._writer = self._open((width, height))
            self._writer.send(None)
        self._writer.send(frame)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
