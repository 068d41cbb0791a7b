"""Ward's merges of whole clusters: joining two raises the SSE by their squared distance over 1/w + 1/w'."""

import numpy as np
from numpy import float64

from kentroid.kernels.exact import STEP
from kentroid.kernels.jit import F64, I64, F64Table, kernel
from kentroid.kernels.reductions import total
from kentroid.kernels.simd import fma, load_first, pointer, splat, stack

GROUP = 4  # Clusters that share one pass over the others.
GONE = -1.0  # The weight of a cluster that was merged into another.
UNKNOWN = -1  # The partner of one whose cheapest merge must be found.


@kernel
def find_partners(means: F64Table, weights: F64, wanted: I64, costs: F64, partners: I64) -> None:
    """The cheapest merge of each of the `wanted` clusters."""
    (k, d), last, distances = means.shape, len(wanted) - 1, stack(float64, GROUP)
    for first in range(0, len(wanted), GROUP):
        x0, x1 = pointer(means, wanted[first] * d), pointer(means, wanted[min(first + 1, last)] * d)
        x2, x3 = pointer(means, wanted[min(first + 2, last)] * d), pointer(means, wanted[min(first + 3, last)] * d)
        for j in range(k):
            if weights[j] == GONE:
                continue
            s0 = s1 = s2 = s3 = splat(0, float64, STEP)
            for t in range(0, d, STEP):
                other = load_first(means, j * d + t, STEP, d - t)
                g0, g1 = load_first(x0, t, STEP, d - t) - other, load_first(x1, t, STEP, d - t) - other
                g2, g3 = load_first(x2, t, STEP, d - t) - other, load_first(x3, t, STEP, d - t) - other
                s0, s1, s2, s3 = fma(g0, g0, s0), fma(g1, g1, s1), fma(g2, g2, s2), fma(g3, g3, s3)
            distances[0], distances[1], distances[2], distances[3] = total(s0), total(s1), total(s2), total(s3)
            for at in range(first, min(first + GROUP, len(wanted))):
                i = wanted[at]
                cost = distances[at - first] / (1 / weights[i] + 1 / weights[j])
                if j != i and (cost < costs[i] or partners[i] == UNKNOWN):
                    costs[i], partners[i] = cost, j


@kernel
def merge_mutual(means: F64Table, weights: F64, order: I64, costs: F64, partners: I64, count: int) -> int:
    """Merge up to `count` of the clusters in `order` whose partners have no cheaper merge. Returns how many are left.

    A merge never makes another cheaper, so afterwards only those that involved its two clusters are unknown.
    """
    for at in range(len(order)):
        i, j = order[at], partners[order[at]]
        if count and j != UNKNOWN and partners[j] != UNKNOWN and not costs[i] > costs[j]:
            kept, gone = min(i, j), max(i, j)
            share = weights[gone] / (weights[kept] + weights[gone]) if weights[gone] > 0 else 0.0
            for t in range(means.shape[1]):
                means[kept, t] += (means[gone, t] - means[kept, t]) * share
            weights[kept] += weights[gone]
            weights[gone], costs[gone], partners[kept], partners[gone] = GONE, np.nan, UNKNOWN, UNKNOWN
            count -= 1
    return count
