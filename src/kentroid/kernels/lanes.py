"""Assignment with rows in the lanes, for few features or few clusters.

Rows are copied to float32 blocks of shape (feature, BLOCK) and compared with each centre by direct differences.
When the rows are sorted in space, a block's bounding box rules most centres out. Close calls go to float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32

from kentroid.kernels.exact import RowBytes, squared_distance
from kentroid.kernels.jit import F64, I32, F32Table, F64Table, inline, outlined, section, trusting_kernel
from kentroid.kernels.reductions import largest, smallest, total
from kentroid.kernels.simd import (
    Lanes,
    Pointer,
    absolute,
    bits,
    convert,
    fma,
    lane_numbers,
    load,
    load_strided,
    lowest_bit,
    maximum,
    minimum,
    pointer,
    pointer_as,
    prefetch,
    splat,
    sqrt,
    stack,
    store,
    store_first,
    where,
)
from kentroid.kernels.target import REGISTER_LANES, REGISTERS
from kentroid.kernels.team import begin, claimed, finish, thread_id

BLOCK = 64
STRETCH = 8 * BLOCK  # Rows in one item of shared work.
CENTER_LANES = 16
WIDTH = REGISTER_LANES * REGISTERS // 8  # Four vectors of this width take half of the registers.
_LONG_SUM = 12  # Features. From here, two sums at once no longer hide each other's latency.
_MEASURED = 32  # Centres.
_MEASURED_CELLS = _MEASURED * WIDTH
_EPSILON = 2.0**-24
_FLOOR = 2.0**-55  # Covers distances whose squares underflow.


class Rescaling(NamedTuple):
    """Screens see (x - origin) * scale, which float32 holds well wherever the data lies."""

    origin: F64
    scale: float


class Blocks(NamedTuple):
    values: F32Table  # (blocks, features * BLOCK); empty when rows are converted on each use.
    boxes: F32Table  # (blocks, 2 * features): the midpoint and the half-widths. Empty unless the rows are sorted.
    scratch: F32Table  # For each thread: a block, the centres by feature, and two numbers a centre.


@inline
def fill_block(rows: Any, rescaling: Any, first: int, size: int, block: Pointer) -> bool:
    """Copy `size` rows, and repeat the last to fill the block. Returns whether all values stayed finite."""
    d, column, zeros = rows.n_features, stack(float64, 16), splat(0, float32, 16)
    singles, doubles = pointer_as(rows.cells, 0, float32), pointer_as(rows.cells, 0, float64)
    itemsize = 8 if rows.double else 4
    for lane in range(0, BLOCK, 16):
        for t in range(d):
            at, ahead = (first + lane) * d + t, ((first + lane + BLOCK) * d + 16 * t) * itemsize
            prefetch(rows.cells, ahead)
            prefetch(rows.cells, ahead + 8 * itemsize)
            if lane + 16 > size:
                for i in range(16):
                    at = (first + min(lane + i, size - 1)) * d + t
                    column[i] = doubles[at] if rows.double else singles[at]
                values = load(column, 0, 16)
            elif rows.double:
                values = load_strided(doubles, at, 16, d)
            else:
                values = convert(load_strided(singles, at, 16, d), float64)
            rounded = convert((values - rescaling.origin[t]) * rescaling.scale, float32)
            store(block, t * BLOCK + lane, rounded)
            zeros = fma(rounded, 0, zeros)
    return total(zeros) == 0


@section
def _possible_winners(box: Pointer, values: Pointer, d: int, k: int, gaps: Pointer, winners: Pointer) -> int:
    """List the centres that may be nearest somewhere in the box, and return how many there are.

    A centre is out when the whole box lies on the far side of its bisector with the centre nearest to the midpoint.
    """
    padded = k + -k % CENTER_LANES
    nearest, leaders = splat(np.inf, float32, CENTER_LANES), splat(0, int32, CENTER_LANES)
    for j in range(0, padded, CENTER_LANES):
        squares = splat(0, float32, CENTER_LANES)
        for t in range(d):
            gap = load(values, t * padded + j, CENTER_LANES) - box[t]
            squares = fma(gap, gap, squares)
        store(gaps, j, squares)
        leaders = where(squares < nearest, lane_numbers(CENTER_LANES) + j, leaders)
        nearest = minimum(squares, nearest)
    least = smallest(nearest)
    leader = largest(where(nearest == least, leaders, 0))
    reach, size = float32(math.sqrt(least)), float32(0)
    for t in range(d):
        reach += box[d + t]
        size += abs(box[t]) + box[d + t]
    slack = 8 * _EPSILON * (size + reach) + _FLOOR
    margin, rounding = least + slack * (2 * reach + slack), 1 - 4 * (d + 4) * _EPSILON
    count = 0
    for j in range(0, padded, CENTER_LANES):
        swing = splat(0, float32, CENTER_LANES)
        for t in range(d):
            gap = load(values, t * padded + j, CENTER_LANES) - values[t * padded + leader]
            swing = fma(absolute(gap), box[d + t], swing)
        out = bits(load(gaps, j, CENTER_LANES) * rounding > fma(swing, 2, margin))
        kept = bits(lane_numbers(CENTER_LANES) < k - j) & ~out
        while kept:
            winners[count] = j + lowest_bit(kept)
            count, kept = count + 1, kept & kept - 1
    return count


@outlined
def _measure_in_fours(
    x: Pointer, d: int, columns: Pointer, padded: int, listed: Pointer, count: int, ahead: int, out: Pointer
) -> None:
    """Write the squared distances from WIDTH rows to each listed centre. Four sums at once take all the registers."""
    for at in range(0, count, 4):
        j0, j1, j2, j3 = listed[at], listed[at + 1], listed[at + 2], listed[at + 3]
        s0 = s1 = s2 = s3 = splat(0, float32, WIDTH)
        line = ahead + at // 4 % (BLOCK // 16) * 16
        for t in range(d):
            prefetch(x, line + t * BLOCK)
            values, column = load(x, t * BLOCK, WIDTH), pointer(columns, t * padded)
            g0, g1, g2, g3 = values - column[j0], values - column[j1], values - column[j2], values - column[j3]
            s0, s1, s2, s3 = fma(g0, g0, s0), fma(g1, g1, s1), fma(g2, g2, s2), fma(g3, g3, s3)
        store(out, at * WIDTH, s0)
        store(out, (at + 1) * WIDTH, s1)
        store(out, (at + 2) * WIDTH, s2)
        store(out, (at + 3) * WIDTH, s3)


@inline
def _rank(j: int, squares: Lanes, label: Lanes, best: Lanes, second: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    return where(squares < best, j, label), minimum(squares, best), minimum(maximum(squares, best), second)


@inline
def screen(
    x: Pointer, d: int, columns: Pointer, padded: int, winners: Pointer, count: int, ahead: int, by_fours: bool
) -> Any:
    """The nearest of the listed centres for WIDTH rows, and a bit for each row where that is certain.

    The block that lies `ahead` cells on is fetched meanwhile. Give `by_fours` as a constant: the mere chance of that
    call costs a pass over a few features a sixth of its speed.
    """
    best = second = splat(np.inf, float32, WIDTH)
    label, distances = splat(winners[0], int32, WIDTH), stack(float32, _MEASURED_CELLS)
    in_fours = count & -4 if by_fours and d >= _LONG_SUM else 0
    for first in range(0, in_fours, _MEASURED):
        listed, n_listed = pointer(winners, first), min(_MEASURED, in_fours - first)
        _measure_in_fours(x, d, columns, padded, listed, n_listed, ahead, distances)
        for at in range(n_listed):
            label, best, second = _rank(listed[at], load(distances, at * WIDTH, WIDTH), label, best, second)
    for at in range(in_fours, count, 2):
        j0, j1 = winners[at], winners[min(at + 1, count - 1)]
        s0, s1 = splat(0, float32, WIDTH), splat(0 if j0 != j1 else np.inf, float32, WIDTH)
        line = ahead + at // 2 % (BLOCK // 16) * 16
        for t in range(d):
            prefetch(x, line + t * BLOCK)
            values = load(x, t * BLOCK, WIDTH)
            g0, g1 = values - columns[t * padded + j0], values - columns[t * padded + j1]
            s0, s1 = fma(g0, g0, s0), fma(g1, g1, s1)
        label, best, second = _rank(j0, s0, label, best, second)
        label, best, second = _rank(j1, s1, label, best, second)
    size = splat(_FLOOR / _EPSILON, float32, WIDTH)
    for t in range(d):
        size += absolute(load(x, t * BLOCK, WIDTH))
    limit = fma(sqrt(best), 1 + 2 * (d + 8) * _EPSILON, size * (6 * _EPSILON))
    return label, bits(second > limit * limit)


@inline
def recheck(
    rows: Any, first: int, doubtful: int, centers: Pointer, winners: Pointer, count: int, labels: Pointer
) -> None:
    """Label in float64 the rows from `first` on that have a bit in `doubtful`."""
    while doubtful:
        row, nearest = first + lowest_bit(doubtful), np.inf
        doubtful &= doubtful - 1
        for candidate in range(count):
            distance = squared_distance(rows, row, pointer(centers, winners[candidate] * rows.n_features))
            if distance < nearest:
                nearest, labels[row] = distance, winners[candidate]


@trusting_kernel
def assign_blocks(
    team: int,
    start: int,
    stop: int,
    rows: RowBytes,
    rescaling: Rescaling,
    blocks: Blocks,
    fill: bool,
    centers: F64Table,
    labels: I32,
) -> int:
    """Label stretches of rows, after copying them to their blocks if `fill`. Returns how many blocks did not fit."""
    (k, d), unfit = centers.shape, 0
    work_state, padded = begin(team, start, stop), k + -k % CENTER_LANES
    spare = pointer(blocks.scratch, thread_id(team) * blocks.scratch.shape[1])
    columns = pointer(spare, d * BLOCK)
    gaps, winners = pointer(columns, d * padded), pointer_as(columns, (d + 1) * padded, int32)
    count, out, exact, origin = k, pointer(labels, 0), pointer(centers, 0), pointer(rescaling.origin, 0)
    for j in range(padded):
        winners[j] = j
        for t in range(d):
            columns[t * padded + j] = (exact[j * d + t] - origin[t]) * rescaling.scale if j < k else np.inf
    for stretch in claimed(work_state):
        for first in range(stretch * STRETCH, min(stretch * STRETCH + STRETCH, len(labels)), WIDTH):
            left, number = len(labels) - first, first // BLOCK
            block = pointer(blocks.values, number * d * BLOCK) if len(blocks.values) else spare
            if first % BLOCK == 0:
                if fill:
                    unfit += not fill_block(rows, rescaling, first, left, block)
                if len(blocks.boxes):
                    box = pointer(blocks.boxes, number * 2 * d)
                    for t in range(d if fill else 0):
                        values = load(block, t * BLOCK, BLOCK)
                        box[t] = (smallest(values) + largest(values)) * float32(0.5)
                        box[d + t] = largest(absolute(values - box[t]))
                    count = _possible_winners(box, columns, d, k, gaps, winners)
            label, certain = splat(winners[0], int32, WIDTH), -1
            if count > 1:
                own = pointer(block, first % BLOCK)
                label, certain = screen(own, d, columns, padded, winners, count, d * BLOCK, False)
            store_first(out, first, label, left)
            doubtful = bits(lane_numbers(WIDTH) < min(left, WIDTH)) & ~certain
            recheck(rows, first, doubtful, exact, winners, count, out)
    return finish(work_state, unfit)
