"""The one place that looks at what kind of input a user gave."""

from typing import Any

import numpy as np

from kentroid.kernels.threads import run_ranges, usable_threads
from kentroid.shards.dense import DenseShard
from kentroid.shards.protocol import MemoryShard, Shard
from kentroid.shards.sphere import unit_rows, without_zero_rows

METRICS = ("euclidean", "cosine")
MOST_ROWS = 2**31 - 128  # Kernels number the rows of one block in int32.


def open_data(X: Any, weights: Any = None, *, metric: str = "euclidean", n_threads: int | None = None) -> Shard:
    """Wrap rows and optional weights for the algorithms. Neither is ever changed."""
    if metric not in METRICS:
        raise ValueError(f"The metric must be 'euclidean' or 'cosine', got {metric!r}.")
    threads = usable_threads(n_threads)
    X = dense_rows(X, threads)
    return host_shard(X, checked_weights(weights, len(X)), threads, spherical=metric == "cosine")


def host_shard(X: Any, weights: np.ndarray | None, n_threads: int, *, spherical: bool = False) -> MemoryShard:
    """Checked rows and weights as a shard. A placement opens each of its blocks here too, so cosine works there."""
    if spherical:
        X, lengths = unit_rows(X, n_threads)
        weights = without_zero_rows(weights, lengths)
    shard = DenseShard(X, weights, n_threads)
    shard.spherical = spherical
    return shard


def dense_rows(X: Any, n_threads: int = 1) -> np.ndarray:
    """`X` as C-ordered float32 if it is float32 or float16, else float64. It is copied only if it must be."""
    X = np.asarray(X)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"Expected a table with at least one row and one column, got shape {X.shape}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"Expected real numbers, got values of type {X.dtype}.")
    if len(X) > MOST_ROWS:
        raise ValueError(f"One array in memory can have {MOST_ROWS:,} rows at most, got {len(X):,}.")
    dtype = np.dtype(np.float32 if X.dtype.kind == "f" and X.itemsize <= 4 else np.float64)
    if X.dtype == dtype and X.flags.c_contiguous and X.flags.aligned:
        return X
    rows = np.empty(X.shape, dtype)
    # Short ranges stay in the cache while they are transposed.
    run_ranges(lambda a, b: np.copyto(rows[a:b], X[a:b]), len(X), X.shape[1], n_threads, 16, 65_536 // X.shape[1] + 1)
    return rows


def checked_weights(weights: Any, n_rows: int) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.array(weights, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}: one weight for each row.")
    if not np.isfinite(weights).all():
        raise ValueError("Input sample_weight contains NaN or infinity.")
    if weights.min() < 0:
        raise ValueError("Negative values in sample_weight: a weight must be zero or more.")
    if weights.max() == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights
