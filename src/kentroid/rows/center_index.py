"""Centres that are prepared once, to be searched many times."""

import threading
from typing import Any

import numpy as np

from kentroid.kernels.error_bounds import LANES
from kentroid.kernels.exact import as_bytes
from kentroid.kernels.nearest import BLOCK, Shortlists, settle, shortlist
from kentroid.kernels.quantized import Quantized
from kentroid.kernels.team import run_shared, team_size
from kentroid.kernels.tile import PANEL, TILE
from kentroid.rows.buffers import per_row
from kentroid.rows.quantized import QuantizedCenters, QuantizedRows
from kentroid.rows.rescaling import refuse_unusable, rescaling_of

_SPARE = (
    4  # Centres listed beyond the n wanted. If all are too close to call, the row is measured against every centre.
)
_MOST_DIRECT_WORK = 20_000  # Rows × clusters × (features + 16)
_PIECE_CELLS = 1 << 20  # Of codes and shortlists, at any time.
_NO_CODES = Quantized(np.empty((0, 0), np.int32), np.empty((0, 0), np.float32), False)
_NO_LISTS = Shortlists(np.empty((0, 0), np.float32), np.empty((0, 0), np.int32), 0, 0)


class CenterIndex:
    """A copy of the centres, and their 16-bit codes in panels. Any number of threads may search it at once."""

    def __init__(self, centers: np.ndarray, n_threads: int) -> None:
        self.centers = np.array(centers, np.float32 if centers.dtype == np.float32 else np.float64, order="C")
        self.n_threads = n_threads
        refuse_unusable(self.centers, "cluster_centers_")
        self._cells, self._rescaling = as_bytes(self.centers), rescaling_of(self.centers)
        self._of_thread = threading.local()
        packed = QuantizedCenters(self._encoder(), len(centers))
        packed.slots[: len(centers)] = np.arange(len(centers))
        packed.load(self.centers)
        self._panels, self._error_bounds = packed.panels, packed.error_bounds

    def __reduce__(self) -> tuple[Any, ...]:
        """The layout depends on the CPU, so another process makes its own."""
        return CenterIndex, (self.centers, self.n_threads)

    def search(self, X: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The float64 distances to each row's `n` nearest centres, and their numbers. `X` is as in `DenseRows`."""
        n_rows, d = X.shape
        step = BLOCK * self.n_threads * (1 + _PIECE_CELLS // (BLOCK * self.n_threads * (d + 4 * n + 32)))
        if n_rows <= step:
            distances, labels = np.empty((n_rows, n)), np.empty((n_rows, n), np.int32)
            self._search_piece(X, distances, labels)
            return distances, labels
        distances, labels = per_row((n_rows, n), np.float64), per_row((n_rows, n), np.int32)
        for first in range(0, n_rows, step):
            piece = slice(first, first + step)
            self._search_piece(X[piece], distances[piece], labels[piece])
        return distances, labels

    def _search_piece(self, X: np.ndarray, distances: np.ndarray, labels: np.ndarray) -> None:
        (n_rows, n), (k, d) = labels.shape, self.centers.shape
        if X.itemsize < self.centers.itemsize:  # The rescaling's origin may not fit the rows' type.
            X = X.astype(np.float64)
        codes, lists, n_measured = _NO_CODES, _NO_LISTS, k
        if n_rows * k * (d + 16) > _MOST_DIRECT_WORK and n + _SPARE < k:
            encoder = self._encoder()
            codes = encoder.encode(X, 0, n_rows, encoder.blank(n_rows))
            lists, n_measured = self._shortlists(codes, n + _SPARE), n + 1
        scratch = np.empty((self.n_threads, d + 16))  # With a gap, so that threads share no cache line.
        if run_shared(
            settle, -(-n_rows // TILE), TILE * (30 + n_measured * (10 + d / 6)), self.n_threads, as_bytes(X),
            self._cells, k, codes, lists, self._error_bounds, self._rescaling.scale, scratch, distances, labels,
        ):  # fmt: skip
            refuse_unusable(X)

    def _shortlists(self, codes: Quantized, length: int) -> Shortlists:
        n_rows, (k, d) = len(codes.words), self.centers.shape
        n_blocks = -(-n_rows // BLOCK)
        cost = (n_rows + 1) * k * (d + 16) / 80  # Reading the panels costs about as much as one more row.
        n_parts = min(-(-team_size(cost, self.n_threads) // n_blocks), -(-k // PANEL))
        shape = n_rows * n_parts, 1 + length + -length % LANES
        lists = Shortlists(np.empty(shape, np.float32), np.empty(shape, np.int32), length, n_parts)
        n_items = n_blocks * n_parts
        run_shared(shortlist, n_items, cost / n_items, self.n_threads, codes, n_rows, self._panels, lists)
        return lists

    def _encoder(self) -> QuantizedRows:
        """Each calling thread has its own, since it holds scratch space."""
        try:
            return self._of_thread.encoder
        except AttributeError:
            encoder = self._of_thread.encoder = QuantizedRows(self.centers, self._rescaling, self.n_threads, keep=False)
            encoder.widen()  # Bytes are too coarse to tell a row's nth centre from the next few.
            return encoder
