"""Centres that are prepared once, to be searched many times."""

import threading
from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.error_bounds import LANES
from kentroid.kernels.exact import STEP, as_bytes
from kentroid.kernels.nearest import BLOCK, Index, Shortlists, Workspace, search
from kentroid.kernels.quantized import BATCH
from kentroid.kernels.team import run_shared, team_size
from kentroid.kernels.tile import PANEL, TILE
from kentroid.rows.buffers import aligned_zeros, per_row
from kentroid.rows.quantized import QuantizedCenters, QuantizedRows
from kentroid.rows.rescaling import refuse_unusable, rescaling_of

_SPARE = (
    4  # Centres listed beyond the n wanted. If all are too close to call, the row is measured against every centre.
)
_MOST_DIRECT_WORK = 20_000  # Rows × clusters × (features + 16)
_PIECE_CELLS = 1 << 20  # Of codes and shortlists, at any time.
_MOST_KEPT_CELLS = 1 << 18  # Of a workspace that waits for the next search.


class _Job(NamedTuple):
    """How to search a certain number of rows."""

    shape: tuple[int, ...]  # Of the answer.
    n_items: int
    item_cost: float
    space: Workspace


class CenterIndex:
    """A copy of the centres, and their 16-bit codes in panels. Any number of threads may search it at once."""

    def __init__(self, centers: np.ndarray, n_threads: int) -> None:
        self.centers = np.array(centers, np.float32 if centers.dtype == np.float32 else np.float64, order="C")
        self.n_threads, k = n_threads, len(centers)
        refuse_unusable(self.centers, "cluster_centers_")
        coder = self._coder = QuantizedRows(self.centers, rescaling_of(self.centers), n_threads, keep=False)
        coder.widen()  # Bytes are too coarse to tell a row's nth centre from the next few.
        packed = QuantizedCenters(coder, k)
        packed.slots[:k] = np.arange(k)
        packed.load(self.centers)
        self._index = Index(coder.rows, k, packed.panels, packed.error_bounds, coder.rescaling, coder._origin)
        self._last = threading.local()  # Each calling thread's last small job.

    def __reduce__(self) -> tuple[Any, ...]:
        """The layout depends on the CPU, so another process makes its own."""
        return CenterIndex, (self.centers, self.n_threads)

    def search(self, X: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The float64 distances to each row's `n` nearest centres, and their numbers. `X` is as in `DenseRows`."""
        shape = len(X), n
        job = getattr(self._last, "job", None)
        if job is None or job.shape != shape:
            row_cells = X.shape[1] + 4 * n + 32
            step = BLOCK * self.n_threads * (1 + _PIECE_CELLS // (BLOCK * self.n_threads * row_cells))
            if len(X) > step:
                return self._search_in_pieces(X, n, step)
            job = self._plan(*shape)
            self._last.job = job if len(X) * row_cells <= _MOST_KEPT_CELLS else None
        distances, labels = np.empty(shape), np.empty(shape, np.int32)
        self._run(job, X, distances, labels)
        return distances, labels

    def _search_in_pieces(self, X: np.ndarray, n: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        distances, labels = per_row((len(X), n), np.float64), per_row((len(X), n), np.int32)
        job = self._plan(step, n)
        for first in range(0, len(X), step):
            piece = slice(first, first + step)
            if first + step > len(X):
                job = self._plan(len(X) - first, n)
            self._run(job, X[piece], distances[piece], labels[piece])
        return distances, labels

    def _run(self, job: _Job, X: np.ndarray, distances: np.ndarray, labels: np.ndarray) -> None:
        if X.itemsize < self.centers.itemsize:  # The rescaling's origin may not fit the rows' type.
            X = X.astype(np.float64)
        _, n_items, item_cost, space = job
        if run_shared(search, n_items, item_cost, self.n_threads, as_bytes(X), self._index, space, distances, labels):
            refuse_unusable(X)

    def _plan(self, n_rows: int, n: int) -> _Job:
        (k, d), length = self.centers.shape, n + _SPARE
        # Reading the panels costs about as much as one more row.
        cost = (n_rows + 1) * k * (d + 16) / 80 + n_rows * length * (40 + d / 6)
        n_workers = team_size(cost, self.n_threads)
        # Threads share the rows if each gets a tile. That spares them filling several shortlists for one row.
        block = min(BLOCK, TILE * -(-n_rows // (TILE * n_workers)))
        n_blocks = -(-n_rows // block)
        n_parts = min(max(1, n_workers // n_blocks), -(-k // PANEL))
        n_items = n_blocks * n_parts
        if n_rows * k * (d + 16) <= _MOST_DIRECT_WORK or length >= k:
            n_parts, n_items = 0, n_workers
        shape = n_rows * n_parts, length + -length % LANES
        lists = Shortlists(aligned_zeros(shape, np.float32), aligned_zeros(shape, np.int32), length, n_parts, block)
        singles = aligned_zeros((self.n_threads, BATCH * len(self._index.origin)), np.float32)
        doubles = aligned_zeros((self.n_threads, d + -d % STEP), np.float64)
        return _Job((n_rows, n), n_items, cost / n_items, Workspace(self._coder.blank(n_rows), lists, singles, doubles))
