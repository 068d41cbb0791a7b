"""A whole fit: choose starting centres, improve them, keep the best of several starts, and number its clusters."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from kentroid.algorithms.breathing import FIRST_ITERATIONS, improvements, refine
from kentroid.algorithms.coreset import coreset_for
from kentroid.algorithms.descent import descend, final_steps, rough_steps
from kentroid.algorithms.lloyd import Clustering, Step, assigned, lloyd
from kentroid.algorithms.numbering import numbered
from kentroid.algorithms.optimal_1d import optimal_centers
from kentroid.algorithms.seeding import plusplus, random_rows
from kentroid.rows.protocol import Rows
from kentroid.rows.rescaling import refuse_unusable
from kentroid.rows.sphere import unit_rows

_ONE_FEATURE_ROWS = 1 << 20  # Of data that is not in memory.


@dataclass(frozen=True)
class Settings:
    """How to fit. `init` is "k-means++", "random", an array, or a function of k that returns an array."""

    init: Any = "k-means++"
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    callback: Callable[[int, np.ndarray, float], Any] | None = None  # Returns True to stop the fit.
    record: bool = False
    refine: bool | str = "auto"  # "auto" refines only a k-means++ start.


def fit(data: Rows, k: int, settings: Settings, rng: np.random.Generator) -> Clustering:
    """Cluster the data, and leave it assigned to the centres that are returned."""
    check_fittable(data, k)
    runs = _runs(data, k, settings, rng)
    best = latest = next(runs)
    for latest in islice(runs, settings.n_init - 1):
        if latest.sse < best.sse * (1 - 1e-9):  # The same clusters again differ by rounding.
            best = latest
    if best is not latest:
        data.assign(best.centers)
    if not math.isfinite(best.sse):
        raise ValueError("The weighted squared distances are too large to sum. Rescale the data or the weights.")
    return _numbered(data, best, settings) if isinstance(settings.init, str) else best


def check_fittable(data: Rows, k: int) -> None:
    if k < 1:
        raise ValueError(f"The number of clusters must be at least 1, got {k}.")
    if k > data.n_rows:
        raise ValueError(f"Cannot make {k} clusters from {data.n_rows} rows.")
    if data.spherical and not data.total_weight():
        raise ValueError("The cosine metric needs a row that has weight and is not all zeros.")


class _Watcher:
    """Calls the callback and keeps the steps, if the settings ask for either. Returns True to stop the fit."""

    def __init__(self, settings: Settings, earlier: Clustering | None = None) -> None:
        self._settings = settings
        self.wanted = settings.record or settings.callback is not None
        self.steps: list[Step] = [] if earlier is None else earlier.steps
        self._resumed = earlier is not None
        self._first = 0 if earlier is None else earlier.n_iter

    def __call__(self, step: Step) -> bool:
        moved, callback = step.iteration > 0, self._settings.callback
        step = step._replace(iteration=self._first + step.iteration)
        if self._settings.record and (moved or not self._resumed):
            self.steps.append(step)
        return bool(moved and callback and callback(*step))


def run(data: Rows, centers: np.ndarray, settings: Settings, earlier: Clustering | None = None) -> Clustering:
    """One run of Lloyd's loop, watched as the settings ask. Its iterations count on from `earlier`, if given."""
    watch, done = _Watcher(settings, earlier), 0 if earlier is None else earlier.n_iter
    clustering = lloyd(data, centers, settings.max_iter - done, settings.tol, watch if watch.wanted else None)
    return replace(clustering, n_iter=done + clustering.n_iter, steps=watch.steps)


def refined_run(
    data: Rows, coreset: Rows, centers: np.ndarray, settings: Settings, rng: np.random.Generator
) -> Clustering:
    """One run that also leaves local minima. Each move that lowers the SSE of `data` counts as an iteration."""
    if coreset is not data:
        centers = refine(coreset, descend(coreset, centers, FIRST_ITERATIONS), rng).centers
    current = assigned(data, centers)

    def progress() -> Iterator[Clustering]:
        # Each stage starts from the `current` of the loop below.
        yield current
        if coreset is data:
            yield from rough_steps(data, current, FIRST_ITERATIONS)
            yield from improvements(data, current, rng)
        yield from final_steps(data, current, settings.tol)

    watch, stopped = _Watcher(settings), False
    for n_iter, current in enumerate(progress()):
        stopped = watch.wanted and watch(Step(n_iter, current.centers.astype(data.dtype), current.sse))
        if stopped or n_iter == settings.max_iter:
            break
    return Clustering(current.centers, current.stats, n_iter, current.converged and not stopped, watch.steps, stopped)


def _runs(data: Rows, k: int, settings: Settings, rng: np.random.Generator) -> Iterator[Clustering]:
    """The results of one start after another. They end when the callback says so, or no other could be better."""
    init = settings.init
    if isinstance(init, str) and init not in ("k-means++", "random"):
        raise ValueError(f"init must be 'k-means++', 'random', an array or a callable, got {init!r}.")
    seeded = isinstance(init, str) and init == "k-means++"
    refining = seeded if settings.refine == "auto" else settings.refine
    if refining and seeded and data.n_features == 1 and not data.spherical:
        column = data.in_memory() or coreset_for(data, k, rng, _ONE_FEATURE_ROWS)
        yield run(data, optimal_centers(column, k), settings)
        return
    coreset = coreset_for(data, k, rng, seeds_only=not refining) if seeded or refining else None
    while True:
        if seeded and coreset:
            centers = plusplus(coreset, k, rng)
        elif isinstance(init, str):
            centers = random_rows(data, k, rng)
        else:
            centers = checked_centers(init(k) if callable(init) else init, data, k)
        if refining and coreset:
            clustering = refined_run(data, coreset, centers, settings, rng)
        else:
            clustering = run(data, centers, settings)
        yield clustering
        if clustering.stopped:
            return


def _numbered(data: Rows, clustering: Clustering, settings: Settings) -> Clustering:
    clustering = numbered(data, clustering)
    # A tied row that changed sides has left two centres off their means.
    while clustering.stats.changed and clustering.converged and clustering.n_iter < settings.max_iter:
        clustering = numbered(data, run(data, clustering.centers, settings, clustering))
    return clustering


def checked_centers(centers: Any, data: Rows, k: int) -> np.ndarray:
    centers = np.asarray(centers)
    shape = f"The shape of the initial centers {centers.shape} does not match the number of"
    if centers.ndim != 2 or len(centers) != k:
        raise ValueError(f"{shape} clusters {k}.")
    if centers.shape[1] != data.n_features:
        raise ValueError(f"{shape} features of the data {data.n_features}.")
    centers = centers.astype(data.dtype, copy=False).astype(np.float64, order="C")
    refuse_unusable(centers, "init")
    return unit_rows(centers.astype(data.dtype), 1)[0].astype(np.float64) if data.spherical else centers
