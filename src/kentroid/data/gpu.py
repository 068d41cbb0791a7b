"""Rows for a GPU: a tensor that is there already, host rows that fit, or blocks of host rows that take turns."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from kentroid.data.arrays import checked_table, checked_weights, dense_rows, float_type
from kentroid.data.block import Block
from kentroid.data.devices import as_gpu_tensor, on_gpu
from kentroid.data.placement import Split, T, Wrap
from kentroid.rows.gpu.dense import GpuRows
from kentroid.rows.gpu.device import as_tensor, download
from kentroid.rows.gpu.sphere import unit_rows
from kentroid.rows.protocol import ClusterStats, Rows
from kentroid.rows.sphere import without_zero_rows

MOST_ROWS = 2_000_000_000  # Kernels number rows in int32.
_LARGEST_BLOCK = 1 << 31
_SURELY_FITS = 1 << 26
_STAGED_CELLS = 1 << 23
_CENTER_COPIES = 5  # The float64 tables of the centres' size that an open block keeps.


def open_gpu(X: Any, weights: Any, device: torch.device, n_threads: int, spherical: bool, limit: int | None) -> Rows:
    """Host rows are streamed if they need more of the GPU's memory than `limit`, by default what is free."""
    wrap = partial(_from_host, device=device, spherical=spherical)
    if on_gpu(X):
        X = _checked_tensor(as_gpu_tensor(X)).to(device)
        return _shard(X, checked_weights(weights, len(X)), n_threads, spherical, to_host=False)
    X = checked_table(X)
    weights, row_bytes = checked_weights(weights, len(X)), _row_bytes(X, spherical)
    if limit is not None or len(X) * row_bytes > _SURELY_FITS:
        limit = limit or _free_memory(device)
        if len(X) * row_bytes > limit * 3 / 4 or len(X) > MOST_ROWS:
            return GpuStream(X, weights, n_threads, wrap, spherical, limit)
    return wrap(X, weights, n_threads)


class GpuStream(Split):
    """As many blocks as fit in half of the limit stay on the GPU. The others are sent again on each pass."""

    def __init__(
        self, X: np.ndarray, weights: np.ndarray | None, n_threads: int, wrap: Wrap, spherical: bool, limit: int
    ) -> None:
        length = max(1, min(limit // 4, _LARGEST_BLOCK) // _row_bytes(X, spherical))
        spans = [slice(first, min(first + length, len(X))) for first in range(0, len(X), length)]
        blocks = [
            Block(s.start, s.stop - s.start, partial(wrap, X[s], None if weights is None else weights[s], n_threads))
            for s in spans
        ]
        super().__init__(blocks, X.shape[1], float_type(X.dtype), n_threads, wrap)
        self.spherical, self._limit, self._block_bytes = spherical, limit, length * _row_bytes(X, spherical)
        self._n_open = 0

    def assign(self, centers: np.ndarray) -> ClusterStats:
        self._n_open = self._limit // 2 // (self._block_bytes + _CENTER_COPIES * centers.nbytes)
        return super().assign(centers)

    def visit(self, question: Callable[[Block], T]) -> Iterator[T]:
        for index, block in enumerate(self.blocks):
            answer = question(block)
            if index >= self._n_open:
                block.close()
            yield answer


def _row_bytes(X: np.ndarray, spherical: bool) -> int:
    """A row, its code, its copy at length 1, and the per-row arrays of a fit and of seeding."""
    d, size = X.shape[1], float_type(X.dtype).itemsize
    return d * size * (1 + spherical) + 2 * (d + 64) + 96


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
    X: np.ndarray, weights: np.ndarray | None, n_threads: int, *, device: torch.device, spherical: bool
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
    return _shard(rows, weights, n_threads, spherical, to_host=True)


def _shard(X: torch.Tensor, weights: np.ndarray | None, n_threads: int, spherical: bool, *, to_host: bool) -> GpuRows:
    if spherical:
        X, directed = unit_rows(X)
        weights = without_zero_rows(weights, download(directed))
    shard = GpuRows(X, weights, n_threads, to_host=to_host, spherical=spherical)
    shard.prepare()
    return shard
