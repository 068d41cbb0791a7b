"""Which clusters of a fit are slices of one group."""

from collections.abc import Sequence

import numpy as np

from kentroid.algorithms.lloyd import assigned
from kentroid.kernels.randomness import Stream
from kentroid.kernels.valleys import count_peaks
from kentroid.rows.protocol import MemoryRows
from kentroid.selection.resolution import resolution_of
from kentroid.selection.valleys import Valleys

_PURE = 0.9  # The share of a group's rows that must lie in clusters of its own.


class Groups(Valleys):
    """`categories` are the features of each column that has levels. The step between two levels is no valley."""

    def __init__(self, rows: MemoryRows, centers: np.ndarray, categories: Sequence[slice], stream: Stream) -> None:
        data = rows.assignment()
        resolution = resolution_of(rows, data, stream)
        clustering = assigned(data, centers, None)
        super().__init__(rows, clustering, resolution)
        self._filled = clustering.stats.weights > 0  # The valleys are between these.
        self._is_step = np.zeros(self._neighbours.shape, bool)
        for lane, neighbours in enumerate(self._neighbours.T if categories else ()):
            squares = np.square(centers[self._filled][neighbours] - centers[self._filled])
            by_column = np.array([squares[:, own].sum(axis=1) for own in categories])
            self._is_step[:, lane] = 2 * by_column.max(axis=0) > squares.sum(axis=1)

    def of_clusters(self, depth: float) -> np.ndarray:
        """Each cluster's group, from 0, if only valleys of this depth count. -1 for strays, and between groups."""
        k, dips = len(self._solid), self._dips
        bits = np.zeros((k, -(-k // 64)), np.int64)
        depths = np.where(self._is_step, -np.inf, dips.depths)
        count_peaks(self._neighbours, depths, depth, dips.sizes, self._least_size, bits)
        reach = np.unpackbits(bits.view(np.uint8), axis=1, count=k, bitorder="little").astype(bool)
        peaks = (reach <= reach.T).all(axis=1) & self._solid
        firsts = np.unique((reach & peaks)[peaks].argmax(axis=1))  # One cluster for each group.
        groups = np.full(len(self._filled), -1)
        if len(firsts):
            groups[self._filled] = np.where(reach[:, firsts].sum(axis=1) == 1, reach[:, firsts].argmax(axis=1), -1)
        return groups

    def are_parted(self, groups: np.ndarray, depth: float) -> bool:
        """Whether a valley of this depth runs wherever clusters of two groups touch."""
        own = groups[self._filled]
        across = (own[:, None] != own[self._neighbours]) & (own[:, None] >= 0) & (own[self._neighbours] >= 0)
        return bool(np.all(self._dips.depths[across] >= depth) and not self._is_step[across].any())


def majority_groups(labels: np.ndarray, groups: np.ndarray, weights: np.ndarray, k: int) -> tuple[np.ndarray, bool]:
    """The group that most of each cluster's rows are in, and whether no cluster straddles two. `groups` is by row."""
    n_groups, known = max(groups.max() + 1, 1), groups >= 0
    shared = np.bincount(labels[known] * n_groups + groups[known], weights[known], k * n_groups).reshape(k, n_groups)
    majorities = np.where(shared.any(axis=1), shared.argmax(axis=1), -1)
    at_home = (shared * (majorities[:, None] == np.arange(n_groups))).sum(axis=0)
    return majorities, bool(np.all(at_home >= _PURE * shared.sum(axis=0)))
