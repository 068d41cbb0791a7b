"""Cluster sums from nothing. For few rows, or labels that are used once, this is cheaper than running sums."""

from numpy import float64

from kentroid.kernels.exact import RowBytes, read
from kentroid.kernels.jit import F64, I32, F64Table, kernel
from kentroid.kernels.reductions import total
from kentroid.kernels.simd import fma, load, pointer, splat, store

LANES = 4


@kernel
def sum_clusters(
    rows: RowBytes, labels: I32, row_weights: F64, centers: F64Table, scratch: F64,
    offsets: F64Table, weights: F64, errors: F64,
) -> None:  # fmt: skip
    """Fill in each cluster's weighted offset from its centre, its weight and its error.

    `scratch` holds 2 * (d + 2 * LANES) cells for each cluster: its centre, its sums, its squares and its weight, each
    padded to whole vectors. Stores of parts of vectors are slow on some CPUs.
    """
    k, d = centers.shape
    padded, whole = d + -d % LANES, d & -LANES
    stride = 2 * padded + 2 * LANES
    for j in range(k):
        for t in range(0, stride, LANES):
            store(scratch, j * stride + t, splat(0, float64, LANES))
        for t in range(d):
            scratch[j * stride + t] = centers[j, t]
    for row in range(len(labels)):
        weight = row_weights[row] if len(row_weights) else 1.0
        center = pointer(scratch, labels[row] * stride)
        sums, squares = pointer(center, padded), splat(0, float64, LANES)
        for t in range(0, whole, LANES):
            gap = read(rows, row * d + t, float64, LANES, LANES) - load(center, t, LANES)
            squares = fma(gap, gap, squares)
            store(sums, t, fma(gap, weight, load(sums, t, LANES)))
        if whole < d:
            gap = read(rows, row * d + whole, float64, LANES, d - whole) - load(center, whole, LANES)
            squares = fma(gap, gap, squares)
            store(sums, whole, fma(gap, weight, load(sums, whole, LANES)))
        store(sums, padded, fma(squares, weight, load(sums, padded, LANES)))
        sums[padded + LANES] += weight
    for j in range(k):
        sums = pointer(scratch, j * stride + padded)
        for t in range(d):
            offsets[j, t] = sums[t]
        errors[j], weights[j] = total(load(sums, padded, LANES)), sums[padded + LANES]
