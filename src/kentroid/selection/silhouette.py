"""Exact silhouettes in memory that grows with the rows, not with the pairs.

Rows are sorted by cluster and cut into blocks. Each pair of blocks is measured once, and counts for both.
"""

from functools import partial
from typing import Any

import numpy as np

from kentroid.data.devices import on_host
from kentroid.data.opening import open_rows
from kentroid.kernels.threads import run_tasks
from kentroid.rows.protocol import MemoryRows
from kentroid.selection.sampling import sample_by_cluster

_BLOCK = 512


def silhouette_samples(X: Any, labels: Any, *, metric: str = "euclidean", n_threads: int | None = None) -> np.ndarray:
    """Each row's silhouette: from -1, nearer to another cluster, to 1, far nearer to its own. A lone row has 0."""
    data, clusters = _checked(X, labels, metric, n_threads)
    return silhouettes(data, np.arange(data.n_rows), clusters)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    n_threads: int | None = None,
) -> float:
    """The mean silhouette. With `sample_size` it is estimated from about that many rows, some of every cluster."""
    data, clusters = _checked(X, labels, metric, n_threads)
    if sample_size is not None and sample_size < 1:
        raise ValueError(f"sample_size must be at least 1, got {sample_size}.")
    rng = np.random.default_rng(np.random.randint(2**31) if random_state is None else random_state)  # noqa: NPY002
    return mean_silhouette(data, np.arange(data.n_rows), clusters, sample_size, rng)


def mean_silhouette(
    data: MemoryRows, rows: np.ndarray, clusters: np.ndarray, sample_size: int | None, rng: np.random.Generator
) -> float:
    """Of the given rows, which have weight. Their clusters are numbered from 0, with none empty."""
    totals = np.bincount(clusters, _weights(data, rows))
    if sample_size is not None:
        kept = sample_by_cluster(clusters, sample_size, rng)
        rows, clusters = rows[kept], clusters[kept]
    values, weights = silhouettes(data, rows, clusters), _weights(data, rows)
    means = np.bincount(clusters, values if weights is None else values * weights) / np.bincount(clusters, weights)
    return float(np.average(means, weights=totals))


def silhouettes(data: MemoryRows, rows: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    order = np.argsort(clusters, kind="stable")
    rows = rows[order]
    sums = _Sums(clusters[order], _weights(data, rows))
    parts = [slice(start, min(start + _BLOCK, len(rows))) for start in range(0, len(rows), _BLOCK)]
    pick = data.X.__getitem__ if data.on_host() else data.take
    blocks = [open_rows(pick(rows[part]), n_threads=1) for part in parts]

    def measure(first: int, points: np.ndarray, step: int) -> np.ndarray:
        own, other = parts[first], parts[first + step]
        distances = data.objective.dissimilarities(blocks[first + step].transform(points))
        if step:
            sums.add(other, own, sums.by_cluster(distances.T, own))
        return sums.by_cluster(distances, other)

    for first, own in enumerate(parts):
        points = data.take(rows[own])
        found = run_tasks(partial(measure, first, points), len(parts) - first, data.n_threads)
        for other, by_cluster in zip(parts[first:], found, strict=True):
            sums.add(own, other, by_cluster)
    values = np.empty(len(order))
    values[order] = sums.silhouettes()
    return values


class _Sums:
    """Each sorted row's distances to its own cluster and to the nearest other. A row must meet the blocks in order."""

    def __init__(self, clusters: np.ndarray, weights: np.ndarray | None) -> None:
        self.clusters, self.weights, self.totals = clusters, weights, np.bincount(clusters, weights)
        self.ends = np.cumsum(np.bincount(clusters))
        self.own, self.unfinished = np.zeros((2, len(clusters)))
        self.nearest = np.full(len(clusters), np.inf)

    def by_cluster(self, distances: np.ndarray, block: slice) -> np.ndarray:
        """Add up the rows of `distances`, which are those of `block`, within each cluster."""
        if self.weights is not None:
            distances = distances * self.weights[block, None]
        first, last = self.clusters[block][[0, -1]]
        if first == last:
            return np.einsum("ij->j", distances, dtype=np.float64)[None]
        return np.add.reduceat(distances, np.r_[0, self.ends[first:last] - block.start], dtype=np.float64)

    def add(self, rows: slice, block: slice, sums: np.ndarray) -> None:
        first, last = self.clusters[block][[0, -1]]
        sums[0] += self.unfinished[rows]
        if self.ends[last] > block.stop:
            self.unfinished[rows], sums = sums[-1], sums[:-1]
        else:
            self.unfinished[rows] = 0
        if len(sums):
            members = np.arange(first, first + len(sums))[:, None] == self.clusters[rows]
            self.own[rows] += sums.sum(axis=0, where=members)
            means = sums / self.totals[first : first + len(sums), None]
            np.minimum(self.nearest[rows], means.min(axis=0, where=~members, initial=np.inf), out=self.nearest[rows])

    def silhouettes(self) -> np.ndarray:
        others = self.totals[self.clusters] - (1 if self.weights is None else self.weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            within = self.own / others
            return np.nan_to_num((self.nearest - within) / np.maximum(self.nearest, within))


def _checked(X: Any, labels: Any, metric: str, n_threads: int | None) -> tuple[MemoryRows, np.ndarray]:
    data, labels = open_rows(X, metric=metric, n_threads=n_threads).in_memory(), on_host(labels)
    if data is None:
        raise ValueError("Silhouettes need the rows in memory. Pass a sample of them.")
    if labels.shape != (data.n_rows,):
        raise ValueError(f"Expected one label for each of {data.n_rows} rows, got shape {labels.shape}.")
    names, clusters = np.unique(labels, return_inverse=True)
    if not 1 < len(names) < data.n_rows:
        raise ValueError(f"Number of labels is {len(names)}. Valid values are 2 to n_samples - 1 (inclusive).")
    if data.weights is not None:
        raise ValueError("A row of zeros has no direction, so it has no cosine distances.")
    return data, clusters


def _weights(data: MemoryRows, rows: np.ndarray) -> np.ndarray | None:
    return None if data.weights is None else data.weights[rows]
