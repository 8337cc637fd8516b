"""What the symbols of a map mean."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

KINDS = ("floor", "wall", "start", "goal", "hole")
_USUAL = {"floor": ".-f ", "wall": "#xw@", "start": "sa", "goal": "g", "hole": "hl"}
_MOVING_AI = {"floor": ".gs", "wall": "@otw"}
_NUMBER = re.compile(r"[-+−]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)


class Meaning(NamedTuple):
    kind: str
    reward: float = math.nan


class Legend:
    """A user's symbols come first, in their own letter case and then in either."""

    def __init__(self, extra: Mapping[Any, Any] | None) -> None:
        if not isinstance(extra, (Mapping, type(None))):
            raise ValueError(f"legend must map symbols to meanings, not {extra!r}")
        self.extra = {str(symbol): _meaning(symbol, x) for symbol, x in (extra or {}).items()}
        self._any_case = {symbol.casefold(): x for symbol, x in self.extra.items()}
        self._usual = _by_symbol(_USUAL)

    def use_moving_ai(self) -> None:
        self._usual = _by_symbol(_MOVING_AI)

    def use_occupancy(self) -> None:
        self._usual = _by_symbol({**_USUAL, "floor": _USUAL["floor"] + "0"}) | {
            "1": Meaning("wall")
        }

    def meaning(self, symbol: str, is_field: bool) -> Meaning | None:
        """A number is a reward only where cells are separated, since "10" may be two cells."""
        symbol = symbol or " "
        found = self.extra.get(symbol) or self._usual.get(symbol.lower())
        found = found or self._any_case.get(symbol.casefold())
        if found is None and is_field and _NUMBER.fullmatch(symbol):
            reward = float(symbol.replace("−", "-"))
            return Meaning("floor", reward) if math.isfinite(reward) else None
        return found


def _by_symbol(symbols: dict[str, str]) -> dict[str, Meaning]:
    return {symbol: Meaning(kind) for kind, group in symbols.items() for symbol in group}


def _meaning(symbol: Any, given: Any) -> Meaning:
    if isinstance(given, str) and given in KINDS:
        return Meaning(given)
    kind, reward = (
        given if isinstance(given, (tuple, list)) and len(given) == 2 else ("floor", given)
    )
    if (
        kind in KINDS
        and kind != "wall"
        and isinstance(reward, numbers.Real)
        and math.isfinite(reward)
    ):
        return Meaning(kind, float(reward))
    raise ValueError(
        f"legend[{symbol!r}] must be one of {', '.join(KINDS)}, a reward or (kind, reward), "
        f"not {given!r}"
    )
