"""The one way to run a fit: open the rows as its `FitSpec` says, choose k if asked to, and solve."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kentroid.algorithms.limits import fit_within_limits, possible_ks
from kentroid.algorithms.lloyd import Step
from kentroid.algorithms.solver import prepare
from kentroid.algorithms.spec import FitSpec, seed_of
from kentroid.algorithms.starts import Solution, check_fittable, fit_k
from kentroid.data.checkpoint import Checkpointed, Journal
from kentroid.data.opening import open_rows
from kentroid.kernels.randomness import Stream, stream_from
from kentroid.rows.protocol import Assignment, Rows
from kentroid.selection.search import Progress
from kentroid.selection.sweep import TYPICAL_K, Sweep


@dataclass(slots=True)
class Fit:
    """A finished fit. It refers to the rows until it is dropped."""

    spec: FitSpec
    solution: Solution
    sweep: Sweep | None  # If k was chosen.

    @property
    def centers(self) -> np.ndarray:
        return self.solution.clustering.centers

    @property
    def weights(self) -> np.ndarray:
        """Of the clusters."""
        return self.solution.clustering.stats.weights

    @property
    def sse(self) -> float:
        return self.solution.clustering.sse

    @property
    def n_iter(self) -> int:
        return self.solution.clustering.n_iter

    @property
    def converged(self) -> bool:
        return self.solution.clustering.converged

    @property
    def steps(self) -> list[Step]:
        return self.solution.steps

    @property
    def rows(self) -> Rows:
        return self.solution.data.rows

    def labels(self) -> Any:
        """Each row's nearest centre, as far as size limits allow, in the kind of array that the rows came in."""
        return self.solution.data.labels(self.solution.clustering.centers)


def fit(
    X: Any, spec: FitSpec, weights: Any = None, *, ks: Iterable[int] | None = None, progress: Progress | None = None
) -> Fit:
    """Cluster the rows of `X`. `ks` and `progress` are for the sweep, if `spec` leaves k to be chosen."""
    if spec.scheduler is None:
        return _fit(_open(X, weights, spec), spec, ks, progress)
    from kentroid.data.remote import on_scheduler

    with on_scheduler(spec.scheduler, X, weights, spec.metric, spec.n_threads) as rows:
        return _fit(rows, spec, ks, progress)


def sweep(X: Any, spec: FitSpec, weights: Any = None, ks: Iterable[int] | None = None) -> Sweep:
    """Choose k, and leave it to `finish` to fit all rows."""
    data, stream = _begin(_open(X, weights, spec), spec)
    return Sweep(data, ks, spec, stream, None)


def finish(swept: Sweep, k: int | None = None) -> Fit:
    """The fit for `k`, by default the chosen one. Size limits move that to the nearest k that can meet them."""
    spec = swept.spec
    if not spec.limited:
        solution = swept.solution(swept.k if k is None else k)
    else:
        possible = possible_ks(swept.data.rows, spec)
        k = min(max(swept.k, possible[0]), possible[-1]) if k is None else k
        solution = fit_within_limits(swept.data, k, spec, swept.stream_for(k))
    return Fit(replace(spec, n_clusters=len(solution.clustering.centers)), solution, swept)


def _open(X: Any, weights: Any, spec: FitSpec) -> Rows:
    k = TYPICAL_K if spec.n_clusters == "auto" else spec.n_clusters
    return open_rows(
        X,
        weights,
        k=k,
        metric=spec.metric,
        n_threads=spec.n_threads,
        memory_limit=spec.memory_limit,
        device=spec.device,
    )


def _begin(rows: Rows, spec: FitSpec) -> tuple[Assignment, Stream]:
    """Refuse what cannot be fitted before any work is done, and open the checkpoint."""
    k = None if spec.n_clusters == "auto" else int(spec.n_clusters)
    check_fittable(rows, k or 1)
    if spec.limited:
        possible_ks(rows, spec, k)
    data, seed = rows.assignment(), seed_of(spec.random_state)
    if spec.checkpoint is not None:
        journal = Journal(spec.checkpoint, rows, seed)
        data = Checkpointed(data, journal)
        if not isinstance(spec.random_state, int | np.integer):
            seed = journal.seed  # A resumed fit must repeat the one that began the file.
    if k is None or not (spec.callback or spec.record):
        prepare(data)
    return data, stream_from(seed)


def _fit(rows: Rows, spec: FitSpec, ks: Iterable[int] | None, progress: Progress | None) -> Fit:
    data, stream = _begin(rows, spec)
    if spec.n_clusters == "auto":
        return finish(Sweep(data, ks, spec, stream, progress))
    solver = fit_within_limits if spec.limited else fit_k
    return Fit(spec, solver(data, int(spec.n_clusters), spec, stream), None)
