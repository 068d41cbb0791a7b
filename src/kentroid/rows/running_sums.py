"""Turns labels into cluster statistics, touching only the rows whose label changed."""

import numpy as np

from kentroid.kernels.exact import BATCH, STEP, RowBytes
from kentroid.kernels.running_sums import HEADS, UNCOUNTED, Sums, read_sums, update_sums
from kentroid.kernels.team import run_shared, team_size
from kentroid.rows.buffers import NO_WEIGHTS, aligned_zeros, copy_into, per_row, relabel
from kentroid.rows.protocol import ClusterStats

_MOST_PARTS = 1024
_LEAST_PART = 1 << 15  # Cells
_LONGEST_ITEM = 3e7  # Nanoseconds


class RunningSums:
    """Sums are kept for parts that the data's shape fixes, so their bits do not depend on the thread count."""

    def __init__(self, rows: RowBytes, weights: np.ndarray | None, n_rows: int, k: int, n_threads: int) -> None:
        padded = rows.n_features + -rows.n_features % STEP
        # Few enough parts that merging them costs far less than a pass over the rows.
        parts = min(n_rows * padded // _LEAST_PART, max(n_rows // (k * 2048), min(2, n_rows // (k * 64))), _MOST_PARTS)
        self._parts = max(1, parts - parts % 2)
        self._rows, self._n_threads, self._moved = rows, n_threads, n_rows
        self._sums = Sums(
            per_row((self._parts * k, HEADS + padded), np.float64, aligned_zeros),
            per_row((k, padded), np.float64, aligned_zeros),
            copy_into(per_row(n_rows, np.int32), UNCOUNTED, n_threads),
            NO_WEIGHTS if weights is None else np.ascontiguousarray(weights, np.float64),
        )
        self._opened = False
        self._batches, self._batch_cost = -(-k // BATCH), min(k, BATCH) * (self._parts + 2) * (padded + HEADS) / 16

    def stats(self, labels: np.ndarray, centers: np.ndarray) -> ClusterStats:
        sums, (k, d) = self._sums, centers.shape
        if not self._opened:
            sums.anchors[:, :d], self._opened = centers, True
        offsets, totals = np.empty((k, d)), np.empty((3, k))
        self._moved = self._update(labels, self._moved)
        job = read_sums, self._batches, self._batch_cost, self._n_threads, sums, centers, offsets, totals
        if run_shared(*job):
            imprecise = totals[2] > 0
            sums.accumulators.reshape(self._parts, k, -1)[:, imprecise] = 0
            sums.anchors[imprecise, :d] = centers[imprecise]
            relabel(sums.counted, np.where(imprecise, UNCOUNTED, np.arange(k)), self._n_threads)
            self._update(labels, len(labels) * np.count_nonzero(imprecise) // k)
            run_shared(*job)
        return ClusterStats(offsets, totals[0], totals[1], self._moved)

    def renumber(self, order: np.ndarray) -> None:
        accumulators = self._sums.accumulators.reshape(self._parts, len(order), -1)
        accumulators[:], self._sums.anchors[:] = accumulators[:, order], self._sums.anchors[order]
        relabel(self._sums.counted, order.argsort(), self._n_threads)

    def _update(self, labels: np.ndarray, expected_moves: int) -> int:
        sums, n, parts, move_cost = self._sums, len(labels), self._parts, 4 + self._rows.n_features / 4
        # Any row may move, and an item must stay short even then.
        cost = n / 8 + max(expected_moves, n / 32 if n > 1 << 20 else 0) * move_cost
        ranges = 1
        if cost > 20_000:
            # With fewer parts than threads, each takes a range of clusters. A sum still sees its rows in order.
            wanted = max(-(-team_size(cost, self._n_threads) // parts), int(n * move_cost / parts / _LONGEST_ITEM))
            ranges = min(wanted, len(sums.anchors))
        items = parts * ranges
        moved = run_shared(update_sums, items, cost / items, self._n_threads, self._rows, sums, labels, ranges)
        if ranges > 1:
            copy_into(sums.counted, labels, self._n_threads)
        return moved
