"""The small pictures that stand in a grid's cells. Lengths are shares of a cell's side."""

from __future__ import annotations

import pygame

from gym_options.rendering import scenes
from gym_options.rendering.canvas import ring, sprite, stamp, text
from gym_options.rendering.scenes import Colour, Thing, blend

# In pixels: the smallest item on which its reward can be read.
_PRICED_ITEM = 36

Box = tuple[float, float, float, float]


def agent(size: int, heading: int | None = None) -> pygame.Surface:
    """`heading` counts quarter turns clockwise from up."""

    def draw(surface: pygame.Surface, side: int) -> None:
        middle = pygame.Vector2(side / 2, side / 2)
        pygame.draw.circle(surface, scenes.WHITE, middle, side * 0.39)
        pygame.draw.circle(surface, scenes.BLUE, middle, side * 0.33)
        if heading is not None:
            nose = [(0, -0.23), (0.16, 0.14), (0, 0.05), (-0.16, 0.14)]
            turned = [middle + side * pygame.Vector2(x).rotate(90 * heading) for x in nose]
            pygame.draw.polygon(surface, scenes.WHITE, turned)

    return sprite(size, scenes.WHITE, draw)


def hole(size: int) -> pygame.Surface:
    return ring(size, scenes.INK, 0.32, 0)


def start(size: int) -> pygame.Surface:
    return ring(size, scenes.MUTED, 0.2, 0.05)


def target(size: int) -> pygame.Surface:
    """The mark on an option's subgoal."""
    return ring(size, scenes.ORANGE, 0.42, 0.11)


def thing_sprite(thing: Thing, size: int) -> pygame.Surface:
    """A key, a closed door or an item."""
    if thing.kind == "key":
        return _key(size, thing.colour)
    if thing.kind == "door":
        return _closed_door(size, thing.colour)
    return _coin(size, thing.colour, thing.reward)


def open_door(size: int, colour: Colour) -> pygame.Surface:
    def draw(surface: pygame.Surface, side: int) -> None:
        _box(surface, colour, (0.02, 0.02, 0.96, 0.96), thickness=0.08)

    return sprite(size, colour, draw)


def _key(size: int, colour: Colour) -> pygame.Surface:
    def draw(surface: pygame.Surface, side: int) -> None:
        pygame.draw.circle(surface, colour, (side * 0.29, side / 2), side * 0.19, side // 11)
        _box(surface, colour, (0.44, 0.45, 0.46, 0.1))
        _box(surface, colour, (0.65, 0.48, 0.09, 0.2))
        _box(surface, colour, (0.81, 0.48, 0.09, 0.24))

    return sprite(size, colour, draw)


def _closed_door(size: int, colour: Colour) -> pygame.Surface:
    def draw(surface: pygame.Surface, side: int) -> None:
        _box(surface, colour, (0.02, 0.02, 0.96, 0.96))
        pygame.draw.circle(surface, scenes.WHITE, (side / 2, side * 0.41), side * 0.12)
        slot = [(0.5, 0.36), (0.6, 0.73), (0.4, 0.73)]
        pygame.draw.polygon(surface, scenes.WHITE, [(x * side, y * side) for x, y in slot])

    return sprite(size, colour, draw)


def _coin(size: int, colour: Colour, reward: float) -> pygame.Surface:
    def draw(surface: pygame.Surface, side: int) -> None:
        middle = side / 2, side / 2
        pygame.draw.circle(surface, colour, middle, side * 0.36)
        pygame.draw.circle(surface, blend(colour, scenes.WHITE, 0.55), middle, side * 0.29)

    coin = sprite(size, colour, draw)
    if size >= _PRICED_ITEM:
        price = f"{reward:+.3g}"
        letter_size = int(size * min(0.26, 0.7 / len(price)))
        stamp(coin, text(price, letter_size, scenes.INK), (size / 2, size / 2))
    return coin


def _box(surface: pygame.Surface, colour: Colour, box: Box, thickness: float = 0) -> None:
    side = surface.get_width()
    rectangle = [round(side * share) for share in box]
    pygame.draw.rect(surface, colour, rectangle, round(side * thickness), side // 30)
