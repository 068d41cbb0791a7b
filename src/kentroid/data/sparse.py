"""SciPy's sparse arrays and matrices. This module and its kernels load only when one arrives."""

import copy
from typing import Any

from scipy.sparse import coo_array, csr_array

from kentroid.data.arrays import MOST_ROWS, check_layout, checked_weights, float_type
from kentroid.rows.objective import Objective
from kentroid.rows.protocol import MemoryRows
from kentroid.rows.sparse import SparseRows


def checked_csr(X: Any) -> Any:
    """`X` in compressed rows. Indices are checked first, since neither SciPy's conversions nor the kernels do."""
    try:
        if X.format == "coo":
            coo_array((X.data, X.coords), X.shape)  # Its constructor checks.
        elif X.format not in ("csr", "csc", "bsr"):
            X = X.tocsr()
        if X.format != "coo":
            copy.copy(X).check_format(full_check=True)  # The check may swap arrays of the object that it is given.
    except ValueError as error:
        raise ValueError(f"The sparse matrix has malformed indices: {error}.") from None
    return X.tocsr()


def open_sparse(X: Any, weights: Any, n_threads: int, objective: Objective) -> MemoryRows:
    check_layout(X)
    if max(X.shape) > MOST_ROWS:
        raise ValueError(f"A sparse table can have {MOST_ROWS:,} rows and columns at most, got shape {X.shape}.")
    X = checked_csr(X)
    rows = csr_array((X.data.astype(float_type(X.dtype), copy=False), X.indices, X.indptr), X.shape)
    return objective.prepare(SparseRows(rows, checked_weights(weights, X.shape[0]), n_threads))
