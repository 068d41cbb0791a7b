"""The one place that looks at what kind of input a user gave."""

import math
from functools import partial
from typing import Any

import numpy as np

from kentroid.data.arrays import checked_table, checked_weights, dense_rows, float_type, needs_copy
from kentroid.data.devices import chosen_gpu, off_gpu
from kentroid.data.memory import parse_size
from kentroid.data.placement import Layout
from kentroid.data.streamed import Streamed, fits_in_memory
from kentroid.kernels.threads import usable_threads
from kentroid.rows.dense import DenseRows
from kentroid.rows.objective import OBJECTIVES, Objective
from kentroid.rows.protocol import MemoryRows, Rows
from kentroid.rows.small import SmallRows, is_small

_CELLS_WORTH_THREADS = 4096  # Among fewer, asking how many cores there are would take longer than they save.


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask.")


def open_rows(
    X: Any,
    weights: Any = None,
    *,
    k: int | None = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
    memory_limit: float | str | None = math.inf,
    device: Any = None,
) -> Rows:
    """Wrap rows and optional weights for the algorithms. Neither is ever changed.

    `k` is about how many clusters will be fitted, if any will. Rows that need more than `memory_limit` are streamed.
    None stands for the memory that is available. Without a `device`, rows on a GPU are clustered there and all others
    on the CPU.
    """
    if metric not in OBJECTIVES:
        raise ValueError(f"The metric must be {' or '.join(map(repr, OBJECTIVES))}, got {metric!r}.")
    objective, unlimited = OBJECTIVES[metric], memory_limit == math.inf
    limit = None if memory_limit is None or unlimited else parse_size(memory_limit)
    if type(X) is not np.ndarray or device is not None:
        if gpu := chosen_gpu(device, X):
            if hasattr(X, "tocsr") or is_dask(X):
                raise ValueError(
                    "The GPU takes dense rows on one machine, not sparse or Dask data. Leave the device out."
                )
            from kentroid.data.gpu import open_gpu

            return open_gpu(X, weights, gpu, usable_threads(n_threads), objective, limit)
        if hasattr(X, "tocsr"):
            from kentroid.data.sparse import open_sparse

            return open_sparse(X, weights, usable_threads(n_threads), objective)
        if is_dask(X) and not unlimited:
            from kentroid.data.lazy import LazyRows, row_chunks

            X = row_chunks(X)
            layout = host_layout(X.shape[1], X.dtype, usable_threads(n_threads), objective)
            here = partial(open_rows, metric=metric, n_threads=n_threads, memory_limit=limit)
            return LazyRows(X, off_gpu(weights), layout, here)
    X = checked_table(X)
    small = k is not None and is_small(len(X), X.shape[1], k)
    threads = 1 if small and X.size < _CELLS_WORTH_THREADS else usable_threads(n_threads)
    if not (unlimited or (small and limit is None) or fits_in_memory(X, limit, objective.changes_rows)):
        return Streamed(X, weights, host_layout(X.shape[1], X.dtype, usable_threads(n_threads), objective), limit)
    X = dense_rows(X, threads) if needs_copy(X) or not small else X
    return objective.prepare((SmallRows if small else DenseRows)(X, checked_weights(weights, len(X)), threads))


def host_layout(n_features: int, dtype: np.dtype, n_threads: int, objective: Objective) -> Layout:
    """For a placement whose blocks are NumPy arrays."""
    return Layout(n_features, float_type(dtype), n_threads, objective, partial(_open_block, objective))


def _open_block(objective: Objective, X: Any, weights: np.ndarray | None, n_threads: int) -> MemoryRows:
    return objective.prepare(DenseRows(dense_rows(X, n_threads), weights, n_threads))
