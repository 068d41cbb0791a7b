"""Nearest centres by the measured cells of rows that have gaps."""

import numpy as np

from kentroid.kernels.jit import F64, I32, F64Table, kernel


@kernel
def nearest_by_measured(rows: F64Table, centers_by_feature: F64Table, sums: F64, labels: I32) -> None:
    """A gap is NaN. `sums` is room for one row's squared distances. The lowest centre wins a tie."""
    for i in range(len(labels)):
        for j in range(len(sums)):
            sums[j] = 0.0
        for feature in range(rows.shape[1]):
            value = rows[i, feature]
            if not np.isnan(value):
                for j in range(len(sums)):
                    sums[j] += (value - centers_by_feature[feature, j]) ** 2
        best = 0
        for j in range(1, len(sums)):
            if sums[j] < sums[best]:
                best = j
        labels[i] = best
