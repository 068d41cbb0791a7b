"""k-POD: the ordinary fit, on rows that are completed again and again.

A gap that holds its centre's value adds nothing to the distance, and does not move the mean. Between runs of the fit,
each row with gaps takes the centre that is nearest by its measured cells.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kentroid.algorithms.lloyd import assigned
from kentroid.algorithms.spec import FitSpec, seed_of
from kentroid.algorithms.starts import Solution
from kentroid.data.opening import open_rows
from kentroid.data.scratch import Scratch, sample_rows
from kentroid.fitting import Fit, fit
from kentroid.gaps.donors import Classes, Donors, fullest_rows
from kentroid.gaps.holders import ArrayGaps, Gaps
from kentroid.gaps.measured import completed
from kentroid.messages import option

_MOST_ROUNDS = 100
_STEPS_PER_ROUND = 2
_FINER = 0.1  # Than `tol` asks, since a round moves a centre only by the measured share of its way.
# The rest were set on `benchmarks/real_tables.py gaps-k`.
_CLASS_COUNTS = (1, 2, 3, 4, 6, 9, 13, 20, 30, 45)
_ROWS_PER_CLASS = 20
_CLASS_ROUNDS = 5
_FEW_GAPS = 0.05  # Of all cells. So few cannot make chance look real.
_TRIAL_ROWS = 3000
_HIDDEN_SHARE = 0.15
_AS_GOOD = 1.02


def can_skip(spec: FitSpec) -> bool:
    """A direction and a size limit need every cell of every row."""
    return spec.metric != "cosine" and not spec.limited


def check_skippable(spec: FitSpec, asked: str) -> None:
    if not can_skip(spec):
        raise ValueError(f"{option(asked, 'skip')} goes with neither the cosine metric nor size limits")


def _serving(spec: FitSpec, k: int, **settings: Any) -> FitSpec:
    """Plain Lloyd, for the fits that only serve the user's own."""
    resources = {"n_threads": spec.n_threads, "memory_limit": spec.memory_limit, "device": spec.device}
    return FitSpec(k, refine=False, **resources, **settings)


def find_donors(gaps: Gaps, spec: FitSpec) -> Donors:
    """From classes that are finer than the clusters that are sought."""
    sample, seed = gaps.sample(), seed_of(spec.random_state)
    if spec.n_clusters != "auto":
        n_classes = max(spec.n_clusters, min(2 * spec.n_clusters + 2, len(sample) // _ROWS_PER_CLASS))
    elif np.isnan(sample).mean() < _FEW_GAPS:
        n_classes = max(1, min(_CLASS_COUNTS[-1], len(sample) // _ROWS_PER_CLASS))
    else:
        n_classes = _predictive_count(sample[sample_rows(len(sample), _TRIAL_ROWS)], seed)
    return Donors(sample, _classes(sample, n_classes, seed), seed)


def _predictive_count(sample: np.ndarray, seed: int) -> int:
    """The fewest classes that best predict hidden cells. Finer ones are chance, which filling would make look real."""
    hidden = (np.random.default_rng(seed).random(sample.shape) < _HIDDEN_SHARE) & ~np.isnan(sample)
    rest, errors = np.where(hidden, np.nan, sample), {}
    for count in (count for count in _CLASS_COUNTS if count == 1 or 5 * count <= len(sample)):
        classes = _classes(rest, count, seed)
        odds = classes.odds(rest)
        errors[count] = np.square(odds @ classes.centers / odds.sum(axis=1, keepdims=True) - sample)[hidden].sum()
    return min(count for count, error in errors.items() if error <= _AS_GOOD * min(errors.values()))


def _classes(sample: np.ndarray, count: int, seed: int) -> Classes:
    """They start on the rows with the fewest gaps."""
    missing = np.isnan(sample)
    means = np.nansum(sample, axis=0) / np.maximum(len(sample) - missing.sum(axis=0), 1)
    fullest = np.where(missing, means, sample)[fullest_rows(sample)]
    spec = FitSpec(min(count, len(fullest)), random_state=seed, effort="quick")
    centers = fit(fullest, spec).centers
    if missing.any():
        gaps = ArrayGaps(sample.copy(), np.flatnonzero(missing.any(axis=1)), Scratch(None, 1))
        centers = _settled_centers(gaps, centers, spec, None, 0.0, _CLASS_ROUNDS)[0]
    return Classes(sample, centers)


def _settled_centers(
    gaps: Gaps, centers: np.ndarray, spec: FitSpec, weights: Any, least_shift: float, n_rounds: int
) -> tuple[np.ndarray, int, bool]:
    """Also the iterations that it took, and whether it got there."""
    n_iter = 0
    for _ in range(n_rounds):
        rows = gaps.filled(partial(completed, centers=centers))
        found = fit(
            rows, _serving(spec, len(centers), init=centers, max_iter=_STEPS_PER_ROUND, random_state=0), weights
        )
        shift = np.square(found.centers - centers).sum()
        centers, n_iter = found.centers, n_iter + found.n_iter
        if shift <= least_shift:
            return centers, n_iter, True
    return centers, n_iter, False


def settle(first: Fit, gaps: Gaps, weights: Any, *, renumber: bool = True) -> Fit:
    """From a fit of rows with donors' values to centres that are the means of their measured cells."""
    spec, before = first.spec, first.solution.clustering
    if before.stopped:
        centers, n_iter, settled = first.centers, 0, False
    else:
        variance = completed(gaps.sample(), first.centers).var(axis=0).mean()
        least_shift = max(_FINER * spec.tol, np.finfo(first.rows.dtype).eps) * variance
        centers, n_iter, settled = _settled_centers(gaps, first.centers, spec, weights, least_shift, _MOST_ROUNDS)

    def solution(centers: np.ndarray) -> Solution:
        X = gaps.filled(partial(completed, centers=centers))
        rows = open_rows(X, weights, n_threads=spec.n_threads, memory_limit=spec.memory_limit, device=spec.device)
        clustering = assigned(data := rows.assignment(), centers, None)
        return Solution(data, clustering._replace(n_iter=before.n_iter + n_iter, converged=settled), first.steps)

    final = solution(centers)
    order = np.argsort(-final.clustering.stats.weights, kind="stable")
    was_by_size = spec.refined and not first.steps and np.all(np.diff(first.weights) <= 0)
    if renumber and was_by_size and np.any(np.diff(order) < 0):
        final = solution(centers[order])
    return replace(first, solution=final)
