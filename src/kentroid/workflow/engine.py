"""The options of the fit itself, and the one place where a table's features meet the numeric core."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kentroid.algorithms.fit import Settings, fit
from kentroid.algorithms.lloyd import Clustering
from kentroid.data.opening import open_data
from kentroid.kernels.threads import usable_threads
from kentroid.selection.sweep import Sweep, sweep
from kentroid.shards.protocol import Shard
from kentroid.tables.scratch import Scratch

Progress = Callable[[str], None]
MAX_SWEEP = 1000


def silent(_stage: str) -> None:
    """Show no progress."""


@dataclass(frozen=True)
class Outcome:
    clustering: Clustering
    labels: np.ndarray
    squared_distances: np.ndarray
    sweep: Sweep | None


@dataclass(frozen=True)
class Engine:
    """A field here is a keyword of `cluster_table`; a line in `cli/options.py` makes it an option too."""

    seed: int = 0
    max_k: int | None = None
    init: str = "k-means++"
    n_init: int = 1
    max_iter: int = 300
    record: bool = False
    n_threads: int | None = None

    def __post_init__(self) -> None:
        for name, least in {"seed": 0, "max_k": 1, "n_init": 1, "max_iter": 1, "n_threads": 1}.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, not {value}")
        if (self.max_k or 0) > MAX_SWEEP:
            raise ValueError(f"--max-k is limited to {MAX_SWEEP:,}; give a larger number of clusters with -k")

    @property
    def saved(self) -> dict[str, Any]:
        """The options that a model must keep, because they change which centre is nearest."""
        return {}

    def scratch(self) -> Scratch:
        return Scratch(n_threads=usable_threads(self.n_threads))

    def open(self, scaled: np.ndarray) -> Shard:
        return open_data(scaled, n_threads=self.n_threads)

    def settings(self) -> Settings:
        return Settings(init=self.init, n_init=self.n_init, max_iter=self.max_iter, record=self.record)

    def cluster(self, scaled: np.ndarray, k: int | None, progress: Progress = silent) -> Outcome:
        """Fit k clusters, or choose k if it is None."""
        data, rng, swept = self.open(scaled), np.random.default_rng(self.seed), None
        if k is None:
            progress("Choosing k")
            ks = None if self.max_k is None else range(1, min(self.max_k, len(scaled)) + 1)
            swept = sweep(
                data,
                ks,
                rng=rng,
                settings=self.settings(),
                progress=lambda done, total: progress(f"Choosing k: {done} of {total} fits"),
            )
            clustering = swept.clustering()
        else:
            progress(f"Fitting {k} clusters to {len(scaled):,} rows")
            clustering = fit(data, k, self.settings(), rng)
        labels, squared_distances = data.nearest(clustering.centers)
        return Outcome(clustering, labels, squared_distances, swept)

    def label(self, scaled: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre and its squared distance."""
        return self.open(scaled).nearest(centers)
