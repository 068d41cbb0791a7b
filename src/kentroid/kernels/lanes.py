"""Assignment with rows in the lanes, for few features or few clusters.

Rows are copied to float32 blocks of shape (feature, BLOCK) and compared with each centre by direct differences.
When the rows are sorted in space, a block's bounding box rules most centres out. Close calls go to float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32

from kentroid.kernels.exact import Rows, squared_distance
from kentroid.kernels.jit import F32, F64, I32, F32Table, F64Table, inline, kernel
from kentroid.kernels.simd import (
    Pointer,
    absolute,
    append_lanes,
    bits,
    convert,
    fma,
    lane_numbers,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    pointer,
    pointer_as,
    prefetch,
    smallest,
    splat,
    sqrt,
    stack,
    store,
    store_first,
    total,
    where,
)
from kentroid.kernels.target import REGISTER_LANES, REGISTERS

BLOCK = 64
CENTER_LANES = 16
_WIDTH = REGISTER_LANES * REGISTERS // 8  # Four vectors of this width take half of the registers.
_EPSILON = 2.0**-24
_FLOOR = 2.0**-55  # Covers distances whose squares underflow.


class Frame(NamedTuple):
    """Screens see (x - origin) * scale, which float32 holds well wherever the data lies."""

    origin: F64
    scale: float


@kernel
def fill_blocks(rows: Rows, frame: Frame, order: I32, start: int, stop: int, blocks: F32Table, boxes: F32Table) -> bool:
    """Copy rows `start` to `stop` of `order`, if any, into `blocks`. Returns whether all values stayed finite.

    A row of `boxes`, if there are any, gets the block's midpoint and then its half-widths.
    """
    d, ordered = rows.n_features, len(order) > 0
    singles, doubles = pointer_as(rows.cells, 0, float32), pointer_as(rows.cells, 0, float64)
    starts, column, zeros = stack(np.int64, BLOCK), stack(float64, BLOCK), splat(0, float32, BLOCK)
    sorted_rows = pointer(order, 0)
    for block in range((stop - start + BLOCK - 1) // BLOCK):
        for lane in range(BLOCK):
            i = min(start + block * BLOCK + lane, stop - 1)  # The last block repeats its last row.
            starts[lane] = (sorted_rows[i] if ordered else i) * d
            ahead = sorted_rows[min(i + BLOCK, stop - 1)] if ordered else i + BLOCK
            prefetch(rows.cells, ahead * d * (8 if rows.double else 4))
        for t in range(d):
            if rows.double:
                for lane in range(0, BLOCK, 2):
                    column[lane], column[lane + 1] = doubles[starts[lane] + t], doubles[starts[lane + 1] + t]
            else:
                for lane in range(0, BLOCK, 2):
                    column[lane], column[lane + 1] = singles[starts[lane] + t], singles[starts[lane + 1] + t]
            values = convert((load(column, 0, BLOCK) - frame.origin[t]) * frame.scale, float32)
            store(blocks, (block * d + t) * BLOCK, values)
            zeros = fma(values, 0, zeros)
            if len(boxes):
                middle = (smallest(values) + largest(values)) * float32(0.5)
                boxes[block, t], boxes[block, d + t] = middle, largest(absolute(values - middle))
    return total(zeros) == 0


@kernel
def fill_columns(centers: F64Table, frame: Frame, columns: F32Table) -> None:
    """The centres in the frame, one feature to a row."""
    for j in range(len(centers)):
        for t in range(len(columns)):
            columns[t, j] = (centers[j, t] - frame.origin[t]) * frame.scale


@inline
def _possible_winners(box: Pointer, columns: Any, k: int, gaps: Pointer, winners: Pointer) -> int:
    """List the centres that may be nearest somewhere in the box, and return how many there are.

    A centre is out when the whole box lies on the far side of its bisector with the centre nearest to the midpoint.
    """
    d, padded = columns.shape
    values = pointer(columns, 0)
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
        count = append_lanes(winners, count, bits(lane_numbers(CENTER_LANES) < k - j) & ~out, j)
    return count


@kernel
def assign_blocks(
    rows: Rows,
    order: I32,
    start: int,
    blocks: F32Table,
    boxes: F32Table,
    centers: F64Table,
    columns: F32Table,
    scratch: F32,
    labels: I32,
) -> None:
    """Label the rows in `blocks`, which begin at `start`. `scratch` is twice as long as a row of `columns`."""
    (k, d), padded = centers.shape, columns.shape[1]
    values, gaps, winners = pointer(columns, 0), pointer(scratch, 0), pointer_as(scratch, padded, int32)
    count, out = k, pointer(labels, 0)
    for j in range(k):
        winners[j] = j
    rounding = 1 + 2 * (d + 8) * _EPSILON
    for first in range(0, len(labels), _WIDTH):
        block, left = first // BLOCK, len(labels) - first
        if len(boxes) and first % BLOCK == 0:
            count = _possible_winners(pointer(boxes, block * 2 * d), columns, k, gaps, winners)
        label, doubtful = splat(winners[0], int32, _WIDTH), 0
        if count > 1:
            x = pointer(blocks, block * d * BLOCK + first % BLOCK)
            best = second = splat(np.inf, float32, _WIDTH)
            for candidate in range(count):
                j = winners[candidate]
                squares = splat(0, float32, _WIDTH)
                for t in range(d):
                    gap = load(x, t * BLOCK, _WIDTH) - values[t * padded + j]
                    squares = fma(gap, gap, squares)
                label = where(squares < best, j, label)
                second = minimum(maximum(squares, best), second)
                best = minimum(squares, best)
            size = splat(_FLOOR / _EPSILON, float32, _WIDTH)
            for t in range(d):
                size += absolute(load(x, t * BLOCK, _WIDTH))
            limit = fma(sqrt(best), rounding, size * (6 * _EPSILON))
            doubtful = bits(lane_numbers(_WIDTH) < min(left, _WIDTH)) & ~bits(second > limit * limit)
        store_first(out, first, label, left)
        while doubtful:
            i = first + lowest_bit(doubtful)
            doubtful &= doubtful - 1
            row, nearest = order[start + i] if len(order) else start + i, np.inf
            for candidate in range(count):
                distance = squared_distance(rows, row, pointer(centers, winners[candidate] * d))
                if distance < nearest:
                    nearest, out[i] = distance, winners[candidate]
