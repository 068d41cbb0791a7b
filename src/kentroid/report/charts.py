"""The geometry of the page's two charts. Positions are percentages from the top left, so they fit any screen."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kentroid.report.look import number, one_line
from kentroid.report.projection import heaped, padded_limits, plane_for
from kentroid.selection.sampling import sample_by_cluster
from kentroid.tables.result import TableResult

_DOTS = 3000
_HOVER_COLUMNS = 12
_HOVER_BYTES = 1_200_000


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


def cluster_map(result: TableResult) -> dict[str, Any]:
    """A sample of the rows on a plane, and what to say about each on hover."""
    picked = sample_by_cluster(result.fitted_labels, _DOTS, np.random.default_rng(0))
    rows, sample = result.fitted[picked], np.asarray(result.scaled[picked])
    d = len(result.features)
    plane = plane_for(result.scaled, None if result.embedding and d > 2 else result.features)
    points, centres = plane.place(sample), plane.place(result.scaled_centers)
    if d == 1:
        points[:, 1] = heaped(points[:, 0])

    def marks(axis: int, low: float, high: float) -> list[tuple[float, str]]:
        if d > 2:
            return _round_marks(low, high)
        if axis >= d:
            return []
        return _marks_in_units(low, high, lambda scaled: result.to_units(np.tile(scaled[:, None], d))[:, axis])

    (left, right), (bottom, top) = (padded_limits(points[:, axis], centres[:, axis]) for axis in range(2))
    x = Axis(plane.x_label, left, right, marks(0, left, right))
    y = Axis(plane.y_label, top, bottom, marks(1, bottom, top))
    labels = result.labels[rows]
    dots = np.c_[x.percent(points[:, 0]), y.percent(points[:, 1])]
    columns, cells = _hover_cells(result, rows)
    return {
        "x": x,
        "y": y,
        "count": len(rows),
        "projected": d > 2,
        "dot_size": round(float(np.clip(130 / len(rows) ** 0.5, 4, 10)), 1),
        "paths": ["".join(f"M{a:g} {b:g}h0" for a, b in dots[labels == j]) for j in range(result.k)],
        "centres": np.c_[x.percent(centres[:, 0]), y.percent(centres[:, 1])].tolist(),
        "hover": {
            "dots": dots.tolist(),
            "rows": (rows + 1).tolist(),
            "labels": labels.tolist(),
            "filled": result.filled[rows].astype(int).tolist(),
            "columns": columns,
            "cells": cells,
        },
    }


def sse_chart(sweep: Any) -> dict[str, Any]:
    ks, sse = [int(k) for k in sweep.ks], np.asarray(sweep.sse, dtype=float)
    margin = max(0.5, 0.03 * (ks[-1] - ks[0]))
    every = ks if len(ks) <= 10 else [k for k, _ in _round_marks(ks[0], ks[-1], 8)]
    x = Axis("Number of clusters, k", ks[0] - margin, ks[-1] + margin, [(k, f"{k:g}") for k in every])
    top = 1.12 * sse.max() or 1
    y = Axis("Sum of squared errors (SSE)", top, 0, _round_marks(0, top))
    points = list(zip(ks, sse.tolist(), x.percent(ks).tolist(), y.percent(sse).tolist(), strict=True))
    return {"x": x, "y": y, "points": points}


def _hover_cells(result: TableResult, rows: np.ndarray) -> tuple[list[str], list[list[str]]]:
    """Room is left for the categories, which come last."""
    described = {category.name for category in result.categories}
    others = [name for name in result.shown_columns if name not in described]
    wanted = others[: max(8, _HOVER_COLUMNS - len(described))] + [
        name for name in result.shown_columns if name in described
    ]
    names = wanted[:_HOVER_COLUMNS]
    return [one_line(name, 40) for name in names], cells_of(result, rows.tolist(), names, _HOVER_BYTES)


def cells_of(result: TableResult, rows: list[int], names: list[str], budget: int) -> list[list[str]]:
    """The rows' text under `names`, with the longest cells cut until all fit in `budget` bytes once escaped."""
    if not rows or not names:
        return [[] for _ in rows]
    cells = result.cells(rows, names)
    for limit in (200, 100, 50, 25, 12, 6, 3):
        cells = [[one_line(cell, limit) for cell in row] for row in cells]
        text = json.dumps(cells, ensure_ascii=False)
        if len(text.encode()) + 5 * sum(map(text.count, "<>&'")) + 3 * text.count('\\"') <= budget:
            break
    return cells


def _round_marks(low: float, high: float, most: int = 7) -> list[tuple[float, str]]:
    """Multiples of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(m * power for m in (1, 2, 5, 10, 20) if (high - low) / (m * power) <= most)
    return [(i * step, number(i * step, 12)) for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _marks_in_units(low: float, high: float, to_units: Callable[[np.ndarray], np.ndarray]) -> list[tuple[float, str]]:
    """Round values in the file's own units, placed on an axis that is scaled and perhaps logged."""
    scaled = np.linspace(low, high, 401)
    units = to_units(scaled)
    if abs(units[200] - (units[0] + units[-1]) / 2) < 0.05 * (units[-1] - units[0]):
        marks = _round_marks(units[0], units[-1])
    else:
        rounded = sorted({float(f"{value:.1g}") for value in units[30::80]})
        marks = [(value, number(value)) for value in rounded if units[0] <= value <= units[-1]]
    return [(float(np.interp(value, units, scaled)), text) for value, text in marks]
