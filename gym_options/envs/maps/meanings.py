"""From the symbols in a map's cells to what stands there."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from gym_options.envs.maps.formats import Format, two_readings
from gym_options.envs.maps.layout import Layout
from gym_options.envs.maps.legend import KINDS, THING_KINDS, Legend, Meaning
from gym_options.envs.maps.lines import Row
from gym_options.envs.maps.numerals import values_of, with_comma, with_point
from gym_options.envs.maps.things import things_in


def layout_of_rows(
    rows: list[Row], legend: Legend, words: Format, separator: str | None = None, hint: str = ""
) -> Layout:
    """`hint` is added to the error for an unknown symbol in the first row."""
    symbols, grid = _numbered(rows)

    def place_of(symbol: str) -> tuple[Row, int]:
        row, column = np.argwhere(grid == symbols.index(symbol))[0].tolist()
        return rows[row], rows[row].skipped + column + 1

    def name_place(symbol: str) -> str:
        row, column = place_of(symbol)
        return f"line {row.line}, column {column}"

    meanings = {x: meaning for x in symbols if (meaning := legend.meaning(x))}
    for symbol, meaning in meanings.items():
        # Many maps write a key as k and its door as K, so the second is not read as the first.
        if meaning.kind in THING_KINDS and symbol != meaning.symbol and meaning.symbol in meanings:
            raise ValueError(
                f"{name_place(symbol)}: {symbol!r} could be another {meaning.kind}, as "
                f"{meaning.symbol!r} is, or something else: add it with legend="
            )
    unlisted = [symbol for symbol in symbols if symbol not in meanings]
    is_drawn = isinstance(rows[0].cells, str)
    expects_commas = separator == ";" or any(
        with_point(x) is None and with_comma(x) is not None and "," in x for x in unlisted
    )
    values = {}
    for symbol in unlisted:
        readings = values_of(symbol, words, expects_commas)
        if len(readings) > 1:
            choices = {"decimal-point": f"{readings[0]:g}", "decimal-comma": f"{readings[1]:g}"}
            raise two_readings(place_of(symbol)[0].line, repr(symbol), choices)
        # Side by side, a digit is no reward: "10" may be one number or two cells.
        if readings and (not is_drawn or symbol in "01"):
            values[symbol] = readings[0]
    has_symbols = any(
        symbol.strip() and with_point(symbol) is None and (x.kind == "wall" or x.is_plain_floor)
        for symbol, x in meanings.items()
    )
    if not (has_symbols and is_drawn):
        meanings |= _meanings_of_numbers(values, legend, not has_symbols, name_place)

    is_unknown = np.array([symbol not in meanings for symbol in symbols])
    if is_unknown.any():
        symbol = symbols[grid.flat[is_unknown[grid].argmax()]]
        advice = hint if place_of(symbol)[0] is rows[0] else ""
        raise ValueError(
            f"{name_place(symbol)}: {symbol[:20]!r} is not in the legend; "
            f"mend it, or add it with legend={advice}"
        )
    return _layout([meanings[symbol] for symbol in symbols], grid)


def layout_of_numbers(array: np.ndarray, legend: Legend) -> Layout:
    """An array of numbers holds codes, and never rewards."""
    codes, grid = np.unique(array, return_inverse=True)
    grid = grid.reshape(array.shape)
    meanings = []
    for i, code in enumerate(codes):
        # Through its text, so that a float32 0.1 is the legend's 0.1.
        value = float(str(code)) if array.dtype.kind == "f" else float(code)
        meaning = legend.codes.get(value) or legend.own.get(str(code)) or _bit(value, legend)
        if meaning is None:
            row, column = np.argwhere(grid == i)[0]
            usual = (
                "which the legend leaves open" if value in (0, 1) else "not 0 (floor) or 1 (wall)"
            )
            raise ValueError(f"layout[{row}, {column}] is {code}, {usual}: name it with legend=")
        meanings.append(meaning)
    return _layout(meanings, grid)


def _numbered(rows: list[Row]) -> tuple[list[str], np.ndarray]:
    """The different symbols, and the map as positions among them."""
    if isinstance(rows[0].cells, str):
        text = "".join(str(row.cells) for row in rows).encode("utf-32-le", "replace")
        points = np.frombuffer(text, np.uint32).reshape(len(rows), -1)
        # Counting is four times as fast as np.unique on a maze.
        used = np.flatnonzero(np.bincount(points.ravel()))
        return [chr(point) for point in used], used.searchsorted(points)
    positions: dict[str, int] = {}
    grid = np.array([[positions.setdefault(x, len(positions)) for x in row.cells] for row in rows])
    return list(positions), grid


def _meanings_of_numbers(
    values: dict[str, float], legend: Legend, is_occupancy: bool, name_place: Callable[[str], str]
) -> dict[str, Meaning]:
    """A number is one of the legend's codes, 0 or 1 in an occupancy map, or else a reward."""
    meanings: dict[str, Meaning] = {}
    bits: dict[str, float] = {}
    rewards: list[str] = []
    for symbol, value in values.items():
        is_signed = symbol.startswith("+")
        if value in legend.codes and not is_signed:
            meanings[symbol] = legend.codes[value]
        elif is_occupancy and value in (0, 1) and not is_signed:
            bits[symbol] = value
        else:
            meanings[symbol] = Meaning("floor", value)
            rewards.append(symbol)
    for symbol, value in bits.items():
        meaning = _bit(value, legend)
        if meaning is None:
            raise ValueError(
                f"{name_place(symbol)}: beside the legend's codes, {symbol} could be a wall or "
                f"floor. Say which by adding {value:g}: 'wall' or {value:g}: 'floor' to legend="
            )
        if value == 1 and rewards:
            raise ValueError(
                f"{name_place(symbol)}: beside the reward {rewards[0]}, 1 could be a wall or a "
                "reward. Say which with legend={1: 'wall'} or legend={1: 1}"
            )
        meanings[symbol] = meaning
    return meanings


def _bit(value: float, legend: Legend) -> Meaning | None:
    """0 is floor and 1 a wall, unless the legend gives that part to another code."""
    codes = legend.codes
    if value == 0 and not (1 in codes and codes[1].is_plain_floor):
        return Meaning("floor")
    if value == 1 and not any(meaning.kind == "wall" for meaning in codes.values()):
        return Meaning("wall")
    return None


def _layout(meanings: Sequence[Meaning], grid: np.ndarray) -> Layout:
    ground = [Meaning("floor") if x.kind in THING_KINDS else x for x in meanings]
    kinds = np.array([KINDS.index(meaning.kind) for meaning in ground], np.int8)[grid]
    return Layout(
        walls=kinds == KINDS.index("wall"),
        starts=kinds == KINDS.index("start"),
        goals=kinds == KINDS.index("goal"),
        holes=kinds == KINDS.index("hole"),
        rewards=np.array([meaning.reward for meaning in ground])[grid],
        start_heading=max(meaning.heading for meaning in meanings),
        things=things_in(meanings, grid),
    )
