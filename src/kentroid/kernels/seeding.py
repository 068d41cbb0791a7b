"""What each of a panel of candidate seeds would gain, kept up to date as some of them are accepted."""

from typing import Any, NamedTuple

from numpy import float32, float64, int32

from kentroid.kernels.error_bounds import FLOOR, ROUNDING, WORST
from kentroid.kernels.exact import RowBytes, squared_distance
from kentroid.kernels.jit import F32, F64, I32, F64Table, section, trusting_kernel
from kentroid.kernels.quantized import ERRORS, NORMS, Quantized
from kentroid.kernels.reductions import total
from kentroid.kernels.simd import (
    Pointer,
    append_lanes,
    bits,
    convert,
    fma,
    lane_numbers,
    load,
    load_first,
    maximum,
    pointer,
    prefetch,
    splat,
    sqrt,
    stack,
    store,
)
from kentroid.kernels.team import begin, claimed, finish
from kentroid.kernels.tile import PANEL, SCORES, TILE, Panels, score_tile

BLOCK = 256
_LISTED = BLOCK + 16
_AHEAD = 8


class Potentials(NamedTuple):
    closest: F64  # Each row's exact squared distance to its nearest seed.
    weights: F64  # At most 1, so that float32 holds the gains. Empty when all are 1.
    block_totals: F64  # Weight times distance, summed over each BLOCK of rows.
    helpers: I32  # For each row, one bit for each candidate that may be nearer than its seed.
    gains: F64Table  # (parts, PANEL). Parts are fixed, so the seeds do not depend on the thread count.
    part: int  # Rows in each, a multiple of BLOCK.


@section
def _accept(
    rows: Any, first: int, size: int, state: Any, slot: int, seed: Pointer, listed: Pointer, old: Pointer
) -> int:
    """Give a block's rows the new seed where it is nearer. Lists and counts those, with their old distances."""
    closest, weights = pointer(state.closest, first), pointer(state.weights, first)
    row_bytes, asked, count = rows.n_features * (8 if rows.double else 4), 0, 0
    for i in range(0, size, 64):
        asked = append_lanes(
            listed, asked, bits(load_first(state.helpers, first + i, 64, size - i) & 1 << slot != 0), i
        )
    if asked == 0:
        return 0
    for at in range(-_AHEAD, asked):
        for line in range(0, min(row_bytes, 512) if at + _AHEAD < asked else 0, 64):
            prefetch(rows.cells, (first + listed[at + _AHEAD]) * row_bytes + line)
        if at >= 0:
            i = listed[at]
            before, distance = closest[i], squared_distance(rows, first + i, seed)
            listed[count], old[count], closest[i] = i, before, min(before, distance)
            count += distance < before
    potential = splat(0, float64, 32)
    for i in range(0, size, 32):
        shares = load_first(closest, i, 32, size - i)
        potential += shares * load_first(weights, i, 32, size - i) if len(state.weights) else shares
    state.block_totals[first // BLOCK] = total(potential)
    return count


@trusting_kernel
def update_gains(
    team: int,
    start: int,
    stop: int,
    rows: RowBytes,
    first_row: int,
    n_rows: int,
    codes: Quantized,
    state: Potentials,
    panels: Panels,
    error_bounds: F32,
    scale: float,
    seeds: F64Table,
    accepted: int,
) -> int:
    """Score a new panel of `seeds`, or accept the one in slot `accepted`, on parts of `n_rows` quantized rows."""
    closest, helpers = pointer(state.closest, first_row), pointer(state.helpers, first_row)
    weights, weighted, stride = pointer(state.weights, first_row), len(state.weights) > 0, codes.measures.shape[1]
    listed, old, scores = stack(int32, _LISTED), stack(float64, BLOCK), stack(float32, SCORES)
    nearest, limits = stack(float32, BLOCK), stack(float32, BLOCK)
    work_state, seed = begin(team, start, stop), pointer(seeds, accepted * rows.n_features)
    for part in claimed(work_state):
        gains = pointer(state.gains, (first_row // state.part + part) * PANEL)
        if accepted < 0:
            store(gains, 0, splat(0, float64, PANEL))
        for first in range(part * state.part, min(part * state.part + state.part, n_rows), BLOCK):
            size = count = min(BLOCK, n_rows - first)
            if accepted >= 0:
                count = _accept(rows, first_row + first, size, state, accepted, seed, listed, old)
                if count == 0 or len(seeds) == 1:
                    continue
            for i in range(0, size, 16):
                squares = convert(load_first(closest, first + i, 16, size - i) * (scale * scale), float32)
                store(nearest, i, squares)
                if accepted < 0:  # The largest score that may still beat the row's seed.
                    reach = sqrt(squares) + load(codes.measures, ERRORS * stride + first + i, 16)
                    reach += error_bounds[WORST] + error_bounds[FLOOR]
                    doubt = load(codes.measures, NORMS * stride + first + i, 16) * (3 * error_bounds[ROUNDING])
                    store(limits, i, fma(reach, reach, doubt) * (1 + 4 * error_bounds[ROUNDING]))
                    store(listed, i, lane_numbers(16) + i)
            store(listed, count, splat(listed[0], int32, TILE))
            sums = splat(0, float32, PANEL)
            for tile in range(0, count, TILE):
                score_tile(codes, first, pointer(listed, tile), panels, 0, scores)
                for r in range(min(TILE, count - tile)):
                    i, score = listed[tile + r], load(scores, r * PANEL, PANEL)
                    gain = maximum(nearest[i] - score, 0)
                    if accepted < 0:
                        helpers[first + i] = ~bits(score > limits[i])
                    else:
                        gain -= maximum(float32(old[tile + r] * (scale * scale)) - score, 0)
                    sums = fma(gain, weights[first + i] if weighted else 1.0, sums)
            store(gains, 0, load(gains, 0, PANEL) + convert(sums, float64))
    return finish(work_state, 0)
