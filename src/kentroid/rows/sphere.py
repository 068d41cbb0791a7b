"""Scales rows to length 1."""

from typing import Any

import numpy as np

from kentroid.kernels.exact import as_bytes, labelled_distances
from kentroid.kernels.threads import run_ranges
from kentroid.rows.buffers import per_row
from kentroid.rows.rescaling import refuse_unusable

_LEAST_SQUARE, _MOST_SQUARE = 1e-280, 1e280


def row_lengths(X: np.ndarray, n_threads: int) -> np.ndarray:
    (n, d), rows = X.shape, as_bytes(X)
    squares, origin = np.empty(n), np.zeros((1, d))

    def measure(start: int, stop: int) -> None:
        labelled_distances(rows, start, np.zeros(stop - start, np.int32), origin, squares[start:stop])

    run_ranges(measure, n, 2 + d / 4, n_threads)
    lengths = np.sqrt(squares)
    if len(odd := np.flatnonzero(~((squares > _LEAST_SQUARE) & (squares < _MOST_SQUARE)))):
        refuse_unusable(X[odd])
        lengths[odd] = np.hypot.reduce(X[odd], axis=1, initial=0, dtype=np.float64)
    return lengths


def divisors(lengths: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """What to divide each row by. Rows of length 1 within rounding stay as they are, so a second go changes nothing."""
    return np.where((lengths == 0) | (np.abs(lengths - 1) <= 4 * np.finfo(dtype).eps), 1.0, lengths)


def unit_rows(X: np.ndarray, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows at length 1, copied only if one must change, and their old lengths. A row of zeros stays one."""
    lengths = row_lengths(X, n_threads)
    scales = divisors(lengths, X.dtype)[:, None]
    if (scales == 1).all():
        return X, lengths
    out = per_row(X.shape, X.dtype)
    run_ranges(lambda a, b: np.divide(X[a:b], scales[a:b], out=out[a:b]), len(X), X.shape[1], n_threads)
    return out, lengths


def without_zero_rows(weights: Any, lengths: np.ndarray) -> Any:
    """The weights, with none for a row of zeros, which has no direction."""
    return weights if lengths.all() else (lengths > 0) * (1.0 if weights is None else weights)
