"""Loops over many small problems, compiled around the functions that solve one.

The problems' rows lie one after another, and problem p has those from `starts[p]` to `starts[p + 1]`.
"""

import math

from kentroid.algorithms.optimal_1d import _best_cutting, _Line
from kentroid.algorithms.solver import Plan, _compiled_fit
from kentroid.kernels.arena import head, new_vector, open_arena
from kentroid.kernels.exact import RowBytes, label_directly, value
from kentroid.kernels.jit import F64, I32, I64, ByteTable, F64Table, whole_fit_kernel
from kentroid.kernels.ordering import argsort
from kentroid.kernels.randomness import Stream
from kentroid.kernels.segments import measure_segments, merge_repeats
from kentroid.kernels.simd import pointer
from kentroid.kernels.span import span


@whole_fit_kernel
def fit_problems(
    arena: I64, table: ByteTable, row_weights: F64, starts: I64, problems: I64, plan: Plan, first_draw: int,
    stream: Stream, given: bool, offsets: F64Table, weights: F64, errors: F64, centers: F64Table, labels: I32,
    sse: F64, n_iter: I64,
) -> None:  # fmt: skip
    """Fit the listed problems into the last four arrays, from the `centers` there if they are `given`.

    `stream`, `offsets`, `weights` and `errors` are scratch. `n_iter` is -1 where Python must make the fit after all.
    """
    k = len(weights)
    for at in range(len(problems)):
        p = problems[at]
        first, stop, own = starts[p], starts[p + 1], centers[p * k : p * k + k]
        stream[0] = first_draw
        sse[p], n_iter[p], _ = _compiled_fit(
            arena, table[first:stop], row_weights[first:stop], False, own[: k if given else 0], weights[:0], plan,
            stream, own, offsets, weights, errors, labels[first:stop],
        )  # fmt: skip


@whole_fit_kernel
def cut_problems(
    arena: I64, rows: RowBytes, row_weights: F64, starts: I64, problems: I64, k: int, centers: F64
) -> None:
    """`optimal_centers` for each listed problem of one feature."""
    for at in range(len(problems)):
        p = problems[at]
        first, n = starts[p], starts[p + 1] - starts[p]
        own = span(pointer(centers, p * k), (k,))
        space = _Line(open_arena(arena), own, own)  # Only its arena is used.
        unsorted, values, weights = new_vector(space, n), new_vector(space, n), new_vector(space, n)
        heaviest = 0.0
        for i in range(n):
            unsorted[i] = value(rows, first + i)
            heaviest = max(heaviest, row_weights[first + i] if len(row_weights) else 1.0)
        order = argsort(space, unsorted, 1.0)
        for i in range(n):
            values[i] = unsorted[order[i]]
            weights[i] = row_weights[first + order[i]] / heaviest if len(row_weights) else 1.0
        count = merge_repeats(values, weights)
        if k >= count:
            for j in range(k):
                own[j] = values[j % count]
        else:
            line = _Line(space.arena, head(values, count), head(weights, count))
            measure_segments(line.values, line.weights, _best_cutting(line, k, math.nan).bounds, own)


@whole_fit_kernel
def label_problems(rows: F64Table, starts: I64, problems: I64, centers: RowBytes, k: int, labels: I32) -> bool:
    """Label each listed problem's rows by its own `k` centres. Returns whether all distances were ordinary."""
    ordinary, size = True, k * centers.n_features * (8 if centers.double else 4)
    for at in range(len(problems)):
        p = problems[at]
        own = RowBytes(centers.cells[p * size : p * size + size], centers.n_features, centers.double)
        ordinary &= label_directly(rows[starts[p] : starts[p + 1]], own, k, labels[starts[p] : starts[p + 1]])
    return ordinary
