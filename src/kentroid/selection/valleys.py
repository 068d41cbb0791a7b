"""Count the groups in a clustering: the peaks of density that valleys keep apart.

From each centre, look along the line to each neighbour. If the rows do not thin out towards the border, the cluster
drains into that neighbour. A group is a set of clusters that drain into each other and nowhere else. So the pieces
of one cloud count once, and its tails and stray rows not at all.
"""

import numpy as np

from kentroid.algorithms.lloyd import Clustering
from kentroid.data.devices import on_host
from kentroid.kernels.exact import as_bytes
from kentroid.kernels.valleys import BORDER, CORE, NEIGHBOURS, TIGHT_CORE, WIDE_BORDER, WINDOWS, Lines, weigh_windows
from kentroid.rows.distances import all_distances
from kentroid.rows.protocol import MemoryRows
from kentroid.selection.resolution import Resolution

_BROAD = 0.25  # Of the widest cross-section.
_STRAYS = 5  # Fewer rows are no group.
_LOPSIDED = 4  # A centre counts as at most this many times as dense as its neighbour, or any tail would be a group.
_DUG = 0.9  # k-means seeks out the gaps that chance leaves, so a border in noise can be this deep.
_HEAVIEST_ROW = 10  # Mean weights. A heavier row counts as several.
_EARLIER = np.tri(NEIGHBOURS, k=-1, dtype=bool)
_CORE_SHARES = np.array([CORE / (CORE + BORDER), TIGHT_CORE / (TIGHT_CORE + WIDE_BORDER)])[:, None, None]
_FITTED = np.array([0.0, 1.0])[:, None, None]  # A centre placed among few rows is bound to have one right beside it.


class Valleys:
    """How surely the rows thin out from each cluster's centre to its borders, in standard errors."""

    def __init__(self, data: MemoryRows, clustering: Clustering, resolution: Resolution) -> None:
        centers = data.objective.middles(clustering.centers, clustering.stats, data.dtype)
        k = len(centers)
        mean_weight = clustering.stats.weights.sum() / resolution.n_rows
        totals = clustering.stats.weights[clustering.stats.weights > 0] / mean_weight
        lines, real, adjacent = lines_between(centers, totals, resolution.steps, data.n_threads)
        sums = weigh(data, centers, resolution.weights / mean_weight, lines)

        # Weights become numbers of independent rows.
        total, square = np.maximum(sums[:, WINDOWS, :2].T, 1e-300)
        unit = resolution.copies * np.minimum(square / total, _HEAVIEST_ROW)
        self.sizes = total / unit
        self._neighbours, self._own = lines.neighbours, np.arange(k)[:, None]
        # Each line's twin runs the other way. Where the neighbour has nearer ones, the line stands in for its twin.
        facing = lines.neighbours[lines.neighbours] == self._own[..., None]
        lanes = np.arange(k * NEIGHBOURS).reshape(k, -1)
        self._twins = np.where(facing.any(axis=2), lines.neighbours * NEIGHBOURS + facing.argmax(axis=2), lanes)
        windows = sums[:, :WINDOWS].transpose(1, 0, 2)
        cores = windows[::2] / unit[:, None]
        borders = (windows[1::2] + windows[1::2].reshape(2, -1)[:, self._twins]) / unit[:, None]
        self._cores, self._borders = cores[0], borders[0]
        self._depths = _surprise(np.maximum(cores - _FITTED, 0), borders, _CORE_SHARES).max(axis=0)
        # Clusters that meet only at a corner say nothing about each other.
        broad = (borders[1] > 0) & (cores[0] >= _BROAD * cores[0].max(axis=1, keepdims=True))
        self._touching = real & (adjacent | broad)
        self._solid = self.sizes >= np.clip(self.sizes.sum() / 10, 1.5, _STRAYS)

    @property
    def n_solid(self) -> int:
        """The clusters that are more than a few stray rows."""
        return int(self._solid.sum())

    def groups(self, depth: float) -> int:
        """How many groups there are, if only valleys of this depth count."""
        k = len(self.sizes)
        reach = np.eye(k, dtype=np.float32)
        drains = self._touching & (self._depths < depth)
        reach[self._own, np.where(drains, self._neighbours, self._own)] = 1
        for _ in range((k - 1).bit_length()):
            reach = np.minimum(reach @ reach, 1)
        peaks = (reach <= reach.T).all(axis=1) & self._solid
        return round((1 / (reach[peaks] @ self._solid)).sum())

    def joint_depth(self, sure: float) -> float:
        """The depth of all valleys that are less than `sure`, taken together, beyond what k-means digs by itself."""
        doubtful = self._touching & (self._depths < sure) & self._solid[:, None] & self._solid[self._neighbours]
        if not doubtful.any():
            return np.inf
        doubtful.ravel()[self._twins[doubtful]] = True
        near, far = self._cores[doubtful] + 0.5, self._cores.ravel()[self._twins[doubtful]] + 0.5
        near, far = np.minimum(near, _LOPSIDED * far), np.minimum(far, _LOPSIDED * near)
        between = self._borders[doubtful] + 0.5
        # No Gaussian or uniform cloud is thinner at a midpoint than the geometric mean of the ends.
        dips, precisions = np.log(np.sqrt(near * far) / between), 1 / (1 / between + 0.25 / near + 0.25 / far)
        return float(dips @ precisions / np.sqrt(2 * precisions.sum()) - _DUG * np.sqrt(len(dips) / 2))


