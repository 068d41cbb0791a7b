"""The best of all clusterings of one feature, in time and memory that do not grow with k.

The least SSE is convex in k, so there is a price for each cluster at which the cheapest clustering has exactly k.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arena import (
    new_indices,
    new_labels,
    new_table,
    new_vector,
    open_arena,
    thread_arena,
)
from kentroid.kernels.jit import F64, I64, portable, trusting_kernel
from kentroid.kernels.segments import LANES, best_cuts, measure_segments, merge_repeats
from kentroid.kernels.span import span
from kentroid.rows.protocol import MemoryRows

_LONGEST_CALL = 1 << 20  # Numbers. Ctrl-C waits for the kernel.
_BINS_PER_CLUSTER = 64
_MOST_COMPILED = 1 << 13  # Numbers. Among more, Python's own time is slight.


class _Line(NamedTuple):
    """Distinct sorted values."""

    arena: Any  # Only in compiled code.
    values: np.ndarray
    weights: np.ndarray


class _Cutting(NamedTuple):
    bounds: np.ndarray  # Where each segment starts, and then the end.
    price: float


def optimal_centers(rows: MemoryRows, k: int) -> np.ndarray:
    """The `k` centres with the least SSE. They repeat if there are too few distinct values."""
    values, weights = _sorted(rows)
    count = merge_repeats(values, weights)
    line = _Line(None, values[:count], weights[:count])
    if k >= count:
        centers = np.resize(line.values, k)
    else:
        centers, price = np.empty(k), _likely_price(line, k)
        if count > _MOST_COMPILED or not _compiled_optimum(thread_arena(), line.values, line.weights, price, centers):
            measure_segments(line.values, line.weights, _best_cutting(line, k, price).bounds, centers)
    return centers.astype(rows.dtype, copy=False).astype(np.float64, copy=False)[:, None]


def _sorted(rows: MemoryRows) -> tuple[np.ndarray, np.ndarray]:
    """The values, and their weights in proportion."""
    values = rows.take(np.arange(rows.n_rows)).ravel()
    if rows.weights is None:
        values.sort()
        weights = np.empty(len(values))
        weights.fill(1)
        return values, weights
    order = values.argsort()
    return values[order], rows.weights[order] / rows.weights.max()


def _likely_price(line: _Line, k: int) -> float:
    """The price for a binned copy of many values, which is usually right for them too. NaN for a few."""
    n, n_bins = len(line.values), _BINS_PER_CLUSTER * k
    if n < 8 * n_bins:
        return math.nan
    by_width = line.values.searchsorted(np.linspace(line.values[0], line.values[-1], n_bins))
    bounds = np.union1d(by_width, np.arange(n_bins + 1) * n // n_bins)
    binned = _Line(None, np.empty(len(bounds) - 1), np.add.reduceat(line.weights, bounds[:-1]))
    measure_segments(line.values, line.weights, bounds, binned.values)
    return _best_cutting(binned, k, math.nan).price


@trusting_kernel
def _optimum_in_arena(arena: I64, values: F64, weights: F64, price: float, centers: F64) -> None:
    line = _Line(open_arena(arena), span(values, values.shape), span(weights, weights.shape))
    bounds = _best_cutting(line, len(centers), price).bounds
    measure_segments(line.values, line.weights, bounds, span(centers, centers.shape))


def _compiled_optimum(*arguments: Any) -> bool:
    try:
        _optimum_in_arena(*arguments)
    except MemoryError:
        return False
    return True


@portable
def _best_cutting(line: _Line, k: int, price: float) -> _Cutting:
    """The best `k` segments, and a price at which they are the cheapest. The search starts at `price`, unless NaN."""
    n = len(line.values)
    one, every = new_indices(line, 2), new_indices(line, 0)
    one[0], one[1] = 0, n
    few = _Cutting(one, math.inf)
    many = _Cutting(every, 0.0)  # No bounds stand for each value by itself.
    if k == 1:
        return few
    price = 4 * _sse(line, one) / (k * k * k) if math.isnan(price) else price
    n_few, n_many = 1, n
    on_chord = False
    while True:
        bounds = _cheapest(line, price)
        n_found = len(bounds) - 1
        if n_found == k:
            return _Cutting(bounds, price)
        closer = n_few < n_found < n_many
        if closer and n_found < k:
            few, n_few = _Cutting(bounds, price), n_found
        elif closer:
            many, n_many = _Cutting(bounds, price), n_found
        elif on_chord:
            return _Cutting(_splice(line, few.bounds, many.bounds, k), price)
        # On smooth data the price falls with the cube of k. The price at which both sides tie always makes progress.
        ratio = n_found / k
        price *= ratio * ratio * ratio
        on_chord = not (closer and many.price < price < few.price)
        if on_chord:
            price = max(_sse(line, few.bounds) - _sse(line, many.bounds), 0.0) / (n_many - n_few)


@portable
def _cheapest(line: _Line, price: float) -> np.ndarray:
    """The bounds of the segments whose error plus `price` for each is least."""
    n, done = len(line.values), 0
    costs, cuts, sums = new_vector(line, n + 1), new_labels(line, n + 1), new_table(line, 3, n + 1 + LANES)
    costs[0], cuts[0] = 0.0, 0
    while done < n:
        done = best_cuts(line.values, line.weights, price, costs, cuts, sums, done, min(n, done + _LONGEST_CALL))
    n_segments, end = 0, n
    while end:
        n_segments, end = n_segments + 1, int(cuts[end])
    bounds, end = new_indices(line, n_segments + 1), n
    for at in range(n_segments, -1, -1):
        bounds[at], end = end, int(cuts[end])
    return bounds


@portable
def _splice(line: _Line, few: np.ndarray, many: np.ndarray, k: int) -> np.ndarray:
    """Of two cuttings that tie, follow one up to a segment that encloses one of the other's, and then the other."""
    bounds, turned = new_indices(line, k + 1), False
    bounds[0] = 0
    for at in range(1, k + 1):
        other = many[len(many) - 1 - k + at] if len(many) else len(line.values) - k + at
        turned = turned or other <= few[at]
        bounds[at] = other if turned else few[at]
    return bounds


@portable
def _sse(line: _Line, bounds: np.ndarray) -> float:
    return measure_segments(line.values, line.weights, bounds, new_vector(line, max(len(bounds) - 1, 0)))
