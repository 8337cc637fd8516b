"""What the symbols of a map mean."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import NamedTuple

from gym_options.envs.maps.numerals import with_point

KINDS = ("floor", "wall", "start", "goal", "hole")
#: These stand on floor.
THING_KINDS = ("key", "door", "item")

#: A kind, a reward or both, or a key or a door with its colour.
MeaningLike = str | float | tuple[str, float | str]
LegendLike = Mapping[str, MeaningLike] | Mapping[float, MeaningLike]


class Meaning(NamedTuple):
    kind: str
    reward: float = math.nan
    #: For a start, the quarter turns from up.
    heading: int = 0
    #: For a key or a door, its colour.
    lock: str = ""
    #: For a thing, how the map writes it.
    symbol: str = ""

    @property
    def is_plain_floor(self) -> bool:
        return self.kind == "floor" and math.isnan(self.reward)


def _by_symbol(**symbols: str) -> dict[str, Meaning]:
    return {symbol: Meaning(kind) for kind, group in symbols.items() for symbol in group}


USUAL = _by_symbol(floor=".-f ", wall="#xw@", start="sa", goal="g", hole="hl")
MOVING_AI = _by_symbol(floor=".gs", wall="@otw")
MINIGRID_AGENTS = ("^^", ">>", "VV", "<<")
_MINIGRID_OBJECTS = _by_symbol(wall="w", floor="f", goal="g", hole="v")
_MINIGRID_COLOURS = "rgbpy"
MINIGRID = {
    " ": Meaning("floor"),
    "__": Meaning("floor"),  # An open door.
    **{x + colour: _MINIGRID_OBJECTS[x] for x in _MINIGRID_OBJECTS for colour in _MINIGRID_COLOURS},
    **{agent.lower(): Meaning("start", heading=i) for i, agent in enumerate(MINIGRID_AGENTS)},
}


class Legend:
    """A user's symbols come first, in their own letter case and then in either.

    Attributes:
        own: the user's symbols.
        codes: those of them that are numbers, by value, so that 2 also names 2.0.
        usual: the symbols of the map's format, in lower case.
    """

    def __init__(self, given: LegendLike | None) -> None:
        if not isinstance(given, (Mapping, type(None))):
            raise ValueError(f"legend must map symbols to meanings, not {given!r}")
        self.own: dict[str, Meaning] = {}
        self.codes: dict[float, Meaning] = {}
        for symbol, meaning in (given or {}).items():
            self.own[str(symbol)] = _read_meaning(symbol, meaning)
            code = float(symbol) if isinstance(symbol, numbers.Real) else with_point(str(symbol))
            if code is not None and not str(symbol).startswith("+"):
                self.codes[code] = self.own[str(symbol)]
        self.usual = USUAL
        self._any_case = {symbol.casefold(): meaning for symbol, meaning in self.own.items()}

    def meaning(self, symbol: str) -> Meaning | None:
        """The meaning of a listed symbol. An empty cell is a space."""
        symbol = symbol or " "
        found = self.own.get(symbol) or self.usual.get(symbol.lower())
        return found or self._any_case.get(symbol.casefold())

    def is_wall(self, symbol: str) -> bool:
        meaning = self.meaning(symbol)
        return symbol == "1" if meaning is None else meaning.kind == "wall"

    def is_floor_mark(self, symbol: str) -> bool:
        """Whether it is a visible symbol for floor with no reward of its own."""
        meaning = self.meaning(symbol)
        if meaning is None:
            return with_point(symbol) == 0
        return meaning.is_plain_floor and bool(symbol.strip())

    def uses(self, character: str) -> bool:
        """Whether the character is in one of the user's symbols."""
        return any(character.casefold() in symbol for symbol in self._any_case)


def _read_meaning(symbol: object, given: object) -> Meaning:
    if isinstance(given, str) and given in KINDS:
        return Meaning(given)
    kind: object = "floor"
    detail = given
    if isinstance(given, (tuple, list)) and len(given) == 2:
        kind, detail = given
    if kind in ("key", "door") and isinstance(detail, str) and detail.strip():
        return Meaning(str(kind), lock=detail.strip(), symbol=str(symbol))
    can_pay = kind in (*KINDS, "item") and kind != "wall"
    if can_pay and isinstance(detail, numbers.Real) and math.isfinite(detail):
        return Meaning(str(kind), float(detail), symbol=str(symbol))
    raise ValueError(
        f"legend[{symbol!r}] must be one of {', '.join(KINDS)}, a reward, (kind, reward), "
        f"('key', colour), ('door', colour) or ('item', reward), not {given!r}"
    )
