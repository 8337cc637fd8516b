"""Draws the pictures of the manual: python scripts/draw_figures.py [page ...]

Each public function of scripts/figures/<page>.py returns a Matplotlib figure or an RGB array,
which is saved as docs/images/<the function's name>.png.
"""

import argparse
import importlib
import inspect
import io
import pkgutil
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

SCRIPTS = Path(__file__).resolve().parent
IMAGES = SCRIPTS.parent / "docs" / "images"
# A figure of the usual width then fills a page of the manual.
DOTS_PER_INCH = 100

Picture = Figure | np.ndarray


def drawings_of(page: str) -> dict[str, Callable[[], Picture]]:
    """The public functions that the page's module defines, by name."""
    module = importlib.import_module(f"figures.{page}")
    return {
        name: function
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


def as_image(picture: Picture) -> Image.Image:
    if isinstance(picture, np.ndarray):
        return Image.fromarray(picture)
    file = io.BytesIO()
    picture.savefig(file, format="png", dpi=DOTS_PER_INCH, bbox_inches="tight")
    plt.close(picture)
    return Image.open(file).convert("RGB")


def save(picture: Picture, path: Path) -> None:
    # A palette makes the file a third of the size. This method keeps the colours of small marks.
    image = as_image(picture).quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)
    image.save(path, optimize=True)


def main() -> None:
    pages = [module.name for module in pkgutil.iter_modules([str(SCRIPTS / "figures")])]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", nargs="*", help=f"by default all of {', '.join(pages)}")
    chosen = [page.replace("-", "_") for page in parser.parse_args().page]
    for page in chosen:
        if page not in pages:
            parser.error(f"there is no scripts/figures/{page}.py")

    plt.switch_backend("agg")
    IMAGES.mkdir(exist_ok=True)
    for page in chosen or pages:
        for name, draw in drawings_of(page).items():
            path = IMAGES / f"{name}.png"
            save(draw(), path)
            print(f"{path.name}: {path.stat().st_size // 1024} KB")


if __name__ == "__main__":
    main()
