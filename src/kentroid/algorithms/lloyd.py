"""Lloyd's loop: move the centres to their clusters' means, assign the rows to them, and repeat.

It is the one driver. A fit repairs, stops and is watched here, whatever its data and its kind of step.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arena import copy_table, copy_vector, new_vector
from kentroid.kernels.centers import (
    came_from_afar,
    count_above,
    fill_where_weighted,
    gain_of_means,
    hand_over,
    scatter_around_mean,
    sum_of,
)
from kentroid.kernels.jit import compiled_as, portable
from kentroid.rows.objective import means, move_toward
from kentroid.rows.protocol import Assignment, ClusterStats, Move

Callback = Callable[[int, np.ndarray, float], Any]
NEVER = -1.0  # A least shift that no move is within.
SLIGHT_GAIN = 0.01  # A gain below this share of an average cluster's error decides nothing between local minima.
_MOST_MOMENTUM = 0.8  # From `benchmarks/quality.py workloads`.


class Clustering(NamedTuple):
    """Centres, and the statistics of the rows nearest to them."""

    centers: np.ndarray
    stats: ClusterStats
    sse: float
    n_iter: int
    converged: bool
    stopped: bool  # By the callback.


class Step(NamedTuple):
    """The centres after `iteration` moves, and the SSE of the rows assigned to them. Step 0 is the start."""

    iteration: int
    centers: np.ndarray
    sse: float


class Watcher:
    """Shows each step of one start to the callback, and keeps it if asked to."""

    def __init__(self, callback: Callback | None, record: bool, dtype: np.dtype) -> None:
        self._callback, self._record, self._dtype = callback, record, dtype
        self.steps: list[Step] = []

    def see(self, iteration: int, centers: np.ndarray, sse: float) -> bool:
        """Returns whether the callback wants the fit to stop."""
        step = Step(iteration, centers.astype(self._dtype), sse)
        if self._record:
            self.steps.append(step)
        return bool(iteration and self._callback and self._callback(*step))


class Rule(NamedTuple):
    """How to step, and when to stop."""

    max_iter: int  # Counted from the start of the fit.
    momentum: bool
    least_shift: float  # The centres have settled when their squared moves sum to no more.
    tol: float  # With momentum, the step before must also have saved at most this share of the SSE.
    rough: bool  # End at the first slight gain.
    least_gain: float  # The fit has converged once moving to the means would save less than this share of the SSE.


class Momentum(NamedTuple):
    last_means: np.ndarray
    streak: int  # Steps since the last one that overshot.


@portable
def rough_rule(max_iter: int) -> Rule:
    """For fits that are only compared with each other."""
    return Rule(max_iter, True, NEVER, 0.0, True, 0.0)


@portable
def final_rule(
    data: Assignment, start: Clustering, max_iter: int, tol: float, momentum: bool, least_gain: float
) -> Rule:
    """scikit-learn's: stop when the centres' squared moves sum to at most `tol` times the features' mean variance.

    That alone would end a refined fit too soon when clusters are tiny beside the distances between them.
    """
    variance = total_error(data.rows, start) / sum_of(start.stats.weights) / data.rows.n_features if tol else 0.0
    return Rule(max_iter, momentum, tol * variance, tol, False, least_gain)


@portable
def total_error(rows: Any, clustering: Clustering) -> float:
    """The SSE of all rows around their overall mean."""
    stats, scratch = clustering.stats, new_vector(rows, rows.n_features)
    return scatter_around_mean(clustering.centers, stats.offsets, stats.weights, clustering.sse, scratch)


@compiled_as(lambda watcher, iteration, centers, sse: False)
def _show(watcher: Watcher | None, iteration: int, centers: np.ndarray, sse: float) -> bool:
    return watcher is not None and watcher.see(iteration, centers, sse)


@portable
def reached(
    centers: np.ndarray, stats: ClusterStats, n_iter: int, converged: bool, watcher: Watcher | None
) -> Clustering:
    """Every step of a fit becomes a clustering here, in sight of the watcher."""
    sse = sum_of(stats.errors)
    stopped = _show(watcher, n_iter, centers, sse)
    return Clustering(centers, stats, sse, n_iter, converged and not stopped, stopped)


@portable
def assigned(data: Assignment, centers: np.ndarray, watcher: Watcher | None) -> Clustering:
    return reached(centers, data.assign(centers), 0, False, watcher)


@portable
def iterate(data: Assignment, current: Clustering, rule: Rule, watcher: Watcher | None) -> Clustering:
    """Step until no label changes or the rule says so, unless an empty cluster can still be repaired."""
    k = len(current.centers)
    momentum = Momentum(current.centers, 0)
    gain = math.inf
    repairs_help = True
    settled = False
    data.resume(current.centers)
    while current.n_iter < rule.max_iter and not current.stopped:
        centers, stats, sse, n_iter, converged, _ = current
        repairing = repairs_help and sse != 0 and count_above(stats.weights, 0.0) < k
        if rule.least_gain and not converged:
            converged = gain_of_means(stats.offsets, stats.weights) < rule.least_gain * sse
        if converged and not repairing:
            # In plain Lloyd, scikit-learn also counts the assignment that finds no change.
            uncounted = 0 if rule.momentum or settled else 1
            return Clustering(centers, stats, sse, n_iter + uncounted, True, False)

        if repairing:
            move = _repair_step(data, centers, stats)
            momentum = Momentum(momentum.last_means, 0)
        elif rule.momentum and data.allows_momentum:
            least_shift = rule.least_shift if gain <= rule.tol * sse else NEVER
            move, momentum = _momentum_step(data, current, momentum, least_shift)
        else:
            seen = watcher is not None or n_iter + 1 == rule.max_iter
            move = data.lloyd_step(centers, stats, rule.least_shift, seen)

        settled = move.settled
        converged = settled or move.stats.changed == 0
        if converged and came_from_afar(centers, move.centers, move.stats.weights, move.stats.errors):
            move = data.lloyd_step(move.centers, move.stats, NEVER, True)
        current = reached(move.centers, move.stats, n_iter + 1, converged, watcher)
        gain = sse - current.sse
        repairs_help = gain > 0 or not repairing
        if rule.rough and gain <= SLIGHT_GAIN * current.sse / k:
            break
    return current


@portable
def _momentum_step(
    data: Assignment, current: Clustering, momentum: Momentum, least_shift: float
) -> tuple[Move, Momentum]:
    """Go past the means, along their last move, which crosses long shallow valleys in far fewer steps.

    A push that does not lower the SSE is taken back.
    """
    rows, streak = data.rows, momentum.streak
    plain, shift = means(rows, current.centers, current.stats.offsets, current.stats.weights)
    settled = shift <= least_shift
    strayed = 0
    if streak and not settled:
        shares = new_vector(rows, len(plain))
        fill_where_weighted(current.stats.weights, -min(_MOST_MOMENTUM, streak / (streak + 2)), shares)
        pushed = move_toward(rows, plain, momentum.last_means, shares)
        stats = data.assign(pushed)
        if stats.changed and sum_of(stats.errors) < current.sse:  # With the same labels the means are better.
            return Move(pushed, stats, False), Momentum(plain, streak + 1)
        strayed = stats.changed
    offsets, weights, errors, changed = data.assign(plain)
    # After a failed push `changed` counts from there, so 0 would not show that the labels stood still.
    return Move(plain, ClusterStats(offsets, weights, errors, changed + strayed), settled), Momentum(plain, 1)


@portable
def _repair_step(data: Assignment, centers: np.ndarray, stats: ClusterStats) -> Move:
    """Give each empty cluster one of the rows farthest from their centres, and move the others to their means."""
    rows = data.rows
    picks = data.farthest(centers, len(centers) - count_above(stats.weights, 0.0))
    origins = copy_table(rows, centers)
    offsets = copy_table(rows, stats.offsets)
    weights = copy_vector(rows, stats.weights)
    hand_over(picks.rows, picks.weights, picks.labels, picks.priorities, origins, offsets, weights)
    moved, _ = means(rows, origins, offsets, weights)
    return Move(moved, data.assign(moved), False)


@portable
def descend(data: Assignment, centers: np.ndarray, max_iter: int) -> Clustering:
    """Roughly settle `centers`, unwatched."""
    return iterate(data, assigned(data, centers, None), rough_rule(max_iter), None)
