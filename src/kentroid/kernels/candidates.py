"""Finds the nearest centre for the rows of one block whose bounds failed: rank by score, then recheck close calls."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32

from kentroid.kernels.error_bounds import FLOOR, LANES, distance_bound
from kentroid.kernels.exact import squared_distance
from kentroid.kernels.jit import section
from kentroid.kernels.simd import (
    Pointer,
    append_lanes,
    bits,
    lane_numbers,
    load,
    lowest_bit,
    maximum,
    minimum,
    pointer,
    prefetch,
    reinterpret,
    splat,
    stack,
    store,
    where,
)
from kentroid.kernels.tile import PANEL, SCORES, TILE, score_tile, two_smallest

SPAN = 64  # Rows whose bounds are tested at once.
LARGEST_BLOCK = 1024
ROOM = LARGEST_BLOCK + 16
_PAIRS = TILE * LANES
NO_KEY = 0x7F000000  # A key is a score's bits with the slot in the lowest ones, so integer order finds both at once.
OUTWARD = 2.0**-22


class BlockState(NamedTuple):
    """Pointers to one block's share of the state that lasts."""

    size: int
    stride: int  # Between the lower bounds of one group and the next.
    first_row: int
    first_code: int
    labels: Pointer
    upper: Pointer
    lower: Pointer
    measures: Pointer
    measure_stride: int


class Candidates(NamedTuple):
    """Scratch space for each row of a block."""

    homes: Pointer  # The group of the row's last centre; -1 if its bounds still hold.
    firsts: Pointer  # The two smallest keys within the latest group.
    seconds: Pointer
    bests: Pointer  # The two smallest keys so far.
    rivals: Pointer
    leaders: Pointer  # The group of the best key.
    mates: Pointer  # The second key within that group.
    home_bounds: Pointer
    listed: Pointer


