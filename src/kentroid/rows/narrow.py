"""Labels for dense rows with few features or few clusters."""

import numpy as np

from kentroid.kernels.lanes import BLOCK, CENTER_LANES, STRETCH, Blocks, Rescaling, assign_blocks
from kentroid.kernels.team import run_shared
from kentroid.rows.assigner import Assigner
from kentroid.rows.buffers import aligned_zeros, per_row
from kentroid.rows.rescaling import refuse_unusable
from kentroid.rows.sorting import sort_in_space

_NOTHING = np.empty((0, 0), np.float32)


def row_cost(d: int, k: int) -> float:
    """Rough nanoseconds to compare one row with all centres."""
    return 0.2 + d * 0.05 + k * (d + 2.5) / 125


class NarrowAssigner(Assigner):
    """Holds the rows as float32 blocks, sorted in space if `sort`. Without `keep` it converts them on each use."""

    def __init__(self, X: np.ndarray, rescaling: Rescaling, n_threads: int, *, sort: bool, keep: bool) -> None:
        order, X = sort_in_space(X, rescaling, n_threads) if sort else (None, X)
        super().__init__(X, n_threads, order)
        self._rescaling, d, count = rescaling, X.shape[1], -(-len(X) // BLOCK)
        values = per_row((count, d * BLOCK), np.float32, aligned_zeros) if keep else _NOTHING
        self._blocks = Blocks(values, per_row((count, 2 * d), np.float32) if sort else _NOTHING, _NOTHING)
        self._filled, self._keep, self._k, self._cost = False, keep, 0, 0.0

    def update(self, centers: np.ndarray) -> None:
        (k, d), fill = centers.shape, not self._filled
        if k != self._k:
            scratch = aligned_zeros((self.n_threads, d * BLOCK + (d + 2) * (k + -k % CENTER_LANES)), np.float32)
            self._blocks, self._k = Blocks(*self._blocks[:2], scratch), k
            self._cost = row_cost(d, k if self.order is None else min(k, d * d + k // 32))
        unfit = run_shared(
            assign_blocks, -(-len(self.labels) // STRETCH), STRETCH * (self._cost + fill * d / 3), self.n_threads,
            self.rows, self._rescaling, self._blocks, fill, centers, self.labels,
        )  # fmt: skip
        if unfit:
            refuse_unusable(self.X)
        self._filled = self._keep
