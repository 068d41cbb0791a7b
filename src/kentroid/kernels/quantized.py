"""Rows and centres rounded to 8- or 16-bit integers, each with its own step and a bound on what rounding moved it."""

from typing import Any, NamedTuple

from numpy import float32, float64, int8, int16, int32

from kentroid.kernels.exact import RowBytes, read
from kentroid.kernels.jit import F32, F32Table, I32Table, section, trusting_kernel
from kentroid.kernels.lanes import Rescaling
from kentroid.kernels.reductions import fold, halves, maxima, totals
from kentroid.kernels.simd import (
    Pointer,
    absolute,
    bits,
    convert,
    fma,
    load,
    load_first,
    maximum,
    pointer,
    pointer_as,
    prefetch,
    splat,
    sqrt,
    stack,
    store,
    store_first,
    where,
)
from kentroid.kernels.team import begin, claimed, finish, thread_id

# The rows of `measures`: the step, the code's squared length, its distance from the vector, and by how much the
# vector's squared length exceeds the code's.
STEPS, NORMS, ERRORS, EXCESSES = range(4)
BYTE_BIAS = 128  # The CPU multiplies unsigned bytes by signed ones, so codes are stored with this added.
UNKNOWN = 1e18  # The error of a vector that is too large for the rescaling. It sends every comparison to float64.
WIDTH = 32  # Features handled at once.
BATCH = 8  # Rows in one item of shared work. Their sums are finished together, which costs far less than one by one.
_HALF = WIDTH // 2
_PARTIALS = BATCH * _HALF
_THIRD, _ALL_PARTIALS = 2 * _PARTIALS, 3 * _PARTIALS
_LONGEST = 45_000  # The product of two 16-bit codes of this length fits in an int32.


class Quantized(NamedTuple):
    words: I32Table  # (rows, depth): each word packs two or four features.
    measures: F32Table  # (4, rows + 64)
    bytewise: bool


@section
def _rescale(rows: Any, rescaling: Any, origin: Pointer, row: int, values: Pointer, partials: Pointer) -> None:
    """Write the rescaled row, and partial results for its squared length and its largest value."""
    d, itemsize = rows.n_features, 8 if rows.double else 4
    squares = peak = splat(0, float32, WIDTH)
    for t in range(0, d, WIDTH):
        at = row * d + t
        if rows.double:
            exact = read(rows, at, float64, WIDTH, d - t) - load_first(rescaling.origin, t, WIDTH, d - t)
            value = convert(exact * rescaling.scale, float32)
        else:
            value = (read(rows, at, float32, WIDTH, d - t) - load(origin, t, WIDTH)) * rescaling.scale
        for line in range(4):
            prefetch(rows.cells, (at + line * WIDTH // 4) * itemsize + 4096)
        store(values, t, value)
        squares, peak = fma(value, value, squares), maximum(absolute(value), peak)
    low, high = halves(peak)
    store(partials, 0, fold(squares))
    store(partials, _PARTIALS, maximum(low, high))


@section
def _round(values: Pointer, d: int, inverse_step: float, codes: Any, i: int, partials: Pointer) -> None:
    """Write code `i`, and partial sums for its squared length, squared error and excess, all in steps."""
    depth = codes.words.shape[1]
    squares = lost = excess = splat(0, float32, WIDTH)
    for t in range(0, d, WIDTH):
        value = load(values, t, WIDTH) * inverse_step
        code = convert(value, int32)
        rounded = convert(code, float32)
        gap = value - rounded
        squares, lost, excess = fma(rounded, rounded, squares), fma(gap, gap, lost), fma(gap, value + rounded, excess)
        if codes.bytewise:
            store_first(pointer_as(codes.words, i * depth, int8), t, convert(code + BYTE_BIAS, int8), 4 * depth - t)
        else:
            store_first(pointer_as(codes.words, i * depth, int16), t, convert(code, int16), 2 * depth - t)
    store(partials, 0, fold(squares))
    store(partials, _PARTIALS, fold(lost))
    store(partials, _THIRD, fold(excess))


@trusting_kernel
def encode(
    team: int,
    start: int,
    stop: int,
    rows: RowBytes,
    first: int,
    count: int,
    rescaling: Rescaling,
    origin: F32,
    codes: Quantized,
    scratch: F32Table,
) -> int:
    """Code batches of the `count` rows from `first` on. Returns how many were too large for the rescaling.

    `origin` is the rescaling's, padded with zeros to whole vectors. A thread's scratch holds BATCH of that length.
    """
    d, stride, unfit = rows.n_features, codes.measures.shape[1], 0
    partials, inverses = stack(float32, _ALL_PARTIALS), stack(float32, BATCH)
    work_state, values = begin(team, start, stop), pointer(scratch, thread_id(team) * scratch.shape[1])
    for batch in claimed(work_state):
        size, measures = min(BATCH, count - batch * BATCH), pointer(codes.measures, batch * BATCH)
        for r in range(BATCH):
            row, own = first + batch * BATCH + min(r, size - 1), pointer(partials, r * _HALF)
            _rescale(rows, rescaling, pointer(origin, 0), row, pointer(values, r * len(origin)), own)
        length = sqrt(totals(load(partials, 0, _PARTIALS), BATCH))
        peak, fits = maxima(load(partials, _PARTIALS, _PARTIALS), BATCH), length < 2.0**50
        step = peak * (1 / 127) if codes.bytewise else maximum(peak * (1 / 32767), length * (1 / _LONGEST))
        step = where(fits, maximum(step, 2.0**-70), 1)
        store(inverses, 0, 1 / step)
        for r in range(size):
            own = pointer(values, r * len(origin))
            if not bits(fits) >> r & 1:
                unfit += 1
                for t in range(0, d, WIDTH):
                    store(own, t, splat(0, float32, WIDTH))
            _round(own, d, inverses[r], codes, batch * BATCH + r, pointer(partials, r * _HALF))
        lost = sqrt(totals(load(partials, _PARTIALS, _PARTIALS), BATCH)) * step * 1.01
        store_first(measures, STEPS * stride, step, size)
        store_first(measures, NORMS * stride, totals(load(partials, 0, _PARTIALS), BATCH) * step * step, size)
        store_first(measures, ERRORS * stride, where(fits, fma(length, 2.0**-21, lost), UNKNOWN), size)
        store_first(measures, EXCESSES * stride, totals(load(partials, _THIRD, _PARTIALS), BATCH) * step * step, size)
    return finish(work_state, unfit)
