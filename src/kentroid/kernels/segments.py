"""Cut sorted numbers into segments, at the least error plus a fixed price for each segment.

The best last cut never moves left as the numbers go on, so a block of ends is solved by halving. All sums are taken
outward from a number inside the segment, which keeps them accurate however far away the other numbers lie.
"""

import numpy as np
from numpy import float64, int32

from kentroid.kernels.jit import F64, I32, I64, F64Table, kernel
from kentroid.kernels.reductions import largest, smallest
from kentroid.kernels.simd import lane_numbers, load, minimum, pointer, splat, where

LANES = 8
_WIDEST_BLOCK = 64  # In prices. Past this, an end's costs would be too large to compare finely.


@kernel
def best_cuts(
    values: F64, weights: F64, price: float, costs: F64, cuts: I32, sums: F64Table, done: int, enough: int
) -> int:
    """Fill `costs[i]` and the last cut `cuts[i]` for the first i numbers, from `done` to at least `enough`.

    Returns the new `done`. `sums` is scratch: three rows, each LANES longer than `costs`.
    """
    x, w, cost, cut = pointer(values, 0), pointer(weights, 0), pointer(costs, 0), pointer(cuts, 0)
    too_far = 0
    while done < enough:
        first, anchor = cut[done], x[done]
        masses, moments = pointer(sums, -first), pointer(sums, sums.shape[1] - first)
        squares = pointer(sums, 2 * sums.shape[1] - first)
        mass = moment = square = 0.0
        for j in range(done, first - 1, -1):
            masses[j], moments[j], squares[j] = mass, moment, square + cost[j]
            gap, weight = x[max(j - 1, 0)] - anchor, w[max(j - 1, 0)]
            mass, moment, square = mass + weight, moment + weight * gap, square + weight * gap * gap

        end, limit = done, min(done + (done - first) // 2 + 1, too_far if too_far > done else len(values))
        mass = moment = square = 0.0
        while end < limit:
            gap = x[end] - anchor
            mass, moment, square = mass + w[end], moment + w[end] * gap, square + w[end] * gap * gap
            if square > _WIDEST_BLOCK * price:
                break
            end += 1
            masses[end], moments[end], squares[end] = mass, moment, square + price

        stride = 1
        while 2 * stride <= end - done:
            stride *= 2
        while stride:
            for i in range(done + stride, end + 1, 2 * stride):
                low, high = cut[i - stride], cut[i + stride] if i + stride <= end else done
                least, leaders = splat(np.inf, float64, LANES), splat(low, int32, LANES)
                for j in range(low, high + 1, LANES):
                    places, pull = lane_numbers(LANES) + j, load(moments, j, LANES) + moments[i]
                    trial = load(squares, j, LANES) - pull * (pull / (load(masses, j, LANES) + masses[i]))
                    trial = where(places <= high, trial, np.inf)
                    leaders, least = where(trial < least, places, leaders), minimum(trial, least)
                best = smallest(least)
                cost[i], cut[i] = best + squares[i], largest(where(least == best, leaders, low))
            stride //= 2

        # That considered only cuts up to `done`. If no later cut is better for the last end, none is for any.
        j = end - 1
        mass = moment = square = 0.0
        while j > done:
            gap = x[j] - x[end - 1]
            mass, moment, square = mass + w[j], moment + w[j] * gap, square + w[j] * gap * gap
            if cost[j] + price + (square - moment * (moment / mass)) < cost[end]:
                too_far, end = end, (done + end + 1) // 2
                j, mass, moment, square = end, 0.0, 0.0, 0.0
            j -= 1
        done = end
    return done


@kernel
def merge_repeats(values: F64, weights: F64) -> int:
    """Move each of the sorted values that has weight to the front, once, and return how many there are."""
    count = 0
    for i in range(len(values)):
        if count and values[i] == values[count - 1]:
            weights[count - 1] += weights[i]
        elif weights[i] > 0:
            values[count], weights[count] = values[i], weights[i]
            count += 1
    return count


@kernel
def measure_segments(values: F64, weights: F64, bounds: I64, means: F64) -> float:
    """Fill in the segments' means, and return their SSE."""
    sse = 0.0
    for j in range(len(means)):
        mass = moment = 0.0
        for i in range(bounds[j], bounds[j + 1]):
            mass += weights[i]
            moment += weights[i] * (values[i] - values[bounds[j]])
        means[j] = values[bounds[j]] + moment / mass
        for i in range(bounds[j], bounds[j + 1]):
            sse += weights[i] * (values[i] - means[j]) * (values[i] - means[j])
    return sse
