"""Per-cluster sums that are updated only for the rows that changed cluster.

A cluster's accumulator holds float64 sums of (row - anchor), where the anchor is the cluster's centre when it
was opened. Differences stay small far from the origin, and they give the cluster's error without another pass.
"""

from typing import Any, NamedTuple

from numpy import float64, int32

from kentroid.kernels.exact import BATCH, STEP, STRIDE, RowBytes, read
from kentroid.kernels.jit import F64, I32, F64Table, section, trusting_kernel
from kentroid.kernels.reductions import fold, total
from kentroid.kernels.simd import (
    Pointer,
    append_lanes,
    bits,
    fma,
    load,
    load_first,
    pointer,
    prefetch,
    splat,
    stack,
    store,
    store_first,
)
from kentroid.kernels.team import begin, claimed, finish

# An accumulator begins with a head for the rows that came and one for those that went. A head holds STEP partial sums
# of squares, then the count and the weight. What came plus what went bounds the rounding that is left behind.
_COUNT, _WEIGHT, _HEAD = STEP, STEP + 1, 2 * STEP
HEADS = 2 * _HEAD
UNCOUNTED = -1
_TRUSTED_SHARE = 1e-5  # Of its turnover, the least that a net sum can be and still have about ten good digits.
_SCAN = 512
_LISTED = _SCAN + 32
_AHEAD = 16


class Sums(NamedTuple):
    accumulators: (
        F64Table  # (parts * k, HEADS + padded features): each fixed part of the rows has its own accumulators.
    )
    anchors: F64Table  # (k, padded features)
    counted: I32  # The cluster whose accumulator holds each row.
    weights: F64  # Empty when all are 1.


@section
def _update(rows: Any, row: int, weight: float, leaving: int, anchor: Pointer, accumulator: Pointer) -> None:
    d, signed, head = rows.n_features, weight * (1 - 2 * leaving), pointer(accumulator, leaving * _HEAD)
    squares, whole = splat(0, float64, STEP), d & -STRIDE
    if whole:
        many = splat(0, float64, STRIDE)
        for t in range(0, whole, STRIDE):
            gaps = read(rows, row * d + t, float64, STRIDE, STRIDE) - load(anchor, t, STRIDE)
            many = fma(gaps, gaps, many)
            store(accumulator, HEADS + t, fma(gaps, signed, load(accumulator, HEADS + t, STRIDE)))
        squares = fold(fold(many))
    for t in range(whole, d, STEP):
        gap = read(rows, row * d + t, float64, STEP, d - t) - load(anchor, t, STEP)
        squares = fma(gap, gap, squares)
        store(accumulator, HEADS + t, fma(gap, signed, load(accumulator, HEADS + t, STEP)))
    store(head, 0, fma(squares, weight, load(head, 0, STEP)))
    head[_COUNT] += 1
    head[_WEIGHT] += weight


@trusting_kernel
def update_sums(team: int, start: int, stop: int, rows: RowBytes, sums: Sums, labels: I32, ranges: int) -> int:
    """Bring the accumulators in line with `labels`, and return how many rows came in.

    An item is one of `ranges` ranges of clusters in one part. `counted` is updated only if there is one range, since
    otherwise other threads may still be reading it.
    """
    (k, padded), n, arrivals = sums.anchors.shape, len(labels), 0
    parts, row_bytes = len(sums.accumulators) // k, rows.n_features * (8 if rows.double else 4)
    new, old, anchors = pointer(labels, 0), pointer(sums.counted, 0), pointer(sums.anchors, 0)
    weights, weighted, moved = pointer(sums.weights, 0), len(sums.weights) > 0, stack(int32, _LISTED)
    work_state = begin(team, start, stop)
    for item in claimed(work_state):
        part, low, high = item // ranges, k * (item % ranges) // ranges, k * (item % ranges + 1) // ranges
        accumulators, end = pointer(sums.accumulators, part * k * (HEADS + padded)), n * (part + 1) // parts
        for first in range(n * part // parts, end, _SCAN):
            for leaving in range(2):  # Lists without exceptions keep the loop over them free of guesswork.
                clusters, count = old if leaving else new, 0
                for i in range(first, min(first + _SCAN, end), 64):
                    now, before = load_first(new, i, 64, end - i), load_first(old, i, 64, end - i)
                    cluster = before if leaving else now
                    count = append_lanes(moved, count, bits((now != before) & (cluster >= low) & (cluster < high)), i)
                if count == 0 and ranges == 1 and not leaving:
                    break
                fetching = row_bytes > 32 and not leaving
                for m in range(-_AHEAD if fetching else 0, count):
                    if fetching and m + _AHEAD < count:
                        for line in range(0, min(row_bytes + 32, 512), 64):
                            prefetch(rows.cells, moved[m + _AHEAD] * row_bytes + line)
                    weight = 0.0 if m < 0 else weights[moved[m]] if weighted else 1.0
                    if weight > 0:
                        j = clusters[moved[m]]
                        accumulator = pointer(accumulators, j * (HEADS + padded))
                        _update(rows, moved[m], weight, leaving, pointer(anchors, j * padded), accumulator)
                        arrivals += 1 - leaving
                if leaving and ranges == 1:
                    for i in range(first, min(first + _SCAN, end), 64):
                        store_first(old, i, load_first(new, i, 64, end - i), end - i)
    return finish(work_state, arrivals)


@trusting_kernel
def read_sums(
    team: int, start: int, stop: int, sums: Sums, centers: F64Table, offsets: F64Table, totals: F64Table
) -> int:
    """Merge the parts in order, and restate batches of clusters relative to `centers`.

    The rows of `totals` get weights, errors, and 1 for an accumulator that has lost its digits. Returns how many are.
    """
    (k, d), padded = centers.shape, sums.anchors.shape[1]
    stride, end, came, imprecise = k * (HEADS + padded), sums.accumulators.size, stack(float64, HEADS), 0
    went, results = pointer(came, _HEAD), pointer(totals, 0)
    work_state = begin(team, start, stop)
    for batch in claimed(work_state):
        for j in range(batch * BATCH, min(batch * BATCH + BATCH, k)):
            accumulator, heads = pointer(sums.accumulators, j * (HEADS + padded)), splat(0, float64, HEADS)
            for at in range(0, end, stride):
                heads += load(accumulator, at, HEADS)
            store(came, 0, heads)
            occupied = 1.0 if came[_COUNT] > went[_COUNT] else 0.0
            weight = (came[_WEIGHT] - went[_WEIGHT]) * occupied
            squares = load(came, 0, STEP) - load(went, 0, STEP)
            for t in range(0, d, STEP):
                net = splat(0, float64, STEP)
                for at in range(HEADS + t, end, stride):
                    net += load(accumulator, at, STEP)
                gap = load(sums.anchors, j * padded + t, STEP) - load_first(centers, j * d + t, STEP, d - t)
                offset = fma(gap, weight, net)
                squares = fma(gap, offset + net, squares)
                store_first(offsets, j * d + t, offset * occupied, d - t)
            error = total(squares) * occupied
            bad = error < _TRUSTED_SHARE * total(load(came, 0, STEP)) or weight < _TRUSTED_SHARE * came[_WEIGHT]
            results[j], results[k + j], results[2 * k + j] = weight, error, bad
            imprecise += bad
    return finish(work_state, imprecise)
