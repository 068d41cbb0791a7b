"""Hartigan's rule: move a row where that lowers the SSE, counting that both centres then move to their new means.

Taking a row of weight w out of a cluster of weight W saves W / (W - w) times its squared distance to the mean, and
putting it in costs W / (W + w) times that distance.
"""

import numpy as np
from numpy import float64, int32

from kentroid.kernels.exact import STEP, RowBytes, read, value
from kentroid.kernels.jit import F64, I32, inline, kernel
from kentroid.kernels.randomness import uniform_at
from kentroid.kernels.reductions import smallest
from kentroid.kernels.simd import lane_numbers, load_first, minimum, splat, where

_MARGIN = 1 - 1e-5  # A move must save more than the rounding of float32 distances.


@inline
def saving(square: float, cluster_weight: float, weight: float) -> float:
    """Zero for a cluster's only row, which stays."""
    rest = cluster_weight - weight
    return _MARGIN * square * cluster_weight / rest if rest > 1e-9 * cluster_weight else 0.0


@kernel
def move_rows(distances: RowBytes, row_weights: F64, weights: F64, seed: int, share: float, labels: I32) -> None:
    """Apply the rule to a random `share` of the rows at once, from their distances to all means."""
    k = len(weights)
    for i in range(len(labels)):
        weight = row_weights[i] if len(row_weights) else 1.0
        if weight == 0 or uniform_at(seed + i) >= share:
            continue
        own = labels[i]
        least, leaders = splat(np.inf, float64, STEP), splat(own, int32, STEP)
        for j in range(0, k, STEP):
            distance, sizes = read(distances, i * k + j, float64, STEP, k - j), load_first(weights, j, STEP, k - j)
            numbers = lane_numbers(STEP) + j
            costs = where((numbers != own) & (sizes > 0), distance * distance * sizes / (sizes + weight), np.inf)
            leaders, least = where(costs < least, numbers, leaders), minimum(costs, least)
        cost, to_own = smallest(least), value(distances, i * k + own)
        if cost < saving(to_own * to_own, weights[own], weight):
            labels[i] = smallest(where(least == cost, leaders, k))
