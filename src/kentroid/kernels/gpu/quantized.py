"""Rows and centres rounded to float16 for the tensor cores, each with a bound on how far that moved it.

A `rescaling` holds an origin and then a scale, which bring typical rows near 1. All lengths here are in its units.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

# What one assignment keeps about itself: lengths of lists, then the bits of float32 maxima over the centres.
LISTED, DOUBTFUL, CHANGED, LONGEST, RELATIVE, WORST, DRIFT = map(constexpr, range(7))
N_NOTES = 8
SHIFTS, WEIGHTS, ERRORS, IMPRECISE, ARRIVALS = map(constexpr, range(5))  # The rows of its report on each cluster.
FAR = constexpr(1e30)  # The score of a slot without a centre.
UNKNOWN = constexpr(1e17)  # The error of a vector that is too large for the rescaling. It sends all to float64.
_LARGEST = constexpr(65504.0)


@triton.jit
def underflow(D: constexpr) -> tensor:
    """Twice the most that rounding can move a vector whose entries are all too small for float16."""
    return D**0.5 * 2.0**-24


@triton.jit
def summing(D: constexpr) -> tensor:
    """Tensor cores truncate each term of a sum. This share of the terms' total size bounds the loss."""
    return (D + 8) * 0.75 * 2.0**-23


@triton.jit
def _rescaled(values: tensor, rescaling: tensor, features: tensor, D: constexpr) -> tensor:
    origin = tl.load(rescaling + features, mask=features < D, other=0)
    return ((values.to(tl.float64) - origin) * tl.load(rescaling + D)).to(tl.float32)


@triton.jit
def _rounded(values: tensor) -> tuple[tensor, tensor, tensor]:
    """Codes, their squares, and the squares of what rounding took. Values past float16's range are clamped first."""
    values = tl.minimum(tl.maximum(values, -_LARGEST), _LARGEST)
    codes = values.to(tl.float16)
    kept = codes.to(tl.float32)
    return codes, kept * kept, (values - kept) * (values - kept)


@triton.jit
def _error(lost: tensor, length: tensor) -> tensor:
    return tl.sqrt(lost) * 1.001 + length * 2.0**-23


@triton.jit(do_not_specialize=["n"])
def encode_rows(
    X: tensor, rescaling: tensor, codes: tensor, measures: tensor, n: tl.int32,
    DEPTH: constexpr, STORE: constexpr, D: constexpr, ROWS: constexpr, STEP: constexpr,
) -> None:  # fmt: skip
    """`measures` gets each code's length and error. NaN and infinity show as an UNKNOWN error."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    squares, lost = tl.zeros((ROWS, STEP), tl.float32), tl.zeros((ROWS, STEP), tl.float32)
    for first in range(0, DEPTH, STEP):
        features = first + tl.arange(0, STEP)[None, :]
        values = tl.load(X + rows[:, None] * D + features, mask=(rows < n)[:, None] & (features < D), other=0)
        values = _rescaled(values, rescaling, features, D)
        fits = tl.abs(values) <= _LARGEST
        code, square, loss = _rounded(tl.where(fits, values, 0))
        squares, lost = squares + square, tl.where(fits, lost + loss, UNKNOWN * UNKNOWN)
        if STORE:
            tl.store(codes + rows[:, None] * DEPTH + features, code, mask=(rows < n)[:, None])
    length = tl.sqrt(tl.sum(squares, 1))
    tl.store(measures + 2 * rows, length, mask=rows < n)
    tl.store(measures + 2 * rows + 1, _error(tl.sum(lost, 1), length), mask=rows < n)


@triton.jit
def _note_largest(notes: tensor, values: tensor, valid: tensor) -> None:
    tl.atomic_max(notes, tl.max(tl.where(valid, values, 0)).to(tl.int32, bitcast=True), sem="relaxed")


@triton.jit
def noted(notes: tensor) -> tensor:
    return tl.load(notes).to(tl.float32, bitcast=True)


@triton.jit(do_not_specialize=["k"])
def encode_centers(
    wanted: tensor, centers: tensor, previous: tensor, rescaling: tensor, codes: tensor, biases: tensor,
    measures: tensor, report: tensor, notes: tensor, k: tl.int32, discount: tl.float32,
    DEPTH: constexpr, D: constexpr, ROWS: constexpr, STEP: constexpr,
) -> None:  # fmt: skip
    """Move `centers` to `wanted` and code them, negated. `measures` gets length, error and drift, four to a centre.

    Clamping brings a centre nearer to every row in the rescaling, so a clamped centre's rivals need not fear its error.
    """
    slots = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    squares, lost = tl.zeros((ROWS, STEP), tl.float32), tl.zeros((ROWS, STEP), tl.float32)
    peaks, moves = tl.zeros((ROWS, STEP), tl.float32), tl.zeros((ROWS, STEP), tl.float64)
    valid = slots < k
    for first in range(0, DEPTH, STEP):
        features = first + tl.arange(0, STEP)[None, :]
        cells, mask = slots[:, None] * D + features, valid[:, None] & (features < D)
        new, old = tl.load(wanted + cells, mask=mask, other=0), tl.load(centers + cells, mask=mask, other=0)
        tl.store(previous + cells, old, mask=mask)
        tl.debug_barrier()  # Every thread has read its cells before any is replaced.
        tl.store(centers + cells, new, mask=mask)
        values = tl.where(mask, _rescaled(new, rescaling, features, D), 0)
        code, square, loss = _rounded(-values)
        tl.store(codes + slots[:, None] * DEPTH + features, code)
        squares, lost, moves = squares + square, lost + loss, moves + (new - old) * (new - old)
        peaks = tl.maximum(peaks, tl.abs(values))
    square, shift, scale = tl.sum(squares, 1), tl.sum(moves, 1), tl.load(rescaling + D)
    length = tl.sqrt(square)
    error = _error(tl.sum(lost, 1), length)
    full_error = tl.where(tl.max(peaks, 1) <= _LARGEST, error + underflow(D), UNKNOWN)
    drift = tl.sqrt((shift * scale * scale).to(tl.float32)) * 1.00001
    tl.store(biases + slots, tl.where(valid, square * (1 - discount - summing(D)) / 2, FAR))
    tl.store(measures + 4 * slots, length)
    tl.store(measures + 4 * slots + 1, full_error)
    tl.store(measures + 4 * slots + 2, drift)
    tl.store(report + SHIFTS * k + slots, shift, mask=valid)
    _note_largest(notes + LONGEST, length * 1.001, valid)
    _note_largest(notes + RELATIVE, tl.maximum(error - underflow(D), 0) / tl.maximum(length, 1e-30) * 1.001, valid)
    _note_largest(notes + WORST, full_error, valid)
    _note_largest(notes + DRIFT, drift, valid)
