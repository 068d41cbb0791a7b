"""Sparse rows against a panel of centres at once. A panel is laid out by column, so a stored value costs one load."""

import math
from typing import Any

import numpy as np
from numpy import float32, float64

from kentroid.kernels.exact import value
from kentroid.kernels.jit import F32, F64, I32, F32Table, F64Table, inline, kernel
from kentroid.kernels.reductions import smallest
from kentroid.kernels.simd import (
    Lanes,
    Pointer,
    bits,
    fma,
    lane_numbers,
    load,
    load_first,
    lowest_bit,
    maximum,
    pointer,
    pointer_as,
    splat,
    stack,
    store_first,
    where,
)
from kentroid.kernels.sparse import CENTER_MEASURES, Csr, exact_distance

PANEL = 32
_EPSILON = 2.0**-24
_FLOOR = 2.0**-120  # Covers products that underflow.


@kernel
def fill_panel(centers: F64Table, scale: float, double: bool, start: int, stop: int, panel: F32) -> None:
    """Copy columns `start` to `stop` of up to PANEL centres into `panel`, as (column, PANEL) of either float type."""
    singles, doubles = pointer(panel, 0), pointer_as(panel, 0, float64)
    for first in range(start, stop, 64):
        for j in range(PANEL):
            center = pointer(centers, min(j, len(centers) - 1) * centers.shape[1])
            for t in range(first, min(first + 64, stop)):
                if double:
                    doubles[t * PANEL + j] = center[t] * scale
                else:
                    singles[t * PANEL + j] = center[t] * scale


@inline
def _dots(rows: Any, row: int, scale: float, panel: Pointer, zeros: Lanes) -> Lanes:
    columns, start, stop = pointer(rows.columns, 0), rows.starts[row], rows.starts[row + 1]
    evens = odds = zeros
    for at in range(start, stop - 1, 2):
        evens = fma(load(panel, columns[at] * PANEL, PANEL), value(rows, at) * scale, evens)
        odds = fma(load(panel, columns[at + 1] * PANEL, PANEL), value(rows, at + 1) * scale, odds)
    if (stop - start) & 1:
        evens = fma(load(panel, columns[stop - 1] * PANEL, PANEL), value(rows, stop - 1) * scale, evens)
    return evens + odds


@inline
def _scores(rows: Any, row: int, scale: float, panels: Any, levels: Any, panel: int) -> Lanes:
    """Scaled squared distances in float32, less the row's own squared length."""
    dots = _dots(rows, row, scale, pointer(panels, panel * panels.shape[1]), splat(0, float32, PANEL))
    return fma(dots, -2, load(levels, panel * PANEL, PANEL))


@kernel
def label_rows(
    rows: Csr,
    row_squares: F64,
    first: int,
    centers: F64Table,
    squares: F64Table,
    panels: F32Table,
    levels: F32,
    scale: float,
    longest: float,
    leaders: F32Table,
    labels: I32,
) -> None:
    """Label the rows from `first` on. Float32 nominates, and float64 decides the close calls, or all without panels.

    `levels` are the centres' scaled squared lengths, padded with infinity, and `longest` is the largest scaled length.
    `leaders` holds two infinities for each row, and gets its two lowest scores.
    """
    k, d = centers.shape
    for panel in range(len(panels)):  # One at a time, so that it stays in the cache.
        for i in range(len(labels)):
            scores = _scores(rows, first + i, scale, panels, levels, panel)
            least = smallest(scores)
            if least < leaders[i, 0]:
                lane = lowest_bit(bits(scores == least))
                rival = smallest(where(lane_numbers(PANEL) == lane, np.inf, scores))
                labels[i], leaders[i, 0], leaders[i, 1] = panel * PANEL + lane, least, min(rival, leaders[i, 0])
            else:
                leaders[i, 1] = min(least, leaders[i, 1])
    for i in range(len(labels)):
        row = first + i
        count, length = rows.starts[row + 1] - rows.starts[row], math.sqrt(row_squares[row]) * scale
        doubt = _EPSILON * longest * ((count + 16) * length + 3 * longest) + (count + 1) * _FLOOR * (1 + longest)
        limit = leaders[i, 0] + 2 * doubt
        if leaders[i, 1] > limit:
            continue
        nearest = np.inf
        for start in range(0, k, PANEL):
            wanted = (1 << min(PANEL, k - start)) - 1
            if len(panels):
                wanted &= ~bits(_scores(rows, row, scale, panels, levels, start // PANEL) > limit)
            while wanted:
                j = start + lowest_bit(wanted)
                wanted &= wanted - 1
                distance = exact_distance(rows, row, pointer(centers, j * d), pointer(squares, CENTER_MEASURES * j))
                if distance < nearest:
                    nearest, labels[i] = distance, j


@kernel
def panel_distances(
    rows: Csr, row_squares: F64, first: int, centers: F64Table, squares: F64Table, panel: F32, out: F64Table
) -> None:
    """Squared distances from the rows from `first` on to up to PANEL centres, which `panel` holds in float64."""
    (k, d), lanes = centers.shape, stack(float64, PANEL)
    for j in range(PANEL):
        lanes[j] = squares[min(j, k - 1), 0]
    levels = load(lanes, 0, PANEL)
    for i in range(len(out)):
        sizes = levels + row_squares[first + i]
        distances = fma(_dots(rows, first + i, 1.0, pointer_as(panel, 0, float64), splat(0, float64, PANEL)), -2, sizes)
        store_first(out, i * k, distances, k)
        cancelled = bits(distances < sizes * 1e-3) & (1 << k) - 1
        while cancelled:
            j = lowest_bit(cancelled)
            cancelled &= cancelled - 1
            out[i, j] = exact_distance(rows, first + i, pointer(centers, j * d), pointer(squares, CENTER_MEASURES * j))


@kernel
def sum_gains(distances: F64Table, closest: F64, weights: F64, gains: F64) -> None:
    """How much each column of up to PANEL squared distances would lower the weighted sum of `closest`."""
    k, sums = distances.shape[1], splat(0, float64, PANEL)
    for i in range(len(distances)):
        sums = fma(maximum(closest[i] - load_first(distances, i * k, PANEL, k), 0), weights[i], sums)
    store_first(gains, 0, sums, k)
