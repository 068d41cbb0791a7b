"""Sorts rows with few features in space."""

import numpy as np

from kentroid.kernels.copying import STRETCH, gather_rows
from kentroid.kernels.exact import as_bytes
from kentroid.kernels.grid import find_cells, place_rows
from kentroid.kernels.lanes import Rescaling
from kentroid.kernels.team import run_shared
from kentroid.kernels.threads import run_tasks, threads_worth
from kentroid.rows.buffers import per_row
from kentroid.rows.rescaling import refuse_unusable, spread_sample

_LONGEST_PART = 1 << 23  # Ctrl-C waits for one.


def sort_in_space(X: np.ndarray, rescaling: Rescaling, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    """An order in which near rows are mostly together, and `X[order]`. Neither depends on the thread count."""
    n, rows, (low, span, splits) = len(X), as_bytes(X), _grid(X, rescaling)
    threads = threads_worth(n, n_threads)
    parts = threads * -(-n // (threads * _LONGEST_PART))
    edges = [n * part // parts for part in range(parts + 1)]
    cells, order = np.empty(n, np.int32), per_row(n, np.int32)
    counts = np.zeros((parts, 1 << len(splits)), np.int32)
    run_tasks(
        lambda p: find_cells(rows, rescaling, low, span, splits, *edges[p : p + 2], cells, counts[p]), parts, threads
    )
    sizes = counts.sum(axis=0, dtype=np.int32)
    free = np.cumsum(sizes, dtype=np.int32) - sizes
    for count in counts:  # Each part's rows of a cell follow the earlier parts'.
        count[:], free = free, free + count
    run_tasks(lambda p: place_rows(cells, *edges[p : p + 2], counts[p], order), parts, threads)
    ordered = per_row(X.shape, X.dtype)
    run_shared(gather_rows, -(-n // STRETCH), 2 * STRETCH, n_threads, rows, order, as_bytes(ordered))
    return order, ordered


def _grid(X: np.ndarray, rescaling: Rescaling) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A box around most rows, and the features to halve it along, each time the longest side."""
    sample = np.sort(spread_sample(X, 512), axis=0)
    refuse_unusable(sample)
    margin = len(sample) // 200
    low, high = ((sample[[margin, -1 - margin]] - rescaling.origin) * rescaling.scale).clip(-1e30, 1e30)
    span = np.maximum(high - low, 1e-30)
    sides, splits = span.tolist(), []
    for _ in range(min(16, max(1, len(X).bit_length() - 4))):
        splits.append(sides.index(max(sides)))
        sides[splits[-1]] /= 2
    return low.astype(np.float32), span.astype(np.float32), np.array(splits, np.int32)
