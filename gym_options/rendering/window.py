"""A window that shows frames. Each env has its own."""

from __future__ import annotations

import os
import sys
import time
import warnings
from collections import deque
from typing import Any
from weakref import WeakSet

import numpy as np
import pygame

from gym_options.rendering.canvas import surface_over

_POLL_SECONDS = 0.01
_KEPT_INPUTS = 16

_open_windows: WeakSet[Window] = WeakSet()


def has_display() -> bool:
    hints = "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"
    if sys.platform == "linux" and not any(map(os.environ.get, hints)):
        return False
    # SDL would otherwise turn SIGTERM into an event, and `kill` would not stop the program.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    try:
        pygame.display.init()
    except pygame.error:
        return False
    # With no display, SDL falls back to one of these without a word.
    return pygame.display.get_driver() not in ("offscreen", "dummy")


class Window:
    """Opens at its first frame. Once it is closed, or with no display, `show` returns at once."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.is_closed = False
        self._inputs: deque[tuple[str, tuple[int, int] | None]] = deque(maxlen=_KEPT_INPUTS)
        self._window: Any = None
        self._frame: np.ndarray | None = None
        self._due = 0.0

    def show(self, frame: np.ndarray, fps: float) -> None:
        """Show a frame once the one before it has had its time."""
        self.wait(self._due - time.monotonic())
        if self._window is None and not self.is_closed:
            self._open(frame)
        if not self.is_closed:
            self._frame = frame
            self._repaint()
            self._due = time.monotonic() + 1 / fps

    def wait(self, seconds: float) -> None:
        """Let time pass while the window goes on answering."""
        end = time.monotonic() + seconds
        self._poll()
        while self._window is not None and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))
            self._poll()

    def next_input(self) -> tuple[str, tuple[int, int] | None]:
        """Wait for the name of a key or the position of a click. Closing counts as "escape"."""
        while self._window is not None and not self._inputs:
            self.wait(_POLL_SECONDS)
        return ("escape", None) if self._window is None else self._inputs.popleft()

    def close(self) -> None:
        # Never pygame.quit(), which would take every other env's window with it.
        if self._window is not None and pygame.display.get_init():
            self._window.destroy()
        self._window, self.is_closed = None, True
        _open_windows.discard(self)

    def _open(self, frame: np.ndarray) -> None:
        if not has_display():
            self.is_closed = True
            warnings.warn(
                "there is no display, so no window opens: use render_mode='rgb_array' or 'ansi', "
                "or gym_options.record()",
                stacklevel=2,
            )
            return
        self._window = pygame.Window(self.title, (frame.shape[1], frame.shape[0]))
        _open_windows.add(self)

    def _repaint(self) -> None:
        if self._frame is not None:
            self._window.get_surface().blit(surface_over(self._frame), (0, 0))
            self._window.flip()

    def _poll(self) -> None:
        if self._window is None:
            return
        if not pygame.display.get_init():
            # Some other env called pygame.quit(). The next frame opens the window again.
            for window in _open_windows:
                window._window = None
            return
        for event in pygame.event.get():
            for window in list(_open_windows):
                if window._window is not None:
                    window._handle(event)

    def _handle(self, event: pygame.event.Event) -> None:
        if getattr(event, "window", None) is not self._window:
            return
        if event.type == pygame.WINDOWCLOSE:
            self.close()
        elif event.type == pygame.WINDOWEXPOSED:
            self._repaint()
        elif event.type == pygame.KEYDOWN:
            # The character, where there is one, so that digits work on any keyboard layout.
            self._inputs.append(
                (event.unicode if event.unicode.isdecimal() else pygame.key.name(event.key), None)
            )
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._inputs.append(("", event.pos))
