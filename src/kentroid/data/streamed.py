"""Rows that are visited block by block, within a memory limit.

Blocks stay open between passes, with their codes and bounds in scratch files, as long as the page cache can hold it
all. Past that, reading the state back would cost more than it saves, so blocks are opened afresh on each pass.
"""

import mmap
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from kentroid.data.arrays import MOST_ROWS, checked_weights, float_type, needs_copy
from kentroid.data.block import Block, Turn
from kentroid.data.memory import available_memory
from kentroid.data.placement import ByRow, Layout, Split, T
from kentroid.data.store import Store, free_disk
from kentroid.rows.protocol import ClusterStats

_AMPLE = 10**9  # Blocks stop growing at this limit, so that results do not follow the memory that happens to be free.
_SURELY_FITS = 1 << 27  # Asking the system takes half a millisecond, which smaller jobs would notice.


def state_bytes(X: np.ndarray, copied: bool = False) -> int:
    """The most that a fit needs for each row beyond `X` itself: converted copies, codes, bounds and labels."""
    row = X.shape[1] * float_type(X.dtype).itemsize
    copies = row * needs_copy(X) + (row + 32) * copied
    codes_and_bounds = row // 2 if X.shape[1] >= 128 else row * 5 // 4 + 32
    return copies + codes_and_bounds + 16


def is_mapped(array: Any) -> bool:
    return isinstance(array, mmap.mmap) or (isinstance(array, np.ndarray) and is_mapped(array.base))


def fits_in_memory(X: np.ndarray, limit: int | None, copied: bool) -> bool:
    """A mapped file counts too, since one that the page cache cannot hold is best read ahead, block by block."""
    need = len(X) * state_bytes(X, copied) + X.nbytes * is_mapped(X)
    if limit is None and need < _SURELY_FITS:
        return True
    return len(X) <= MOST_ROWS and need <= (limit or available_memory()) * 2 / 3


class Streamed(Split):
    """Of the limit, a quarter goes to the blocks at hand, an eighth to rows' state, a third to open blocks' centres."""

    def __init__(self, X: np.ndarray, weights: Any, layout: Layout, limit: int | None, answer_bytes: int = 0) -> None:
        self._X, self._mapped, n_threads = X, is_mapped(X), layout.n_threads
        self.memory_limit = limit or available_memory()
        self._state_bytes = state_bytes(X, layout.objective.changes_rows)
        self._store, self._n_open, self._assigning = Store(self.memory_limit // 8), 0, False
        with self._store.holding_rows():
            weights = checked_weights(weights, len(X))
        length = _block_length(X, self._state_bytes + answer_bytes, self.memory_limit)
        # With two blocks under way, one computes while the other waits for the system.
        self._n_lanes = min(2, n_threads, -(-len(X) // length))
        blocks = []
        for first in range(0, len(X), length):
            rows, own = X[first : first + length], None if weights is None else weights[first : first + length]
            blocks.append(Block(first, len(rows), partial(layout.wrap, rows, own, -(-n_threads // self._n_lanes))))
        super().__init__(blocks, layout)
        if not layout.objective.changes_rows:
            self._total_weight = float(len(X) if weights is None else weights.sum())

    def assign_blocks(self, turn: Turn) -> ClusterStats:
        if turn.previous is None:  # The number of centres is new.
            self._n_open = self._affordable_blocks(turn.centers.nbytes)
        self._assigning = True
        try:
            return super().assign_blocks(turn)
        finally:
            self._assigning = False

    def transform(self, centers: np.ndarray) -> np.ndarray:
        answer_bytes = 2 * len(centers) * self.dtype.itemsize
        shorter = Streamed(self._X, None, self.layout, self.memory_limit, answer_bytes)
        return Split.transform(shorter, centers)

    def visit(self, question: Callable[[Block], T]) -> Iterator[T]:
        lanes, reader = ThreadPoolExecutor(self._n_lanes, "kentroid-block"), ThreadPoolExecutor(1, "kentroid-read")
        answers: deque[Future[T]] = deque()
        try:
            for index, block in enumerate(self.blocks):
                answers.append(lanes.submit(self._visit, question, block, index < self._n_open))
                if self._mapped and not block.is_open and index >= self._n_lanes:
                    reader.submit(_read, self._X[block.first : block.first + block.n_rows])
                if len(answers) > self._n_lanes:
                    yield answers.popleft().result()
            while answers:
                yield answers.popleft().result()
        finally:
            for pool in (lanes, reader):
                pool.shutdown(cancel_futures=True)

    def _visit(self, question: Callable[[Block], T], block: Block, may_stay: bool) -> T:
        stays = may_stay and (self._assigning or block.is_open)
        with self._store.holding_rows(stays and self._assigning):
            answer = question(block)
        if not stays:
            with self._store.holding_rows():
                block.close()
        return answer

    def by_row(self, question: ByRow) -> list[np.ndarray]:
        with self._store.holding_rows():
            return super().by_row(question)

    def _affordable_blocks(self, center_bytes: int) -> int:
        block_state, n_open = self.blocks[0].n_rows * self._state_bytes, sum(b.is_open for b in self.blocks)
        cache = available_memory() - self._X.nbytes * self._mapped
        room = min(cache * 0.9, free_disk() / 2 + n_open * block_state)
        return int(min(max(room, self.memory_limit / 8) / block_state, self.memory_limit / 3 / center_bytes))


def _block_length(X: np.ndarray, private_bytes: int, limit: int) -> int:
    limit = min(limit, _AMPLE)
    return max(1, min(limit // 8 // private_bytes, limit // 5 // (private_bytes + X.shape[1] * X.itemsize)))


def _read(rows: np.ndarray) -> None:
    """Touch every page, so that the system reads the block while those before it are worked on."""
    steps = [max(1, mmap.PAGESIZE // max(1, abs(stride))) for stride in rows.strides]
    rows[:: steps[0], :: steps[1]].max()
