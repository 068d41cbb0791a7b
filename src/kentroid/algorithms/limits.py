"""Clusters within size limits: Lloyd's loop on a shard whose assignment keeps them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kentroid.algorithms.fit import Settings, check_fittable, fit
from kentroid.algorithms.lloyd import Clustering
from kentroid.algorithms.numbering import numbered
from kentroid.rows.protocol import Rows


class Limits(NamedTuple):
    """The fewest and the most rows that a cluster may have, whatever their weights."""

    least: int | None = None
    most: int | None = None

    def check(self, data: Rows, k: int | None = None) -> range:
        """Refuse limits that `k` clusters, or any number of them, cannot meet. Returns the numbers that can."""
        n, least, most = data.n_rows, self.least or 0, self.most or data.n_rows
        if not hasattr(data.in_memory(), "stats"):
            raise ValueError("Size limits need all rows in this process's memory, on the CPU.")
        if least > n:
            raise ValueError(f"The minimum size {least} is above the {n} rows.")
        if least > most:
            raise ValueError(f"The minimum size {least} is above the maximum size {most}.")
        if k is not None and k * least > n:
            raise ValueError(f"{k} clusters of the minimum size {least} need {k * least} rows, and there are {n}.")
        if k is not None and k * most < n:
            raise ValueError(f"{k} clusters of the maximum size {most} hold {k * most} rows, and there are {n}.")
        if not (possible := range(-(-n // most), n // max(least, 1) + 1)):
            raise ValueError(f"No number of clusters with sizes from {least} to {most} holds {n} rows.")
        return possible

    def nearest_k(self, data: Rows, k: int) -> int:
        possible = self.check(data)
        return min(max(k, possible[0]), possible[-1])


def fit_within(
    data: Rows, k: int, limits: Limits, settings: Settings, rng: np.random.Generator
) -> tuple[Rows, Clustering]:
    """The clustering, and the shard that holds its labels. A k-means++ start is first improved without the limits."""
    if not any(limits):
        return data, fit(data, k, settings, rng)
    from kentroid.rows.limited import LimitedShard  # Its kernels compile only for those who need them.

    check_fittable(data, k)
    limits.check(data, k)
    limited = LimitedShard(data.in_memory(), k, int(limits.least or 0), int(min(limits.most or np.inf, data.n_rows)))
    init: Any = settings.init
    if isinstance(init, str) and init == "k-means++":
        free = replace(settings, n_init=1, callback=None, record=False)
        init = lambda k: fit(data, k, free, rng).centers  # noqa: E731
    clustering = fit(limited, k, replace(settings, init=init, refine=False), rng)
    return limited, numbered(limited, clustering) if isinstance(settings.init, str) else clustering
