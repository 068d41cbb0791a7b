"""The float64 arithmetic that has the last word. Every faster path only nominates candidates for it."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numpy import float32, float64

from kentroid.kernels.jit import F64, I32, F64Table, inline, kernel
from kentroid.kernels.reductions import fold, total
from kentroid.kernels.simd import (
    Pointer,
    fma,
    load,
    load_first,
    masked_load,
    operation,
    pointer,
    pointer_as,
    prefetch,
    splat,
    start_of,
)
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
        cells = start_of(context, builder, rows[0], builder.extract_value(values[0], 0))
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
def value(rows: Any, at: int) -> float:
    """One cell of dense or sparse rows."""
    return pointer_as(rows.cells, 0, float64)[at] if rows.double else float64(pointer_as(rows.cells, 0, float32)[at])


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
