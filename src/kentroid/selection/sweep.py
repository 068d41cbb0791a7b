"""Fit each of a range of k and choose one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from kentroid.algorithms.fit import Settings, fit
from kentroid.algorithms.lloyd import Clustering
from kentroid.selection.elbow import elbow
from kentroid.shards.protocol import Shard

DEFAULTS = Settings()


@dataclass
class Sweep:
    k: int
    elbow: int
    ks: np.ndarray
    sse: np.ndarray
    clustered: bool
    explanation: str
    _data: Shard
    _clusterings: dict[int, Clustering]

    def clustering(self, k: int | None = None) -> Clustering:
        """The fit for `k`, by default the chosen one. The data is left assigned to it."""
        k = self.k if k is None else k
        if k not in self._clusterings:
            raise ValueError(f"k={k} was not among those tried.")
        self._data.assign(self._clusterings[k].centers)
        return self._clusterings[k]


def sweep(
    data: Shard,
    ks: Iterable[int] | None = None,
    *,
    rng: np.random.Generator,
    settings: Settings = DEFAULTS,
    progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """`progress` is told how many fits are done, and of how many."""
    tried = sorted(set(range(1, min(12, data.n_rows) + 1) if ks is None else ks))
    clusterings = {}
    for k in tried:
        clusterings[k] = fit(data, k, settings, rng)
        if progress:
            progress(len(clusterings), len(tried))
    sse = np.array([clustering.sse for clustering in clusterings.values()])
    k = elbow(tried, sse)
    return Sweep(k, k, np.array(tried), sse, True, f"The SSE curve bends most at k={k}.", data, clusterings)
