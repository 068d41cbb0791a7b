"""Nearest centres by the measured cells of rows that have gaps."""

import numpy as np
from numpy import float64

from kentroid.kernels.jit import I32, F64Table, kernel
from kentroid.kernels.simd import load, maximum, splat, store

CENTERS_AT_ONCE = 8


@kernel
def complete_from_nearest(
    rows: F64Table, centers: F64Table, by_feature: F64Table, squares: F64Table, labels: I32, out: F64Table
) -> None:
    """Each row's nearest centre, the lowest on a tie, and the row with that centre's values in place of its NaN.

    `by_feature` is the centres' transpose, padded to a multiple of `CENTERS_AT_ONCE` columns. `squares` is as wide, and
    gets each row's squared distances, unless it has room for only one row. Gaps fall at random, so nothing here
    branches on them.
    """
    (k, n_features), padded = centers.shape, by_feature.shape[1]
    zeros = splat(0, float64, CENTERS_AT_ONCE)
    for i in range(len(labels)):
        at = min(i, len(squares) - 1)
        for first in range(0, padded, CENTERS_AT_ONCE):
            sums = zeros
            for feature in range(n_features):
                differences = load(by_feature, feature * padded + first, CENTERS_AT_ONCE) - rows[i, feature]
                sums = sums + maximum(differences * differences, zeros)  # NaN gives 0.
            store(squares, at * padded + first, sums)
        best, least = 0, squares[at, 0]
        for j in range(1, k):
            best = j if squares[at, j] < least else best
            least = min(squares[at, j], least)
        labels[i] = best
    for i in range(len(labels)):
        best = labels[i]
        for feature in range(n_features):
            value, own = rows[i, feature], centers[best, feature]
            out[i, feature] = own if np.isnan(value) else value
