"""What each of a panel of candidate seeds would gain, kept up to date as some of them are accepted."""

from typing import NamedTuple

from numpy import float32, float64, int32

from kentroid.kernels.codes import ERRORS, NORMS, Codes
from kentroid.kernels.crew import begin, claimed, finish
from kentroid.kernels.exact import Rows, squared_distance
from kentroid.kernels.jit import F32, F64, I32, F64Table, kernel
from kentroid.kernels.simd import (
    append_lanes,
    bits,
    convert,
    fma,
    lane_numbers,
    load,
    load_first,
    maximum,
    pointer,
    splat,
    sqrt,
    stack,
    store,
    total,
)
from kentroid.kernels.slack import FLOOR, ROUNDING, WORST
from kentroid.kernels.tile import PANEL, SCORES, TILE, Panels, score_tile

BLOCK = 256
_LISTED = BLOCK + 16


class Potentials(NamedTuple):
    closest: F64  # Each row's exact squared distance to its nearest seed.
    weights: F64  # Empty when all are 1.
    block_totals: F64  # Weight times distance, summed over each BLOCK of rows.
    helpers: I32  # For each row, one bit for each candidate that may be nearer than its seed.
    gains: F64Table  # (parts, PANEL). Parts are fixed, so the seeds do not depend on the thread count.
    part: int  # Rows in each, a multiple of BLOCK.


@kernel
def update_gains(
    crew: int,
    start: int,
    stop: int,
    rows: Rows,
    first_row: int,
    count: int,
    codes: Codes,
    state: Potentials,
    panels: Panels,
    slack: F32,
    scale: float,
    candidates: F64Table,
    accepted: int,
) -> int:
    """Score a new panel of candidates, or accept the one in slot `accepted`, on parts of `count` coded rows."""
    closest, helpers = pointer(state.closest, first_row), pointer(state.helpers, first_row)
    weights, weighted = pointer(state.weights, first_row), len(state.weights) > 0
    listed, scores, limits = stack(int32, _LISTED), stack(float32, SCORES), stack(float32, BLOCK)
    stride, squared_scale = codes.measures.shape[1], scale * scale
    shift, seed = begin(crew, start, stop), pointer(candidates, accepted * rows.n_features)
    for part in claimed(shift):
        gains = pointer(state.gains, (first_row // state.part + part) * PANEL)
        sums = splat(0, float64, PANEL) if accepted < 0 else load(gains, 0, PANEL)
        for first in range(part * state.part, min(part * state.part + state.part, count), BLOCK):
            size, wanted = min(BLOCK, count - first), 0
            for i in range(0, size, 64):
                helped = load_first(helpers, first + i, 64, size - i) & 1 << max(accepted, 0) != 0
                wanted = append_lanes(listed, wanted, bits(helped if accepted >= 0 else lane_numbers(64) < size - i), i)
            if wanted == 0:
                continue
            store(listed, wanted, splat(listed[0], int32, TILE))
            for i in range(0, size if accepted < 0 else 0, 16):  # The largest score that may beat the row's seed.
                reach = sqrt(convert(load_first(closest, first + i, 16, size - i) * squared_scale, float32))
                reach += load(codes.measures, ERRORS * stride + first + i, 16) + (slack[WORST] + slack[FLOOR])
                doubt = load(codes.measures, NORMS * stride + first + i, 16) * (3 * slack[ROUNDING])
                store(limits, i, fma(reach, reach, doubt) * (1 + 4 * slack[ROUNDING]))
            for at in range(wanted):
                if at % TILE == 0:
                    score_tile(codes, first, pointer(listed, at), panels, 0, scores)
                row, score = first + listed[at], load(scores, at % TILE * PANEL, PANEL)
                weight, before = weights[row] if weighted else 1.0, float32(closest[row] * squared_scale)
                if accepted < 0:
                    helpers[row] = ~bits(score > limits[at])
                else:
                    closest[row] = min(closest[row], squared_distance(rows, first_row + row, seed))
                    sums = fma(convert(maximum(before - score, 0), float64), -weight, sums)
                    before = float32(closest[row] * squared_scale)
                sums = fma(convert(maximum(before - score, 0), float64), weight, sums)
            if accepted >= 0:
                potential = splat(0, float64, 32)
                for i in range(first, first + size, 32):
                    shares = load_first(closest, i, 32, count - i)
                    potential += shares * load_first(weights, i, 32, count - i) if weighted else shares
                state.block_totals[(first_row + first) // BLOCK] = total(potential)
        store(gains, 0, sums)
    return finish(shift, 0)


@kernel
def draw_rows(state: Potentials, cumulative: F64, uniforms: F64, out: I32) -> None:
    """Turn uniform numbers into rows, in proportion to weight times distance. `cumulative` sums the block totals."""
    for draw in range(len(uniforms)):
        target, low, high = uniforms[draw] * cumulative[len(cumulative) - 1], 0, len(cumulative) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if cumulative[middle] <= target else (low, middle)
        target -= cumulative[low - 1] if low else 0.0
        out[draw] = low * BLOCK
        for row in range(low * BLOCK, min((low + 1) * BLOCK, len(state.closest))):
            share = state.closest[row] * (state.weights[row] if len(state.weights) else 1.0)
            if share > 0:
                out[draw] = row
                target -= share
                if target < 0:
                    break
