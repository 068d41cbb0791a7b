"""Labels for dense rows with few features or few clusters."""

import numpy as np

from kentroid.kernels.copying import scatter
from kentroid.kernels.crew import run_shared
from kentroid.kernels.exact import as_rows
from kentroid.kernels.lanes import BLOCK, CENTER_LANES, STRETCH, Blocks, Frame, assign_blocks
from kentroid.kernels.threads import run_ranges
from kentroid.shards.buffers import aligned_zeros, per_row, relabel
from kentroid.shards.frame import refuse_unusable
from kentroid.shards.sorting import sort_in_space

_NOTHING = np.empty((0, 0), np.float32)


def row_cost(d: int, k: int) -> float:
    """Rough nanoseconds to compare one row with all centres."""
    return 0.2 + d * 0.05 + k * (d + 2.5) / 125


class NarrowAssigner:
    """Holds the rows as float32 blocks, sorted in space if `sort`. Without `keep` it converts them on each use."""

    def __init__(self, X: np.ndarray, frame: Frame, n_threads: int, *, sort: bool, keep: bool) -> None:
        self.order: np.ndarray | None
        self.order, self._X = sort_in_space(X, frame, n_threads) if sort else (None, X)
        self.rows, self._frame, self._n_threads = as_rows(self._X), frame, n_threads
        (n, d), count = X.shape, -(-len(X) // BLOCK)
        self.labels = per_row(n, np.int32)  # In `order`, like `rows`.
        values = per_row((count, d * BLOCK), np.float32, aligned_zeros) if keep else _NOTHING
        self._blocks = Blocks(values, per_row((count, 2 * d), np.float32) if sort else _NOTHING, _NOTHING)
        self._filled, self._keep, self._k, self._cost = False, keep, 0, 0.0

    def update(self, centers: np.ndarray) -> None:
        (k, d), fill = centers.shape, not self._filled
        if k != self._k:
            scratch = aligned_zeros((self._n_threads, d * BLOCK + (d + 2) * (k + -k % CENTER_LANES)), np.float32)
            self._blocks, self._k = Blocks(*self._blocks[:2], scratch), k
            self._cost = row_cost(d, k if self.order is None else min(k, d * d + k // 32))
        unfit = run_shared(
            assign_blocks, -(-len(self.labels) // STRETCH), STRETCH * (self._cost + fill * d / 3), self._n_threads,
            self.rows, self._frame, self._blocks, fill, centers, self.labels,
        )  # fmt: skip
        if unfit:
            refuse_unusable(self._X)
        self._filled = self._keep

    def renumber(self, order: np.ndarray) -> None:
        relabel(self.labels, np.argsort(order), self._n_threads)

    def labels_by_row(self) -> np.ndarray:
        if (order := self.order) is None:
            return self.labels
        out = np.empty(len(order), np.int32)
        run_ranges(lambda a, b: scatter(self.labels[a:b], order[a:b], out), len(out), 1, self._n_threads)
        return out
