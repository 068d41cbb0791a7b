"""Count the groups in a clustering: the peaks of density that valleys keep apart.

From each centre, look along the line to each neighbour. If the rows do not thin out towards the border, the cluster
drains into that neighbour. A group is a set of clusters that drain into each other and nowhere else. So the pieces
of one cloud count once, and its tails and stray rows not at all.
"""

import numpy as np

from kentroid.algorithms.lloyd import Clustering
from kentroid.data.devices import on_host
from kentroid.kernels.centers import sum_of
from kentroid.kernels.exact import as_bytes
from kentroid.kernels.valleys import (
    NEIGHBOURS,
    WINDOWS,
    Dips,
    Lines,
    count_peaks,
    draw_lines,
    measure_dips,
    weigh_windows,
)
from kentroid.rows.protocol import MemoryRows
from kentroid.selection.resolution import Resolution

_STRAYS = 5  # Fewer rows are no group.
_LOPSIDED = 4  # A centre counts as at most this many times as dense as its neighbour, or any tail would be a group.
_DUG = 0.9  # k-means seeks out the gaps that chance leaves, so a border in noise can be this deep.


class Valleys:
    """How surely the rows thin out from each cluster's centre to its borders, in standard errors."""

    def __init__(self, data: MemoryRows, clustering: Clustering, resolution: Resolution) -> None:
        centers = data.objective.middles(clustering.centers, clustering.stats, data.dtype)
        k, weights = len(centers), clustering.stats.weights
        mean_weight = sum_of(weights) / resolution.n_rows
        lines = lines_between(centers, weights[weights > 0] / mean_weight, resolution.steps)
        sums = weigh(data, centers, resolution.weights / mean_weight, lines)
        cores, borders, depths = np.empty((3, k, NEIGHBOURS))
        self._dips = Dips(cores, borders, depths, np.empty((k, NEIGHBOURS), np.int32), np.empty(k))
        measure_dips(lines, sums.reshape(k, -1), resolution.copies, self._dips)
        self._neighbours = lines.neighbours
        self._least_size = min(max(sum_of(self._dips.sizes) / 10, 1.5), _STRAYS)
        self._solid = self._dips.sizes >= self._least_size

    @property
    def n_solid(self) -> int:
        """The clusters that are more than a few stray rows."""
        return int(np.count_nonzero(self._solid))

    def groups(self, depth: float) -> int:
        """How many groups there are, if only valleys of this depth count."""
        dips, k = self._dips, len(self._solid)
        reach = np.zeros((k, -(-k // 64)), np.int64)
        return round(count_peaks(self._neighbours, dips.depths, depth, dips.sizes, self._least_size, reach))

    def joint_depth(self, sure: float) -> float:
        """The depth of all valleys that are less than `sure`, taken together, beyond what k-means digs by itself."""
        cores, borders, depths, twins, _ = self._dips
        doubtful = (depths < sure) & self._solid[:, None] & self._solid[self._neighbours]
        if not doubtful.any():
            return np.inf
        doubtful.ravel()[twins[doubtful]] = True
        near, far = cores[doubtful] + 0.5, cores.ravel()[twins[doubtful]] + 0.5
        near, far = np.minimum(near, _LOPSIDED * far), np.minimum(far, _LOPSIDED * near)
        between = borders[doubtful] + 0.5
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


def lines_between(centers: np.ndarray, totals: np.ndarray, steps: np.ndarray) -> Lines:
    """The lines to each centre's nearest others."""
    k = len(centers)
    neighbours, adjacent = np.empty((2, k, NEIGHBOURS), np.int32)
    inverses, blurs = np.empty((2, k, NEIGHBOURS))
    lines = Lines(neighbours, inverses, blurs, np.empty((k * k, NEIGHBOURS)), totals, adjacent)
    draw_lines(centers, as_bytes(centers), steps, np.empty((k, k)), lines)
    return lines
