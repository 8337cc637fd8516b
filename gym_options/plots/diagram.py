"""Finds room for the nodes, arrows and labels of a diagram. All lengths are in points.

Each thing is tried in several places, and goes where it covers the least of what is there already.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import pdist

# The side of a cell in the map of what is covered.
_CELL = 3.0
# What it costs to cover a cell of a line, and one of a node or a label.
_LINE_COST = 1.0
_BOX_COST = 6.0
# A line keeps the cells beside it clear too.
_AROUND_A_CELL = np.array(
    [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (2, 0), (-2, 0), (0, 2), (0, -2)]
)
# The clear space around a box.
_GAP = 3.0
# A curve has so many points, and every second is enough to judge it.
_TIMES = np.linspace(0, 1, 161)[:, None]
_JUDGED = slice(None, None, 2)
# How far an arrow may bend, as a share of its length, and what a bend costs.
_BENDS = np.array([0, 0.15, -0.15, 0.3, -0.3, 0.5, -0.5, 0.75, -0.75])
_BEND_COST = 40.0
# The directions in which a loop or a satellite can lie. The first is up, which wins a tie.
_ANGLES = np.pi / 2 + np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
# How far a loop's control points lie beyond its node, and half the angle between them.
_LOOP_REACH = 62.0
_LOOP_SPREAD = 0.55
# The lengths that the line from a node to its satellite can have, and what a point of the way
# from there to the satellite's targets costs.
_STEMS = (26.0, 44.0, 62.0)
_DETOUR_COST = 1.0
# An arrow back from the satellite needs a longer stem to lie beside.
_RETURN_ROOM = 24.0
# The room around a satellite that the arrows from it need.
_FAN_ROOM = 14.0
# Where along an arrow its label can lie, the best place first, and the cost of each later one.
_LABEL_PLACES = (0.5, 0.42, 0.34, 0.26, 0.58, 0.18, 0.66, 0.74)
_PLACE_COST = 3.0
# So much of an arrow must show on each side of a label that lies on it.
_SHOWN_LENGTH = 10.0
_BESIDE_COST = 25.0
# A graph that is longer than so many links, and thin, is bent into a ring to fit a page.
_LONGEST_ROW = 4.5
_THIN = 3.0


class Box(NamedTuple):
    """A node or a label: its centre, and half its width and height."""

    centre: np.ndarray
    half: np.ndarray


def spread_out(links: np.ndarray) -> np.ndarray:
    """(n, 2) places for the nodes of a graph, with links about 1 long and node 0 on the left."""
    if len(links) == 1:
        return np.zeros((1, 2))
    places = _stress_layout(links)
    width, height = np.ptp(places, axis=0)
    if width > max(_LONGEST_ROW, _THIN * height):
        ring = links.copy()
        ring[places[:, 0].argmin(), places[:, 0].argmax()] = True
        places = _stress_layout(ring)
    return places * np.where(places[0] > 0, [-1, 1], [1, -1])


def _stress_layout(links: np.ndarray) -> np.ndarray:
    """Kamada and Kawai's layout, turned so that it is as low as can be."""
    count = len(links)
    distances = shortest_path(links, directed=False, unweighted=True)
    distances[np.isinf(distances)] = distances[np.isfinite(distances)].max() + 1
    # From a random start the layout often ends up twisted. Classical scaling gives an untwisted
    # start, and a little noise parts the nodes that it puts in one place.
    centring = np.eye(count) - 1 / count
    sizes, axes = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    start = axes[:, -2:] * np.sqrt(sizes[-2:].clip(min=0))
    start += np.random.default_rng(0).normal(0, 0.01, start.shape)
    by_node = {node: dict(enumerate(row)) for node, row in enumerate(distances)}
    found = nx.kamada_kawai_layout(nx.empty_graph(count), by_node, dict(enumerate(start)))
    places = np.array(list(found.values()))
    gaps = np.linalg.norm(places[:, None] - places, axis=2)
    places /= np.median(gaps[distances == 1])

    angles = np.radians(np.arange(0, 180, 0.5))
    heights = np.ptp(places @ np.stack([np.sin(angles), np.cos(angles)]), axis=0)
    return _turned(places, angles[heights.argmin()])


