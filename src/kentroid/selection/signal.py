"""The few directions in which wide rows differ by more than noise.

Among hundreds of noisy features no valley shows between groups, but along these directions one does. Projecting is
linear, so it digs none into a single cloud.
"""

import numpy as np

from kentroid.data.opening import open_rows
from kentroid.rows.protocol import MemoryRows
from kentroid.selection.resolution import column_steps

_LEAST_FEATURES = 64
_MOST_ROWS_PER_FEATURE = 16
_LEAST_ROWS = 20
_MOST_CELLS = 1 << 24  # They are copied, dense and in float64.
_MOST_WORK = 1e10  # Rows × features × the smaller of the two.
_MOST_DIRECTIONS = 0.25  # As a share of all. With more, there is no floor of noise to stand out from.
_EDGE_WIDTHS = 2.0  # The largest eigenvalue of noise strays from the edge on the scale of n^(-2/3).


def signal_of(rows: MemoryRows, k: int, seed: int) -> MemoryRows | None:
    """The rows along their principal directions above the Marchenko–Pastur edge, opened for about `k` clusters."""
    n, d = rows.n_rows, rows.n_features
    wide = d >= _LEAST_FEATURES and _LEAST_ROWS <= n <= _MOST_ROWS_PER_FEATURE * d
    if not wide or n * d > _MOST_CELLS or n * d * min(n, d) > _MOST_WORK:
        return None
    X = rows.take(np.arange(n))
    counted = np.ones(n, bool) if rows.weights is None else rows.weights > 0
    # A value that comes in steps could lie anywhere within its step. Once projected, the steps would pass for groups.
    steps = column_steps(X[:: n // 256 + 1])
    if steps.any():
        X += steps * np.random.default_rng(seed).uniform(-0.5, 0.5, X.shape)
    X -= X[counted].mean(axis=0)
    X /= np.abs(X[counted]).max() or 1
    basis = X[counted]
    tall = len(basis) > d
    variances, vectors = np.linalg.eigh(basis.T @ basis if tall else basis @ basis.T)
    count = _count_above_edge(variances[::-1], len(basis) - 1, d)
    if not count:
        return None
    directions = vectors[:, -count:] if tall else basis.T @ (vectors[:, -count:] / np.sqrt(variances[-count:]))
    return open_rows(X @ directions, rows.weights, k=k, n_threads=rows.n_threads).in_memory()


def _count_above_edge(falling: np.ndarray, n: int, d: int) -> int:
    """The level of noise is that of the eigenvalues that are left. 0 if too many stand out."""
    rank, other = min(n, d), max(n, d)
    for count in range(int(_MOST_DIRECTIONS * rank)):
        left = rank - count
        edge = falling[count:rank].mean() * (1 + np.sqrt(left / other)) ** 2
        if falling[count] <= max(edge * (1 + _EDGE_WIDTHS * other ** (-2 / 3)), 1e-12 * falling[0]):
            return count
    return 0
