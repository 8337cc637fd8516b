"""The keys, doors and items of a map."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gym_options.envs.maps.legend import THING_KINDS, Meaning
from gym_options.rendering import scenes
from gym_options.rendering.scenes import Colour, Thing

#: A set of things is one integer, and each thing gets an option and a place in the window.
MAX_THINGS = 32

_NAMED_COLOURS = {
    "red": (204, 51, 45),
    "green": scenes.GREEN,
    "blue": scenes.BLUE,
    "yellow": (222, 184, 0),
    "gold": (222, 184, 0),
    "orange": scenes.ORANGE,
    "purple": (126, 76, 178),
    "pink": scenes.PINK,
    "brown": (140, 94, 52),
    "grey": (128, 134, 146),
    "gray": (128, 134, 146),
    "silver": scenes.MUTED,
    "black": scenes.INK,
}
#: For text, in place of a symbol that is not one character long.
_STAND_INS = {"key": "k", "door": "D", "item": "$"}


def things_in(meanings: Sequence[Meaning], grid: np.ndarray) -> tuple[Thing, ...]:
    """The things in reading order. `grid` holds each cell's position in `meanings`."""
    is_thing = np.array([meaning.kind in THING_KINDS for meaning in meanings])
    if not is_thing.any():
        return ()
    cells = np.argwhere(is_thing[grid])
    if len(cells) > MAX_THINGS:
        raise ValueError(
            f"the map has {len(cells):,} keys, doors and items, past the limit of {MAX_THINGS}"
        )
    found = {(row, column): meanings[grid[row, column]] for row, column in cells.tolist()}
    locks = list(dict.fromkeys(x.lock for x in found.values() if x.kind == "key"))
    counts = Counter(map(_name_of, found.values()))
    things = []
    for cell, meaning in found.items():
        name = _name_of(meaning)
        if meaning.kind == "door" and meaning.lock not in locks:
            raise ValueError(f"the map has a {name} at {cell}, but no {meaning.lock} key")
        things.append(
            Thing(
                meaning.kind,
                cell,
                name if counts[name] == 1 else f"{name} at {cell}",
                _colour_of(meaning, locks),
                meaning.symbol if len(meaning.symbol) == 1 else _STAND_INS[meaning.kind],
                meaning.reward,
                meaning.lock,
            )
        )
    return tuple(things)


def _name_of(meaning: Meaning) -> str:
    return f"{meaning.lock} {meaning.kind}".strip()


def _colour_of(meaning: Meaning, locks: list[str]) -> Colour:
    """A lock that is not named for a colour gets one that no other lock has, while any is left."""
    if meaning.kind == "item":
        return scenes.RED if meaning.reward < 0 else scenes.ORANGE
    named = {lock: _NAMED_COLOURS[lock.lower()] for lock in locks if lock.lower() in _NAMED_COLOURS}
    if meaning.lock in named:
        return named[meaning.lock]
    spare = [x for x in dict.fromkeys(_NAMED_COLOURS.values()) if x not in named.values()]
    position = [lock for lock in locks if lock not in named].index(meaning.lock)
    return spare[position] if position < len(spare) else scenes.INK
