"""Per-cluster sums in fixed point, updated only for the rows that changed cluster.

Integer sums do not depend on the order in which atomics land, so a run repeats bit for bit, and a row that leaves takes
out what it brought. An accumulator sums (row - anchor), in units that follow its `peaks`: the largest weight and
weighted squared distance among its rows when it was opened. It is opened anew once those units no longer suit it.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from kentroid.kernels.gpu.exact import gaps, squared_distances
from kentroid.kernels.gpu.quantized import ARRIVALS, CHANGED, ERRORS, IMPRECISE, WEIGHTS

HEAD = constexpr(4)  # Before the sums: count and overflows, weight, and the squares in two parts.
HEADROOM = constexpr(64)  # How far a later row may exceed the peaks.
MOVES, MEASURE, OPEN = map(constexpr, range(3))
_LEAST_SHARE = constexpr(2.0**-8)  # Of its peak, the least that a net sum can be and still have enough digits.


@triton.jit
def _unit(peaks: tensor) -> tensor:
    """A power of two whose square scales a peak, given as bits, to between 1/4 and 1."""
    return ((1023 - ((peaks >> 52) - 1021 >> 1)) << 52).to(tl.float64, bitcast=True)


@triton.jit
def _whole(values: tensor) -> tensor:
    return tl.floor(values + 0.5).to(tl.int64)


@triton.jit
def _raise_peaks(peaks: tensor, values: tensor, valid: tensor) -> None:
    bits = values.to(tl.int64, bitcast=True)
    tl.atomic_max(peaks, bits, mask=valid & (bits > tl.load(peaks, volatile=True)), sem="relaxed")


@triton.jit
def _enter(
    X: tensor, rows: tensor, weights: tensor, clusters: tensor, valid: tensor, anchors: tensor, peaks: tensor,
    accumulators: tensor, quanta: tensor, SIGN: constexpr, D: constexpr, STEP: constexpr,
) -> None:  # fmt: skip
    """Add rows to their clusters' accumulators, or take them out."""
    weight_unit, square_unit = _unit(tl.load(peaks + 2 * clusters)), _unit(tl.load(peaks + 2 * clusters + 1))
    own = accumulators + clusters.to(tl.int64)[:, None] * (HEAD + (D + 3) // 4 * 4)
    factors, squares = weights * weight_unit * square_unit * quanta, tl.zeros((rows.shape[0], STEP), tl.float64)
    for first in range(0, D, STEP):
        features = first + tl.arange(0, STEP)
        gap = gaps(X, rows, anchors, clusters, valid, features, D)
        squares += gap * gap
        # Hiding the alignment gives each thread one cell, so that a warp's atomics fill whole sectors.
        cells = tl.multiple_of(own + HEAD + features[None, :], (8, 8))
        mask = valid[:, None] & (features < D)[None, :]
        tl.atomic_add(cells, SIGN * _whole(gap * factors[:, None]), mask=mask, sem="relaxed")
    weight = weights * weight_unit * weight_unit
    square = weights * tl.sum(squares, 1) * square_unit * square_unit
    count = tl.where((weight <= HEADROOM) & (square <= HEADROOM), 1, 1 + 2**32).to(tl.int64)
    high = tl.floor(square * quanta)
    low = _whole((square * quanta - high) * quanta)
    fields = tl.arange(0, HEAD)[None, :]
    head = tl.where(fields == 0, count[:, None], _whole(weight * quanta)[:, None])
    head = tl.where(fields < 2, head, tl.where(fields == 2, high.to(tl.int64)[:, None], low[:, None]))
    tl.atomic_add(tl.multiple_of(own + fields, (8, 8)), SIGN * head, mask=valid[:, None], sem="relaxed")


@triton.jit(do_not_specialize=["n", "k", "parts"])
def update(
    X: tensor, weights: tensor, labels: tensor, counted: tensor, anchors: tensor, peaks: tensor, accumulators: tensor,
    report: tensor, scratch: tensor, notes: tensor, n: tl.int32, k: tl.int32, parts: tl.int32, quanta: tl.float32,
    TASK: constexpr, BLOCK: constexpr, D: constexpr, ROWS: constexpr, STEP: constexpr,
) -> None:  # fmt: skip
    """Update the rows that MOVES finds changed, or MEASURE the peaks of imprecise accumulators and then OPEN them."""
    start = tl.program_id(0).to(tl.int64) * BLOCK
    block = start + tl.arange(0, BLOCK)
    now = tl.load(labels + block, mask=block < n, other=0)
    if TASK == MOVES:
        chosen = now != tl.load(counted + block, mask=block < n, other=0)
    else:
        chosen = (block < n) & (tl.load(report + IMPRECISE * k + now) > 0)
    if weights is not None:
        chosen &= tl.load(weights + block, mask=chosen, other=0) > 0
    count = tl.sum(chosen.to(tl.int32))
    if count > 0:
        tl.store(scratch + start + tl.cumsum(chosen.to(tl.int32), 0) - 1, block.to(tl.int32), mask=chosen)
        tl.debug_barrier()
        accumulators += (tl.program_id(0) % parts).to(tl.int64) * k * (HEAD + (D + 3) // 4 * 4)
        for first in tl.range(0, count, ROWS, num_stages=1):
            places = first + tl.arange(0, ROWS)
            valid = places < count
            rows = tl.load(scratch + start + places, mask=valid, other=0)
            new, weight = tl.load(labels + rows), tl.full((ROWS,), 1, tl.float64)
            if weights is not None:
                weight = tl.load(weights + rows)
            if TASK == MEASURE:
                _raise_peaks(peaks + 2 * new, weight, valid)
                _raise_peaks(
                    peaks + 2 * new + 1, weight * squared_distances(X, rows, anchors, new, valid, D, STEP), valid
                )
            else:
                _enter(X, rows, weight, new, valid, anchors, peaks, accumulators, quanta, 1, D, STEP)
            if TASK == MOVES:
                _enter(
                    X, rows, weight, tl.load(counted + rows), valid, anchors, peaks, accumulators, quanta, -1, D, STEP
                )
        if TASK != MEASURE:
            tl.debug_barrier()
            tl.store(counted + block, now, mask=chosen)
            tl.atomic_add(notes + CHANGED, count, sem="relaxed")


@triton.jit(do_not_specialize=["k", "parts"])
def read_sums(
    centers: tensor, anchors: tensor, peaks: tensor, accumulators: tensor, offsets: tensor, means: tensor,
    report: tensor, notes: tensor, k: tl.int32, parts: tl.int32, quanta: tl.float32,
    D: constexpr, PARTS: constexpr, STEP: constexpr,
) -> None:  # fmt: skip
    """Restate one cluster's accumulator relative to its centre, and find its mean. An imprecise one is closed."""
    cluster, copies = tl.program_id(0).to(tl.int64), tl.arange(0, PARTS)
    own, exists = accumulators + (copies * k + cluster) * (HEAD + (D + 3) // 4 * 4), copies < parts
    counts = tl.sum(tl.load(own, mask=exists, other=0))
    occupied, quantum = counts > 0, 1 / tl.cast(quanta, tl.float64)
    share = tl.sum(tl.load(own + 1, mask=exists, other=0)).to(tl.float64) * quantum
    squares = tl.sum(tl.load(own + 3, mask=exists, other=0)).to(tl.float64) * quantum
    squares = (squares + tl.sum(tl.load(own + 2, mask=exists, other=0)).to(tl.float64)) * quantum
    square_peak = tl.load(peaks + 2 * cluster + 1)
    per_weight, per_square = 1 / _unit(tl.load(peaks + 2 * cluster)), 1 / _unit(square_peak)
    weight = tl.where(occupied, share * per_weight * per_weight, 0)
    squares, corrections = squares * per_square * per_square, tl.zeros((STEP,), tl.float64)
    for first in range(0, D, STEP):
        features = first + tl.arange(0, STEP)
        cells, valid = cluster * D + features, features < D
        sums = tl.sum(
            tl.load(own[:, None] + HEAD + features[None, :], mask=exists[:, None] & valid[None, :], other=0), 0
        )
        sums = tl.where(occupied, sums.to(tl.float64) * quantum * per_weight * per_square, 0)
        center = tl.load(centers + cells, mask=valid, other=0)
        shift = tl.load(anchors + cells, mask=valid, other=0).to(tl.float64) - center
        offset = sums + shift * weight
        corrections += shift * (offset + sums)
        mean = center + offset / tl.where(weight > 0, weight, 1)
        tl.store(offsets + cells, offset, mask=valid)
        tl.store(means + cells, mean.to(anchors.dtype.element_ty), mask=valid)
    error = tl.where(occupied, squares + tl.sum(corrections), 0)
    coarse = (square_peak > 0) & (error < _LEAST_SHARE * square_peak.to(tl.float64, bitcast=True))
    imprecise = occupied & ((counts >> 32 > 0) | coarse | (share < _LEAST_SHARE) | (error < squares * 2.0**-12))
    tl.store(report + WEIGHTS * k + cluster, weight)
    tl.store(report + ERRORS * k + cluster, error)
    tl.store(report + IMPRECISE * k + cluster, imprecise.to(tl.float64))
    tl.store(report + ARRIVALS * k + cluster, tl.load(notes + CHANGED).to(tl.float64))
    if imprecise:
        tl.debug_barrier()
        tl.store(peaks + 2 * cluster + tl.arange(0, 2), 0)
        tl.store(own[:, None] + tl.arange(0, HEAD)[None, :], 0, mask=exists[:, None])
        for first in range(0, D, STEP):
            features = first + tl.arange(0, STEP)
            cells, valid = cluster * D + features, features < D
            tl.store(own[:, None] + HEAD + features[None, :], 0, mask=exists[:, None] & valid[None, :])
            tl.store(anchors + cells, tl.load(centers + cells, mask=valid), mask=valid)
