"""The float64 arithmetic that has the last word. Every faster path only nominates candidates for it."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numpy import float32, float64

from kentroid.kernels.jit import F64, I32, F64Table, inline, kernel
from kentroid.kernels.simd import (
    Lanes,
    Pointer,
    convert,
    fma,
    load_first,
    pointer,
    pointer_as,
    splat,
    store_first,
    total,
)

STEP = 8  # Features handled at once.


class Rows(NamedTuple):
    """A C-ordered table of either float type, as bytes, so that one compiled kernel serves both."""

    cells: Annotated[np.ndarray, types.Array(types.uint8, 1, "C", readonly=True)]
    n_features: int
    double: bool


def as_rows(X: np.ndarray) -> Rows:
    cells = X.reshape(-1).view(np.uint8)
    cells.flags.writeable = False
    return Rows(cells, X.shape[1], X.itemsize == 8)


@inline
def read(rows: Any, row: int, feature: int) -> Lanes:
    """STEP features of a row in float64, with zeros past its end."""
    at, count = row * rows.n_features + feature, rows.n_features - feature
    if rows.double:
        return load_first(pointer_as(rows.cells, 0, float64), at, STEP, count)
    return convert(load_first(pointer_as(rows.cells, 0, float32), at, STEP, count), float64)


@inline
def squared_distance(rows: Any, row: int, center: Pointer) -> float:
    squares = splat(0, float64, STEP)
    for feature in range(0, rows.n_features, STEP):
        gap = read(rows, row, feature) - load_first(center, feature, STEP, rows.n_features - feature)
        squares = fma(gap, gap, squares)
    return total(squares)


@kernel
def labelled_distances(rows: Rows, first: int, labels: I32, centers: F64Table, out: F64) -> None:
    """The squared distances from rows `first`, `first` + 1, ... to the centres that `labels` names."""
    for i in range(len(labels)):
        out[i] = squared_distance(rows, first + i, pointer(centers, labels[i] * rows.n_features))


@kernel
def label_directly(rows: Rows, centers: F64Table, labels: I32) -> bool:
    """For a few rows, any preparation costs more than it saves. Returns whether all distances were ordinary."""
    ordinary = True
    for row in range(len(labels)):
        nearest, labels[row] = np.inf, 0
        for j in range(len(centers)):
            distance = squared_distance(rows, row, pointer(centers, j * rows.n_features))
            if distance < nearest:
                nearest, labels[row] = distance, j
        ordinary &= nearest < 1e200
    return ordinary


@kernel
def move_centers(
    centers: F64Table,
    offsets: F64Table,
    weights: F64,
    double: bool,
    moved: F64Table,
    shifts: F64,
    start: int,
    stop: int,
) -> None:
    """Move each centre to its cluster's mean, as near as the data's type can hold it. `shifts` are squared."""
    d = centers.shape[1]
    for j in range(start, stop):
        old, offset, new = pointer(centers, j * d), pointer(offsets, j * d), pointer(moved, j * d)
        weight = weights[j] if weights[j] > 0 else np.inf
        squares = splat(0, float64, STEP)
        for t in range(0, d, STEP):
            center = load_first(old, t, STEP, d - t)
            mean = center + load_first(offset, t, STEP, d - t) / weight
            if not double:
                mean = convert(convert(mean, float32), float64)
            store_first(new, t, mean, d - t)
            squares = fma(mean - center, mean - center, squares)
        shifts[j] = total(squares)
