"""One start of a fit, from its seeds to its numbered clusters. For small rows it is one compiled call."""

from typing import NamedTuple

import numpy as np

from kentroid.algorithms.breathing import breathe
from kentroid.algorithms.lloyd import Clustering, Watcher, assigned, final_rule, iterate, rough_rule
from kentroid.algorithms.numbering import number_by_size
from kentroid.algorithms.seeding import plusplus, plusplus_indices
from kentroid.algorithms.split_merge import merge
from kentroid.kernels.arena import copy_cells, new_indices, open_arena, thread_arena
from kentroid.kernels.exact import RowBytes
from kentroid.kernels.jit import F64, I32, I64, ByteTable, F64Table, portable, whole_fit_kernel
from kentroid.kernels.randomness import Stream
from kentroid.kernels.simd import pointer
from kentroid.kernels.span import span
from kentroid.rows.buffers import NO_WEIGHTS
from kentroid.rows.protocol import Assignment, ClusterStats
from kentroid.rows.small import SmallAssignment, open_compiled

_NO_CENTERS = np.empty((0, 0))


class Plan(NamedTuple):
    """The stages of one start, in their order."""

    max_iter: int  # Of all stages together.
    rough_iter: int = 0  # Steps while each gains enough to matter.
    breathing: float = 0.0  # Times the usual budget and patience.
    finish: bool = False  # Go on until `tol` is met.
    momentum: bool = False  # In the finish.
    tol: float = 0.0
    number: bool = False
    least_gain: float = 0.0  # The finish also ends when a step saves less than this share of the SSE.
    n_trials: int = 0  # For each k-means++ seed, if there are no starting centres. 0 is the usual number.


def prepare(data: Assignment) -> None:
    """On a cold cache the compiled fit should go first, since all else can compile beside it."""
    if data.compilable() is not None:
        _compiled_fit.prepare()


def solve(
    data: Assignment,
    k: int,
    centers: np.ndarray | None,
    plan: Plan,
    stream: Stream,
    watcher: Watcher | None = None,
    weights: np.ndarray = NO_WEIGHTS,
) -> Clustering:
    """Start from k-means++ seeds if there are no `centers`. More than `k` are first merged, by their `weights`."""
    small = data.compilable() if watcher is None else None
    if small is not None and (found := _solve_small(small, k, centers, weights, plan, stream)):
        return found
    if centers is None:
        whole = data.rows.in_memory()
        assert whole is not None, "Large data is seeded on a coreset."
        centers = plusplus(whole, k, stream, plan.n_trials)
    return follow_plan(data, k, centers, weights, plan, stream, watcher)


@portable
def follow_plan(
    data: Assignment, k: int, centers: np.ndarray, weights: np.ndarray, plan: Plan, stream: Stream,
    watcher: Watcher | None,
) -> Clustering:  # fmt: skip
    if len(centers) > k:
        centers = merge(data.rows, centers, weights, k)
    current = assigned(data, centers, watcher)
    if plan.rough_iter:
        current = iterate(data, current, rough_rule(min(plan.rough_iter, plan.max_iter)), watcher)
    if plan.breathing:
        current = breathe(data, current, plan.breathing, plan.max_iter, stream, watcher)
    rule = final_rule(data, current, plan.max_iter if plan.finish else 0, plan.tol, plan.momentum, plan.least_gain)
    while True:
        current = iterate(data, current, rule, watcher)
        if not plan.number:
            return current
        current, rows_moved = number_by_size(data, current, watcher)
        at_fixed_point = current.converged and not rule.least_gain
        if not (rows_moved and at_fixed_point and current.n_iter < rule.max_iter):
            return current
        # A tied row that changed sides has left two centres off their means.
        current = Clustering(current.centers, current.stats, current.sse, current.n_iter, False, False)


def _solve_small(
    data: SmallAssignment, k: int, given: np.ndarray | None, given_weights: np.ndarray, plan: Plan, stream: Stream
) -> Clustering | None:
    """None if Python must do it after all: to name a value that cannot be clustered, or for lack of room."""
    rows = data.rows
    centers, offsets = np.empty((k, rows.n_features)), np.empty((k, rows.n_features))
    weights, errors, labels = np.empty(k), np.empty(k), np.empty(rows.n_rows, np.int32)
    try:
        sse, n_iter, converged = _compiled_fit(
            thread_arena(), rows.X.view(np.uint8), NO_WEIGHTS if rows.weights is None else rows.weights,
            rows.objective.unit_centers, _NO_CENTERS if given is None else np.ascontiguousarray(given, np.float64),
            given_weights, plan, stream, centers, offsets, weights, errors, labels,
        )  # fmt: skip
    except MemoryError:
        return None
    if n_iter < 0:
        return None
    data.adopt(centers, labels)
    return Clustering(centers, ClusterStats(offsets, weights, errors, 0), sse, n_iter, converged, False)


@whole_fit_kernel
def _compiled_fit(
    arena: I64, table: ByteTable, row_weights: F64, unit_centers: bool, given: F64Table, given_weights: F64, plan: Plan,
    caller_stream: Stream, centers: F64Table, offsets: F64Table, weights: F64, errors: F64, labels: I32,
) -> tuple[float, int, bool]:  # fmt: skip
    """`solve`, into the last five arrays. Returns the SSE, the iterations or -1, and whether the fit converged."""
    n, (k, d) = len(labels), centers.shape
    cells = RowBytes(span(table, (table.size,)), d, table.shape[1] == 8 * d)
    data, seeding = open_compiled(open_arena(arena), cells, n, span(row_weights, row_weights.shape), unit_centers)
    if not data.packed.ordinary:
        return 0.0, -1, False
    stream = new_indices(data.rows, 1)  # The caller's stays as it is until the fit is sure to end here.
    stream[0] = caller_stream[0]
    start = span(given, given.shape)
    if not len(given):
        start = data.rows.take(plusplus_indices(data.rows, seeding, k, plan.n_trials, stream))
    found = follow_plan(data, k, start, span(given_weights, given_weights.shape), plan, stream, None)  # type: ignore[arg-type]
    data.resume(found.centers)
    caller_stream[0] = stream[0]
    copy_cells(pointer(found.centers, 0), pointer(centers, 0), centers.size)
    copy_cells(pointer(found.stats.offsets, 0), pointer(offsets, 0), centers.size)
    copy_cells(pointer(found.stats.weights, 0), pointer(weights, 0), k)
    copy_cells(pointer(found.stats.errors, 0), pointer(errors, 0), k)
    copy_cells(pointer(data.labels, 0), pointer(labels, 0), n)
    return found.sse, found.n_iter, found.converged
