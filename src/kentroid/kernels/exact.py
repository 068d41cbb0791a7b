"""The float64 arithmetic that has the last word. Every faster path only nominates candidates for it."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numpy import float32, float64

from kentroid.kernels.jit import F64, I32, F64Table, inline, kernel
from kentroid.kernels.reductions import fold, total
from kentroid.kernels.simd import (
    Lanes,
    Pointer,
    absolute,
    convert,
    fma,
    load,
    load_first,
    masked_load,
    operation,
    pointer,
    prefetch,
    splat,
    store_first,
    where,
)
from kentroid.kernels.team import begin, claimed, finish
from kentroid.kernels.vector import Vector

STEP = 8  # Features handled at once.
STRIDE = 4 * STEP  # In long rows, enough at once to hide the latency of a sum.
BATCH = 8  # Centres in one item of shared work.


class RowBytes(NamedTuple):
    """A C-ordered table of either float type, as bytes, so that one compiled kernel serves both."""

    cells: Annotated[np.ndarray, types.Array(types.uint8, 1, "C", readonly=True)]
    n_features: int
    double: bool


def as_bytes(X: np.ndarray) -> RowBytes:
    cells = np.frombuffer(X, np.uint8)
    cells.setflags(write=False)
    return RowBytes(cells, X.shape[1], X.itemsize == 8)


@operation
def read(_: Any, rows: Any, at: Any, kind: Any, width: Any, count: Any) -> Any:
    """`width` cells from cell `at` on, as `kind`. Only the first `count` are touched, and the others are zero."""
    vector = Vector(kind.instance_type, width.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        cells = context.make_array(rows[0])(context, builder, builder.extract_value(values[0], 0)).data
        result = cgutils.alloca_once(builder, context.get_value_type(vector))
        with builder.if_else(builder.extract_value(values[0], 2)) as branches:
            for branch, stored in zip(branches, (types.float64, types.float32), strict=True):
                with branch:
                    start = builder.gep(
                        builder.bitcast(cells, context.get_value_type(stored).as_pointer()), [values[1]]
                    )
                    value = masked_load(context, builder, start, Vector(stored, vector.width), values[4])
                    resize = builder.fpext if stored == types.float32 else builder.fptrunc
                    builder.store(resize(value, result.type.pointee), result)
        return builder.load(result)

    return vector(rows, types.intp, kind, width, types.intp), emit


@inline
def squared_distance(rows: Any, row: int, center: Pointer) -> float:
    d, at = rows.n_features, row * rows.n_features
    squares, whole = splat(0, float64, STEP), d & -STRIDE
    if whole:
        many = splat(0, float64, STRIDE)
        for t in range(0, whole, STRIDE):
            gaps = read(rows, at + t, float64, STRIDE, STRIDE) - load(center, t, STRIDE)
            many = fma(gaps, gaps, many)
        squares = fold(fold(many))
    for t in range(whole, d, STEP):
        gap = read(rows, at + t, float64, STEP, d - t) - load_first(center, t, STEP, d - t)
        squares = fma(gap, gap, squares)
    return total(squares)


@kernel
def labelled_distances(rows: RowBytes, first: int, labels: I32, centers: F64Table, out: F64) -> None:
    """The squared distances from rows `first`, `first` + 1, ... to the centres that `labels` names."""
    row_bytes = rows.n_features * (8 if rows.double else 4)
    for i in range(len(labels)):
        for line in range(0, min(row_bytes, 512), 64):
            prefetch(rows.cells, (first + i) * row_bytes + 2048 + line)
        out[i] = squared_distance(rows, first + i, pointer(centers, labels[i] * rows.n_features))


@kernel
def label_directly(rows: F64Table, centers: RowBytes, k: int, labels: I32) -> bool:
    """For a few rows, any preparation costs more than it saves. Returns whether all distances were ordinary."""
    ordinary, farthest = True, 0.0
    for row in range(len(labels)):
        nearest, labels[row] = np.inf, 0
        for j in range(k):
            distance = squared_distance(centers, j, pointer(rows, row * centers.n_features))
            farthest = max(farthest, distance)
            if distance < nearest:
                nearest, labels[row] = distance, j
        ordinary &= nearest < 1e200
    return ordinary and 1e-200 < farthest < 1e200


@inline
def _mean(center: Lanes, offset: Lanes, weight: float) -> Lanes:
    mean = center + offset / weight
    return where(absolute(mean) < absolute(center) * 2.0**-51, 0, mean)  # That is what rounding leaves of a zero.


@kernel
def move_centers(
    team: int,
    start: int,
    stop: int,
    centers: F64Table,
    offsets: F64Table,
    weights: F64,
    double: bool,
    unit: bool,
    moved: F64Table,
    shifts: F64,
) -> int:
    """Move each centre to its cluster's mean, as near as the data's type can hold it. `shifts` are squared.

    With `unit` the mean is scaled to length 1, and one without a direction leaves its centre in place.
    """
    d = centers.shape[1]
    work_state = begin(team, start, stop)
    for batch in claimed(work_state):
        for j in range(batch * BATCH, min(batch * BATCH + BATCH, len(centers))):
            old, offset, new = pointer(centers, j * d), pointer(offsets, j * d), pointer(moved, j * d)
            weight = weights[j] if weights[j] > 0 else np.inf
            scale, squares = 1.0, splat(0, float64, STEP)
            if unit:
                lengths = splat(0, float64, STEP)
                for t in range(0, d, STEP):
                    part = _mean(load_first(old, t, STEP, d - t), load_first(offset, t, STEP, d - t), weight)
                    lengths = fma(part, part, lengths)
                if total(lengths) < 1e-200:
                    weight = np.inf
                elif abs(total(lengths) - 1) > 1e-15:
                    scale = total(lengths) ** -0.5
            for t in range(0, d, STEP):
                center = load_first(old, t, STEP, d - t)
                mean = _mean(center, load_first(offset, t, STEP, d - t), weight) * scale
                if not double:
                    mean = convert(convert(mean, float32), float64)
                store_first(new, t, mean, d - t)
                squares = fma(mean - center, mean - center, squares)
            shifts[j] = total(squares)
    return finish(work_state, 0)
