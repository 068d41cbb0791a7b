"""A small weighted sample that stands in for large data while centres are chosen."""

import numpy as np

from kentroid.algorithms.seeding import next_seed, plusplus, random_rows
from kentroid.rows.protocol import MemoryRows, Rows

_LEAST_ROWS = 16_384
_AMPLE_CELLS = 1 << 22  # Taken when they cost little beside a pass over the data.
_ROWS_PER_CLUSTER = 256
_ROWS_PER_SEED = 1024  # Seeds that nothing refines are about 1% worse on a quarter as many rows.
_SURE_DRAWS = 12  # A group that expects this many gets none once in 160,000 times.
_MOST_CELLS = 1 << 27


def coreset_for(
    data: Rows, k: int, rng: np.random.Generator, least_rows: int = _LEAST_ROWS, *, seeds_only: bool = False
) -> MemoryRows:
    """Rows whose weighted SSE is close to the data's for any `k` centres: the data itself if it is small.

    As in k-means||, rows are drawn by their squared distance to rough centres, so rare far groups survive.
    """
    ample = max(
        (_ROWS_PER_SEED if seeds_only else _ROWS_PER_CLUSTER) * k,
        min(data.n_rows // 16, _AMPLE_CELLS // (data.n_features + 32)),
    )
    cells = min(_MOST_CELLS, getattr(data, "memory_limit", 2**63) // (8 * data.dtype.itemsize))  # Set if streamed.
    size = max(least_rows, min(ample, cells // data.n_features), 8 * k)
    return coreset_of_size(data, k, rng, size)


def coreset_of_size(data: Rows, k: int, rng: np.random.Generator, size: int) -> MemoryRows:
    whole = data.in_memory()
    if whole is not None and data.n_rows <= 3 * size:
        return whole
    weight = data.total_weight()
    if data.n_rows <= size:
        return data.sample(np.finfo(float).max / max(weight, 1), 0, next_seed(rng))
    uniform = data.sample(max(size / 8, 4 * k) / weight, 0, next_seed(rng))
    rough = plusplus(uniform, k, rng) if uniform.n_rows >= k else random_rows(data, k, rng)
    stats = data.assign(rough)
    draws = size / 2 * (stats.weights / weight + stats.errors / (stats.errors.sum() or 1))
    # A rare group that happened to get a rough centre would look ordinary and be missed, so it loses that centre.
    if (rare := (draws > 0) & (draws < min(_SURE_DRAWS, size / k / 4))).any():
        stats = data.assign(rough[~rare])
    sse = stats.errors.sum()
    return data.sample(size / 2 / weight, size / 2 / sse if sse else 0, next_seed(rng))
