"""Ward's merges of whole clusters: joining two raises the SSE by their squared distance over 1/w + 1/w'."""

import numpy as np

from kentroid.kernels.exact import Rows, squared_distance
from kentroid.kernels.jit import F64, I32, F64Table, kernel
from kentroid.kernels.simd import pointer


@kernel
def find_partners(rows: Rows, means: F64Table, weights: F64, costs: F64, partners: I32, start: int, stop: int) -> None:
    """For each cluster whose partner is -1, its cheapest merge. `rows` views `means`. Weight -1 marks one as gone."""
    for i in range(start, stop):
        if partners[i] < 0:
            least, mean = np.inf, pointer(means, i * rows.n_features)
            for j in range(len(weights)):
                if j != i and weights[j] >= 0:
                    cost = squared_distance(rows, j, mean) / (1 / weights[i] + 1 / weights[j])
                    if not cost >= least:
                        least, partners[i] = cost, j
            costs[i] = least


@kernel
def merge_cheapest(means: F64Table, weights: F64, costs: F64, partners: I32, count: int) -> tuple[int, int]:
    """Make up to `count` merges, cheapest first. Returns how many are left, and the cluster that needs a partner.

    A merge never makes another cheaper, so an outdated cost is a lower bound, and matters only once it is the least.
    """
    while count:
        i = 0
        for j in range(len(costs)):
            i = j if costs[j] < costs[i] else i
        if partners[i] < 0:
            return count, i
        kept, gone = min(i, partners[i]), max(i, partners[i])
        share = weights[gone] / (weights[kept] + weights[gone]) if weights[gone] > 0 else 0.0
        for t in range(means.shape[1]):
            means[kept, t] += (means[gone, t] - means[kept, t]) * share
        weights[kept] += weights[gone]
        weights[gone], costs[gone] = -1, np.inf
        for j in range(len(costs)):
            if partners[j] == kept or partners[j] == gone:
                partners[j] = -1
        partners[kept] = -1
        count -= 1
    return 0, 0
