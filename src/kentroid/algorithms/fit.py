"""A whole fit: choose starting centres, run Lloyd's loop, and keep the best of several starts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kentroid.algorithms.lloyd import Clustering, Step, lloyd
from kentroid.algorithms.seeding import plusplus, random_rows
from kentroid.algorithms.summary import summarize
from kentroid.shards.frame import refuse_unusable
from kentroid.shards.protocol import Shard
from kentroid.shards.sphere import unit_centers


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


def fit(data: Shard, k: int, settings: Settings, rng: np.random.Generator) -> Clustering:
    """Cluster the data, and leave it assigned to the centres that are returned."""
    if k < 1:
        raise ValueError(f"The number of clusters must be at least 1, got {k}.")
    if k > data.n_rows:
        raise ValueError(f"Cannot make {k} clusters from {data.n_rows} rows.")
    if data.spherical and not data.total_weight():
        raise ValueError("The cosine metric needs a row that has weight and is not all zeros.")
    next_start = _starts(data, k, settings.init, rng)
    best = latest = run(data, next_start(), settings)
    for _ in range(settings.n_init - 1):
        if latest.stopped:
            break
        latest = run(data, next_start(), settings)
        if latest.sse < best.sse * (1 - 1e-9):  # The same clusters again differ by rounding.
            best = latest
    if best is not latest:
        data.assign(best.centers)
    if not math.isfinite(best.sse):
        raise ValueError("The weighted squared distances are too large to sum. Rescale the data or the weights.")
    return best


def run(data: Shard, centers: np.ndarray, settings: Settings) -> Clustering:
    """One run of Lloyd's loop, with the callback and the recording that the settings ask for."""
    steps = []

    def watch(step: Step) -> bool:
        if settings.record:
            steps.append(step)
        return bool(step.iteration and settings.callback and settings.callback(*step))

    watched = settings.record or settings.callback is not None
    clustering = lloyd(data, centers, settings.max_iter, settings.tol, watch if watched else None)
    clustering.steps = steps
    return clustering


def _starts(data: Shard, k: int, init: Any, rng: np.random.Generator) -> Callable[[], np.ndarray]:
    if not isinstance(init, str):
        return lambda: checked_centers(init(k) if callable(init) else init, data, k)
    if init == "random":
        return lambda: random_rows(data, k, rng)
    if init != "k-means++":
        raise ValueError(f"init must be 'k-means++', 'random', an array or a callable, got {init!r}.")
    summary = summarize(data, k, rng)
    return lambda: plusplus(summary, k, rng)


def checked_centers(centers: Any, data: Shard, k: int) -> np.ndarray:
    centers = np.asarray(centers, np.float64)
    shape = f"The shape of the initial centers {centers.shape} does not match the number of"
    if centers.ndim != 2 or len(centers) != k:
        raise ValueError(f"{shape} clusters {k}.")
    if centers.shape[1] != data.n_features:
        raise ValueError(f"{shape} features of the data {data.n_features}.")
    centers = centers.astype(data.dtype).astype(np.float64, order="C")
    refuse_unusable(centers, "init")
    return unit_centers(centers, centers, data.dtype, data.n_threads) if data.spherical else centers
