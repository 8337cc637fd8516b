"""Drawing tools that the painters share: text, smooth sprites and the caption bar."""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pygame

from gym_options.rendering.scenes import GREEN, INK, MUTED, WHITE, Colour, Moment

BAR_HEIGHT = 48
MIN_WIDTH = 480
#: The radius of the disc in `goal_star`, as a share of the sprite's size.
GOAL_RADIUS = 0.46
_OVERSAMPLING = 4
PADDING = 14


def blank_frame(width: int, height: int) -> np.ndarray:
    """A frame with room for the bar above a picture. Video codecs need even sides."""
    shape = BAR_HEIGHT + height + height % 2, max(MIN_WIDTH, width + width % 2), 3
    return np.full(shape, INK, np.uint8)


def enlarged(picture: np.ndarray) -> np.ndarray:
    """A small picture, repeated by the largest whole factor that fits the narrowest frame."""
    factor = MIN_WIDTH // max(picture.shape[:2])
    return picture.repeat(factor, 0).repeat(factor, 1) if factor > 1 else picture


def surface_over(frame: np.ndarray) -> pygame.Surface:
    """A surface that draws straight into the array."""
    return pygame.image.frombuffer(frame.data, (frame.shape[1], frame.shape[0]), "RGB")


@lru_cache(maxsize=1024)
def text(words: str, size: int, colour: Colour) -> pygame.Surface:
    # Matplotlib ships this font, so it looks the same everywhere. Importing it would be slow.
    home = Path(str(importlib.util.find_spec("matplotlib").origin)).parent  # type: ignore[union-attr]
    # Fonts are not kept: any other env may call pygame.quit(), which invalidates them.
    pygame.font.init()
    font = pygame.font.Font(home / "mpl-data/fonts/ttf/DejaVuSans-Bold.ttf", size)
    printable = "".join(x if x.isprintable() else " " for x in words)  # pygame refuses the others.
    return font.render(" ".join(printable.split()), True, colour)


def sprite(
    size: int, colour: Colour, draw: Callable[[pygame.Surface, int], None]
) -> pygame.Surface:
    """Draw large and shrink, for smooth edges that fade to `colour`."""
    side = size * _OVERSAMPLING
    large = pygame.Surface((side, side), pygame.SRCALPHA)
    large.fill((*colour, 0))
    draw(large, side)
    return pygame.transform.smoothscale(large, (size, size))


def ring(size: int, colour: Colour, radius: float, thickness: float) -> pygame.Surface:
    """The radius and the thickness are shares of the size. With no thickness it is a disc."""

    def draw(surface: pygame.Surface, side: int) -> None:
        middle = side / 2, side / 2
        pygame.draw.circle(surface, colour, middle, side * radius, round(side * thickness))

    return sprite(size, colour, draw)


def goal_star(size: int) -> pygame.Surface:
    def draw(surface: pygame.Surface, side: int) -> None:
        pygame.draw.circle(surface, GREEN, (side / 2, side / 2), side * GOAL_RADIUS)
        corners = [(side * (0.15 if i % 2 else 0.36), i * math.pi / 5) for i in range(10)]
        star = [(side / 2 + r * math.sin(a), side * 0.52 - r * math.cos(a)) for r, a in corners]
        pygame.draw.polygon(surface, WHITE, star)

    return sprite(size, GREEN, draw)


def stamp(surface: pygame.Surface, picture: pygame.Surface, centre: tuple[float, float]) -> None:
    surface.blit(picture, picture.get_rect(center=(round(centre[0]), round(centre[1]))))


def draw_bar(surface: pygame.Surface, moment: Moment) -> None:
    middle, right = BAR_HEIGHT // 2, surface.get_width() - PADDING
    # Character by character, so that numbers which change on every step come from the cache.
    for character in reversed(f"step {moment.steps}   return {moment.total_reward:.4g}"):
        glyph = text(character, 13, MUTED)
        right -= glyph.get_width() or 5
        surface.blit(glyph, glyph.get_rect(midleft=(right, middle)))
    words, room = moment.caption[:80], right - 2 * PADDING
    colour = moment.activity.colour if moment.activity else WHITE
    caption = text(words, 16, colour)
    while caption.get_width() > room:
        words = words[: min(len(words) - 1, len(words) * room // caption.get_width())]
        caption = text(words + "…", 16, colour)
    surface.blit(caption, caption.get_rect(midleft=(PADDING, middle)))


class CaptionPainter:
    """Puts the bar above pictures that are drawn elsewhere."""

    def __init__(self, picture_of: Callable[[Moment], np.ndarray]) -> None:
        self._picture_of = picture_of

    def draw(self, moment: Moment) -> np.ndarray:
        picture = self._picture_of(moment)
        height, width, _ = picture.shape
        frame = blank_frame(width, height)
        left = (frame.shape[1] - width) // 2
        frame[BAR_HEIGHT : BAR_HEIGHT + height, left : left + width] = picture
        draw_bar(surface_over(frame), moment)
        return frame
