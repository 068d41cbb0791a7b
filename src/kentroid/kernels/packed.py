"""Kernels for a few rows, packed into blocks of shape (feature, BLOCK). The last row is repeated to fill the last."""

from typing import Any

import numpy as np
from numpy import float32, float64, int32, int64

from kentroid.kernels.exact import RowBytes, value
from kentroid.kernels.jit import F64, I64, inline, kernel, outlined
from kentroid.kernels.lanes import BLOCK, WIDTH, recheck, screen
from kentroid.kernels.reductions import largest, total
from kentroid.kernels.simd import (
    Lanes,
    absolute,
    bits,
    convert,
    fma,
    lane_numbers,
    load,
    maximum,
    minimum,
    pointer,
    pointer_as,
    splat,
    store,
)

SPAN = 16  # Rows whose distances to a seed are measured at once.


@inline
def _place(row: int, d: int) -> int:
    """Where a row's first feature lies in the blocks."""
    return (row & -BLOCK) * d + (row & BLOCK - 1)


@kernel
def pack_rows(rows: RowBytes, n: int, weights: F64, blocks: F64, shares: F64) -> None:
    """`shares` gets the weights in proportion, and zeros for the padding."""
    d, heaviest = rows.n_features, 0.0
    for row in range(len(weights)):
        heaviest = max(heaviest, weights[row])
    for row in range(len(shares)):
        shares[row] = 0.0 if row >= n else weights[row] / heaviest if len(weights) else 1.0
        first, column = min(row, n - 1) * d, pointer(blocks, _place(row, d))
        for t in range(d):
            column[t * BLOCK] = value(rows, first + t)


@outlined
def rescale_blocks(blocks: Any, origin: Any, limit: float, singles: Any) -> float:
    """Fill `singles` with (blocks - origin) * scale, and return that scale: NaN for values near or past `limit`.

    The origin is the mean of the first rows, so that float32 keeps the digits of data that lies far away.
    """
    d = len(origin)
    reach = zeros = splat(0, float64, SPAN)
    for t in range(d):
        origin[t] = blocks[t * BLOCK] + total(load(blocks, t * BLOCK, SPAN) - blocks[t * BLOCK]) / SPAN
        zeros += 0 if abs(origin[t]) < limit / 4 else 1
        for first in range(t * BLOCK, len(blocks), d * BLOCK):
            for at in range(first, first + BLOCK, SPAN):
                gaps = load(blocks, at, SPAN) - origin[t]
                reach, zeros = maximum(absolute(gaps), reach), fma(gaps, 0, zeros)
    farthest = largest(reach)
    if total(zeros) != 0 or not (farthest == 0 or 4 / limit < farthest < limit / 4):
        return np.nan
    scale = 1 / farthest if farthest else 1.0
    for t in range(d):
        for first in range(t * BLOCK, len(blocks), d * BLOCK):
            for at in range(first, first + BLOCK, SPAN):
                store(singles, at, convert((load(blocks, at, SPAN) - origin[t]) * scale, float32))
    return scale


@outlined
def label_blocks(
    rows: Any, n: int, singles: Any, origin: Any, scale: float, shares: Any, centers: Any, scratch: Any, labels: Any
) -> int:
    """Update `labels`, and return nonzero if that of a row with weight changed. `scratch` has (d + 1) * k singles."""
    (k, d), changed = centers.shape, 0
    columns, everyone = pointer(scratch, 0), pointer_as(scratch, d * k, int32)
    for j in range(k):
        everyone[j] = j
        for t in range(d):
            columns[t * k + j] = (centers[j, t] - origin[t]) * scale
    for first in range(0, n, WIDTH):
        before = load(labels, first, WIDTH)
        label, certain = screen(pointer(singles, _place(first, d)), d, columns, k, everyone, k, 0)
        store(labels, first, label)
        doubtful = bits(lane_numbers(WIDTH) < n - first) & ~certain
        recheck(rows, first, doubtful, pointer(centers, 0), everyone, k, pointer(labels, 0))
        changed |= bits((load(labels, first, WIDTH) != before) & (load(shares, first, WIDTH) > 0))
    return int64(changed != 0)  # type: ignore[return-value]


@inline
def _distances_to_row(blocks: Any, d: int, first: int, row: int) -> Lanes:
    values, seed = pointer(blocks, _place(first, d)), pointer(blocks, _place(row, d))
    squares = splat(0, float64, SPAN)
    for t in range(d):
        gaps = load(values, t * BLOCK, SPAN) - seed[t * BLOCK]
        squares = fma(gaps, gaps, squares)
    return squares


@kernel
def gain_of_seed(blocks: F64, n: int, d: int, shares: F64, closest: F64, row: int) -> float:
    """How much making `row` a seed would lower the weighted sum of `closest`."""
    gains = splat(0, float64, SPAN)
    for first in range(0, n, SPAN):
        saved = load(closest, first, SPAN) - _distances_to_row(blocks, d, first, row)
        gains = fma(maximum(saved, 0), load(shares, first, SPAN), gains)
    return total(gains)


@kernel
def add_seed(blocks: F64, n: int, d: int, shares: F64, closest: F64, row: int, first_seed: bool, totals: F64) -> None:
    """Update `closest`, and the running `totals` of weight times distance after each SPAN of rows.

    Row -1 stands for no seed at all, which puts every row at distance 1.
    """
    running = 0.0
    for first in range(0, n, SPAN):
        distances = _distances_to_row(blocks, d, first, row) if row >= 0 else splat(1, float64, SPAN)
        if not first_seed:
            distances = minimum(distances, load(closest, first, SPAN))
        store(closest, first, distances)
        running += total(distances * load(shares, first, SPAN))
        totals[first // SPAN] = running


@kernel
def gather(values: F64, indices: I64, out: F64) -> None:
    for i in range(len(indices)):
        out[i] = values[indices[i]]
