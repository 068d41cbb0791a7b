"""Exact float64 arithmetic between sparse rows and dense centres."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numpy import float32, float64

from kentroid.kernels.exact import STEP
from kentroid.kernels.jit import F64, I32, I64, F64Table, inline, kernel
from kentroid.kernels.simd import Pointer, load_first, pointer, pointer_as, prefetch, splat, stack, store

_WIDTH = 2 * STEP
_BOTH = 2 * _WIDTH
_TWO_SUM_NOISE = 1e-26  # What rounding can leave of a sum that is kept in two floats.


class Csr(NamedTuple):
    """Compressed rows. Their values, of either float type, are given as bytes. Columns may come in any order."""

    starts: Annotated[np.ndarray, types.Array(types.int64, 1, "C", readonly=True)]
    columns: Annotated[np.ndarray, types.Array(types.int32, 1, "C", readonly=True)]
    cells: Annotated[np.ndarray, types.Array(types.uint8, 1, "C", readonly=True)]
    double: bool


@inline
def value(rows: Any, at: int) -> float:
    return pointer_as(rows.cells, 0, float64)[at] if rows.double else float64(pointer_as(rows.cells, 0, float32)[at])


@inline
def _two_sum(high: Any, low: Any, term: Any) -> Any:
    """Add to a sum that is kept as a rounded part and what rounding took from it."""
    rounded = high + term
    from_term = rounded - high
    return rounded, low + ((high - (rounded - from_term)) + (term - from_term))


@kernel
def measure_rows(rows: Csr, start: int, stop: int, seen: I32, squares: F64) -> bool:
    """Each row's squared length. Returns whether any row has a column twice. `seen` is a zero for each column."""
    columns, last_row, repeats = pointer(rows.columns, 0), pointer(seen, 0), False
    for row in range(start, stop):
        square = 0.0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            repeats |= last_row[columns[at]] == row + 1
            last_row[columns[at]] = row + 1
            square += value(rows, at) * value(rows, at)
        squares[row] = square
    return repeats


@kernel
def measure_centers(centers: F64Table, squares: F64Table) -> None:
    """Each centre's squared length, as the sum of two floats."""
    d, lanes = centers.shape[1], stack(float64, _BOTH)
    for j in range(len(centers)):
        highs = lows = splat(0, float64, _WIDTH)
        for t in range(0, d, _WIDTH):
            cells = load_first(centers, j * d + t, _WIDTH, d - t)
            highs, lows = _two_sum(highs, lows, cells * cells)
        store(lanes, 0, highs)
        store(lanes, _WIDTH, lows)
        high = low = 0.0
        for lane in range(2 * _WIDTH):
            high, low = _two_sum(high, low, lanes[lane])
        squares[j, 0], squares[j, 1] = high, low


@inline
def exact_distance(rows: Any, row: int, center: Pointer, square: Pointer) -> float:
    """The squared gaps in the row's own columns, plus what those leave of the centre's squared length."""
    columns, gaps, shared = pointer(rows.columns, 0), 0.0, 0.0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        cell = center[columns[at]]
        gaps += (value(rows, at) - cell) * (value(rows, at) - cell)
        shared += cell * cell
    return gaps + _remainder(rows, row, center, square, gaps, shared)


@inline
def _remainder(rows: Any, row: int, center: Pointer, square: Pointer, gaps: float, shared: float) -> float:
    if shared < 16 * (gaps + (square[0] - shared)):
        return max(0.0, square[0] - shared)
    # The subtraction cancels, so it is done again with twice the digits.
    high, low = square[0], square[1]
    for at in range(rows.starts[row], rows.starts[row + 1]):
        high, low = _two_sum(high, low, -(center[rows.columns[at]] * center[rows.columns[at]]))
    return high + low if high + low > _TWO_SUM_NOISE * square[0] else 0.0


@kernel
def labelled_distances(rows: Csr, first: int, labels: I32, centers: F64Table, squares: F64Table, out: F64) -> None:
    for i in range(len(labels)):
        j = labels[i]
        out[i] = exact_distance(rows, first + i, pointer(centers, j * centers.shape[1]), pointer(squares, 2 * j))


@kernel
def tally_rows(
    rows: Csr, members: I64, weights: F64, center: F64, square: F64, sums: F64Table, offsets: F64
) -> tuple[float, float]:
    """Sum the offsets of some rows from their centre, and return their weight and error.

    `sums` is scratch space of two zeros for each column, and is left so.
    """
    columns, cells, pairs = pointer(rows.columns, 0), pointer(center, 0), pointer(sums, 0)
    total_weight = error = 0.0
    for m in range(len(members)):
        ahead = rows.starts[members[min(m + 2, len(members) - 1)]]
        prefetch(rows.starts, members[min(m + 8, len(members) - 1)])
        for line in range(0, 256, 64):
            prefetch(pointer_as(columns, ahead, np.uint8), line)
            prefetch(rows.cells, ahead * (8 if rows.double else 4) + 2 * line)
        row, gaps, shared = members[m], 0.0, 0.0
        weight = weights[row] if len(weights) else 1.0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            t = columns[at]
            cell = cells[t]
            gap = value(rows, at) - cell
            gaps += gap * gap
            shared += cell * cell
            pairs[2 * t] += weight * gap
            pairs[2 * t + 1] += weight
        total_weight += weight
        error += weight * (gaps + _remainder(rows, row, cells, pointer(square, 0), gaps, shared))
    out = pointer(offsets, 0)
    for t in range(len(offsets)):
        out[t] = pairs[2 * t] - (total_weight - pairs[2 * t + 1]) * cells[t]  # The other rows hold a zero here.
        pairs[2 * t] = pairs[2 * t + 1] = 0
    return total_weight, error
