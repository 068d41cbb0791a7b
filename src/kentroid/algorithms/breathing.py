"""Leave a local minimum by breathing: add centres where the error is, let them settle, and merge the least useful.

The idea is Fritzke's (arXiv 2006.15666). Here the first breath splits every cluster that might repay it, and later
ones are shallower.
"""

import math
from collections.abc import Iterator

import numpy as np

from kentroid.algorithms.descent import LOOSE, descend
from kentroid.algorithms.lloyd import Clustering
from kentroid.algorithms.split_merge import Splitter, cheapest_merge, shrunk
from kentroid.rows.protocol import Rows

FIRST_ITERATIONS = 20  # Before the first breath.
_GROWN_ITERATIONS = 3
_SHRUNK_ITERATIONS = 12
_PLAUSIBLE = 0.35  # A split cannot repay a merge if the cluster's whole error is below this share of its cost.
_MERGE_COST = 200  # The budget charges a breath's merges as assigning this many rows for each cluster.
_PROMISING = 0.7  # Below this share, one fruitless breath is enough.
_SHALLOW = 4
_PATIENCE = 3


def refine(data: Rows, clustering: Clustering, rng: np.random.Generator) -> Clustering:
    """The best that breathing finds. `data` must be assigned to `clustering`, and is left assigned to the result."""
    for clustering in improvements(data, clustering, rng):  # noqa: B020, B007
        pass
    return clustering


def improvements(data: Rows, best: Clustering, rng: np.random.Generator) -> Iterator[Clustering]:
    """Ever better clusterings. `data` must be assigned to `best`, and is assigned to the latest at each pause."""
    k, failures = len(best.centers), 0
    budget, depth, splitter = _budget(data, k), min(k + 2, data.n_rows - k), None
    while k > 1 and depth and 0 < best.sse < math.inf and failures < _PATIENCE and budget > 0:
        if splitter is None:
            merge_cost = cheapest_merge(data, best)
            plausible = int(np.count_nonzero(best.stats.errors > _PLAUSIBLE * merge_cost))
            if not plausible:
                return
            splitter, depth = Splitter(data, best, rng), min(depth, plausible + 2)
        found = _breathe(data, splitter.grown(depth), k)
        budget -= found.n_iter + 2 + _MERGE_COST * k / data.n_rows
        gain, slight = best.sse - found.sse, LOOSE * best.sse / k
        if gain > 1e-9 * best.sse:
            best, splitter = found, None
            yield best
        if gain < slight:
            # A deep breath that ends higher may only have stirred too much. One that ends level found nothing.
            if depth <= _SHALLOW or gain > -slight / 5:
                failures += 1 if best.stats.errors.max() > _PROMISING * merge_cost else _PATIENCE
            depth = min(depth, max(2, depth // 2))
    if splitter is not None:
        data.assign(best.centers)


def _budget(data: Rows, k: int) -> float:
    """How many assignments the breaths may take: many when they are cheap, and about two breaths' worth if not."""
    if k * data.n_features > max(1 << 20, getattr(getattr(data, "X", None), "nnz", math.inf)):
        return 0  # Merges compare dense centres, which here would dwarf all work on the sparse rows.
    return min(200, max(20, 200 * (1e8 / (data.n_rows * k * (data.n_features + 8))) ** 0.5))


def _breathe(data: Rows, grown: np.ndarray, k: int) -> Clustering:
    full = descend(data, grown, _GROWN_ITERATIONS)
    found = descend(data, shrunk(data, full, k), _SHRUNK_ITERATIONS)
    found.n_iter += full.n_iter
    return found
