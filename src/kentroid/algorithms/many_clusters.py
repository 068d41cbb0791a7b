"""The search for many clusters, in which no row meets all centres and no centre meets all others.

1. A tree of two levels splits the rows into about √k groups, and each group into its share of the clusters.
2. Each step moves rows among neighbouring clusters by Hartigan's rule.
3. Between steps, clusters that are cheap to remove make way for splits that gain more.
"""

import math
from collections.abc import Callable

import numpy as np

from kentroid.algorithms.effort import Effort
from kentroid.algorithms.solver import Plan, solve
from kentroid.kernels import neighbours
from kentroid.kernels.randomness import Stream, next_seed, stream_from
from kentroid.kernels.threads import run_ranges, run_tasks
from kentroid.rows.buffers import NO_WEIGHTS, aligned_zeros
from kentroid.rows.dense import DenseRows
from kentroid.rows.distances import all_distances
from kentroid.rows.objective import allowed_centers
from kentroid.rows.rescaling import rescaling_of
from kentroid.rows.wide import group_nearby

_BRANCHING = Plan(max_iter=4, rough_iter=4, n_trials=1)
_ROWS_PER_GROUP = 128  # In the sample that places the groups.
_ROWS_PER_LEAF = 32  # Likewise within a group.
_CHUNK = 256  # Nearby centres that look for their neighbours together,
_NEAR_CHUNKS = 10  # among this many chunks.
_EAGERNESS = 1.0  # A split's gain is weighed this much against a removal's cost.


def search_many(rows: DenseRows, k: int, effort: Effort, stream: Stream) -> np.ndarray:
    """`k` centres, near a good local minimum."""
    centers, labels = _tree(rows, k, stream)
    search = _LocalSearch(rows, centers, labels)
    for steps_left in range(effort.neighbour_steps, 0, -1):
        # The last step only settles what the swaps have stirred.
        search.step(effort.n_neighbours, next_seed(stream) if steps_left > 1 else None)
    return allowed_centers(rows, centers)


