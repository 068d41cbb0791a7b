"""Labels for dense rows with few features or few clusters."""

import numpy as np

from kentroid.kernels.exact import as_rows
from kentroid.kernels.grid import find_cells, place_rows, unsort
from kentroid.kernels.lanes import BLOCK, CENTER_LANES, Frame, assign_blocks, fill_blocks, fill_columns
from kentroid.kernels.threads import run_ranges, run_tasks, threads_worth
from kentroid.shards.buffers import NO_ORDER, aligned_zeros, per_row, relabel
from kentroid.shards.frame import refuse_unusable, spread_sample

_NO_BOXES = np.empty((0, 0), np.float32)
_CACHED_CELLS = 1 << 16  # A temporary copy of this many values stays in the cache.


def row_cost(d: int, k: int) -> float:
    """Rough nanoseconds to compare one row with all centres."""
    return 0.3 + d * 0.1 + k * (d + 2.5) / 110


class NarrowAssigner:
    """Holds the rows as float32 blocks, sorted in space if `sort`. Without `keep` it converts them on each use."""

    def __init__(self, X: np.ndarray, frame: Frame, n_threads: int, *, sort: bool, keep: bool) -> None:
        self._X, self._rows, self._frame, self._n_threads = X, as_rows(X), frame, n_threads
        n, d = X.shape
        self.order = self._spatial_order() if sort else NO_ORDER
        self.labels = per_row(n, np.int32)  # In `order`.
        self._blocks: np.ndarray | None = None
        self._boxes = per_row((-(-n // BLOCK), 2 * d), np.float32) if sort else _NO_BOXES
        if keep:
            self._blocks = blocks = per_row((-(-n // BLOCK), d * BLOCK), np.float32, aligned_zeros)

            def fill(start: int, stop: int) -> None:
                self._fill(self.order, start, stop, blocks[start // BLOCK :], self._boxes[start // BLOCK :])

            run_ranges(fill, n, 1 + d + 3 * sort, n_threads, BLOCK)

    def update(self, centers: np.ndarray) -> None:
        (k, d), blocks = centers.shape, self._blocks
        columns = np.full((d, k + -k % CENTER_LANES), np.inf, np.float32)
        fill_columns(centers, self._frame, columns)

        def assign(start: int, stop: int) -> None:
            boxes, scratch = self._boxes[start // BLOCK :], np.empty(2 * columns.shape[1], np.float32)
            values = self._fill(self.order, start, stop, None, boxes) if blocks is None else blocks[start // BLOCK :]
            assign_blocks(
                self._rows, self.order, start, values, boxes, centers, columns, scratch, self.labels[start:stop]
            )

        cost = row_cost(d, min(k, d * d + k // 16) if len(self.order) else k)
        if blocks is None:
            run_ranges(assign, len(self.labels), cost + d, self._n_threads, BLOCK, _CACHED_CELLS * 2 // d)
        else:
            run_ranges(assign, len(self.labels), cost, self._n_threads, BLOCK)

    def renumber(self, order: np.ndarray) -> None:
        relabel(self.labels, np.argsort(order), self._n_threads)

    def labels_by_row(self) -> np.ndarray:
        if not len(self.order):
            return self.labels
        out = np.empty_like(self.labels)
        run_ranges(lambda start, stop: unsort(self.labels, self.order, start, stop, out), len(out), 1, self._n_threads)
        return out

    def _fill(
        self, order: np.ndarray, start: int, stop: int, blocks: np.ndarray | None, boxes: np.ndarray
    ) -> np.ndarray:
        if blocks is None:
            blocks = aligned_zeros((-(-(stop - start) // BLOCK), self._X.shape[1] * BLOCK), np.float32)
        if not fill_blocks(self._rows, self._frame, order, start, stop, blocks, boxes):
            refuse_unusable(self._X[order[start:stop]] if len(order) else self._X[start:stop])
        return blocks

    def _spatial_order(self) -> np.ndarray:
        n, d = self._X.shape
        low, span, splits = self._grid()
        parts = threads_worth(n * 3, self._n_threads)
        cells, order = np.empty(n, np.int32), per_row(n, np.int32)
        counts = np.zeros((parts, 1 << len(splits)), np.int32)
        step = _CACHED_CELLS // d

        def count(part: int) -> None:
            end = n * (part + 1) // parts
            for start in range(n * part // parts, end, step):
                stop = min(start + step, end)
                blocks = self._fill(NO_ORDER, start, stop, None, _NO_BOXES)
                find_cells(blocks, low, span, splits, cells[start:stop], counts[part])

        run_tasks(count, parts, parts)
        sizes = counts.sum(axis=0, dtype=np.int32)
        positions = np.cumsum(counts, axis=0, dtype=np.int32) - counts + (np.cumsum(sizes, dtype=np.int32) - sizes)
        run_tasks(lambda p: place_rows(cells, n * p // parts, n * (p + 1) // parts, positions[p], order), parts, parts)
        return order

    def _grid(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A box around most rows, and the features to halve it along, each time the longest side."""
        sample = np.sort(spread_sample(self._X, 512), axis=0)
        margin = len(sample) // 200
        refuse_unusable(sample)
        low, high = np.clip((sample[[margin, -1 - margin]] - self._frame.origin) * self._frame.scale, -1e30, 1e30)
        span = np.maximum(high - low, 1e-30)
        sides, splits = span.tolist(), []
        for _ in range(min(16, max(1, len(self._X).bit_length() - 3))):
            splits.append(sides.index(max(sides)))
            sides[splits[-1]] /= 2
        return low.astype(np.float32), span.astype(np.float32), np.array(splits, np.int32)
