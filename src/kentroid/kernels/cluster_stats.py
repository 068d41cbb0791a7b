"""Cluster sums from nothing. For labels that are used once, this is cheaper than opening running sums."""

from numpy import float64

from kentroid.kernels.exact import STEP, RowBytes, read
from kentroid.kernels.jit import F64, I32, F64Table, kernel
from kentroid.kernels.reductions import total
from kentroid.kernels.simd import fma, load_first, pointer, splat, store_first


@kernel
def add_rows(rows: RowBytes, labels: I32, weights: F64, centers: F64Table, offsets: F64Table, totals: F64Table) -> None:
    """Add each row's weighted offset from its centre to `offsets`, and its weight and error to the two `totals`."""
    d = rows.n_features
    for row in range(len(labels)):
        j, weight = labels[row], weights[row] if len(weights) else 1.0
        center, sums, squares = pointer(centers, j * d), pointer(offsets, j * d), splat(0, float64, STEP)
        for t in range(0, d, STEP):
            gap = read(rows, row * d + t, float64, STEP, d - t) - load_first(center, t, STEP, d - t)
            squares = fma(gap, gap, squares)
            store_first(sums, t, fma(gap, weight, load_first(sums, t, STEP, d - t)), d - t)
        totals[0, j] += weight
        totals[1, j] += weight * total(squares)