@section
def rank_group(
    codes: Any,
    base: int,
    listed: Pointer,
    count: int,
    panels: Any,
    group: int,
    slot_bits: int,
    firsts: Pointer,
    seconds: Pointer,
    cold: bool,
) -> None:
    """Write each listed row's two smallest keys within the group. `cold` codes are not in the cache yet."""
    scores, lows, highs = stack(float32, SCORES), stack(int32, _PAIRS), stack(int32, _PAIRS)
    found, start, keep = stack(int32, LANES), group << slot_bits, -1 << slot_bits
    stop = min(start + (1 << slot_bits), len(panels.centers))
    depth = codes.words.shape[1]
    for at in range(0, count, TILE):
        for r in range(at + TILE, min(at + 2 * TILE, count) if cold else 0):
            for word in range(0, min(depth + 15, 256), 16):
                prefetch(codes.words, (base + listed[r]) * depth + word)
        for slot in range(start, stop, PANEL):
            score_tile(codes, base, pointer(listed, at), panels, slot // PANEL, scores)
            numbers = lane_numbers(LANES) + (slot - start)
            for r in range(TILE):
                a = reinterpret(load(scores, r * PANEL, LANES), int32) & keep | numbers
                b = reinterpret(load(scores, r * PANEL + LANES, LANES), int32) & keep | numbers + LANES
                low, high = minimum(a, b), maximum(a, b)
                if slot > start:
                    before = load(lows, r * LANES, LANES)
                    high = minimum(maximum(low, before), minimum(high, load(highs, r * LANES, LANES)))
                    low = minimum(low, before)
                store(lows, r * LANES, low)
                store(highs, r * LANES, high)
        first, second = two_smallest(load(lows, 0, _PAIRS), load(highs, 0, _PAIRS))
        store(found, 0, first)
        store(found, TILE, second)
        for r in range(TILE):
            firsts[listed[at + r]], seconds[listed[at + r]] = found[r], found[TILE + r]


@section
def merge(block: Any, candidates: Any, group: int, error_bounds: Pointer) -> None:
    """Add the latest keys to the candidates, and tighten the bounds by them. Group -1 is each row's home."""
    lower = pointer(block.lower, group * block.stride) if group >= 0 else candidates.home_bounds
    for i in range(0, block.size, LANES):
        key = load(candidates.firsts, i, LANES)
        fresh, measures = key != NO_KEY, pointer(block.measures, i)
        if not bits(fresh):
            continue
        best, second, score = (
            load(candidates.bests, i, LANES),
            load(candidates.seconds, i, LANES),
            reinterpret(key, float32),
        )
        leads = key < best
        store(
            candidates.rivals, i, minimum(where(leads, minimum(best, second), key), load(candidates.rivals, i, LANES))
        )
        store(candidates.bests, i, minimum(key, best))
        store(candidates.firsts, i, splat(NO_KEY, int32, LANES))
        bound = distance_bound(score, -1.0, measures, block.measure_stride, False, error_bounds)
        store(lower, i, where(fresh, bound, load(lower, i, LANES)))
        if bits(leads):
            source = splat(group, int32, LANES) if group >= 0 else load(candidates.homes, i, LANES)
            store(candidates.leaders, i, where(leads, source, load(candidates.leaders, i, LANES)))
            store(candidates.mates, i, where(leads, second, load(candidates.mates, i, LANES)))
            bound, reach = (
                distance_bound(score, 1.0, measures, block.measure_stride, False, error_bounds),
                load(block.upper, i, LANES),
            )
            store(block.upper, i, where(leads, minimum(bound, reach), reach))


@section
def find_doubts(block: Any, candidates: Any, error_bounds: Pointer, doubts: Pointer) -> int:
    """Set a bit for each row with a rival that may be as near as its best, and turn `mates` into lower bounds."""
    doubted = 0
    for i in range(0, block.size, LANES):
        doubtful, measures = bits(load(candidates.homes, i, LANES) >= 0), pointer(block.measures, i)
        if doubtful:
            score = reinterpret(load(candidates.rivals, i, LANES), float32)
            bound = distance_bound(score, -1.0, measures, block.measure_stride, False, error_bounds)
            doubtful &= ~bits(bound > load(block.upper, i, LANES))
            score = reinterpret(load(candidates.mates, i, LANES), float32)
            bound = distance_bound(score, -1.0, measures, block.measure_stride, False, error_bounds)
            store(candidates.mates, i, reinterpret(bound, int32))
        doubts[i // SPAN] = (doubts[i // SPAN] if i % SPAN else 0) | doubtful << i % SPAN
        doubted |= doubtful
    return doubted


@section
def recheck(
    rows: Any,
    centers: Any,
    codes: Any,
    panels: Any,
    slot_bits: int,
    block: Any,
    doubts: Pointer,
    error_bounds: Pointer,
    scale: float,
) -> int:
    """Settle the doubtful rows in float64, among the centres that may be nearest. Returns how many it measured."""
    nearest, asked, scores = stack(float64, LARGEST_BLOCK), stack(int32, ROOM), stack(float32, SCORES)
    d, occupants, measured = rows.n_features, pointer(panels.centers, 0), 0
    row_bytes = d * (8 if rows.double else 4)
    for i in range(0, block.size, SPAN):
        store(nearest, i, splat(np.inf, float64, SPAN))
    for panel in range(len(panels.words)):
        lower, count = pointer(block.lower, (panel * PANEL >> slot_bits) * block.stride), 0
        for i in range(0, block.size, SPAN):
            wanted = bits(load(lower, i, SPAN) <= load(block.upper, i, SPAN)) & doubts[i // SPAN]
            if wanted:
                count = append_lanes(asked, count, wanted, i)
        if count:
            store(asked, count, splat(asked[0], int32, TILE))
        for at in range(count):
            if at % TILE == 0:
                for r in range(at, min(at + TILE, count)):
                    for line in range(0, min(row_bytes, 256), 64):
                        prefetch(rows.cells, (block.first_row + asked[r]) * row_bytes + line)
                score_tile(codes, block.first_code, pointer(asked, at), panels, panel, scores)
            i, wanted = asked[at], 0
            for half in range(0, PANEL, LANES):
                score, occupied = (
                    load(scores, at % TILE * PANEL + half, LANES),
                    load(occupants, panel * PANEL + half, LANES) >= 0,
                )
                bound = distance_bound(
                    score, -1.0, pointer(block.measures, i), block.measure_stride, True, error_bounds
                )
                wanted |= bits((bound <= block.upper[i]) & occupied) << half
            while wanted:
                j = occupants[panel * PANEL + lowest_bit(wanted)]
                wanted, measured = wanted & wanted - 1, measured + 1
                distance = squared_distance(rows, block.first_row + i, pointer(centers, j * d))
                if distance < nearest[i] or (distance == nearest[i] and j < block.labels[i]):
                    nearest[i], block.labels[i] = distance, j
                    block.upper[i] = math.sqrt(distance) * scale * (1 + OUTWARD) + error_bounds[FLOOR]
    return measured
