"""Arithmetic on the centres and their clusters' statistics."""

import numpy as np
from numpy import float32, float64

from kentroid.kernels.exact import STEP
from kentroid.kernels.jit import F64, I32, F64Table, inline, kernel
from kentroid.kernels.reductions import total
from kentroid.kernels.simd import Lanes, absolute, convert, fma, load_first, pointer, splat, store_first, where

_AFAR = 1e12  # A squared move of this many squared radii leaves a mean with about ten good digits.
_CANCELLED = 1e-12  # A difference below this share of its terms is rounding.


@kernel
def sum_of(values: F64) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@kernel
def count_above(values: F64, limit: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] > limit
    return count


@inline
def _displaced(center: Lanes, offset: Lanes, weight: float) -> Lanes:
    moved = center + offset / weight
    return where(absolute(moved) < absolute(center) * 2.0**-51, 0, moved)  # That is what rounding leaves of a zero.


@kernel
def move_centers(
    start: int,
    stop: int,
    centers: F64Table,
    offsets: F64Table,
    weights: F64,
    double: bool,
    unit: bool,
    moved: F64Table,
    shifts: F64,
) -> None:
    """Move each centre by its offset over its weight, as near as the data's type can hold it. `shifts` are squared.

    Empty `weights` stand for ones. With `unit` the result is scaled to length 1. A centre stays in place if it has no
    weight, or would have no direction.
    """
    d = centers.shape[1]
    for j in range(start, stop):
        old, offset, new = pointer(centers, j * d), pointer(offsets, j * d), pointer(moved, j * d)
        weight = 1.0 if len(weights) == 0 else weights[j] if weights[j] > 0 else np.inf
        scale, squares = 1.0, splat(0, float64, STEP)
        if unit:
            lengths = splat(0, float64, STEP)
            for t in range(0, d, STEP):
                part = _displaced(load_first(old, t, STEP, d - t), load_first(offset, t, STEP, d - t), weight)
                lengths = fma(part, part, lengths)
            length = total(lengths)
            if length < 1e-200:
                weight = np.inf
            elif abs(length - 1) > 1e-15:
                scale = length**-0.5
        for t in range(0, d, STEP):
            center = load_first(old, t, STEP, d - t)
            mean = _displaced(center, load_first(offset, t, STEP, d - t), weight) * scale
            if not double:
                mean = convert(convert(mean, float32), float64)
            store_first(new, t, mean, d - t)
            squares = fma(mean - center, mean - center, squares)
        shifts[j] = total(squares)


@kernel
def scale_gaps(origins: F64Table, targets: F64Table, shares: F64, out: F64Table) -> None:
    """`out[:] = (targets - origins) * shares[:, None]`"""
    for j in range(len(origins)):
        for t in range(origins.shape[1]):
            out[j, t] = (targets[j, t] - origins[j, t]) * shares[j]


@kernel
def fill_where_weighted(weights: F64, value: float, out: F64) -> None:
    for j in range(len(weights)):
        out[j] = value if weights[j] > 0 else 0.0


@kernel
def scatter_around_mean(centers: F64Table, offsets: F64Table, weights: F64, sse: float, mean: F64) -> float:
    """The SSE of all rows around their overall mean, from any clustering of them. `mean` is scratch for one row."""
    (k, d), heaviest, weight = centers.shape, 0, sum_of(weights)
    for j in range(k):
        heaviest = j if weights[j] > weights[heaviest] else heaviest
    # Measuring from the heaviest centre keeps the digits of data that lies far from the origin.
    for t in range(d):
        mean[t] = 0
    for j in range(k):
        for t in range(d):
            mean[t] += (weights[j] * (centers[j, t] - centers[heaviest, t]) + offsets[j, t]) / weight
    between = 0.0
    for j in range(k):
        for t in range(d):
            gap = centers[j, t] - centers[heaviest, t] - mean[t]
            between += gap * (gap * weights[j] + 2 * offsets[j, t])
    # Centres far from all rows leave only rounding noise, which must not pass for variance.
    return sse + between if sse + between > _CANCELLED * sse else 0.0


@kernel
def came_from_afar(before: F64Table, centers: F64Table, weights: F64, errors: F64) -> bool:
    """Whether a centre moved so many times its cluster's radius that it is short of digits."""
    for j in range(len(centers)):
        shift = 0.0
        for t in range(centers.shape[1]):
            shift += (centers[j, t] - before[j, t]) * (centers[j, t] - before[j, t])
        if errors[j] != 0 and shift * weights[j] > _AFAR * errors[j]:
            return True
    return False


@kernel
def hand_over(
    rows: F64Table, row_weights: F64, donors: I32, distances: F64, centers: F64Table, offsets: F64Table, weights: F64
) -> None:
    """Take each of the `rows` out of its cluster's sums, and make it the centre of the next empty cluster."""
    empty = 0
    for i in range(len(rows)):
        while weights[empty] > 0:
            empty += 1
        for t in range(rows.shape[1] if distances[i] > 0 else 0):
            offsets[donors[i], t] -= row_weights[i] * (rows[i, t] - centers[donors[i], t])
            centers[empty, t] = rows[i, t]
        empty += 1
    for i in range(len(rows)):
        if distances[i] > 0:
            # What remains of a donor that gave its only row is rounding.
            left = weights[donors[i]] - row_weights[i]
            weights[donors[i]] = left if left > 1e-9 * row_weights[i] else 0.0


@kernel
def gain_of_means(offsets: F64Table, weights: F64) -> float:
    """How much the SSE would fall if the centres moved to their means and no row changed sides."""
    gain = 0.0
    for j in range(len(weights)):
        for t in range(offsets.shape[1] if weights[j] > 0 else 0):
            gain += offsets[j, t] * (offsets[j, t] / weights[j])
    return gain
