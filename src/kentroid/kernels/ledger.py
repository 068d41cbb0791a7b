"""Per-cluster sums that are updated only for the rows that changed cluster.

A cluster's account holds float64 sums of (row - anchor), where the anchor is the cluster's centre when the account
was opened. Differences stay small far from the origin, and they give the cluster's error without another pass.
"""

from typing import Any, NamedTuple

from numpy import float64, int32

from kentroid.kernels.crew import begin, claimed, finish
from kentroid.kernels.exact import BATCH, STEP, STRIDE, Rows, read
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

# An account begins with a head for the rows that came and one for those that went. A head holds STEP partial sums of
# squares, then the count and the weight. What came plus what went bounds the rounding that is left behind.
_COUNT, _WEIGHT, _HEAD = STEP, STEP + 1, 2 * STEP
HEADS = 2 * _HEAD
UNBOOKED = -1
_TRUSTED_SHARE = 1e-5  # Of its turnover, the least that a balance can be and still have about ten good digits.
_SCAN = 512
_LISTED = _SCAN + 32
_AHEAD = 16


class Books(NamedTuple):
    accounts: F64Table  # (parts * k, HEADS + padded features): each fixed part of the rows has its own accounts.
    anchors: F64Table  # (k, padded features)
    booked: I32  # The cluster whose account holds each row.
    weights: F64  # Empty when all are 1.


@section
def _book(rows: Any, row: int, weight: float, leaving: int, anchor: Pointer, account: Pointer) -> None:
    d, signed, head = rows.n_features, weight * (1 - 2 * leaving), pointer(account, leaving * _HEAD)
    squares, whole = splat(0, float64, STEP), d & -STRIDE
    if whole:
        many = splat(0, float64, STRIDE)
        for t in range(0, whole, STRIDE):
            gaps = read(rows, row * d + t, float64, STRIDE, STRIDE) - load(anchor, t, STRIDE)
            many = fma(gaps, gaps, many)
            store(account, HEADS + t, fma(gaps, signed, load(account, HEADS + t, STRIDE)))
        squares = fold(fold(many))
    for t in range(whole, d, STEP):
        gap = read(rows, row * d + t, float64, STEP, d - t) - load(anchor, t, STEP)
        squares = fma(gap, gap, squares)
        store(account, HEADS + t, fma(gap, signed, load(account, HEADS + t, STEP)))
    store(head, 0, fma(squares, weight, load(head, 0, STEP)))
    head[_COUNT] += 1
    head[_WEIGHT] += weight


@trusting_kernel
def book_moves(crew: int, start: int, stop: int, rows: Rows, books: Books, labels: I32, ranges: int) -> int:
    """Bring the accounts in line with `labels`, and return how many rows came in.

    An item is one of `ranges` ranges of clusters in one part. `booked` is updated only if there is one range, since
    otherwise other threads may still be reading it.
    """
    (k, padded), n, arrivals = books.anchors.shape, len(labels), 0
    parts, row_bytes = len(books.accounts) // k, rows.n_features * (8 if rows.double else 4)
    new, old, anchors = pointer(labels, 0), pointer(books.booked, 0), pointer(books.anchors, 0)
    weights, weighted, moved = pointer(books.weights, 0), len(books.weights) > 0, stack(int32, _LISTED)
    shift = begin(crew, start, stop)
    for item in claimed(shift):
        part, low, high = item // ranges, k * (item % ranges) // ranges, k * (item % ranges + 1) // ranges
        accounts, end = pointer(books.accounts, part * k * (HEADS + padded)), n * (part + 1) // parts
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
                        account = pointer(accounts, j * (HEADS + padded))
                        _book(rows, moved[m], weight, leaving, pointer(anchors, j * padded), account)
                        arrivals += 1 - leaving
                if leaving and ranges == 1:
                    for i in range(first, min(first + _SCAN, end), 64):
                        store_first(old, i, load_first(new, i, 64, end - i), end - i)
    return finish(shift, arrivals)


@trusting_kernel
def balance(
    crew: int, start: int, stop: int, books: Books, centers: F64Table, offsets: F64Table, totals: F64Table
) -> int:
    """Merge the parts in order, and restate batches of clusters relative to `centers`.

    The rows of `totals` get weights, errors, and 1 for an account that rounding has spoilt. Returns how many are.
    """
    (k, d), padded = centers.shape, books.anchors.shape[1]
    stride, end, came, spoilt = k * (HEADS + padded), books.accounts.size, stack(float64, HEADS), 0
    went, results = pointer(came, _HEAD), pointer(totals, 0)
    shift = begin(crew, start, stop)
    for batch in claimed(shift):
        for j in range(batch * BATCH, min(batch * BATCH + BATCH, k)):
            account, heads = pointer(books.accounts, j * (HEADS + padded)), splat(0, float64, HEADS)
            for at in range(0, end, stride):
                heads += load(account, at, HEADS)
            store(came, 0, heads)
            occupied = 1.0 if came[_COUNT] > went[_COUNT] else 0.0
            weight = (came[_WEIGHT] - went[_WEIGHT]) * occupied
            squares = load(came, 0, STEP) - load(went, 0, STEP)
            for t in range(0, d, STEP):
                sums = splat(0, float64, STEP)
                for at in range(HEADS + t, end, stride):
                    sums += load(account, at, STEP)
                gap = load(books.anchors, j * padded + t, STEP) - load_first(centers, j * d + t, STEP, d - t)
                offset = fma(gap, weight, sums)
                squares = fma(gap, offset + sums, squares)
                store_first(offsets, j * d + t, offset * occupied, d - t)
            error = total(squares) * occupied
            bad = error < _TRUSTED_SHARE * total(load(came, 0, STEP)) or weight < _TRUSTED_SHARE * came[_WEIGHT]
            results[j], results[k + j], results[2 * k + j] = weight, error, bad
            spoilt += bad
    return finish(shift, spoilt)
