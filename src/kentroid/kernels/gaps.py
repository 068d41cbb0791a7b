"""Nearest centres by the measured cells of rows that have gaps."""

import numpy as np

from kentroid.kernels.jit import I32, F64Table, kernel


@kernel
def complete_from_nearest(
    rows: F64Table, centers_by_feature: F64Table, squares: F64Table, labels: I32, out: F64Table
) -> None:
    """Each row's nearest centre, the lowest on a tie, and the row with that centre's values in place of its NaN.

    `squares` gets each row's squared distances, unless it has room for only one row. Gaps fall at random, so nothing
    here branches on them.
    """
    k, n_features = squares.shape[1], rows.shape[1]
    for i in range(len(labels)):
        at = min(i, len(squares) - 1)
        for j in range(k):
            squares[at, j] = 0.0
        for feature in range(n_features):
            value = rows[i, feature]
            for j in range(k):
                squares[at, j] += np.fmax((value - centers_by_feature[feature, j]) ** 2, 0.0)  # NaN gives 0.
        best, least = 0, squares[at, 0]
        for j in range(1, k):
            best = j if squares[at, j] < least else best
            least = min(squares[at, j], least)
        labels[i] = best
        for feature in range(n_features):
            value, own = rows[i, feature], centers_by_feature[feature, best]
            out[i, feature] = own if np.isnan(value) else value
