"""A coreset: a small weighted sample that stands in for large data while centres are chosen."""

import numpy as np

from kentroid.algorithms.seeding import plusplus, random_rows
from kentroid.kernels.randomness import Stream, next_seed
from kentroid.rows.protocol import Assignment, MemoryRows

_LEAST_ROWS = 16_384
_AMPLE_CELLS = 1 << 22  # Taken when they cost little beside a pass over the data.
_ROWS_PER_CLUSTER = 256
_ROWS_PER_SEED = 1024  # Seeds that nothing refines are about 1% worse on a quarter as many rows.
_SURE_DRAWS = 12  # A group that expects this many gets none once in 160,000 times.
_MOST_CELLS = 1 << 27
_WORTH_SAMPLING = 3  # Rows in memory are used whole unless there are this many times the coreset's.


def coreset_for(
    data: Assignment, k: int, stream: Stream, least_rows: int = _LEAST_ROWS, *, seeds_only: bool = False
) -> MemoryRows:
    """Rows whose weighted SSE is close to the data's for any `k` centres: the data's own rows if they are few."""
    rows, size = data.rows, least_rows
    if rows.n_rows > size:
        for_clusters = k * (_ROWS_PER_SEED if seeds_only else _ROWS_PER_CLUSTER)
        cheap = min(rows.n_rows // 16, _AMPLE_CELLS // (rows.n_features + 32))
        most_cells = min(_MOST_CELLS, rows.memory_limit // (8 * rows.dtype.itemsize))
        size = max(size, min(max(for_clusters, cheap), most_cells // rows.n_features), 8 * k)
    return coreset_of_size(data, k, stream, size)


def coreset_of_size(data: Assignment, k: int, stream: Stream, size: int) -> MemoryRows:
    """Half are drawn by weight, and half by squared distance to rough centres, so that rare far groups survive."""
    rows = data.rows
    whole = rows.in_memory()
    if whole is not None and rows.n_rows <= _WORTH_SAMPLING * size:
        return whole
    weight = rows.total_weight()
    if rows.n_rows <= size:
        return rows.sample(np.finfo(float).max / max(weight, 1), next_seed(stream))
    uniform = rows.sample(max(size / 8, 4 * k) / weight, next_seed(stream))
    rough = plusplus(uniform, k, stream) if uniform.n_rows >= k else random_rows(rows, k, stream)
    stats = data.assign(rough)
    draws = size / 2 * (stats.weights / weight + stats.errors / (stats.errors.sum() or 1))
    # A rare group that happened to get a rough centre would look ordinary and be missed, so it loses that centre.
    rare = (draws > 0) & (draws < min(_SURE_DRAWS, size / k / 4))
    if rare.any():
        rough = rough[~rare]
        stats = data.assign(rough)
    sse = stats.errors.sum()
    return data.sample(rough, size / 2 / weight, size / 2 / sse if sse else 0.0, next_seed(stream)).rows
