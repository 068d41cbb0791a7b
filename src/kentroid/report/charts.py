"""The geometry of the page's two charts. Positions are percentages from the top left, so they fit any screen."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kentroid.report.legibility import spread_badges
from kentroid.report.look import distinct, number
from kentroid.report.projection import heaped, padded_limits, plane_for
from kentroid.selection.sampling import sample_by_cluster
from kentroid.tables.features.places import around
from kentroid.tables.names import amount
from kentroid.tables.result import TableResult

_DOTS = 3000
# As in page.css: the map's width over its height, and the least width in pixels of each layout of badges.
_ASPECT = 4 / 3
_WIDE, _NARROW = 500, 240


@dataclass(frozen=True)
class Axis:
    label: str
    start: float  # The value at 0%, which on an upright axis is the top.
    end: float
    marks: list[tuple[float, str]]

    def percent(self, values: Any) -> np.ndarray:
        return (100 * (np.asarray(values, dtype=float) - self.start) / (self.end - self.start)).round(2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(float(self.percent(value)), text) for value, text in self.marks]


@dataclass(frozen=True)
class ClusterMap:
    """A sample of the rows on a plane."""

    x: Axis
    y: Axis
    place: Callable[[np.ndarray], np.ndarray]  # From scaled rows to the axes' own values.
    rows: np.ndarray  # The table's rows that have a dot, counted from 0.
    dots: np.ndarray  # (rows, 2)
    centres: np.ndarray  # (k, 2)

    def locate(self, scaled: np.ndarray) -> np.ndarray:
        return _percents(self.x, self.y, self.place(scaled))


def cluster_map(result: TableResult) -> ClusterMap:
    picked = sample_by_cluster(result.fitted_labels, _DOTS, np.random.default_rng(0))
    sample = np.asarray(result.scaled[picked])
    x, y, place = (_on_the_globe if result.places else _on_a_plane)(result, sample)
    points = place(sample)
    if sample.shape[1] == 1:
        points[:, 1] = heaped(points[:, 0])
    centres = _percents(x, y, place(result.scaled_centers))
    return ClusterMap(x, y, place, result.fitted[picked], _percents(x, y, points), centres)


def map_marks(result: TableResult, drawn: ClusterMap, clusters: list[int]) -> dict[str, Any]:
    """What to draw: each cluster's dots as a path, and its badge's place on a wide and on a narrow map."""
    labels = result.labels[drawn.rows]
    digits = max(2, len(str(result.k - 1)))
    centres = drawn.centres[clusters]
    narrow_field = (_NARROW, round(_NARROW / _ASPECT)) if result.places else (_NARROW, _NARROW)
    return {
        "dot_size": round(float(np.clip(130 / len(labels) ** 0.5, 4, 10)), 1),
        "paths": ["".join(f"M{a:g} {b:g}h0" for a, b in drawn.dots[labels == j]) for j in range(result.k)],
        "centres": centres.tolist(),
        "wide": spread_badges(centres, (_WIDE, round(_WIDE / _ASPECT)), (14 + 9 * digits, 28)).tolist(),
        "narrow": spread_badges(centres, narrow_field, (8 + 7 * digits, 20)).tolist(),
    }


def _on_a_plane(result: TableResult, sample: np.ndarray) -> tuple[Axis, Axis, Callable[[np.ndarray], np.ndarray]]:
    d = sample.shape[1]
    names = distinct(result.scaled_names, 24 if d > 2 else 60)  # The lengths at which the axes cut them.
    plane = plane_for(result.scaled, None if result.embedding and d > 2 else names)
    points, centres = plane.place(sample), plane.place(result.scaled_centers)
    if d == 1:
        points[:, 1] = heaped(points[:, 0])

    def marks(axis: int, low: float, high: float) -> list[tuple[float, str]]:
        if d > 2:
            return _round_marks(low, high)
        if axis >= d:
            return []
        return _marks_in_units(
            low, high, lambda scaled: result.to_units(np.tile(scaled[:, None], d))[:, axis], result.features[axis]
        )

    (left, right), (bottom, top) = (padded_limits(points[:, axis], centres[:, axis]) for axis in range(2))
    x = Axis(plane.x_label, left, right, marks(0, left, right))
    y = Axis(plane.y_label, top, bottom, marks(1, bottom, top))
    return x, y, plane.place


def _on_the_globe(result: TableResult, sample: np.ndarray) -> tuple[Axis, Axis, Callable[[np.ndarray], np.ndarray]]:
    """North is up, and in the middle of the map a kilometre is as long across as it is down."""

    def place(scaled: np.ndarray) -> np.ndarray:
        latitude, longitude = result.to_units(np.asarray(scaled, np.float64)).T
        return np.c_[around(longitude, result.means[1]), latitude]  # Islands on both sides of 180° stay together.

    points, centres = place(sample), place(result.scaled_centers)
    (west, east), (south, north) = (padded_limits(points[:, axis], centres[:, axis]) for axis in range(2))
    across, down = (west + east) / 2, (south + north) / 2
    degree = max(math.cos(math.radians(down)), 0.1)  # Of longitude, in degrees of latitude.
    height = max(north - south, (east - west) * degree / _ASPECT)
    width = height * _ASPECT / degree
    west, east, south, north = across - width / 2, across + width / 2, down - height / 2, down + height / 2

    meridians = [(at, number(round((at + 180) % 360 - 180, 9), 12)) for at, _ in _round_marks(west, east, 5)]
    parallels = [(at, text) for at, text in _round_marks(south, north) if abs(at) <= 90]
    latitude_name, longitude_name = distinct(result.features, 60)
    return Axis(longitude_name, west, east, meridians), Axis(latitude_name, north, south, parallels), place


def _percents(x: Axis, y: Axis, points: np.ndarray) -> np.ndarray:
    return np.c_[x.percent(points[:, 0]), y.percent(points[:, 1])]


def sse_chart(sweep: Any) -> dict[str, Any]:
    ks, sse = [int(k) for k in sweep.ks], np.asarray(sweep.sse, dtype=float)
    margin = max(0.5, 0.03 * (ks[-1] - ks[0]))
    every = ks if len(ks) <= 10 else [k for k, _ in _round_marks(ks[0], ks[-1], 8)]
    x = Axis("Number of clusters, k", ks[0] - margin, ks[-1] + margin, [(k, f"{k:g}") for k in every])
    top = 1.12 * sse.max() or 1
    y = Axis("Spread left within the clusters (SSE)", top, 0, _round_marks(0, top))
    points = list(zip(ks, sse.tolist(), x.percent(ks).tolist(), y.percent(sse).tolist(), strict=True))
    return {"x": x, "y": y, "points": points}


def _round_marks(low: float, high: float, most: int = 7) -> list[tuple[float, str]]:
    """Multiples of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(m * power for m in (1, 2, 5, 10, 20) if (high - low) / (m * power) <= most)
    return [(i * step, number(i * step, 12)) for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _marks_in_units(
    low: float, high: float, to_units: Callable[[np.ndarray], np.ndarray], name: str
) -> list[tuple[float, str]]:
    """Round values in the file's own units, placed on an axis that is scaled and perhaps logged."""
    scaled = np.linspace(low, high, 401)
    units = to_units(scaled)
    if abs(units[200] - (units[0] + units[-1]) / 2) < 0.05 * (units[-1] - units[0]):
        values = [value for value, _ in _round_marks(units[0], units[-1], 6)]
    else:
        rounded = sorted({float(f"{value:.1g}") for value in units[30::80]})
        values = [value for value in rounded if units[0] <= value <= units[-1]]
    return [(float(np.interp(value, units, scaled)), amount(value, name, 12)) for value in values]
