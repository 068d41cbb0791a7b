"""Moves that change the number of centres: split the clusters with the most error, and merge the cheapest pairs."""

import numpy as np

from kentroid.algorithms.lloyd import Clustering, means
from kentroid.algorithms.seeding import next_seed
from kentroid.data.devices import on_host
from kentroid.kernels.merging import GONE, GROUP, UNKNOWN, find_partners, merge_mutual
from kentroid.kernels.threads import run_ranges
from kentroid.rows.buffers import aligned_zeros
from kentroid.rows.protocol import ClusterStats, Rows

_DRAWS_PER_CLUSTER = 6
_LEAST_DRAWS = 256
_ROWS_PER_DRAW = 8
_RARITY = 6  # Fewer than exp(-_RARITY) of a round Gaussian's rows count as strays, by Laurent and Massart's bound.
_TINY = np.finfo(float).tiny


class Splitter:
    """Proposes new centres for a clustering. `data` must be assigned to it when the splitter is made.

    Each lies on the way from an old centre to a row drawn by its error. For a row at a usual distance it stays near
    the centre, which halves the cluster. For a stray row, which may stand for a small group, it goes most of the way.
    """

    def __init__(self, data: Rows, clustering: Clustering, rng: np.random.Generator) -> None:
        self._data, self._clustering, self._rng = data, clustering, rng
        centers, stats = clustering.centers, clustering.stats
        k, d = centers.shape
        draws = max(_LEAST_DRAWS + _DRAWS_PER_CLUSTER * k, data.n_rows // _ROWS_PER_DRAW)
        self._drawn = data.sample(0, draws / clustering.sse if clustering.sse else 0, next_seed(rng))
        if not self._drawn.n_rows:
            return
        labels, distances = map(on_host, self._drawn.nearest(centers))
        self._labels = labels.astype(np.intp)
        usual = stats.errors[self._labels] / stats.weights[self._labels]
        self._remoteness = np.maximum(distances, _TINY) / np.maximum(usual, _TINY)
        # Move j halves cluster j, and move k + j goes to its strays, which saves more of their error.
        self._moves = self._labels + k * (self._remoteness > 1 + 2 * (_RARITY / d) ** 0.5 + 2 * _RARITY / d)
        stray_errors = np.bincount(self._moves, minlength=2 * k)[k:] * (clustering.sse / draws)
        self._ranking = np.argsort(np.concatenate([stray_errors - stats.errors, -2 * stray_errors]), kind="stable")

    def grown(self, count: int) -> np.ndarray:
        """The centres and `count` more, where the error is largest. Each call heads for other rows."""
        centers = self._clustering.centers
        if not self._drawn.n_rows:
            return centers[np.arange(len(centers) + count) % len(centers)]
        order = np.argsort(self._remoteness / np.sqrt(self._rng.standard_exponential(len(self._moves))))
        favourites = np.full(len(self._ranking), -1)
        np.maximum.at(favourites, self._moves[order], np.arange(len(order)))
        picks = favourites[self._ranking]
        picks = np.concatenate([order[picks[picks >= 0]], order]).take(np.arange(count), mode="wrap")
        parents = centers[self._labels[picks]]
        shares = np.maximum(1 - 1 / self._remoteness[picks], 0.3 / centers.shape[1] ** 0.5)
        steps = (self._drawn.take(picks) - parents) * shares[:, None]
        return np.concatenate([centers, moved(self._data, parents, steps)])


def moved(data: Rows, centers: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """`centers + steps`, as centres that suit the data."""
    ones = np.ones(len(centers))
    return means(data, centers, ClusterStats(steps, ones, ones, 0))[0]


def cheapest_merge(data: Rows, clustering: Clustering) -> float:
    """The least that merging two clusters would add to the SSE, if no other row changed sides."""
    k = len(clustering.centers)
    costs, partners = np.empty(k), np.full(k, UNKNOWN)
    _find_partners(clustering.centers, clustering.weights, np.arange(k), costs, partners, data.n_threads)
    return costs.min()


def shrunk(data: Rows, clustering: Clustering, k: int) -> np.ndarray:
    """`k` centres, by Ward's merges. Those of the first `k` that survive keep their numbers."""
    points, weights = means(data, clustering.centers, clustering.stats)[0], clustering.weights.copy()
    costs, partners = np.empty(len(points)), np.full(len(points), UNKNOWN)
    left, wanted = len(points) - k, np.arange(len(points))
    while left:
        _find_partners(points, weights, wanted, costs, partners, data.n_threads)
        # Fewer than `left` merges can come before one among these, so merging one at a time would make it too.
        cheapest = costs.argsort(kind="stable")[: left + 1]  # Those that are gone cost NaN, and come last.
        left = merge_mutual(points, weights, cheapest, costs, partners, left)
        wanted = cheapest[partners[cheapest] == UNKNOWN]  # The others may never be needed.
    gone = partners == GONE
    points[:k][gone[:k]] = points[k:][~gone[k:]]
    return moved(data, points[:k], np.zeros((k, points.shape[1])))


def _find_partners(
    points: np.ndarray, weights: np.ndarray, wanted: np.ndarray, costs: np.ndarray, partners: np.ndarray, n_threads: int
) -> None:
    living, d = (partners != GONE).nonzero()[0], points.shape[1]

    def find(start: int, stop: int) -> None:
        panel = aligned_zeros((d, GROUP), np.float64)
        find_partners(points, weights, living, wanted[start:stop], panel, costs, partners)

    run_ranges(find, len(wanted), len(living) * (0.2 + d / 50), n_threads, GROUP)
