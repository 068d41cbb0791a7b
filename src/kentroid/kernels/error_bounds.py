"""How far a true distance can lie from the distance between two codes.

Integer products are exact, so the error comes from rounding the row, rounding the centre, and the float32 sums. By the
triangle inequality a vector's rounding moves a distance by its error at most. For a row there is a second bound, which
is the tighter one when centres are short: the squared distance moves by the row's excess, give or take twice its error
times the centre's length.
"""

import math

from numpy import float32

from kentroid.kernels.jit import F32, inline, trusting_kernel
from kentroid.kernels.quantized import ERRORS, EXCESSES, NORMS, UNKNOWN, Quantized
from kentroid.kernels.simd import Lanes, Pointer, fma, load, maximum, minimum, splat, sqrt

LANES = 16
# The error bounds: the centres' largest error, largest error over length, and largest length; an error that all
# distances have; the relative error of the float32 sums; and that of keeping a slot's number in a score's last bits.
WORST, RELATIVE, LONGEST, FLOOR, ROUNDING, PACKING = range(6)


@trusting_kernel
def measure_error_bounds(centers: Quantized, k: int, n_features: int, slot_bits: int, error_bounds: F32) -> None:
    worst = relative = longest = 0.0
    for j in range(k):
        length, error = math.sqrt(centers.measures[NORMS, j]), centers.measures[ERRORS, j]
        worst, longest = max(worst, error), max(longest, length)
        if length > 2.0**-55:  # The floor covers shorter centres.
            relative = max(relative, error / length)
    error_bounds[WORST], error_bounds[RELATIVE], error_bounds[LONGEST] = worst, relative * 1.01, longest * 1.01
    error_bounds[FLOOR] = 2.0**-48 if worst < UNKNOWN / 2 else UNKNOWN
    error_bounds[ROUNDING], error_bounds[PACKING] = (n_features / 16 + 24) * 2.0**-24, (1 << slot_bits) * 2.0**-23


@inline
def distance_bound(
    score: Lanes, side: float, measures: Pointer, stride: int, one_row: bool, error_bounds: Pointer
) -> Lanes:
    """A bound on the true distances behind LANES scores: from below for side -1, from above for side 1.

    `measures` points at those of the first of LANES rows, or of the `one_row` that all the scores belong to.
    """
    if one_row:
        norm, error = splat(measures[NORMS * stride], float32, LANES), splat(measures[ERRORS * stride], float32, LANES)
        excess = splat(measures[EXCESSES * stride], float32, LANES)
    else:
        norm, error = load(measures, NORMS * stride, LANES), load(measures, ERRORS * stride, LANES)
        excess = load(measures, EXCESSES * stride, LANES)
    score = maximum(score, 0)
    score = fma(
        fma(norm, 3 * error_bounds[ROUNDING], score * (2 * error_bounds[ROUNDING] + error_bounds[PACKING])), side, score
    )
    distance = sqrt(maximum(score, 0))
    first, second = (
        fma(error, side, distance),
        sqrt(maximum(fma(error, 2 * side * error_bounds[LONGEST], score + excess), 0)),
    )
    # A centre at this distance from the row is no longer than the row plus the distance.
    center_error = minimum((sqrt(norm) + distance) * error_bounds[RELATIVE], error_bounds[WORST])
    return fma(center_error + error_bounds[FLOOR], side, maximum(first, second) if side < 0 else minimum(first, second))
