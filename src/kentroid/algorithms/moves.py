"""Moves that change the number of centres: split the clusters with the most error, and merge the cheapest pairs."""

import numpy as np

from kentroid.algorithms.lloyd import Clustering, means
from kentroid.algorithms.seeding import next_seed
from kentroid.kernels.exact import as_rows
from kentroid.kernels.merging import find_partners, merge_cheapest
from kentroid.kernels.threads import run_ranges
from kentroid.shards.protocol import Shard, Tally

_DRAWS_PER_CLUSTER = 6
_LEAST_DRAWS = 64


class Splitter:
    """Proposes new centres for a clustering. `data` must be assigned to it when the splitter is made."""

    def __init__(self, data: Shard, clustering: Clustering, rng: np.random.Generator) -> None:
        self._data, self._clustering, self._rng = data, clustering, rng
        draws = _LEAST_DRAWS + _DRAWS_PER_CLUSTER * len(clustering.centers)
        self._labels, self._distances = np.empty(0, int), np.empty(0)
        if clustering.sse > 0:
            self._drawn = data.sample(0, draws / clustering.sse, next_seed(rng))
            # A list is the one form that the arrays of every device convert to.
            self._labels, self._distances = (np.array(x.tolist()) for x in self._drawn.nearest(clustering.centers))

    def grown(self, count: int, scores: np.ndarray | None = None) -> np.ndarray:
        """The centres and `count` more: one in each of the clusters with the highest scores, by default their errors.

        Each lies on the way to a row drawn by its error. It stays near the old centre if that row is at a usual
        distance, which halves the cluster, and goes out to a far row, which may stand for a small group.
        """
        centers, tally = self._clustering.centers, self._clustering.tally
        if not len(self._labels):
            return centers[np.arange(len(centers) + count) % len(centers)]
        drawn = np.full(len(centers), -1)
        order = np.argsort(self._distances * self._rng.random(len(self._labels)))
        drawn[self._labels[order]] = order
        parents = np.flatnonzero(drawn >= 0)
        parents = parents[np.argsort(-(tally.errors if scores is None else scores)[parents], kind="stable")]
        picks = np.resize(np.concatenate([drawn[parents], order[::-1]]), count)
        parents = self._labels[picks]
        usual = tally.errors[parents] / tally.weights[parents]
        shares = np.maximum(1 - usual / self._distances[picks], 0.3 / centers.shape[1] ** 0.5)
        steps = (self._drawn.take(picks) - centers[parents]) * shares[:, None]
        return np.concatenate([centers, moved(self._data, centers[parents], steps)])


def moved(data: Shard, centers: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """`centers + steps`, as centres that suit the data."""
    ones = np.ones(len(centers))
    return means(data, centers, Tally(steps, ones, ones, 0))[0]


def cheapest_merges(points: np.ndarray, weights: np.ndarray, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster, the least that merging it with another would add to the SSE, and that other cluster."""
    (k, d), rows = points.shape, as_rows(points)
    costs, partners = np.empty(k), np.full(k, -1, np.int32)
    run_ranges(lambda a, b: find_partners(rows, points, weights, costs, partners, a, b), k, k * (2 + d / 8), n_threads)
    return costs, partners


def shrunk(data: Shard, clustering: Clustering, k: int) -> np.ndarray:
    """`k` centres, by Ward's merges. Those of the first `k` that survive keep their numbers."""
    points, weights = means(data, clustering.centers, clustering.tally)[0], clustering.weights.copy()
    rows, left = as_rows(points), len(points) - k
    costs, partners = cheapest_merges(points, weights, data.n_threads)
    while left:
        left, outdated = merge_cheapest(points, weights, costs, partners, left)
        if left:
            find_partners(rows, points, weights, costs, partners, outdated, outdated + 1)
    points[:k][weights[:k] < 0] = points[k:][weights[k:] >= 0]
    return moved(data, points[:k], np.zeros((k, points.shape[1])))
