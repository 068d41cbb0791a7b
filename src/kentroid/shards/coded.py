"""Integer copies of dense rows and centres, within a memory budget."""

import math
from collections.abc import Iterator

import numpy as np

from kentroid.kernels.codes import UNKNOWN, Codes, encode
from kentroid.kernels.exact import as_rows
from kentroid.kernels.lanes import Frame
from kentroid.kernels.target import BYTE_DOT
from kentroid.kernels.threads import run_ranges
from kentroid.kernels.tile import PANEL, Panels, Slack, fill_panels
from kentroid.shards.buffers import aligned_zeros, per_row
from kentroid.shards.frame import refuse_unusable

_BYTE_FEATURES = range(64, 16_000)  # Below, products are not what takes the time. Above, bytes round too coarsely.
_ROW_STATE = 40  # Bytes a row for measures, labels and the like.
_CACHED_BYTES = 384_000
_FREE_BYTES = 1 << 20  # A copy this small needs no budget.


class CodedRows:
    """Rows start as bytes where the CPU has a fast product for them, and are widened if that proves too coarse."""

    def __init__(self, X: np.ndarray, frame: Frame, n_threads: int, *, keep: bool) -> None:
        self.X, self.rows, self.frame, self.n_threads, self._keep = X, as_rows(X), frame, n_threads, keep
        n, d = X.shape
        row_bytes = d * X.itemsize
        self._budget = max((row_bytes / 2 if d >= 128 else row_bytes * 1.25 + 32) - _ROW_STATE, _FREE_BYTES / n)
        self.bytewise = BYTE_DOT and d in _BYTE_FEATURES
        # What the caller may keep for each row. From 128 features up, 16-bit rows do not all fit beside it.
        self.spare_bytes = max(4, int(self._budget - (d if d >= 128 else 2 * d)))
        self.block = 1 << int(math.log2(min(1024, max(256, _CACHED_BYTES / d))))
        self._stored: Codes | None = None

    @property
    def depth(self) -> int:
        return -(-self.X.shape[1] // (4 if self.bytewise else 2))

    def widen(self) -> None:
        self.bytewise, self._stored = False, None

    def store(self, reserved_bytes: int) -> None:
        """Keep the codes of as many rows as fit beside `reserved_bytes` a row. The others are coded on each use."""
        if self._stored is None:
            n, share = len(self.X), (self._budget - reserved_bytes) / (4 * self.depth)
            count = 0 if not self._keep else n if share >= 1 or self.X.shape[1] < 128 else int(n * share) // 1024 * 1024
            words, measures = per_row((count, self.depth), np.int32), per_row((3, count + 64), np.float32, np.zeros)
            self._stored = self._encode_all(self.X, Codes(words, measures, self.bytewise))[0]

    def pieces(self, start: int, stop: int) -> Iterator[tuple[int, int, Codes, int]]:
        """Cover the rows with (start, stop, codes, position of the first row among the codes)."""
        assert self._stored is not None
        stored = len(self._stored.words)
        if start < stored:
            yield start, min(stop, stored), self._stored, start
        if stop > stored:
            length = self.block * max(1, _CACHED_BYTES // (self.block * (4 * self.depth + 12)))
            codes = self._blank(min(length, stop - max(start, stored)))
            for first in range(max(start, stored), stop, length):
                last = min(first + length, stop)
                self._encode(self.X, first, 0, last - first, codes)
                yield first, last, codes, 0

    def pack(self, centers: np.ndarray, slots: np.ndarray, slot_bits: int = 0) -> tuple[Panels, Slack]:
        """Code the centres and put centre `slots[s]` in slot s."""
        codes, fitted = self._encode_all(centers, self._blank(len(centers)))
        words = aligned_zeros((len(slots) // PANEL, self.depth * PANEL), np.int32)
        panels = Panels(words, np.empty((2, len(slots)), np.float32), np.zeros(len(slots), np.int32), slots)
        errors = run_ranges(lambda a, b: fill_panels(codes, panels, a, b), len(words), words.shape[1], self.n_threads)
        worst, relative = map(max, zip(*errors, strict=True))
        rounding = (self.X.shape[1] / 16 + 16) * 2.0**-24
        return panels, Slack(worst, relative * 1.01, 2.0**-48 if fitted else UNKNOWN, rounding, 2.0 ** (slot_bits - 23))

    def _blank(self, count: int) -> Codes:
        return Codes(np.empty((count, self.depth), np.int32), np.zeros((3, count + 64), np.float32), self.bytewise)

    def _encode_all(self, X: np.ndarray, codes: Codes) -> tuple[Codes, bool]:
        count, cost = len(codes.words), 10 + X.shape[1] / 3
        return codes, all(run_ranges(lambda a, b: self._encode(X, a, a, b, codes), count, cost, self.n_threads))

    def _encode(self, X: np.ndarray, first: int, start: int, stop: int, codes: Codes) -> bool:
        rows = self.rows if X is self.X else as_rows(X)
        fitted = encode(rows, self.frame, first, start, stop, codes, np.empty(X.shape[1] + 16, np.float32))
        if not fitted:
            refuse_unusable(X[first : first + stop - start])
        return fitted
