"""Lloyd's loop: assign the rows, move the centres to the means, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from kentroid.kernels.crew import run_shared
from kentroid.kernels.exact import BATCH, move_centers
from kentroid.shards.protocol import Repair, Resident, Shard, Tally


class Step(NamedTuple):
    """The centres after `iteration` moves, and the SSE of the rows assigned to them. Step 0 is the start."""

    iteration: int
    centers: np.ndarray
    sse: float


@dataclass
class Clustering:
    """Centres and the tally of the rows nearest to them."""

    centers: np.ndarray
    tally: Tally
    n_iter: int
    converged: bool
    steps: list[Step] = field(default_factory=list)
    stopped: bool = False  # By the callback.

    @property
    def sse(self) -> float:
        return float(self.tally.errors.sum())

    @property
    def weights(self) -> np.ndarray:
        return self.tally.weights


def lloyd(
    data: Shard, centers: np.ndarray, max_iter: int, tol: float, watch: Callable[[Step], Any] | None = None
) -> Clustering:
    """Iterate from `centers`, and leave `data` assigned to the centres that are returned.

    As in scikit-learn, the loop ends when no label changes, or when the centres' squared moves sum to at most `tol`
    times the mean variance of the features. It also ends when `watch`, which sees every step, returns True.
    """
    tally = data.assign(centers)
    least_shift = tol * total_error(centers, tally) / tally.weights.sum() / data.n_features if tol else 0.0
    # The class is asked, because a wrapper that passes attributes on must still see each assignment.
    resident = cast(Resident, data) if watch is None and hasattr(type(data), "advance") else None
    n_iter, settled = 0, False
    while True:
        if watch is not None and watch(Step(n_iter, centers.astype(data.dtype), float(tally.errors.sum()))):
            return Clustering(centers, tally, n_iter, converged=False, stopped=True)
        if n_iter == max_iter:
            return Clustering(centers, tally, n_iter, settled or tally.changed == 0)
        repaired = None if np.count_nonzero(tally.weights) == len(centers) else _repair_empty(data, centers, tally)
        if repaired is None and n_iter and (settled or tally.changed == 0):
            # scikit-learn counts the assignment that finds no change as an iteration.
            return Clustering(centers, tally, n_iter + (not settled), converged=True)
        n_iter, moves = n_iter + 1, None
        if resident is not None:
            tally, moves = resident.advance(repaired, n_iter == max_iter)
            shift = moves.sum()
            if n_iter == max_iter or shift <= least_shift or not tally.changed or not tally.weights.all():
                centers, offsets = resident.fetch()  # Only an end or a repair needs them here.
                tally = tally._replace(offsets=offsets)
        else:
            last, (centers, shift) = centers, means(data, centers, tally)
            if repaired is not None:
                centers[repaired.clusters] = repaired.centers
            tally = data.assign(centers)
        settled = repaired is None and shift <= least_shift
        if settled or tally.changed == 0:
            moves = np.einsum("ij,ij->i", gaps := centers - last, gaps) if moves is None else moves
            if _came_from_afar(moves, tally):
                centers = means(data, centers, tally)[0]
                tally = data.assign(centers)


def means(data: Shard, centers: np.ndarray, tally: Tally) -> tuple[np.ndarray, float]:
    """The clusters' means, and the sum of their squared distances from `centers`. An empty cluster stays put."""
    (k, d), double = centers.shape, data.dtype.itemsize == 8
    moved, shifts = np.empty((k, d)), np.empty(k)
    arguments = centers, tally.offsets, tally.weights, double, data.spherical, moved, shifts
    run_shared(move_centers, -(-k // BATCH), BATCH * (2 + d / 4), data.n_threads, *arguments)
    return moved, sum(shifts.tolist()) if k < 64 else shifts.sum()


def total_error(centers: np.ndarray, tally: Tally) -> float:
    """The SSE of all rows around their overall mean, from any tally of them."""
    gaps = centers - centers[tally.weights.argmax()]
    gaps -= (np.einsum("i,ij->j", tally.weights, gaps) + tally.offsets.sum(axis=0)) / tally.weights.sum()
    between = np.einsum("ij,ij->", gaps, gaps * tally.weights[:, None] + 2 * tally.offsets)
    error = float(tally.errors.sum())
    # Centres far from all rows leave only rounding noise, which must not pass for variance.
    return error + between if error + between > 1e-12 * error else 0.0


def _came_from_afar(squared_moves: np.ndarray, tally: Tally) -> bool:
    """Whether a centre moved a million times its cluster's radius, which leaves it short of digits."""
    far = squared_moves * tally.weights > 1e12 * tally.errors
    return bool(np.count_nonzero(tally.errors[far]))


def _repair_empty(data: Shard, centers: np.ndarray, tally: Tally) -> Repair | None:
    """Give each empty cluster one of the rows farthest from their centres. None if every row lies on a centre."""
    if not tally.errors.any():
        return None
    empty = np.flatnonzero(tally.weights == 0)
    picks = data.farthest(len(empty))
    touched, places = np.unique(np.concatenate([empty, picks.labels]), return_inverse=True)
    centers, offsets, weights = centers[touched], tally.offsets[touched], tally.weights[touched]
    for cluster, distance, row, weight, donor in zip(places, *picks[:3], places[len(empty) :], strict=False):
        if distance > 0:
            offsets[donor] -= weight * (row - centers[donor])
            # What remains of a donor that gave its only row is rounding.
            weights[donor] = weights[donor] - weight if weights[donor] > weight * (1 + 1e-9) else 0
            centers[cluster] = row
    return Repair(touched, means(data, centers, tally._replace(offsets=offsets, weights=weights))[0])
