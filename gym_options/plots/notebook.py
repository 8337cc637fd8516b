"""Animations in the output of a notebook's cell. IPython is used only if it is running."""

from __future__ import annotations

import io
import sys

from gym_options.displays import html_image
from gym_options.plots.films import Gif


def in_notebook() -> bool:
    """Whether the code runs in a Jupyter kernel. Spyder's console has one, but plays no GIFs."""
    if "ipykernel" not in sys.modules or "spyder_kernels" in sys.modules:
        return False
    from IPython import get_ipython

    shell = get_ipython()
    return shell is not None and "IPKernelApp" in shell.config


class InlineGif(Gif):
    """A film that appears below the running cell when it is closed."""

    def __init__(self, title: str, fps: float) -> None:
        self._description = f"an animation of {title}"
        self._data = io.BytesIO()
        super().__init__(self._data, fps)

    def close(self) -> None:
        from IPython.display import display

        super().close()
        if self._data.tell():
            # As HTML, since not every notebook shows an output of the type image/gif.
            tag = html_image(self._data.getvalue(), "gif", self._description)
            display({"text/html": tag, "text/plain": self._description}, raw=True)
