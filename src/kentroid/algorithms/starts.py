"""A fit of a given k: choose starting centres, solve from them, and keep the best of several starts."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kentroid.algorithms.breathing import ROUNDING
from kentroid.algorithms.coreset import coreset_for
from kentroid.algorithms.effort import EFFORTS, Effort
from kentroid.algorithms.hartigan import improve_wide, is_wide
from kentroid.algorithms.lloyd import Clustering, Step, Watcher
from kentroid.algorithms.optimal_1d import optimal_centers
from kentroid.algorithms.seeding import plusplus, random_rows
from kentroid.algorithms.solver import Plan, solve
from kentroid.algorithms.spec import FitSpec
from kentroid.kernels.randomness import Stream
from kentroid.rows.protocol import Assignment, MemoryRows, Rows
from kentroid.rows.rescaling import refuse_unusable

_FIRST_ITERATIONS = 20  # Before the first breath.
_ONE_FEATURE_ROWS = 1 << 20  # Of data that is not in memory.
_LARGE_WORK = 1e8  # Stored values × clusters. From here a refined fit may end when its gains become slight.
_MANY_CLUSTERS, _MANY_FEATURES, _MANY_WORK = 256, 16, 1e9  # From `benchmarks/default_fit.py`.
_UNLIMITED = 2**62
SEARCH = Plan(_UNLIMITED, _FIRST_ITERATIONS, breathing=1.0)  # All of a refined fit but its finish.


class Solution(NamedTuple):
    data: Assignment  # It gives the labels, which size limits may keep from being the nearest centres.
    clustering: Clustering
    steps: list[Step]


def check_fittable(rows: Rows, k: int) -> None:
    if k > rows.n_rows:
        raise ValueError(
            f"Cannot make {k} clusters from {rows.n_rows} rows: n_samples={rows.n_rows} should be >= n_clusters={k}."
        )
    rows.objective.check(rows)


def fit_k(data: Assignment, k: int, spec: FitSpec, stream: Stream) -> Solution:
    """All of `spec` but its k and its size limits."""
    rows, seeded, refined = data.rows, spec.seeded, spec.refined
    numbered = isinstance(spec.init, str)
    if seeded and refined and rows.n_features == 1 and rows.objective.cuts_one_feature:
        column = rows.in_memory() or coreset_for(data, k, stream, _ONE_FEATURE_ROWS)
        return one_start(data, None, k, optimal_centers(column, k), spec, stream, numbered=True)
    coreset = coreset_for(data, k, stream, seeds_only=not refined) if seeded or refined else None

    def start() -> Solution:
        centers: np.ndarray | None
        if coreset is None or not seeded:
            centers = starting_centers(rows, k, spec.init, stream)
        else:  # Seeding is left to the search, or to `solve`, where it can be part of a compiled fit.
            centers = None if refined or coreset is rows else plusplus(coreset, k, stream)
        return one_start(data, coreset if refined else None, k, centers, spec, stream, numbered=numbered)

    return best_of(start, spec.n_starts())


def best_of(start: Callable[[], Solution], n_starts: int) -> Solution:
    best = latest = start()
    for _ in range(n_starts - 1):
        if latest.clustering.stopped:
            break
        latest = start()
        if latest.clustering.sse < best.clustering.sse * (1 - ROUNDING):
            best = latest
    return best


def one_start(
    data: Assignment,
    coreset: MemoryRows | None,
    k: int,
    centers: np.ndarray | None,
    spec: FitSpec,
    stream: Stream,
    *,
    numbered: bool,
) -> Solution:
    """Plain Lloyd without a `coreset`. With one, search on it for a better local minimum, and finish on all rows."""
    rows, effort = data.rows, EFFORTS[spec.effort]
    plan = Plan(min(int(spec.max_iter), _UNLIMITED), finish=True, tol=float(spec.tol), number=numbered)
    if coreset is not None:
        large = rows.n_values * k >= _LARGE_WORK
        plan = plan._replace(momentum=True, least_gain=effort.least_gain * plan.tol if large else 0.0)
        if coreset is rows and not large and not is_wide(coreset, k):  # All of it may be one compiled call.
            plan = plan._replace(rough_iter=SEARCH.rough_iter, breathing=effort.breathing)
        else:
            centers = _search(coreset, data if coreset is rows else coreset.assignment(), k, centers, effort, stream)
    watcher = Watcher(spec.callback, spec.record, data.rows.dtype) if spec.callback or spec.record else None
    clustering = solve(data, k, centers, plan, stream, watcher)
    if not math.isfinite(clustering.sse):
        raise ValueError("The weighted squared distances are too large to sum. Rescale the data or the weights.")
    return Solution(data, clustering, watcher.steps if watcher else [])


def _search(
    coreset: MemoryRows, data: Assignment, k: int, centers: np.ndarray | None, effort: Effort, stream: Stream
) -> np.ndarray:
    """The centres of a good local minimum, by the method that suits the rows. `data` is an assignment of `coreset`."""
    dense = coreset.dense_on_host()
    many = k >= _MANY_CLUSTERS and coreset.n_features >= _MANY_FEATURES and coreset.n_values * k >= _MANY_WORK
    if many and centers is None and dense is not None:
        from kentroid.algorithms.many_clusters import search_many  # Its kernels compile only for those who need them.

        centers = search_many(dense, k, effort, stream)
        if not effort.breathes_many:
            return centers
    found = solve(data, k, centers, SEARCH._replace(breathing=effort.breathing), stream)
    return improve_wide(coreset, found, effort.breathing, stream) if is_wide(coreset, k) else found.centers


def starting_centers(rows: Rows, k: int, init: Any, stream: Stream) -> np.ndarray:
    """For any `init` but "k-means++"."""
    if isinstance(init, str):
        return random_rows(rows, k, stream)
    centers = np.asarray(init(k) if callable(init) else init)
    shape = f"The shape of the initial centers {centers.shape} does not match the number of"
    if centers.ndim != 2 or len(centers) != k:
        raise ValueError(f"{shape} clusters {k}.")
    if centers.shape[1] != rows.n_features:
        raise ValueError(f"{shape} features of the data {rows.n_features}.")
    centers = centers.astype(rows.dtype, copy=False).astype(np.float64, order="C")
    refuse_unusable(centers, "init")
    return rows.objective.prepare_centers(centers, rows.dtype)
