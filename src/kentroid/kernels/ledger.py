"""Per-cluster sums that are updated only for the rows that changed cluster.

A cluster's account holds float64 sums of (row - anchor), where the anchor is the cluster's centre when the account
was opened. Differences stay small far from the origin, and they give the cluster's error without another pass.
"""

from typing import Any, NamedTuple

from numpy import float64, int32

from kentroid.kernels.exact import STEP, Rows, read
from kentroid.kernels.jit import F64, I32, F64Table, inline, kernel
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
    total,
)

# An account's first STEP cells. Turnover adds up all that ever came or went, which bounds the rounding left behind.
COUNT, WEIGHT, SQUARES, WEIGHT_TURNOVER, SQUARES_TURNOVER = range(5)
UNBOOKED = -1
_TRUSTED_SHARE = 1e-5  # Of its turnover, the least that a balance can be and still have about ten good digits.
_BATCH = 256


class Books(NamedTuple):
    accounts: F64Table  # (parts * k, STEP + padded features): each fixed part of the rows has its own accounts.
    anchors: F64Table  # (k, padded features)
    booked: I32  # The cluster whose account holds each row.
    order: I32  # The row behind each label; empty when labels are in row order.
    weights: F64  # By row; empty when all are 1.


@inline
def _book(rows: Any, row: int, weight: float, anchor: Pointer, account: Pointer) -> None:
    """Add a row to an account. A negative weight takes it out."""
    squares = splat(0, float64, STEP)
    for t in range(0, rows.n_features, STEP):
        gap = read(rows, row, t) - load(anchor, t, STEP)
        squares = fma(gap, gap, squares)
        store(account, STEP + t, fma(gap, weight, load(account, STEP + t, STEP)))
    error = weight * total(squares)
    account[COUNT] += 1.0 if weight > 0 else -1.0
    account[WEIGHT] += weight
    account[SQUARES] += error
    account[WEIGHT_TURNOVER] += abs(weight)
    account[SQUARES_TURNOVER] += abs(error)


@kernel
def book_moves(rows: Rows, books: Books, labels: I32, part: int, start: int, stop: int, low: int, high: int) -> int:
    """Bring one part's accounts for clusters `low` to `high` in line with `labels`. Returns the rows that came in.

    `booked` is updated only by a call that covers all clusters, since other calls may still be reading it.
    """
    k, padded = books.anchors.shape
    anchors, accounts = pointer(books.anchors, 0), pointer(books.accounts, part * k * (STEP + padded))
    new, old, order = pointer(labels, 0), pointer(books.booked, 0), pointer(books.order, 0)
    weights, weighted, ordered = pointer(books.weights, 0), len(books.weights) > 0, len(books.order) > 0
    row_bytes = rows.n_features * (8 if rows.double else 4)
    moved, arrivals, scanned = stack(int32, 320), 0, start
    while scanned < stop:
        count, first = 0, scanned
        while scanned < stop and count < _BATCH:
            now, before = load_first(new, scanned, 64, stop - scanned), load_first(old, scanned, 64, stop - scanned)
            mine = ((now >= low) & (now < high)) | ((before >= low) & (before < high))
            count = append_lanes(moved, count, bits((now != before) & mine), scanned - first)
            scanned += 64
        for m in range(-8, count):
            if m + 8 < count:  # Moved rows are scattered, so ask for them early.
                ahead = first + moved[m + 8]
                at = (order[ahead] if ordered else ahead) * row_bytes
                for line in range(0, min(row_bytes + 32, 512), 64):
                    prefetch(rows.cells, at + line)
            if m < 0:
                continue
            i = first + moved[m]
            row = order[i] if ordered else i
            weight = weights[row] if weighted else 1.0
            if weight > 0:
                for j, signed in ((old[i], -weight), (new[i], weight)):
                    if low <= j < high:
                        _book(rows, row, signed, pointer(anchors, j * padded), pointer(accounts, j * (STEP + padded)))
                arrivals += low <= new[i] < high
            if high - low == k:
                old[i] = new[i]
    return arrivals


@kernel
def balance(books: Books, centers: F64Table, offsets: F64Table, totals: F64Table, start: int, stop: int) -> int:
    """Merge the parts in order, and restate clusters `start` to `stop` relative to `centers`.

    The rows of `totals` get weights, errors, and 1 for an account that rounding has spoilt. Returns how many are.
    """
    (k, d), padded = centers.shape, books.anchors.shape[1]
    stride, spoilt = k * (STEP + padded), 0
    end, head = books.accounts.size, stack(float64, STEP)
    for j in range(start, stop):
        account = pointer(books.accounts, j * (STEP + padded))
        sums = splat(0, float64, STEP)
        for at in range(0, end, stride):
            sums += load(account, at, STEP)
        store(head, 0, sums)
        occupied = 1.0 if head[COUNT] > 0 else 0.0
        weight, correction = head[WEIGHT] * occupied, splat(0, float64, STEP)
        for t in range(0, d, STEP):
            sums = splat(0, float64, STEP)
            for at in range(STEP + t, end, stride):
                sums += load(account, at, STEP)
            shift = load(books.anchors, j * padded + t, STEP) - load_first(centers, j * d + t, STEP, d - t)
            offset = fma(shift, weight, sums)
            correction = fma(shift, offset + sums, correction)
            store_first(offsets, j * d + t, offset * occupied, d - t)
        error = (head[SQUARES] + total(correction)) * occupied
        bad = error < _TRUSTED_SHARE * head[SQUARES_TURNOVER] or weight < _TRUSTED_SHARE * head[WEIGHT_TURNOVER]
        totals[0, j], totals[1, j], totals[2, j] = weight, error, bad
        spoilt += bad
    return spoilt
