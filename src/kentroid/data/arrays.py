"""Dense rows and their weights, checked and in the form that `DenseRows` expects."""

from typing import Any

import numpy as np

from kentroid.data.devices import on_host
from kentroid.kernels.copying import STRETCH, transpose
from kentroid.kernels.exact import as_bytes
from kentroid.kernels.team import run_shared
from kentroid.kernels.threads import run_ranges
from kentroid.rows.buffers import per_row

MOST_ROWS = 2**31 - 128  # Kernels number the rows of one block in int32.
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def checked_table(X: Any) -> np.ndarray:
    if type(X) is not np.ndarray:
        X = on_host(X)
    check_layout(X)
    return X


def check_layout(X: Any) -> None:
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"Expected a table with at least one row and one column, got shape {X.shape}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"Expected real numbers, got values of type {X.dtype}.")


def checked_width(X: Any) -> int:
    """The number of columns of a table whose length may be unknown."""
    if getattr(X, "ndim", None) != 2 or not X.shape[1] > 0:
        raise ValueError(f"Expected a table with a known number of columns, got {X!r:.80}.".replace("\n", " "))
    return X.shape[1]


def float_type(dtype: np.dtype) -> np.dtype:
    """float32 for float32 and float16, else float64."""
    return _SINGLE if dtype.itemsize <= 4 and dtype.kind == "f" else _DOUBLE


def needs_copy(X: np.ndarray) -> bool:
    flags = X.flags
    return not (flags.c_contiguous and flags.aligned and X.dtype == float_type(X.dtype))


def dense_rows(X: Any, n_threads: int = 1) -> np.ndarray:
    """`X` in C order and in its `float_type`. It is copied only if it must be."""
    X = checked_table(X)
    if len(X) > MOST_ROWS:
        raise ValueError(f"One block can have {MOST_ROWS:,} rows at most, got {len(X):,}.")
    if not needs_copy(X):
        return X
    rows = per_row(X.shape, float_type(X.dtype))
    n, d = X.shape
    if X.dtype == rows.dtype and X.flags.f_contiguous and X.flags.aligned:  # As data frames are.
        run_shared(transpose, -(-n // STRETCH), STRETCH * d / 2, n_threads, as_bytes(X.T), as_bytes(rows))
    else:  # Short ranges stay in the cache while they are rearranged.
        run_ranges(lambda a, b: np.copyto(rows[a:b], X[a:b]), n, d, n_threads, 16, 65_536 // d + 1)
    return rows


def checked_weights(weights: Any, n_rows: int, *, whole: bool = True) -> np.ndarray | None:
    """A float64 copy. Only the weights of a block that is not the `whole` may all be zero."""
    if weights is None:
        return None
    given, weights = on_host(weights), per_row(n_rows, np.float64)
    if given.ndim and given.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {given.shape}, expected {(n_rows,)}: one weight for each row.")
    weights[:] = given
    low, high = weights.min(), weights.max()
    if not np.isfinite([low, high]).all():
        raise ValueError("Input sample_weight contains NaN or infinity.")
    if low < 0:
        raise ValueError("Negative values in sample_weight: a weight must be zero or more.")
    if whole:
        refuse_weightless(high)
    return weights


def refuse_weightless(total: float) -> None:
    if total == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")