def weigh(data: MemoryRows, centers: np.ndarray, weights: np.ndarray, lines: Lines) -> np.ndarray:
    """The weight in each window of each line, as (cluster, window, neighbour)."""
    k = len(centers)
    sums = np.zeros((k, WINDOWS + 1, NEIGHBOURS))
    distances = as_bytes(np.ascontiguousarray(on_host(data.transform(centers))))
    weigh_windows(distances, weights, lines, np.empty(k + NEIGHBOURS), sums.reshape(k, -1))
    return sums


def lines_between(
    centers: np.ndarray, totals: np.ndarray, steps: np.ndarray, n_threads: int
) -> tuple[Lines, np.ndarray, np.ndarray]:
    """The lines to each centre's nearest others; which are not padding; and which have no centre between the ends."""
    k = len(centers)
    own, squares = np.arange(k)[:, None], all_distances(centers, centers, n_threads) ** 2
    neighbours = squares.argsort(axis=1)[:, np.arange(1, NEIGHBOURS + 1) % k].astype(np.int32, order="C")
    lengths = squares[own, neighbours]
    real = (np.arange(1, NEIGHBOURS + 1) < k) & (lengths > 0)
    inverses = real / np.where(real, lengths, 1)
    between = (squares[neighbours[:, :, None], neighbours[:, None]] < lengths[..., None]) & _EARLIER

    turns = np.ascontiguousarray((squares[:, None] - squares[neighbours] + lengths[..., None]).transpose(0, 2, 1))
    turns[own, neighbours, np.arange(NEIGHBOURS)] = 0  # The neighbour itself is no third cluster.
    # A value that comes in steps could lie anywhere within its step, so the gaps between steps are no valleys.
    stepped = centers[:, steps > 0] * steps[steps > 0]
    blurs = np.abs(stepped[neighbours] - stepped[:, None]).max(axis=2, initial=0) * inverses
    lines = Lines(neighbours, inverses, blurs, turns.reshape(-1, NEIGHBOURS), totals)
    return lines, real, ~between.any(axis=2)


def _surprise(cores: np.ndarray, borders: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The signed root of the likelihood ratio, against an even density that would put `share` in the core."""
    cores, borders = cores + 1e-9, borders + 1e-9
    both = cores + borders
    ratio = cores * np.log(cores / (both * share)) + borders * np.log(borders / (both * (1 - share)))
    return np.copysign(np.sqrt(2 * np.abs(ratio)), cores - both * share)
