"""Rows and centres rounded to 8- or 16-bit integers, each with its own step and a bound on what rounding moved it.

Integer products are exact, so by the triangle inequality the distance between two codes is within the sum of their
errors of the true distance.
"""

import math
from typing import NamedTuple

from numpy import float32, int8, int16, int32

from kentroid.kernels.exact import STEP, Rows, read
from kentroid.kernels.jit import F32, F32Table, I32Table, kernel
from kentroid.kernels.lanes import Frame
from kentroid.kernels.simd import (
    absolute,
    convert,
    fma,
    join,
    largest,
    load,
    load_first,
    maximum,
    pointer,
    pointer_as,
    splat,
    store,
    store_first,
    total,
)

STEPS, NORMS, ERRORS = range(3)
BYTE_BIAS = 128  # The CPU multiplies unsigned bytes by signed ones, so rows are stored with this added.
UNKNOWN = 1e18  # The error of a vector that is too large for the frame. It sends every comparison to float64.
_WIDTH = 2 * STEP
_LONGEST = 45_000  # The product of two 16-bit codes of this length fits in an int32.


class Codes(NamedTuple):
    words: I32Table  # (rows, depth): each word packs two or four features.
    measures: F32Table  # (3, rows padded to 64): the step, the squared length after rounding, and the error.
    bytewise: bool


@kernel
def encode(rows: Rows, frame: Frame, first: int, start: int, stop: int, codes: Codes, scratch: F32) -> bool:
    """Fill codes `start` to `stop` from the rows that begin at `first`. Returns whether all fitted the frame."""
    d, depth, fitted = rows.n_features, codes.words.shape[1], True
    origin, values, stride = pointer(frame.origin, 0), pointer(scratch, 0), codes.measures.shape[1]
    for i in range(start, stop):
        row = first + i - start
        squares = peak = splat(0, float32, _WIDTH)
        for t in range(0, d, _WIDTH):
            low = read(rows, row, t) - load_first(origin, t, STEP, d - t)
            high = read(rows, row, t + STEP) - load_first(origin, t + STEP, STEP, d - t - STEP)
            value = convert(join(low, high) * frame.scale, float32)
            store(values, t, value)
            squares, peak = fma(value, value, squares), maximum(absolute(value), peak)
        length = math.sqrt(total(squares))
        step = (
            largest(peak) * float32(1 / 127)
            if codes.bytewise
            else max(largest(peak) * float32(1 / 32767), length * float32(1 / _LONGEST))
        )
        step, error = max(step, float32(2.0**-70)), length * float32(2.0**-21)
        if not length < 2.0**50:
            fitted, step, error = False, float32(1), float32(UNKNOWN)
            for t in range(0, d, _WIDTH):
                store(values, t, splat(0, float32, _WIDTH))
        inverse = float32(1) / step
        squares = lost = splat(0, float32, _WIDTH)
        for t in range(0, d, _WIDTH):
            value = load(values, t, _WIDTH) * inverse
            code = convert(value, int32)
            rounded = convert(code, float32)
            squares, lost = fma(rounded, rounded, squares), fma(value - rounded, value - rounded, lost)
            if codes.bytewise:
                store_first(pointer_as(codes.words, i * depth, int8), t, convert(code + BYTE_BIAS, int8), 4 * depth - t)
            else:
                store_first(pointer_as(codes.words, i * depth, int16), t, convert(code, int16), 2 * depth - t)
        measures = pointer(codes.measures, i)
        measures[STEPS * stride] = step
        measures[NORMS * stride] = total(squares) * step * step
        measures[ERRORS * stride] = error + math.sqrt(total(lost)) * step * float32(1.01)
    return fitted
