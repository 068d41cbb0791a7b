"""Search by Hartigan's rule where Lloyd's step is stuck.

With many features and few rows a cluster, a row pulls its own centre so hard that nearly every partition is a fixed
point of Lloyd's step (Lederman et al., arXiv 2602.09936). The constants come from `benchmarks/wide.py`.
"""

import numpy as np

from kentroid.algorithms.breathing import breathe
from kentroid.algorithms.lloyd import Clustering, Rule, assigned, iterate
from kentroid.algorithms.seeding import random_rows
from kentroid.kernels.randomness import Stream
from kentroid.rows.dense import DenseRows
from kentroid.rows.objective import EUCLIDEAN, allowed_centers
from kentroid.rows.protocol import Assignment, MemoryRows

_LEAST_FEATURES = 64
_MOST_ROWS_PER_FEATURE = 2  # In a cluster.
_VERY_WIDE = 128  # With fewer features only small clusters gain, and one descent is enough.
_MOST_WORK = 2e9  # Stored values × clusters, which each step multiplies.
_MOST_CELLS = 1 << 23  # In each step's table of distances.
_TO_THE_END = Rule(max_iter=100, momentum=False, least_shift=0.0, tol=0.0, rough=False, least_gain=0.0)
_BREATHING = 0.5  # These breaths are dearer than Lloyd's, and fewer are needed.
_MOST_RESTARTS, _RESTART_WORK = 10, 3e7  # With few clusters, breathing stirs too little.
_STUCK = 0.1  # Lloyd's search meant nothing if the first step moves this share of the rows.


def is_wide(rows: MemoryRows, k: int) -> bool:
    """Whether the rule is likely to gain, and can be afforded."""
    n, d = rows.n_rows, rows.n_features
    most_rows = k * d * _MOST_ROWS_PER_FEATURE if d >= _VERY_WIDE else k * d / 4
    if d < _LEAST_FEATURES or not 1 < k < n <= most_rows:
        return False
    # The last test is for sparse rows, beside which dense centres can be huge.
    return rows.n_values * k <= _MOST_WORK and n * k <= _MOST_CELLS and k * d <= max(_MOST_CELLS / 8, rows.n_values)


def hartigan_assignment(rows: MemoryRows, stream: Stream) -> Assignment:
    """The rule is for plain means, so it sees the prepared rows as points, whatever the objective."""
    from kentroid.rows.hartigan import HartiganAssignment  # Its kernel compiles only for those who need it.

    host = rows.on_host() or DenseRows(
        rows.take(np.arange(rows.n_rows)).astype(rows.dtype), rows.weights, rows.n_threads
    )
    if host.objective is not EUCLIDEAN:
        host = type(host)(host.X, host.weights, host.n_threads)
    return HartiganAssignment(host, stream)


def improve_wide(rows: MemoryRows, start: Clustering, effort: float, stream: Stream) -> np.ndarray:
    """Centres with an SSE no higher than that of `start`."""
    data = hartigan_assignment(rows, stream)
    first = iterate(data, assigned(data, start.centers, None), _TO_THE_END._replace(max_iter=1), None)
    if not first.stats.changed:
        return start.centers
    found = iterate(data, first, _TO_THE_END, None)
    if rows.n_features >= _VERY_WIDE and first.stats.changed >= _STUCK * rows.n_rows:
        k = len(start.centers)
        for _ in range(int(effort * min(_MOST_RESTARTS, _RESTART_WORK / (rows.n_values * k)))):
            other = iterate(data, assigned(data, random_rows(data.rows, k, stream), None), _TO_THE_END, None)
            found = other if other.sse < found.sse else found
        found = breathe(data, found, effort * _BREATHING, 2 * _TO_THE_END.max_iter, stream, None)
        found = iterate(data, assigned(data, found.centers, None), _TO_THE_END, None)
    centers = allowed_centers(rows, found.centers)
    return centers if rows.sse(centers) < start.sse else start.centers
