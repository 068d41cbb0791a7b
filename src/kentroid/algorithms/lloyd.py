"""Lloyd's loop: assign the rows, move the centres to the means, and repeat."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from typing import Any, NamedTuple, cast

import numpy as np

from kentroid.kernels.exact import BATCH, move_centers
from kentroid.kernels.team import run_shared
from kentroid.rows.protocol import ClusterStats, Repair, Resident, Rows


class Step(NamedTuple):
    """The centres after `iteration` moves, and the SSE of the rows assigned to them. Step 0 is the start."""

    iteration: int
    centers: np.ndarray
    sse: float


@dataclass
class Clustering:
    """Centres and the stats of the rows nearest to them."""

    centers: np.ndarray
    stats: ClusterStats
    n_iter: int
    converged: bool
    steps: list[Step] = field(default_factory=list)
    stopped: bool = False  # By the callback.

    @cached_property
    def sse(self) -> float:
        return float(self.stats.errors.sum())

    @property
    def weights(self) -> np.ndarray:
        return self.stats.weights


class Move:
    """One iteration: move the centres to their means, and assign the rows to them."""

    def __init__(self, data: Rows, least_shift: float) -> None:
        self.data, self.least_shift = data, least_shift
        self.settled = False  # The last move was too small to go on for.

    def __call__(
        self, centers: np.ndarray, stats: ClusterStats, repair: Repair | None
    ) -> tuple[np.ndarray, ClusterStats]:
        centers, shift = means(self.data, centers, stats)
        if repair is not None:
            centers[repair.clusters] = repair.centers
        self.settled = repair is None and shift <= self.least_shift
        return centers, self.data.assign(centers)


class _ResidentMove(Move):
    """The same, made by the shard. The centres come back only for a repair or at the end, and are stale between."""

    def __init__(self, data: Rows, least_shift: float, max_iter: int) -> None:
        super().__init__(data, least_shift)
        self._resident, self._left = cast(Resident, data), max_iter

    def __call__(
        self, centers: np.ndarray, stats: ClusterStats, repair: Repair | None
    ) -> tuple[np.ndarray, ClusterStats]:
        self._left -= 1
        stats, moves = self._resident.advance(repair, not self._left)
        self.settled = repair is None and moves.sum() <= self.least_shift
        if not self._left or self.settled or not stats.changed or not stats.weights.all():
            centers, offsets = self._resident.fetch()
            stats = stats._replace(offsets=offsets)
        return centers, stats


def assigned(data: Rows, centers: np.ndarray) -> Clustering:
    return Clustering(centers, data.assign(centers), 0, converged=False)


def iterations(data: Rows, start: Clustering, move: Move) -> Iterator[Clustering]:
    """Lloyd's loop. `data` must be assigned to `start`, and is assigned to the latest clustering at each pause.

    It ends when no label changes or the move has settled, unless an empty cluster can still be repaired.
    """
    centers, stats, converged, repairs_help = start.centers, start.stats, start.converged, True
    del start  # Centres can be large.
    for n_iter in count(1):
        full = np.count_nonzero(stats.weights) == len(centers)
        repair = _repair_empty(data, centers, stats) if repairs_help and not full else None
        if converged and repair is None:
            return
        last, errors, (centers, stats) = centers, stats.errors, move(centers, stats, repair)
        repairs_help = repair is None or stats.errors.sum() < errors.sum()
        converged = move.settled or not stats.changed
        if converged and _came_from_afar(centers - last, stats):
            centers = means(data, centers, stats)[0]
            stats = data.assign(centers)
        yield Clustering(centers, stats, n_iter, converged)


def lloyd(
    data: Rows, centers: np.ndarray, max_iter: int, tol: float, watch: Callable[[Step], Any] | None = None
) -> Clustering:
    """Iterate from `centers` by scikit-learn's rules, and leave `data` assigned to the centres that are returned.

    The fit also ends when `watch`, which sees every step, returns True.
    """
    current = assigned(data, centers)
    shift = least_shift(data, current, tol)
    # The class is asked, because a wrapper that passes attributes on must still see each assignment.
    resident = watch is None and hasattr(type(data), "advance")
    move = _ResidentMove(data, shift, max_iter) if resident else Move(data, shift)
    for current in chain(iter([current]), iterations(data, current, move)):  # noqa: B020
        if watch is not None and watch(Step(current.n_iter, current.centers.astype(data.dtype), current.sse)):
            return replace(current, converged=False, stopped=True)
        if current.n_iter == max_iter:
            return current
    current.n_iter += not move.settled  # scikit-learn counts the assignment that finds no change.
    return current


def least_shift(data: Rows, clustering: Clustering, tol: float) -> float:
    """A fit has settled when the centres' squared moves sum to at most `tol` times the features' mean variance."""
    if not tol:
        return 0.0
    return tol * total_error(clustering.centers, clustering.stats) / clustering.weights.sum() / data.n_features


def means(data: Rows, centers: np.ndarray, stats: ClusterStats) -> tuple[np.ndarray, float]:
    """The clusters' means, and the sum of their squared distances from `centers`. An empty cluster stays put."""
    (k, d), double = centers.shape, data.dtype.itemsize == 8
    moved, shifts = np.empty((k, d)), np.empty(k)
    arguments = centers, stats.offsets, stats.weights, double, data.spherical, moved, shifts
    run_shared(move_centers, -(-k // BATCH), BATCH * (2 + d / 4), data.n_threads, *arguments)
    return moved, sum(shifts.tolist()) if k < 64 else shifts.sum()


def total_error(centers: np.ndarray, stats: ClusterStats) -> float:
    """The SSE of all rows around their overall mean, from any stats of them."""
    gaps = centers - centers[stats.weights.argmax()]
    gaps -= (np.einsum("i,ij->j", stats.weights, gaps) + stats.offsets.sum(axis=0)) / stats.weights.sum()
    between = np.einsum("ij,ij->", gaps, gaps * stats.weights[:, None] + 2 * stats.offsets)
    error = float(stats.errors.sum())
    # Centres far from all rows leave only rounding noise, which must not pass for variance.
    return error + between if error + between > 1e-12 * error else 0.0


def _came_from_afar(moves: np.ndarray, stats: ClusterStats) -> bool:
    """Whether a centre moved a million times its cluster's radius, which leaves it short of digits."""
    far = np.einsum("ij,ij,i->i", moves, moves, stats.weights) > 1e12 * stats.errors
    return bool(np.count_nonzero(stats.errors[far]))


def _repair_empty(data: Rows, centers: np.ndarray, stats: ClusterStats) -> Repair | None:
    """Give each empty cluster one of the rows farthest from their centres. None if every row lies on a centre."""
    if not stats.errors.any():
        return None
    empty = np.flatnonzero(stats.weights == 0)
    picks = data.farthest(len(empty))
    touched, places = np.unique(np.concatenate([empty, picks.labels]), return_inverse=True)
    centers, offsets, weights = centers[touched], stats.offsets[touched], stats.weights[touched]
    for cluster, distance, row, weight, donor in zip(places, *picks[:3], places[len(empty) :], strict=False):
        if distance > 0:
            offsets[donor] -= weight * (row - centers[donor])
            # What remains of a donor that gave its only row is rounding.
            weights[donor] = weights[donor] - weight if weights[donor] > weight * (1 + 1e-9) else 0
            centers[cluster] = row
    return Repair(touched, means(data, centers, stats._replace(offsets=offsets, weights=weights))[0])
