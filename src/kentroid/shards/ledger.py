"""Turns labels into a tally, touching only the rows whose label changed."""

import numpy as np

from kentroid.kernels.crew import crew_size, run_shared
from kentroid.kernels.exact import BATCH, STEP, Rows
from kentroid.kernels.ledger import HEADS, UNBOOKED, Books, balance, book_moves
from kentroid.shards.buffers import NO_WEIGHTS, aligned_zeros, copy_into, per_row, relabel
from kentroid.shards.protocol import Tally

_MOST_PARTS = 1024
_LEAST_PART = 1 << 15  # Cells
_LONGEST_ITEM = 3e7  # Nanoseconds


class Ledger:
    """Sums are kept for parts that the data's shape fixes, so their bits do not depend on the thread count."""

    def __init__(self, rows: Rows, weights: np.ndarray | None, n_rows: int, k: int, n_threads: int) -> None:
        padded = rows.n_features + -rows.n_features % STEP
        # Few enough parts that merging them costs far less than a pass over the rows.
        parts = min(n_rows * padded // _LEAST_PART, max(n_rows // (k * 2048), min(2, n_rows // (k * 64))), _MOST_PARTS)
        self._parts = max(1, parts - parts % 2)
        self._rows, self._n_threads, self._moved = rows, n_threads, n_rows
        self._books = Books(
            per_row((self._parts * k, HEADS + padded), np.float64, aligned_zeros),
            per_row((k, padded), np.float64, aligned_zeros),
            copy_into(per_row(n_rows, np.int32), UNBOOKED, n_threads),
            NO_WEIGHTS if weights is None else np.ascontiguousarray(weights, np.float64),
        )
        self._opened = False
        self._batches, self._batch_cost = -(-k // BATCH), min(k, BATCH) * (self._parts + 2) * (padded + HEADS) / 16

    def tally(self, labels: np.ndarray, centers: np.ndarray) -> Tally:
        books, (k, d) = self._books, centers.shape
        if not self._opened:
            books.anchors[:, :d], self._opened = centers, True
        offsets, totals = np.empty((k, d)), np.empty((3, k))
        self._moved = self._book(labels, self._moved)
        job = balance, self._batches, self._batch_cost, self._n_threads, books, centers, offsets, totals
        if run_shared(*job):
            spoilt = totals[2] > 0
            books.accounts.reshape(self._parts, k, -1)[:, spoilt] = 0
            books.anchors[spoilt, :d] = centers[spoilt]
            relabel(books.booked, np.where(spoilt, UNBOOKED, np.arange(k)), self._n_threads)
            self._book(labels, len(labels) * np.count_nonzero(spoilt) // k)
            run_shared(*job)
        return Tally(offsets, totals[0], totals[1], self._moved)

    def renumber(self, order: np.ndarray) -> None:
        accounts = self._books.accounts.reshape(self._parts, len(order), -1)
        accounts[:], self._books.anchors[:] = accounts[:, order], self._books.anchors[order]
        relabel(self._books.booked, order.argsort(), self._n_threads)

    def _book(self, labels: np.ndarray, expected_moves: int) -> int:
        books, n, parts, move_cost = self._books, len(labels), self._parts, 4 + self._rows.n_features / 4
        # Any row may move, and an item must stay short even then.
        cost = n / 8 + max(expected_moves, n / 32 if n > 1 << 20 else 0) * move_cost
        ranges = 1
        if cost > 20_000:
            # With fewer parts than threads, each takes a range of clusters. An account still sees its rows in order.
            wanted = max(-(-crew_size(cost, self._n_threads) // parts), int(n * move_cost / parts / _LONGEST_ITEM))
            ranges = min(wanted, len(books.anchors))
        items = parts * ranges
        moved = run_shared(book_moves, items, cost / items, self._n_threads, self._rows, books, labels, ranges)
        if ranges > 1:
            copy_into(books.booked, labels, self._n_threads)
        return moved
