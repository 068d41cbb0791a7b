"""Leave a local minimum by breathing: add centres where the error is, let them settle, and merge the least useful.

The idea is Fritzke's breathing k-means (arXiv 2006.15666). Here the first breath splits every cluster that might repay
it, and later ones are shallower. The constants come from `benchmarks/quality.py`, on its labelled sets and mixtures.
"""

import math
from typing import Any

import numpy as np

from kentroid.algorithms.lloyd import SLIGHT_GAIN, Clustering, Watcher, descend, reached
from kentroid.algorithms.split_merge import cheapest_merge, merge, propose_splits, split
from kentroid.kernels.centers import count_above
from kentroid.kernels.jit import portable
from kentroid.kernels.randomness import Stream
from kentroid.rows.objective import means
from kentroid.rows.protocol import Assignment

ROUNDING = 1e-9  # The same clusters, found again, differ by less than this share of their SSE.
_GROWN_ITERATIONS = 3
_SHRUNK_ITERATIONS = 12
_PLAUSIBLE = 0.35  # A split cannot repay a merge if the cluster's whole error is below this share of its cost.
_PROMISING = 0.7  # Below this share, one fruitless breath is enough.
_LEVEL = 0.2  # A breath that ends higher by less than this share of a slight gain found the same clusters again.
_SHALLOW = 4  # Centres added.
_PATIENCE = 3  # Fruitless breaths.

# The budget counts assignments, and falls with the root of their work from the first figure to the second.
_MOST_BUDGET, _LEAST_BUDGET = 200.0, 20.0
_CHEAP_WORK = 1e8  # Rows × clusters × (features + 8)
_MERGE_COST = 200  # A breath's merges are charged as assigning this many rows for each cluster.
_FEW_CENTER_CELLS = 1 << 20


@portable
def breathe(
    data: Assignment, best: Clustering, effort: float, max_iter: int, stream: Stream, watcher: Watcher | None
) -> Clustering:
    """The best that breathing finds. Each breath that is kept counts as an iteration. The usual `effort` is 1."""
    rows, k = data.rows, len(best.centers)
    budget, patience = effort * _budget(rows, k), effort * _PATIENCE
    depth = min(k + 2, rows.n_rows - k) if k > 1 else 0
    failures = 0
    while depth and failures < patience and budget > 0:
        if best.stopped or best.n_iter >= max_iter or not 0 < best.sse < math.inf:
            break
        merge_cost = cheapest_merge(rows, best.centers, best.stats.weights)
        n_plausible = count_above(best.stats.errors, _PLAUSIBLE * merge_cost)
        if not n_plausible:
            break
        splits = propose_splits(data, best, stream)
        if not len(splits.of_draw):  # The SSE is only rounding.
            break
        depth = min(depth, n_plausible + 2)

        improved = False
        while not improved and failures < patience and budget > 0:
            found, n_assignments = _one_breath(data, split(rows, best.centers, splits, depth, stream), k)
            budget -= n_assignments + _MERGE_COST * k / rows.n_rows
            gain, slight = best.sse - found.sse, SLIGHT_GAIN * best.sse / k
            improved = gain > ROUNDING * best.sse
            if improved:
                best = reached(found.centers, found.stats, best.n_iter + 1, found.converged, watcher)
            if gain < slight:
                # A deep breath that ends higher may only have stirred too much. One that ends level found nothing.
                if depth <= _SHALLOW or gain > -_LEVEL * slight:
                    failures += 1 if count_above(best.stats.errors, _PROMISING * merge_cost) else _PATIENCE
                depth = min(depth, max(2, depth // 2))
    return best


@portable
def _budget(rows: Any, k: int) -> float:
    if k * rows.n_features > max(_FEW_CENTER_CELLS, rows.n_values):
        return 0.0  # Merges compare dense centres, which here would dwarf all work on the sparse rows.
    work = rows.n_rows * k * (rows.n_features + 8)
    return min(_MOST_BUDGET, max(_LEAST_BUDGET, _MOST_BUDGET * math.sqrt(_CHEAP_WORK / work)))


@portable
def _one_breath(data: Assignment, grown_centers: np.ndarray, k: int) -> tuple[Clustering, int]:
    """Also returns how many assignments it took."""
    grown = descend(data, grown_centers, _GROWN_ITERATIONS)
    grown_means, _ = means(data.rows, grown.centers, grown.stats.offsets, grown.stats.weights)
    shrunk = descend(data, merge(data.rows, grown_means, grown.stats.weights, k), _SHRUNK_ITERATIONS)
    return shrunk, grown.n_iter + shrunk.n_iter + 2
