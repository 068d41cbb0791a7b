"""A fit of a given k: choose starting centres, solve from them, and keep the best of several starts."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kentroid.algorithms.breathing import ROUNDING
from kentroid.algorithms.coreset import coreset_for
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
_UNLIMITED = 2**62
SEARCH = Plan(_UNLIMITED, _FIRST_ITERATIONS, breathe=True)  # All of a refined fit but its finish.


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
        else:  # Seeding is left to `solve` where it can be part of a compiled fit.
            centers = None if coreset is rows else plusplus(coreset, k, stream)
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
    wide = coreset is not None and is_wide(coreset, k)
    searching = coreset is data.rows and not wide
    if coreset is not None and not searching:
        found = solve(data if coreset is data.rows else coreset.assignment(), k, centers, SEARCH, stream)
        centers = improve_wide(coreset, found, stream) if wide else found.centers
    max_iter, rough_iter = min(int(spec.max_iter), _UNLIMITED), _FIRST_ITERATIONS if searching else 0
    plan = Plan(max_iter, rough_iter, searching, True, coreset is not None, float(spec.tol), numbered)
    watcher = Watcher(spec.callback, spec.record, data.rows.dtype) if spec.callback or spec.record else None
    clustering = solve(data, k, centers, plan, stream, watcher)
    if not math.isfinite(clustering.sse):
        raise ValueError("The weighted squared distances are too large to sum. Rescale the data or the weights.")
    return Solution(data, clustering, watcher.steps if watcher else [])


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