def _turned(vectors: np.ndarray, angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return vectors @ np.array([[cos, sin], [-sin, cos]])


class Diagram:
    """A sheet that remembers what has been put on it.

    Attributes:
        nodes: a box for each of the places that it was given.
    """

    def __init__(self, places: np.ndarray, halves: np.ndarray, clearance: float) -> None:
        """Scale the places, so that neighbours have about `clearance` between them."""
        radii = halves.max(axis=1)
        first, second = np.triu_indices(len(places), 1)
        least_scales = (radii[first] + radii[second] + clearance / 2) / pdist(places)
        scale = least_scales.max(initial=2 * radii.mean() + clearance)
        centres = places * scale
        margin = 2 * (radii.max() + clearance + _LOOP_REACH)
        self._origin = centres.min(axis=0) - margin
        self._cost = np.zeros(((np.ptp(centres, axis=0) + 2 * margin) / _CELL).astype(int))
        self._corners: list[np.ndarray] = []
        self.nodes = [self._add_box(Box(*node)) for node in zip(centres, halves, strict=True)]

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lower left and the upper right corner of all that is on the sheet."""
        return np.min(self._corners, axis=0), np.max(self._corners, axis=0)

    def satellite(self, node: Box, half: np.ndarray, targets: Sequence[Box] = ()) -> Box:
        """A small box beside a node, on the way to the targets."""
        others = np.array([target.centre for target in targets if target is not node])
        extra = _RETURN_ROOM if len(others) < len(targets) else 0
        candidates = []
        costs = []
        for direction in _DIRECTIONS:
            reach = _reach(node.half, direction) + _reach(half, direction) + extra
            for stem in _STEMS:
                box = Box(node.centre + (reach + stem) * direction, half)
                way = np.linalg.norm(others - box.centre, axis=1).mean() if len(others) else 0
                stem_cost = self._line_cost(_bent(node, box, 0), node)
                box_cost = (
                    self._box_cost(box) + self._box_cost(Box(box.centre, half + _FAN_ROOM)) / 2
                )
                candidates.append(box)
                costs.append(box_cost + stem_cost + _DETOUR_COST * (way + stem))
        return self._add_box(candidates[np.argmin(costs)])

    def stem(self, source: Box, target: Box) -> np.ndarray:
        """The straight line between a node and its satellite."""
        line = _between(_bent(source, target, 0), source, target)
        self.add_line(line)
        return line

    def arrow(self, source: Box, target: Box) -> np.ndarray:
        """The points of a curve from the rim of one box to the rim of the other."""
        if source is target:
            curves = [_loop(source, direction) for direction in _DIRECTIONS]
            costs = [self._line_cost(x, source) + self._box_cost(_around(x)) for x in curves]
        else:
            curves = [_bent(source, target, bend) for bend in _BENDS]
            costs = [
                self._line_cost(x, source, target) + _BEND_COST * abs(bend)
                for x, bend in zip(curves, _BENDS, strict=True)
            ]
        return _between(curves[np.argmin(costs)], source, target)

    def label(self, curve: np.ndarray, half: np.ndarray) -> Box:
        """A box on a curve or, if it would hide too much of the curve, beside it."""
        candidates = []
        costs = []
        for rank, place in enumerate(_LABEL_PLACES):
            at = int(place * (len(curve) - 1))
            along = curve[min(at + 1, len(curve) - 1)] - curve[max(at - 1, 0)]
            along /= np.linalg.norm(along)
            room = np.linalg.norm(curve[[0, -1]] - curve[at], axis=1).min()
            if room > _reach(half, along) + _SHOWN_LENGTH:
                candidates.append(Box(curve[at], half))
                costs.append(_PLACE_COST * rank)
            across = _turned(along, np.pi / 2)
            for side in (across, -across):
                candidates.append(Box(curve[at] + side * (abs(side) @ half + 1), half))
                costs.append(_PLACE_COST * rank + _BESIDE_COST)
        best = np.argmin(np.add(costs, [self._box_cost(box) for box in candidates]))
        return self._add_box(candidates[best])

    def add_line(self, curve: np.ndarray) -> None:
        """Keep later things off a curve. Its own label goes first."""
        covered = np.vstack([self._cells(curve + _CELL * offset) for offset in _AROUND_A_CELL])
        self._cost[tuple(covered.T)] += _LINE_COST
        self._corners += [curve.min(axis=0), curve.max(axis=0)]

    def _add_box(self, box: Box) -> Box:
        self._cost[self._area(box)] += _BOX_COST
        self._corners += [box.centre - box.half, box.centre + box.half]
        return box

    def _cells(self, points: np.ndarray) -> np.ndarray:
        cells = ((points - self._origin) / _CELL).astype(int)
        return cells.clip(0, np.array(self._cost.shape) - 1)

    def _area(self, box: Box) -> tuple[slice, slice]:
        (left, bottom), (right, top) = self._cells(box.centre + [[-1], [1]] * (box.half + _GAP))
        return slice(left, right + 1), slice(bottom, top + 1)

    def _box_cost(self, box: Box) -> float:
        return self._cost[self._area(box)].sum()

    def _line_cost(self, curve: np.ndarray, *ends: Box) -> float:
        """What a curve would cover, apart from the boxes at its ends."""
        points = curve[_JUDGED]
        lengths = np.linalg.norm(np.gradient(points, axis=0), axis=1)
        for box in ends:
            lengths[(abs(points - box.centre) < box.half + _GAP + _CELL).all(axis=1)] = 0
        return self._cost[tuple(self._cells(points).T)] @ lengths / _CELL * 2


def _reach(half: np.ndarray, direction: np.ndarray) -> float:
    """The distance from the centre of a rounded box to its rim."""
    return 1 / np.linalg.norm(direction / half, 3)


def _bent(source: Box, target: Box, bend: float) -> np.ndarray:
    across = _turned(target.centre - source.centre, np.pi / 2)
    straight = source.centre + _TIMES * (target.centre - source.centre)
    return straight + 2 * _TIMES * (1 - _TIMES) * bend * across


def _loop(node: Box, direction: np.ndarray) -> np.ndarray:
    """A cubic Bézier curve that leaves a node's centre and returns to it."""
    out = direction * (1.5 * _reach(node.half, direction) + _LOOP_REACH)
    first, second = _turned(out, _LOOP_SPREAD), _turned(out, -_LOOP_SPREAD)
    return node.centre + 3 * _TIMES * (1 - _TIMES) * ((1 - _TIMES) * first + _TIMES * second)


def _between(curve: np.ndarray, *boxes: Box) -> np.ndarray:
    """The part of a curve that lies outside the boxes at its ends."""
    is_outside = np.ones(len(curve), bool)
    for box in boxes:
        is_outside &= np.linalg.norm((curve - box.centre) / (box.half + 1), 2.2, axis=1) > 1
    return curve[is_outside] if is_outside.sum() > 2 else curve


def _around(curve: np.ndarray) -> Box:
    """The room that a loop and its label need."""
    return Box(curve[len(curve) // 2], np.array([24.0, 14.0]))
