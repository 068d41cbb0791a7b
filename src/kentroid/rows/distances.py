"""The table of distances between two sets of dense rows."""

import numpy as np

from kentroid.kernels.distances import DOUBLE_WIDTH, SINGLE_WIDTH, double_distances, single_distances
from kentroid.kernels.exact import as_bytes
from kentroid.kernels.threads import run_ranges
from kentroid.rows.buffers import aligned_zeros
from kentroid.rows.rescaling import refuse_unusable

_CACHED_CELLS = 1 << 16
_SMALLEST_SINGLE = 1e-10  # Squares of float32 differences among smaller values lose digits.


def all_distances(X: np.ndarray, centers: np.ndarray, n_threads: int) -> np.ndarray:
    """Distances in the type of `X`, computed in it too unless their squares would leave its range."""
    (n, d), k, rows = X.shape, len(centers), as_bytes(X)
    with np.errstate(over="ignore"):
        rounded = centers.astype(X.dtype, copy=False)
    if not rows.double and not (np.array_equal(rounded, centers) and np.abs(rounded).max() > _SMALLEST_SINGLE):
        return _in_double(X, centers, n_threads)
    fill, width = (double_distances, DOUBLE_WIDTH) if rows.double else (single_distances, SINGLE_WIDTH)
    padded = np.concatenate([rounded, rounded[np.zeros(-k % width, int)]])
    panels = aligned_zeros((len(padded) // width, d * width), X.dtype)
    panels.reshape(-1, d, width)[:] = padded.reshape(-1, width, d).transpose(0, 2, 1)
    out = np.empty((n, k), X.dtype)

    def compute(start: int, stop: int) -> None:
        if not fill(rows, start, panels, out[start:stop]):
            refuse_unusable(X[start:stop])
            if not rows.double:
                out[start:stop] = _in_double(X[start:stop], centers, 1)

    run_ranges(compute, n, len(padded) * (0.3 + d / 60), n_threads, 4, max(64, 4 * _CACHED_CELLS // (d + k)))
    return out


def _in_double(X: np.ndarray, centers: np.ndarray, n_threads: int) -> np.ndarray:
    return all_distances(X.astype(np.float64), centers, n_threads).astype(X.dtype)
