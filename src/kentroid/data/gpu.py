"""Rows for a GPU: a tensor that is there already, host rows that fit, or blocks of host rows that take turns."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import numpy as np
import torch

from kentroid.data.arrays import checked_table, checked_weights, dense_rows, float_type
from kentroid.data.block import Block, Turn
from kentroid.data.devices import as_gpu_tensor, on_gpu
from kentroid.data.placement import Layout, Split, T
from kentroid.rows.gpu.dense import GpuRows
from kentroid.rows.gpu.device import as_tensor
from kentroid.rows.objective import Objective
from kentroid.rows.protocol import ClusterStats, Rows

MOST_ROWS = 2_000_000_000  # Kernels number rows in int32.
_LARGEST_BLOCK = 1 << 31
_SURELY_FITS = 1 << 26
_STAGED_CELLS = 1 << 23
_CENTER_COPIES = 5  # The float64 tables of the centres' size that an open block keeps.


def open_gpu(
    X: Any, weights: Any, device: torch.device, n_threads: int, objective: Objective, limit: int | None
) -> Rows:
    """Host rows are streamed if they need more of the GPU's memory than `limit`, by default what is free."""
    if on_gpu(X):
        X = _checked_tensor(as_gpu_tensor(X)).to(device)
        return _prepared(GpuRows(X, checked_weights(weights, len(X)), n_threads, to_host=False), objective)
    X, wrap = checked_table(X), partial(_from_host, device=device, objective=objective)
    weights, row_bytes = checked_weights(weights, len(X)), _row_bytes(X, objective)
    if limit is not None or len(X) * row_bytes > _SURELY_FITS:
        limit = limit or _free_memory(device)
        if len(X) * row_bytes > limit * 3 / 4 or len(X) > MOST_ROWS:
            return GpuStream(X, weights, Layout(X.shape[1], float_type(X.dtype), n_threads, objective, wrap), limit)
    return wrap(X, weights, n_threads)


class GpuStream(Split):
    """As many blocks as fit in half of the limit stay on the GPU. The others are sent again on each pass."""

    def __init__(self, X: np.ndarray, weights: np.ndarray | None, layout: Layout, limit: int) -> None:
        row_bytes = _row_bytes(X, layout.objective)
        length = max(1, min(limit // 4, _LARGEST_BLOCK) // row_bytes)
        blocks = []
        for first in range(0, len(X), length):
            rows, own = X[first : first + length], None if weights is None else weights[first : first + length]
            blocks.append(Block(first, len(rows), partial(layout.wrap, rows, own, layout.n_threads)))
        super().__init__(blocks, layout)
        self._limit, self._block_bytes, self._n_open = limit, length * row_bytes, 0

    def assign_blocks(self, turn: Turn) -> ClusterStats:
        self._n_open = self._limit // 2 // (self._block_bytes + _CENTER_COPIES * turn.centers.nbytes)
        return super().assign_blocks(turn)

    def visit(self, question: Callable[[Block], T]) -> Iterator[T]:
        for index, block in enumerate(self.blocks):
            answer = question(block)
            if index >= self._n_open:
                block.close()
            yield answer


def _row_bytes(X: np.ndarray, objective: Objective) -> int:
    """A row, its code, its copy at length 1, and the per-row arrays of a fit and of seeding."""
    d, size = X.shape[1], float_type(X.dtype).itemsize
    return d * size * (1 + objective.changes_rows) + 2 * (d + 64) + 96


def _free_memory(device: torch.device) -> int:
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused


def _checked_tensor(X: torch.Tensor) -> torch.Tensor:
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"Expected a table with at least one row and one column, got shape {tuple(X.shape)}.")
    if X.is_complex():
        raise ValueError(f"Expected real numbers, got values of type {X.dtype}.")
    if len(X) > MOST_ROWS:
        raise ValueError(f"A tensor on the GPU can have {MOST_ROWS:,} rows at most, got {len(X):,}.")
    if X.dtype not in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        X = X.float() if X.is_floating_point() else X.double()
    return X.contiguous()


def _from_host(
    X: np.ndarray, weights: np.ndarray | None, n_threads: int, *, device: torch.device, objective: Objective
) -> GpuRows:
    half, step = X.dtype == np.float16, _STAGED_CELLS // X.shape[1] + 1
    rows = torch.empty(
        X.shape, dtype=torch.float16 if half else getattr(torch, float_type(X.dtype).name), device=device
    )
    for first in range(0, len(X), step):
        part = X[first : first + step]
        staged = as_tensor(np.ascontiguousarray(part) if half else dense_rows(part, n_threads))
        # From pinned memory, one part travels while the next is prepared.
        rows[first : first + step].copy_(staged.pin_memory() if rows.is_cuda else staged, non_blocking=True)
    return _prepared(GpuRows(rows, weights, n_threads, to_host=True), objective)


def _prepared(rows: GpuRows, objective: Objective) -> GpuRows:
    rows = cast(GpuRows, objective.prepare(rows))
    rows.prepare()
    return rows
