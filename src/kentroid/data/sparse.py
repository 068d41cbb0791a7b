"""SciPy's sparse arrays and matrices. This module and its kernels load only when one arrives."""

from typing import Any

from scipy.sparse import csr_array

from kentroid.data.arrays import MOST_ROWS, check_layout, checked_weights, float_type
from kentroid.shards.sparse import SparseShard


def open_sparse(X: Any, weights: Any, n_threads: int, *, spherical: bool) -> SparseShard:
    check_layout(X)
    if max(X.shape) > MOST_ROWS:
        raise ValueError(f"A sparse table can have {MOST_ROWS:,} rows and columns at most, got shape {X.shape}.")
    X = X.tocsr()
    rows = csr_array((X.data.astype(float_type(X.dtype), copy=False), X.indices, X.indptr), X.shape)
    rows.check_format()  # The kernels check no bounds.
    shard = SparseShard(rows, checked_weights(weights, X.shape[0]), n_threads)
    return shard.on_sphere() if spherical else shard
