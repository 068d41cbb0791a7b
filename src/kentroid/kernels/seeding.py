"""What each of a panel of candidate seeds would gain, kept up to date as some of them are accepted."""

from typing import NamedTuple

from numpy import float32, float64, int32

from kentroid.kernels.codes import ERRORS, NORMS, Codes
from kentroid.kernels.exact import Rows, squared_distance
from kentroid.kernels.jit import F64, I32, kernel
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
    stack,
    store,
    total,
)
from kentroid.kernels.tile import PANEL, SCORES, TILE, Panels, Slack, score_tile

BLOCK = 256
_LISTED = BLOCK + TILE


class Potentials(NamedTuple):
    closest: F64  # Each row's exact squared distance to its nearest seed.
    weights: F64  # Empty when all are 1.
    block_totals: F64  # Weight times distance, summed over each BLOCK of rows.
    helpers: I32  # For each row, one bit for each candidate that may be nearer than its seed.


@kernel
def update_gains(
    rows: Rows,
    state: Potentials,
    codes: Codes,
    first_code: int,
    panels: Panels,
    slack: Slack,
    scale: float,
    accepted: int,
    seed: F64,
    start: int,
    stop: int,
    gains: F64,
) -> None:
    """Score a new panel of candidates on rows `start` to `stop`, or accept `seed`, the one in slot `accepted`."""
    closest, helpers, weights = pointer(state.closest, 0), pointer(state.helpers, 0), pointer(state.weights, 0)
    listed, scores, weighted = stack(int32, _LISTED), stack(float32, SCORES), len(state.weights) > 0
    stride, squared_scale = codes.measures.shape[1], scale * scale
    sums = load(gains, 0, PANEL)
    for first in range(start, stop, BLOCK):
        size, base, count = min(BLOCK, stop - first), first_code + first - start, 0
        for i in range(0, size, 64):
            if accepted < 0:
                store(listed, i, lane_numbers(64) + i)
                count = size
            else:
                helped = bits(load_first(helpers, first + i, 64, size - i) & 1 << accepted != 0)
                count = append_lanes(listed, count, helped, i)
        if count == 0:
            continue
        store(listed, count, splat(listed[0], int32, TILE))
        for at in range(count):
            if at % TILE == 0:
                score_tile(codes, base, pointer(listed, at), panels, 0, scores)
            row, score = first + listed[at], load(scores, at % TILE * PANEL, PANEL)
            weight, before = weights[row] if weighted else 1.0, float32(closest[row] * squared_scale)
            if accepted < 0:
                measures = pointer(codes.measures, base + listed[at])
                reach = before ** float32(0.5) + measures[ERRORS * stride] + float32(slack.worst + slack.floor)
                limit = (reach * reach + measures[NORMS * stride] * float32(3 * slack.rounding)) * float32(1.001)
                helpers[row] = ~bits(score > limit)
                if helpers[row]:
                    sums = fma(convert(maximum(before - score, 0), float64), weight, sums)
            else:
                distance = squared_distance(rows, row, pointer(seed, 0))
                if distance < closest[row]:
                    closest[row] = distance
                    sums = fma(convert(maximum(before - score, 0), float64), -weight, sums)
                    sums = fma(convert(maximum(float32(distance * squared_scale) - score, 0), float64), weight, sums)
        if accepted < 0:
            continue
        potential = splat(0, float64, 8)
        for i in range(first, first + size, 8):
            shares = load_first(closest, i, 8, stop - i)
            potential += shares * load_first(weights, i, 8, stop - i) if weighted else shares
        state.block_totals[first // BLOCK] = total(potential)
    store(gains, 0, sums)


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
