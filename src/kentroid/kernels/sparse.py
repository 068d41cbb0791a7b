"""Exact float64 arithmetic between sparse rows and dense centres."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numpy import float64, int64

from kentroid.kernels.exact import STEP, value
from kentroid.kernels.jit import F64, I32, I64, F64Table, inline, kernel, outlined
from kentroid.kernels.reductions import total
from kentroid.kernels.simd import Pointer, load_first, pointer, pointer_as, prefetch, splat, stack, store, where

_WIDTH = 2 * STEP
_BOTH = 2 * _WIDTH
_TWO_SUM_NOISE = 1e-26  # What rounding can leave of a sum that is kept in two floats.
_OCTAVES = 16  # Squares within this many powers of two of each other are summed together.
_BIN_CELLS = 3 * 2048 // _OCTAVES
CENTER_MEASURES = 3  # A centre's squared length as the sum of two floats, and how many of its cells are not zero.


class Csr(NamedTuple):
    """Compressed rows. Their values, of either float type, are given as bytes. Columns may come in any order."""

    starts: Annotated[np.ndarray, types.Array(types.int64, 1, "C", readonly=True)]
    columns: Annotated[np.ndarray, types.Array(types.int32, 1, "C", readonly=True)]
    cells: Annotated[np.ndarray, types.Array(types.uint8, 1, "C", readonly=True)]
    double: bool
    n_features: int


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
    """Fill in each centre's CENTER_MEASURES."""
    d, lanes = centers.shape[1], stack(float64, _BOTH)
    for j in range(len(centers)):
        highs = lows = counts = splat(0, float64, _WIDTH)
        for t in range(0, d, _WIDTH):
            cells = load_first(centers, j * d + t, _WIDTH, d - t)
            highs, lows = _two_sum(highs, lows, cells * cells)
            counts = where(cells != 0, counts + 1, counts)
        store(lanes, 0, highs)
        store(lanes, _WIDTH, lows)
        high = low = 0.0
        for lane in range(2 * _WIDTH):
            high, low = _two_sum(high, low, lanes[lane])
        squares[j, 0], squares[j, 1], squares[j, 2] = high, low, total(counts)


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
    high, low, n_left = square[0], square[1], square[2]
    for at in range(rows.starts[row], rows.starts[row + 1]):
        cell = center[rows.columns[at]]
        high, low = _two_sum(high, low, -(cell * cell))
        n_left -= cell != 0
    if n_left == 0:
        return 0.0
    if _TWO_SUM_NOISE * square[0] < 1e-12 * (gaps + high + low):
        return max(0.0, high + low)
    return _binned_remainder(rows, row, center)


@outlined
def _binned_remainder(rows: Any, row: int, center: Pointer) -> float:
    """For a huge column beside small ones. Squares are summed by their size, so that none drowns another."""
    bins, square = stack(float64, _BIN_CELLS), stack(float64, 1)
    for at in range(_BIN_CELLS):
        bins[at] = 0
    # All of the centre's columns are added, and then the row's are taken away.
    for t in range(rows.n_features + rows.starts[row + 1] - rows.starts[row]):
        sign = 1.0 if t < rows.n_features else -1.0
        cell = center[t if sign > 0 else rows.columns[rows.starts[row] + t - rows.n_features]]
        square[0] = cell * cell
        exponent = pointer_as(square, 0, int64)[0] >> 52 & 2047
        sums = pointer(bins, 3 * (exponent // _OCTAVES))
        sums[0], sums[1] = _two_sum(sums[0], sums[1], sign * square[0])
        sums[2] += sign
    remainder = 0.0
    for at in range(0, _BIN_CELLS, 3):
        if bins[at + 2]:
            remainder += bins[at] + bins[at + 1]
    return remainder


@kernel
def labelled_distances(rows: Csr, first: int, labels: I32, centers: F64Table, squares: F64Table, out: F64) -> None:
    for i in range(len(labels)):
        j = labels[i]
        out[i] = exact_distance(
            rows, first + i, pointer(centers, j * centers.shape[1]), pointer(squares, CENTER_MEASURES * j)
        )


@kernel
def sum_cluster(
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
