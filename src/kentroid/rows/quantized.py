"""Integer copies of dense rows and centres, within a memory budget."""

from collections.abc import Iterator

import numpy as np

from kentroid.kernels.error_bounds import measure_error_bounds
from kentroid.kernels.exact import as_bytes
from kentroid.kernels.lanes import Rescaling
from kentroid.kernels.quantized import BATCH, WIDTH, Quantized, encode
from kentroid.kernels.target import BYTE_DOT
from kentroid.kernels.team import run_shared
from kentroid.kernels.tile import PANEL, Panels, fill_panels
from kentroid.rows.buffers import aligned_zeros, per_row
from kentroid.rows.rescaling import refuse_unusable

_BYTE_FEATURES = range(96, 16_000)  # Below, products are not what takes the time. Above, bytes round too coarsely.
_ROW_STATE = 40  # Bytes a row for measures, labels and the like.
_FREE_BYTES = 1 << 22  # A copy this small needs no budget.
_PIECE_BYTES = 1 << 20  # For each thread, when rows are quantized on each use.
ROUND_ROWS = 1024  # Pieces start at multiples of this.


class QuantizedRows:
    """Rows start as bytes where the CPU has a fast product for them, and are widened if that proves too coarse."""

    def __init__(self, X: np.ndarray, rescaling: Rescaling, n_threads: int, *, keep: bool) -> None:
        self.X, self.rows, self.rescaling, self.n_threads, self._keep = X, as_bytes(X), rescaling, n_threads, keep
        n, d = X.shape
        row_bytes = d * X.itemsize
        self._budget = max((row_bytes / 2 if d >= 128 else row_bytes * 1.25 + 32) - _ROW_STATE, _FREE_BYTES / n)
        self.bytewise = BYTE_DOT and d in _BYTE_FEATURES
        self.depth = -(-d // (4 if self.bytewise else 2))
        # What the caller may keep for each row. From 128 features up, 16-bit rows need not all fit beside it.
        self.spare_bytes = max(4, int(self._budget - (d if d >= 128 else 2 * d)))
        self._origin = aligned_zeros((d + -d % WIDTH,), np.float32)
        if not self.rows.double:
            self._origin[:d] = rescaling.origin
        self._scratch = aligned_zeros((n_threads, BATCH * len(self._origin)), np.float32)
        self._stored: Quantized | None = None

    def widen(self) -> None:
        self.bytewise, self.depth, self._stored = False, -(-self.X.shape[1] // 2), None

    def pieces(self, reserved_bytes: int, multiple: int = ROUND_ROWS) -> Iterator[tuple[int, int, Quantized]]:
        """Cover the rows with (first row, row count, codes), each starting at a multiple of `multiple`.

        Codes are kept for as many rows as fit beside `reserved_bytes` a row. The others are quantized on each use.
        """
        n, d = self.X.shape
        length = multiple * self.n_threads * max(1, _PIECE_BYTES // (multiple * (4 * self.depth + 32)))
        if self._stored is None:
            share = 0 if not self._keep else 1 if d < 128 else (self._budget - reserved_bytes) / (4 * self.depth)
            count = n if share >= 1 else max(0, int(n * share) - length) // ROUND_ROWS * ROUND_ROWS
            words, measures = per_row((count, self.depth), np.int32), per_row((4, count + 64), np.float32, np.zeros)
            self._stored = self.encode(self.X, 0, count, Quantized(words, measures, self.bytewise))
        stored = len(self._stored.words)
        if stored := stored if stored == n else stored // multiple * multiple:
            yield 0, stored, self._stored
        if stored < n:
            codes = self.blank(min(length, n - stored))
            for first in range(stored, n, length):
                count = min(length, n - first)
                yield first, count, self.encode(self.X, first, count, codes)

    def blank(self, count: int) -> Quantized:
        return Quantized(np.empty((count, self.depth), np.int32), np.zeros((4, count + 64), np.float32), self.bytewise)

    def encode(self, X: np.ndarray, first: int, count: int, codes: Quantized) -> Quantized:
        if run_shared(
            encode, -(-count // BATCH), BATCH * (6 + X.shape[1] / 8), self.n_threads,
            self.rows if X is self.X else as_bytes(X), first, count, self.rescaling, self._origin, codes, self._scratch,
        ):  # fmt: skip
            refuse_unusable(X[first : first + count])
        return codes


class QuantizedCenters:
    """Up to `k` centres in panels, in the rows' precision. Centre `slots[s]` goes to slot s."""

    def __init__(self, rows: QuantizedRows, k: int, slot_bits: int = 0) -> None:
        self._rows, self._k, self._slot_bits = rows, k, slot_bits
        self.slots = np.full(k + -k % PANEL, -1, np.int32)
        self.error_bounds = np.empty(6, np.float32)
        self._allocate()

    def _allocate(self) -> None:
        size, self._codes = len(self.slots), self._rows.blank(self._k)
        words = aligned_zeros((size // PANEL, self._rows.depth * PANEL), np.int32)
        self.panels = Panels(words, np.empty((2, size), np.float32), np.empty(size, np.int32), self.slots)

    def load(self, centers: np.ndarray) -> None:
        rows = self._rows
        if self._codes.bytewise != rows.bytewise:
            self._allocate()
        codes = rows.encode(centers, 0, len(centers), self._codes)
        run_shared(fill_panels, len(self.slots) // PANEL, rows.depth * PANEL / 2, rows.n_threads, codes, self.panels)
        measure_error_bounds(codes, len(centers), centers.shape[1], self._slot_bits, self.error_bounds)
