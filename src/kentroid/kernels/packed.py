"""Kernels for a few rows, packed into the float32 blocks of `lanes.py`."""

from typing import Any

from numpy import float32, int32

from kentroid.kernels.exact import RowBytes, squared_distance, value
from kentroid.kernels.jit import F32, F64, I64, F64Table, inline, kernel, outlined
from kentroid.kernels.lanes import BLOCK, WIDTH, Rescaling, fill_block, recheck, screen
from kentroid.kernels.reductions import fold, total
from kentroid.kernels.simd import (
    Lanes,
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
    sqrt,
    store,
)

SPAN = 16
_SAMPLE = 8  # Rows that set the rescaling. It affects only speed.
_ORDINARY = 1e100  # Beyond this size, or within its inverse, the general path decides whether values can be clustered.
_EPSILON = 2.0**-23
_FLOOR = 2.0**-55  # Covers distances whose squares underflow.


@kernel
def pack_rows(rows: RowBytes, n: int, weights: F64, origin: F64, singles: F32, shares: F32) -> tuple[float, bool]:
    """Fill `singles` with (rows - origin) * scale. Returns that scale, and whether the values were all ordinary.

    `shares` gets the weights in proportion, with zeros for the padding.
    """
    d, reach, heaviest, ordinary = rows.n_features, 0.0, 0.0, True
    for t in range(d):
        origin[t] = value(rows, t)
        ordinary &= abs(origin[t]) < _ORDINARY
    for step in (n // _SAMPLE + 1, 1):  # Repeated values can hide the spread from a sample.
        for row in range(0, n if reach == 0 else 0, step):
            for t in range(d):
                reach = max(reach, abs(value(rows, row * d + t) - origin[t]))
    ordinary &= reach == 0 or 1 / _ORDINARY < reach < _ORDINARY
    rescaling = Rescaling(origin, 1 / reach if reach else 1.0)
    for first in range(0, n, BLOCK):
        ordinary &= fill_block(rows, rescaling, first, n - first, pointer(singles, first * d))
    for row in range(len(weights)):
        heaviest = max(heaviest, weights[row])
    for row in range(len(shares)):
        shares[row] = 0.0 if row >= n else weights[row] / heaviest if len(weights) else 1.0
    return rescaling.scale, ordinary


@inline
def _place(row: int, d: int) -> int:
    """Where a row's first feature lies in the blocks."""
    return (row & -BLOCK) * d + (row & BLOCK - 1)


@outlined
def label_blocks(
    rows: Any, singles: Any, origin: Any, scale: float, weights: Any, centers: Any, scratch: Any, labels: Any
) -> int:
    """Update `labels`, and return 1 if that of a row with weight changed. `scratch` has (d + 1) * k singles."""
    (k, d), n, changed = centers.shape, len(labels), 0
    columns, everyone = pointer(scratch, 0), pointer_as(scratch, d * k, int32)
    for j in range(k):
        everyone[j] = j
        for t in range(d):
            columns[t * k + j] = (centers[j, t] - origin[t]) * scale
    for first in range(0, n, WIDTH):
        before, counted = load(labels, first, WIDTH), bits(lane_numbers(WIDTH) < n - first)
        label, certain = screen(pointer(singles, _place(first, d)), d, columns, k, everyone, k, 0, True)
        store(labels, first, label)
        recheck(rows, first, counted & ~certain, pointer(centers, 0), everyone, k, pointer(labels, 0))
        if len(weights):
            counted = bits(load_first(weights, first, WIDTH, n - first) > 0)
        changed |= counted & bits(load(labels, first, WIDTH) != before)
    return 1 if changed else 0


@inline
def _distances_to_row(singles: Any, d: int, first: int, row: int) -> Lanes:
    block, seed = pointer(singles, first * d), pointer(singles, _place(row, d))
    squares = splat(0, float32, BLOCK)
    for t in range(d):
        gaps = load(block, t * BLOCK, BLOCK) - seed[t * BLOCK]
        squares = fma(gaps, gaps, squares)
    return squares


@kernel
def gain_of_seed(singles: F32, d: int, shares: F32, rough: F32, row: int) -> float:
    """About how much making `row` a seed would lower the weighted sum of `rough`, the rescaled squared distances."""
    gains = splat(0, float32, 16)
    for first in range(0, len(shares), BLOCK):
        saved = maximum(load(rough, first, BLOCK) - _distances_to_row(singles, d, first, row), 0)
        gains += fold(fold(saved * load(shares, first, BLOCK)))
    return total(gains)


@kernel
def add_seed(rows: RowBytes, singles: F32, scale: float, seed: F64Table, row: int, closest: F64, rough: F32) -> None:
    """Lower the exact squared distances in `closest`, and their `rough` copy, for `seed`, which is that `row`."""
    d, n, size = rows.n_features, len(closest), 0.0
    for t in range(d):
        size += abs(singles[_place(row, d) + t * BLOCK])
    for first in range(0, n, BLOCK):
        # Only the rows that float32 cannot rule out are measured.
        limits = fma(sqrt(load(rough, first, BLOCK)), 1 + (d + 8) * _EPSILON, 4 * _EPSILON * size + _FLOOR)
        squares = _distances_to_row(singles, d, first, row)
        wanted = bits(lane_numbers(BLOCK) < n - first) & ~bits(squares > limits * limits)
        while wanted:
            i = first + lowest_bit(wanted)
            wanted &= wanted - 1
            closest[i] = min(closest[i], squared_distance(rows, i, pointer(seed, 0)))
            rough[i] = closest[i] * scale * scale


@kernel
def total_potentials(closest: F64, weights: F64, totals: F64) -> None:
    """The running sum of weight times distance after each SPAN of rows. Empty `weights` stand for ones."""
    running = 0.0
    for at in range(len(totals)):
        potentials = load_first(closest, at * SPAN, SPAN, len(closest) - at * SPAN)
        if len(weights):
            potentials *= load_first(weights, at * SPAN, SPAN, len(closest) - at * SPAN)
        running += total(potentials)
        totals[at] = running


@kernel
def gather(values: F64, indices: I64, out: F64) -> None:
    for i in range(len(indices)):
        out[i] = values[indices[i]]
