"""Number clusters by falling size, so that one partition always has one numbering."""

import numpy as np

from kentroid.algorithms.lloyd import Clustering, Watcher
from kentroid.kernels.arena import new_indices, take_rows
from kentroid.kernels.centers import sum_of
from kentroid.kernels.jit import compiled_as, portable
from kentroid.kernels.ordering import merge_sort, same_in_order
from kentroid.rows.protocol import Assignment

_MOST_ROUNDS = 16


@portable
def number_by_size(data: Assignment, clustering: Clustering, watcher: Watcher | None) -> tuple[Clustering, bool]:
    """By falling weight, then by the centres' first differing feature. Also returns whether any row changed sides.

    A row midway between two centres goes to the lower new number, which can change the sizes again.
    """
    rows = data.rows
    centers, stats, _, n_iter, converged, stopped = clustering
    order, spare = new_indices(rows, len(centers)), new_indices(rows, len(centers))
    rows_moved = False
    for _ in range(_MOST_ROUNDS):
        weights = stats.weights
        if merge_sort(weights, -1.0, centers, order, spare):
            break
        centers = take_rows(rows, centers, order)
        _renumber_steps(watcher, order)
        data.renumber(order)
        stats = data.assign(centers)
        if same_in_order(weights, order, stats.weights):
            break
        rows_moved = True
    return Clustering(centers, stats, sum_of(stats.errors), n_iter, converged, stopped), rows_moved


@compiled_as(lambda watcher, order: None)
def _renumber_steps(watcher: Watcher | None, order: np.ndarray) -> None:
    if watcher is not None:
        watcher.steps = [step._replace(centers=step.centers[order]) for step in watcher.steps]
