"""Numbers in the cells of a map, with either decimal mark."""

from __future__ import annotations

import math
import re

from gym_options.envs.maps.formats import Format


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"0|[1-9][0-9]*|[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+"
    digits = rf"({whole})([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return re.compile(rf"[-+−]?({digits})([eE][-+]?[0-9]+)?")


_WITH_POINT = _pattern(".", ", ")
_WITH_COMMA = _pattern(",", ". ")


def with_point(text: str) -> float | None:
    """The value of a number such as 1,234.5, or None."""
    return _finite(text.replace(",", "")) if _WITH_POINT.fullmatch(text) else None


def with_comma(text: str) -> float | None:
    """The value of a number such as 1.234,5, or None."""
    return _finite(text.replace(".", "").replace(",", ".")) if _WITH_COMMA.fullmatch(text) else None


def is_number(text: str) -> bool:
    return with_point(text) is not None or with_comma(text) is not None


def values_of(text: str, words: Format, expects_commas: bool) -> list[float]:
    """What a cell can be worth: nothing if it is no number, and two values if it is like 1,000.

    1.000 is 1, unless the map `expects_commas` as its decimal mark.
    """
    readings = [with_point(text), with_comma(text)]
    if "decimal-comma" in words:
        readings = readings[1:]
    elif "decimal-point" in words or not (expects_commas or "," in text):
        readings = readings[:1]
    return list(dict.fromkeys(value for value in readings if value is not None))


def _finite(text: str) -> float | None:
    value = float(text.replace("−", "-").replace(" ", ""))
    return value if math.isfinite(value) else None
