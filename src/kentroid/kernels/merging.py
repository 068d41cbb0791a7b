"""Ward's merges of whole clusters: joining two raises the SSE by their squared distance over 1/w + 1/w'.

Merging two clusters that have no cheaper partner never makes another merge cheaper. So when a cluster's partner
changes, its old cost is still a lower bound.
"""

import numpy as np
from numpy import float64

from kentroid.kernels.distances import DOUBLE_WIDTH, square_tile
from kentroid.kernels.jit import F64, I64, F64Table, inline, kernel
from kentroid.kernels.simd import Lanes, bits, load, pointer, splat, stack, store, where

GROUP = DOUBLE_WIDTH  # Clusters that share one pass over the others, each in a lane.
UNKNOWN = -1  # The partner of a cluster whose cost is only a lower bound.
GONE = -2  # That of one that was merged into another.
_GROWN = -3  # Within a round of merges, that of one that took another in.
_squares = square_tile(float64, GROUP)


@inline
def _consider(
    other: int, squares: Lanes, spans: Lanes, numbers: Lanes, costs: Lanes, partners: Lanes
) -> tuple[Lanes, Lanes]:
    cheaper = (squares < costs * spans) & (numbers != other)
    if bits(cheaper):  # Seldom, which saves most divisions.
        return where(cheaper, squares / spans, costs), where(cheaper, other, partners)
    return costs, partners


@kernel
def find_partners(
    start: int, stop: int, means: F64Table, weights: F64, living: I64, wanted: I64, panel: F64Table, costs: F64,
    partners: I64,
) -> None:  # fmt: skip
    """The cheapest merge of each of `wanted[start:stop]` with a `living` cluster. `panel` is room for GROUP means."""
    d, last, own, lightness = means.shape[1], len(living) - 1, stack(float64, GROUP), stack(float64, GROUP)
    lane_costs, lane_partners = stack(float64, GROUP), stack(float64, GROUP)
    for first in range(start, stop, GROUP):
        for lane in range(GROUP):
            i = wanted[min(first + lane, stop - 1)]
            own[lane], lightness[lane] = i, 1 / weights[i]
            for t in range(d):
                panel[t, lane] = means[i, t]
        numbers, light = load(own, 0, GROUP), load(lightness, 0, GROUP)
        best, found = splat(np.inf, float64, GROUP), splat(UNKNOWN, float64, GROUP)
        for at in range(0, len(living), 4):
            j0, j1, j2, j3 = living[at], living[min(at + 1, last)], living[min(at + 2, last)], living[min(at + 3, last)]
            x0, x1 = pointer(means, j0 * d), pointer(means, j1 * d)
            x2, x3 = pointer(means, j2 * d), pointer(means, j3 * d)
            s0, s1, s2, s3 = _squares(pointer(panel, 0), d, x0, x1, x2, x3)
            best, found = _consider(j0, s0, light + 1 / weights[j0], numbers, best, found)
            best, found = _consider(j1, s1, light + 1 / weights[j1], numbers, best, found)
            best, found = _consider(j2, s2, light + 1 / weights[j2], numbers, best, found)
            best, found = _consider(j3, s3, light + 1 / weights[j3], numbers, best, found)
        store(lane_costs, 0, best)
        store(lane_partners, 0, found)
        for lane in range(min(GROUP, stop - first)):
            costs[wanted[first + lane]], partners[wanted[first + lane]] = lane_costs[lane], lane_partners[lane]


@kernel
def merge_mutual(means: F64Table, weights: F64, order: I64, costs: F64, partners: I64, count: int) -> int:
    """Merge up to `count` of the clusters in `order` whose partners have no cheaper merge. Returns the count left."""
    for at in range(len(order)):
        i, j = order[at], partners[order[at]]
        if count and j >= 0 and partners[j] >= UNKNOWN and costs[i] <= costs[j]:
            kept, gone = min(i, j), max(i, j)
            share = weights[gone] / (weights[kept] + weights[gone]) if weights[gone] > 0 else 0.0
            for t in range(means.shape[1]):
                means[kept, t] += (means[gone, t] - means[kept, t]) * share
            weights[kept] += weights[gone]
            costs[gone], partners[kept], partners[gone] = np.nan, _GROWN, GONE
            count -= 1
    for i in range(len(partners)):
        if partners[i] >= 0 and partners[partners[i]] < UNKNOWN:
            partners[i] = UNKNOWN
    for i in range(len(partners)):
        if partners[i] == _GROWN:
            partners[i] = UNKNOWN
    return count


@kernel
def forget_partners(partners: I64, everyone: I64) -> None:
    """Also list all clusters."""
    for i in range(len(partners)):
        partners[i], everyone[i] = UNKNOWN, i


@kernel
def select(clusters: I64, partners: I64, highest: int, out: I64) -> int:
    """List those of `clusters` whose partner is from UNKNOWN to `highest`, and return how many there are."""
    count = 0
    for at in range(len(clusters)):
        out[count] = clusters[at]
        count += UNKNOWN <= partners[clusters[at]] <= highest
    return count


@kernel
def list_survivors(partners: I64, out: I64) -> None:
    """Those among the first keep their places, and later ones take the places of those that are gone."""
    later = len(out)
    for i in range(len(out)):
        out[i] = i
        while partners[out[i]] == GONE:
            out[i] = later
            later += 1
