"""Rows and centres rounded to 8- or 16-bit integers, each with its own step and a bound on what rounding moved it."""

import math
from typing import Any, NamedTuple

from numpy import float32, float64, int8, int16, int32

from kentroid.kernels.crew import begin, claimed, finish, seat_of
from kentroid.kernels.exact import Rows, read
from kentroid.kernels.jit import F32, F32Table, I32Table, section, trusting_kernel
from kentroid.kernels.lanes import Frame
from kentroid.kernels.simd import (
    Pointer,
    absolute,
    convert,
    fma,
    largest,
    load,
    load_first,
    maximum,
    pointer,
    pointer_as,
    prefetch,
    splat,
    stack,
    store,
    store_first,
    total,
)

# The rows of `measures`: the step, the code's squared length, its distance from the vector, and by how much the
# vector's squared length exceeds the code's.
STEPS, NORMS, ERRORS, EXCESSES = range(4)
BYTE_BIAS = 128  # The CPU multiplies unsigned bytes by signed ones, so codes are stored with this added.
UNKNOWN = 1e18  # The error of a vector that is too large for the frame. It sends every comparison to float64.
WIDTH = 32  # Features handled at once.
BATCH = 8  # Rows in one item of shared work. Each goes through a stage before any starts the next, to hide latency.
_LONGEST = 45_000  # The product of two 16-bit codes of this length fits in an int32.


class Codes(NamedTuple):
    words: I32Table  # (rows, depth): each word packs two or four features.
    measures: F32Table  # (4, rows + 64)
    bytewise: bool


@section
def _into_frame(rows: Any, frame: Any, origin: Pointer, row: int, values: Pointer) -> tuple[float, float]:
    """Write the row as the frame sees it. Returns its length and its largest value."""
    d = rows.n_features
    squares = peak = splat(0, float32, WIDTH)
    for t in range(0, d, WIDTH):
        at = row * d + t
        if rows.double:
            exact = read(rows, at, float64, WIDTH, d - t) - load_first(frame.origin, t, WIDTH, d - t)
            value = convert(exact * frame.scale, float32)
        else:
            value = (read(rows, at, float32, WIDTH, d - t) - load(origin, t, WIDTH)) * frame.scale
        for line in range(0, WIDTH * (8 if rows.double else 4), 64):
            prefetch(rows.cells, at * (8 if rows.double else 4) + 2048 + line)
        store(values, t, value)
        squares, peak = fma(value, value, squares), maximum(absolute(value), peak)
    return math.sqrt(total(squares)), largest(peak)


@section
def _round(values: Pointer, d: int, step: float, codes: Any, i: int, slip: float) -> None:
    depth, stride, inverse = codes.words.shape[1], codes.measures.shape[1], float32(1) / step
    squares = lost = excess = splat(0, float32, WIDTH)
    for t in range(0, d, WIDTH):
        value = load(values, t, WIDTH) * inverse
        code = convert(value, int32)
        rounded = convert(code, float32)
        gap = value - rounded
        squares, lost, excess = fma(rounded, rounded, squares), fma(gap, gap, lost), fma(gap, value + rounded, excess)
        if codes.bytewise:
            store_first(pointer_as(codes.words, i * depth, int8), t, convert(code + BYTE_BIAS, int8), 4 * depth - t)
        else:
            store_first(pointer_as(codes.words, i * depth, int16), t, convert(code, int16), 2 * depth - t)
    measures = pointer(codes.measures, i)
    measures[STEPS * stride] = step
    measures[NORMS * stride] = total(squares) * step * step
    measures[ERRORS * stride] = slip + math.sqrt(total(lost)) * step * float32(1.01)
    measures[EXCESSES * stride] = total(excess) * step * step


@trusting_kernel
def encode(
    crew: int,
    start: int,
    stop: int,
    rows: Rows,
    first: int,
    count: int,
    frame: Frame,
    origin: F32,
    codes: Codes,
    scratch: F32Table,
) -> int:
    """Code batches of the `count` rows from `first` on. Returns how many were too large for the frame.

    `origin` is the frame's, padded with zeros to whole vectors. A thread's scratch holds BATCH of that length.
    """
    d, unfit, steps, slips = rows.n_features, 0, stack(float32, BATCH), stack(float32, BATCH)
    shift, batch_values = begin(crew, start, stop), pointer(scratch, seat_of(crew) * scratch.shape[1])
    for batch in claimed(shift):
        size = min(BATCH, count - batch * BATCH)
        for r in range(size):
            values = pointer(batch_values, r * len(origin))
            length, peak = _into_frame(rows, frame, pointer(origin, 0), first + batch * BATCH + r, values)
            step = max(peak * float32(1 / 32767), length * float32(1 / _LONGEST))
            step = peak * float32(1 / 127) if codes.bytewise else step
            steps[r], slips[r] = max(step, float32(2.0**-70)), length * float32(2.0**-21)
            if not length < 2.0**50:
                unfit, steps[r], slips[r] = unfit + 1, 1, UNKNOWN
                for t in range(0, d, WIDTH):
                    store(values, t, splat(0, float32, WIDTH))
        for r in range(size):
            _round(pointer(batch_values, r * len(origin)), d, steps[r], codes, batch * BATCH + r, slips[r])
    return finish(shift, unfit)
