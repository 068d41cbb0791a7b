"""The one place that looks at what kind of input a user gave."""

import math
from functools import partial
from typing import Any

import numpy as np

from kentroid.data.arrays import checked_table, checked_weights, dense_rows
from kentroid.data.devices import chosen_gpu, off_gpu
from kentroid.data.memory import parse_size
from kentroid.data.streamed import Streamed, fits_in_memory
from kentroid.kernels.threads import usable_threads
from kentroid.rows.dense import DenseRows
from kentroid.rows.protocol import MemoryRows, Rows
from kentroid.rows.sphere import unit_rows, without_zero_rows

METRICS = ("euclidean", "cosine")


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask.")


def open_rows(
    X: Any,
    weights: Any = None,
    *,
    metric: str = "euclidean",
    n_threads: int | None = None,
    memory_limit: float | str | None = math.inf,
    device: Any = None,
) -> Rows:
    """Wrap rows and optional weights for the algorithms. Neither is ever changed.

    Rows that need more than `memory_limit` are streamed. None stands for the memory that is available.
    Without a `device`, rows on a GPU are clustered there and all others on the CPU.
    """
    if metric not in METRICS:
        raise ValueError(f"The metric must be 'euclidean' or 'cosine', got {metric!r}.")
    threads = usable_threads(n_threads)
    if gpu := chosen_gpu(device, X):
        if hasattr(X, "tocsr") or is_dask(X):
            raise ValueError("The GPU takes dense rows on one machine, not sparse or Dask data. Leave the device out.")
        from kentroid.data.gpu import open_gpu

        limit = None if memory_limit is None or memory_limit == math.inf else parse_size(memory_limit)
        return open_gpu(X, weights, gpu, threads, metric == "cosine", limit)
    if hasattr(X, "tocsr"):
        from kentroid.data.sparse import open_sparse

        return open_sparse(X, weights, threads, spherical=metric == "cosine")
    if memory_limit != math.inf:
        limit, spherical = None if memory_limit is None else parse_size(memory_limit), metric == "cosine"
        wrap = partial(open_block, spherical=spherical)
        if is_dask(X):
            from kentroid.data.lazy import LazyRows

            here = partial(open_rows, metric=metric, n_threads=threads, memory_limit=limit)
            return LazyRows(X, off_gpu(weights), threads, wrap, spherical, here)
        X = checked_table(X)
        if not fits_in_memory(X, limit, spherical):
            return Streamed(X, weights, threads, wrap, spherical, limit)
    X = dense_rows(X, threads)
    return host_shard(X, checked_weights(weights, len(X)), threads, spherical=metric == "cosine")


def open_block(X: Any, weights: np.ndarray | None, n_threads: int, *, spherical: bool) -> MemoryRows:
    return host_shard(dense_rows(X, n_threads), weights, n_threads, spherical=spherical)


def host_shard(X: Any, weights: np.ndarray | None, n_threads: int, *, spherical: bool = False) -> MemoryRows:
    """Checked rows and weights as a shard. A placement opens each of its blocks here too, so cosine works there."""
    if spherical:
        X, lengths = unit_rows(X, n_threads)
        weights = without_zero_rows(weights, lengths)
    shard = DenseRows(X, weights, n_threads)
    shard.spherical = spherical
    return shard