def _tree(rows: DenseRows, k: int, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
    n_groups = math.isqrt(k)
    tops = _branch(rows, n_groups, _ROWS_PER_GROUP, stream)
    groups, squares = rows.nearest(tops)
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights / rows.weights.max()
    sizes = np.bincount(groups, weights > 0, n_groups).astype(np.int64)
    needs = np.sqrt(np.bincount(groups, weights, n_groups)) * np.sqrt(np.bincount(groups, weights * squares, n_groups))
    shares = _apportion(needs, sizes, k)
    firsts, ends = shares.cumsum() - shares, sizes.cumsum()
    members = np.flatnonzero(weights)
    members = members[groups[members].astype(np.min_scalar_type(n_groups)).argsort(kind="stable")]
    centers, labels, seed = np.repeat(tops[:1], k, axis=0), np.zeros(rows.n_rows, np.int32), next_seed(stream)

    def split(group: int) -> None:
        own = members[ends[group] - sizes[group] : ends[group]]
        part = DenseRows(rows.X[own], None if rows.weights is None else rows.weights[own], 1, rows.objective)
        leaves = _branch(part, int(shares[group]), _ROWS_PER_LEAF, stream_from(seed + group))
        centers[firsts[group] : firsts[group] + len(leaves)] = leaves
        labels[own] = firsts[group] + part.predict(leaves)

    largest_first = [group for group in np.argsort(-sizes).tolist() if sizes[group]]
    run_tasks(lambda task: split(largest_first[task]), len(largest_first), rows.n_threads)
    return centers, labels


def _branch(rows: DenseRows, k: int, rows_per_cluster: int, stream: Stream) -> np.ndarray:
    """Rough centres from a sample."""
    if rows.n_rows > 2 * rows_per_cluster * k:
        sample = rows.sample(rows_per_cluster * k / rows.total_weight(), next_seed(stream))
        rows = sample if sample.n_rows >= k else rows
    return solve(rows.assignment(), k, None, _BRANCHING, stream).centers


def _apportion(needs: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """At least one cluster for each group that has rows, and the others by need, as far as there are rows for them."""
    shares = np.minimum(sizes, 1)
    while (left := k - shares.sum()) and (shares < sizes).any():
        open_needs = np.where(shares < sizes, needs + np.finfo(float).tiny, 0)
        extra = np.diff(np.round(open_needs.cumsum() / open_needs.sum() * left), prepend=0).astype(np.int64)
        shares = np.minimum(shares + extra, sizes)
    return shares


class _LocalSearch:
    """It keeps `centers` at the means of `labels`, and changes both in place."""

    def __init__(self, rows: DenseRows, centers: np.ndarray, labels: np.ndarray) -> None:
        n, k = rows.n_rows, len(centers)
        self._rows, self._labels = rows, labels
        self._padded = rows.n_features + -rows.n_features % neighbours.STEP
        weights = NO_WEIGHTS if rows.weights is None else rows.weights / rows.weights.max()
        members, starts = np.zeros(n, np.int32), np.empty(k + 2, np.int64)
        scale = rescaling_of(rows.X).scale
        self._partition = neighbours.Partition(rows.cells, weights, members, starts, centers, np.empty(k), scale)
        others, moving, sides = np.zeros((3, n), np.int32)
        self._options = neighbours.Options(others, moving, sides, np.empty(k), np.empty(k))
        self._update_means()

    def step(self, n_neighbours: int, swap_seed: int | None) -> None:
        partition, options, d = self._partition, self._options, self._rows.n_features
        nearest = _nearest_centers(partition.centers, partition.scale, n_neighbours, self._rows.n_threads)

        def examine(start: int, stop: int) -> None:
            panels, copies = (aligned_zeros((size,), np.float32) for size in (n_neighbours * d, 4 * self._padded))
            neighbours.rank_neighbours(start, stop, partition, nearest, panels, copies, options)
            if swap_seed is not None:
                neighbours.bisect(start, stop, partition, swap_seed, copies[: 3 * self._padded], options)

        self._each_range(examine, n_neighbours / 30)
        fates = np.full(len(nearest), neighbours.UNDECIDED, np.int32)
        if swap_seed is not None:
            cheapest = options.removal_costs.argsort(kind="stable")
            richest = (-options.split_gains).argsort(kind="stable")
            neighbours.choose_swaps(partition, options, cheapest, richest, _EAGERNESS, fates)
        neighbours.relabel_rows(partition, options, fates, self._labels)
        self._update_means()

    def _update_means(self) -> None:
        partition = self._partition
        neighbours.sort_by_cluster(self._labels, partition.row_weights, partition.members, partition.starts)
        self._each_range(
            lambda a, b: neighbours.update_means(a, b, partition, aligned_zeros((self._padded,), float)), 0.3
        )

    def _each_range(self, task: Callable[[int, int], None], cost_per_cell: float) -> None:
        k = len(self._partition.centers)
        run_ranges(task, k, self._rows.n_values / k * cost_per_cell, self._rows.n_threads)


def _nearest_centers(centers: np.ndarray, scale: float, count: int, n_threads: int) -> np.ndarray:
    """About the `count` nearest centres to each, itself among them, in no order."""
    k = len(centers)
    order = group_nearby(centers, _CHUNK) if k > _CHUNK * _NEAR_CHUNKS else np.arange(k)
    chunks = np.split(order, range(_CHUNK, k, _CHUNK))
    middles = np.array([centers[chunk].mean(axis=0) for chunk in chunks])
    near_chunks = all_distances(middles, middles, n_threads).argsort(axis=1, kind="stable")[:, :_NEAR_CHUNKS]
    points = ((centers - np.median(middles, axis=0)) * scale).clip(-1e15, 1e15).astype(np.float32)
    nearest = np.empty((k, count), np.int32)

    def find(index: int) -> None:
        candidates = np.concatenate([chunks[other] for other in near_chunks[index]])
        distances = all_distances(points[candidates], points[chunks[index]], 1).T
        nearest[chunks[index]] = candidates[np.ascontiguousarray(distances).argpartition(count - 1, axis=1)[:, :count]]

    run_tasks(find, len(chunks), n_threads)
    return nearest
