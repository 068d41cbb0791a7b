"""Moves that change the number of centres: split the clusters with the most error, and merge the cheapest pairs."""

from typing import Any, NamedTuple

import numpy as np

from kentroid.algorithms.lloyd import Clustering
from kentroid.kernels.arena import (
    copy_table,
    copy_vector,
    head,
    in_ranges,
    new_indices,
    new_table,
    new_vector,
    stack_tables,
    take_rows,
)
from kentroid.kernels.jit import compiled_as, portable
from kentroid.kernels.merging import (
    GROUP,
    UNKNOWN,
    find_partners,
    forget_partners,
    list_survivors,
    merge_mutual,
    select,
)
from kentroid.kernels.ordering import argsort
from kentroid.kernels.randomness import Stream, next_seed
from kentroid.kernels.splitting import classify_draws, pick_draws
from kentroid.rows.buffers import aligned_zeros
from kentroid.rows.objective import allowed_centers, move_toward
from kentroid.rows.protocol import Assignment, Sample

_DRAWS_PER_CLUSTER = 6
_LEAST_DRAWS = 256
_ROWS_PER_DRAW = 8


class Splits(NamedTuple):
    """Rows that were drawn by their error, as `kernels/splitting.py` classifies them."""

    sample: Sample
    remoteness: np.ndarray
    of_draw: np.ndarray
    ranking: np.ndarray  # The most promising first.


@portable
def propose_splits(data: Assignment, clustering: Clustering, stream: Stream) -> Splits:
    rows, stats = data.rows, clustering.stats
    k, d = clustering.centers.shape
    n_draws = max(_LEAST_DRAWS + _DRAWS_PER_CLUSTER * k, rows.n_rows // _ROWS_PER_DRAW)
    sample = data.sample(clustering.centers, 0.0, n_draws / clustering.sse, next_seed(stream))
    remoteness = new_vector(rows, len(sample.labels))
    of_draw = new_indices(rows, len(sample.labels))
    promises = new_vector(rows, 2 * k)
    error_per_draw = clustering.sse / n_draws
    classify_draws(
        sample.labels, sample.distances, stats.weights, stats.errors, d, error_per_draw, remoteness, of_draw, promises
    )
    return Splits(sample, remoteness, of_draw, argsort(rows, promises, -1.0))


@portable
def split(rows: Any, centers: np.ndarray, splits: Splits, count: int, stream: Stream) -> np.ndarray:
    """The centres and `count` more, where the error is largest. Each call heads for other rows.

    Each lies on the way from an old centre to a drawn row. For a row at a usual distance it stays near the centre,
    which halves the cluster. For a stray row, which may stand for a small group, it goes most of the way.
    """
    k, d = centers.shape
    totals, favourites = new_vector(rows, 2 * k), new_indices(rows, 2 * k)
    picks, parents, shares = new_indices(rows, count), new_indices(rows, count), new_vector(rows, count)
    seed = next_seed(stream)
    pick_draws(seed, splits.remoteness, splits.of_draw, splits.ranking, d, totals, favourites, picks, parents, shares)
    added = move_toward(rows, take_rows(rows, centers, parents), splits.sample.rows.take(picks), shares)
    return stack_tables(rows, centers, added)


@portable
def cheapest_merge(rows: Any, centers: np.ndarray, weights: np.ndarray) -> float:
    """The least that merging two clusters would add to the SSE, if no other row changed sides."""
    k = len(centers)
    costs, partners, everyone = new_vector(rows, k), new_indices(rows, k), new_indices(rows, k)
    forget_partners(partners, everyone)
    _find_partners(rows, centers, weights, everyone, everyone, costs, partners)
    return float(costs[argsort(rows, costs, 1.0)[0]])


@portable
def merge(rows: Any, centers: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """`k` centres, by Ward's merges. Those of the first `k` that survive keep their numbers."""
    n = len(centers)
    points, weights = copy_table(rows, centers), copy_vector(rows, weights)
    costs, partners = new_vector(rows, n), new_indices(rows, n)
    everyone, living, listed = new_indices(rows, n), new_indices(rows, n), new_indices(rows, n)
    forget_partners(partners, everyone)
    left, wanted = n - k, everyone
    while left:
        n_living = select(everyone, partners, n, living)
        _find_partners(rows, points, weights, head(living, n_living), wanted, costs, partners)
        # Fewer than `left` merges can come before one among these, so merging one at a time would make it too.
        cheapest = head(argsort(rows, costs, 1.0), left + 1)  # Those that are gone cost NaN, and come last.
        left = merge_mutual(points, weights, cheapest, costs, partners, left)
        wanted = head(listed, select(cheapest, partners, UNKNOWN, listed))  # The others may never be needed.
    survivors = head(listed, k)
    list_survivors(partners, survivors)
    return allowed_centers(rows, take_rows(rows, points, survivors))


@portable
def _find_partners(
    rows: Any, points: np.ndarray, weights: np.ndarray, living: np.ndarray, wanted: np.ndarray, costs: np.ndarray,
    partners: np.ndarray,
) -> None:  # fmt: skip
    cost = len(living) * (0.2 + rows.n_features / 50)
    in_ranges(rows, _find_some, len(wanted), cost, GROUP, (rows, points, weights, living, wanted, costs, partners))


@portable
def _find_some(
    start: int, stop: int, rows: Any, points: np.ndarray, weights: np.ndarray, living: np.ndarray, wanted: np.ndarray,
    costs: np.ndarray, partners: np.ndarray,
) -> None:  # fmt: skip
    find_partners(start, stop, points, weights, living, wanted, _new_panel(rows), costs, partners)


@compiled_as(lambda rows: new_table(rows, rows.n_features, GROUP))
def _new_panel(rows: Any) -> np.ndarray:
    return aligned_zeros((rows.n_features, GROUP), np.float64)
