"""Turns labels into a tally, touching only the rows whose label changed."""

import numpy as np

from kentroid.kernels.exact import STEP, Rows
from kentroid.kernels.ledger import UNBOOKED, Books, balance, book_moves
from kentroid.kernels.threads import run_ranges, run_tasks, threads_worth
from kentroid.shards.buffers import NO_ORDER, NO_WEIGHTS, aligned_zeros, per_row, relabel
from kentroid.shards.protocol import Tally

_MOST_PARTS = 1024
_LEAST_PART = 1 << 17  # Cells
_LONGEST_TASK = 3e7  # Nanoseconds


class Ledger:
    """Sums are kept for parts that the data's shape fixes, so their bits do not depend on the thread count."""

    def __init__(
        self, rows: Rows, weights: np.ndarray | None, n_rows: int, k: int, n_threads: int, order: np.ndarray = NO_ORDER
    ) -> None:
        padded = rows.n_features + -rows.n_features % STEP
        # Few enough parts that merging them costs far less than a pass over the rows.
        parts = min(n_rows * padded // _LEAST_PART, n_rows // (k * 1024), _MOST_PARTS)
        self._parts = max(1, parts - parts % 2)
        self._rows, self._n_threads, self._moved = rows, n_threads, n_rows
        self._books = Books(
            per_row((self._parts * k, STEP + padded), np.float64, aligned_zeros),
            per_row((k, padded), np.float64, aligned_zeros),
            per_row(n_rows, np.int32),
            order,
            NO_WEIGHTS if weights is None else weights,
        )
        self._books.booked.fill(UNBOOKED)
        self._opened = False

    def tally(self, labels: np.ndarray, centers: np.ndarray) -> Tally:
        books, (k, d) = self._books, centers.shape
        if not self._opened:
            books.anchors[:, :d], self._opened = centers, True
        offsets, totals = np.empty((k, d)), np.empty((3, k))

        def spoilt_accounts(start: int, stop: int) -> int:
            return balance(books, centers, offsets, totals, start, stop)

        self._moved = self._book(labels, self._moved)
        cost = self._parts * (d + STEP) / 2 + d
        if any(run_ranges(spoilt_accounts, k, cost, self._n_threads)):
            spoilt = totals[2] > 0
            books.accounts.reshape(self._parts, k, -1)[:, spoilt] = 0
            books.anchors[spoilt, :d] = centers[spoilt]
            if totals[0, spoilt].any():
                self._relabel(np.where(spoilt, UNBOOKED, np.arange(k)))
                self._book(labels, len(labels) * int(spoilt.sum()) // k)
            run_ranges(spoilt_accounts, k, cost, self._n_threads)
        return Tally(offsets, totals[0], totals[1], self._moved)

    def renumber(self, order: np.ndarray) -> None:
        accounts = self._books.accounts.reshape(self._parts, len(order), -1)
        accounts[:], self._books.anchors[:] = accounts[:, order], self._books.anchors[order]
        self._relabel(np.argsort(order))

    def _relabel(self, new_labels: np.ndarray) -> None:
        relabel(self._books.booked, new_labels, self._n_threads)

    def _book(self, labels: np.ndarray, expected_moves: int) -> int:
        rows, books, n, parts = self._rows, self._books, len(labels), self._parts
        k, move_cost = len(books.anchors), 8 + rows.n_features / 2
        threads = threads_worth(n / 4 + expected_moves * move_cost, self._n_threads)
        # With fewer parts than threads, each task takes a range of clusters. An account still sees its rows in order.
        ranges = min(k, max(-(-threads // parts), int(n * move_cost / parts / _LONGEST_TASK)))
        if parts == ranges == 1:
            return book_moves(rows, books, labels, 0, 0, n, 0, k)

        def book(task: int) -> int:
            part, share = divmod(task, ranges)
            low, high = k * share // ranges, k * (share + 1) // ranges
            return book_moves(rows, books, labels, part, n * part // parts, n * (part + 1) // parts, low, high)

        moved = sum(run_tasks(book, parts * ranges, threads))
        if ranges > 1:
            run_ranges(lambda a, b: np.copyto(books.booked[a:b], labels[a:b]), n, 0.2, self._n_threads)
        return moved
