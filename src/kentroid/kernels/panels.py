"""Assignment with centres in the lanes, for many features and clusters.

Nearby centres form groups of whole panels. Each row keeps an upper bound on the distance to its own centre and, for
each group, a lower bound on the distance to the others. A block of rows lists, group by group, the rows whose bound
fails, and runs the tile on each list. So the work that pruning leaves is still dense.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32, int64

from kentroid.kernels.codes import Codes
from kentroid.kernels.crew import begin, claimed, finish
from kentroid.kernels.exact import BATCH, Rows, squared_distance
from kentroid.kernels.jit import F32, I32, F64Table, kernel, section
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
    pointer_as,
    prefetch,
    reinterpret,
    splat,
    stack,
    store,
    where,
)
from kentroid.kernels.slack import FLOOR, LANES, distance_bound
from kentroid.kernels.tile import PANEL, SCORES, TILE, Panels, score_tile, two_smallest

SPAN = 64  # Rows whose bounds are tested at once.
LARGEST_BLOCK = 1024
MOST_GROUPS = 1024
RANKED_BITS = 32  # `assign_panels` returns two counts in one number.
_ROOM = LARGEST_BLOCK + 16
_PAIRS = TILE * LANES
_NO_KEY = 0x7F000000  # A key is a score's bits with the slot in the lowest ones, so integer order finds both at once.
_OUTWARD = 2.0**-22
_LONGEST_DRIFT = 1e12
NO_TRAIL = 1e30  # A drift that voids any bounds, even zeros.


class Groups(NamedTuple):
    slot_bits: int  # A group has 2 ** slot_bits slots.
    total: int
    of_center: I32
    drift: F32  # How far each centre moved in the frame since the bounds were last updated, rounded up.


class _Block(NamedTuple):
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


class _Contest(NamedTuple):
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


@kernel
def measure_drift(crew: int, start: int, stop: int, centers: Rows, last: F64Table, scale: float, drift: F32) -> int:
    """Fill in batches of `drift`. Returns how many centres went too far for bounds to follow."""
    shift, lost = begin(crew, start, stop), 0
    for batch in claimed(shift):
        for j in range(batch * BATCH, min(batch * BATCH + BATCH, len(last))):
            distance = math.sqrt(squared_distance(centers, j, pointer(last, j * centers.n_features))) * scale
            drift[j] = distance * (1 + 2.0**-20)
            lost += distance > _LONGEST_DRIFT
    return finish(shift, lost)


@section
def _loosen(block: Any, groups: Any, group_drift: Pointer, contest: Any) -> int:
    """Widen the bounds by the drift. Returns nonzero if any row's bounds now fail."""
    drift, of_center, failed = pointer(groups.drift, 0), pointer(groups.of_center, 0), 0
    for i in range(block.size):
        block.upper[i] += drift[block.labels[i]]
        contest.homes[i] = of_center[block.labels[i]]
    for i in range(0, block.size, SPAN):
        reach = where(lane_numbers(SPAN) < block.size - i, load(block.upper, i, SPAN) * (1 + _OUTWARD), -np.inf)
        closest, nothing = splat(np.inf, float32, SPAN), splat(_NO_KEY, int32, SPAN)
        for group in range(groups.total):
            bound = load(block.lower, group * block.stride + i, SPAN) * (1 - _OUTWARD) - group_drift[group]
            store(block.lower, group * block.stride + i, bound)
            closest = minimum(bound, closest)
        store(block.upper, i, reach)
        store(contest.homes, i, where(closest <= reach, load(contest.homes, i, SPAN), -1))
        store(contest.firsts, i, nothing)
        store(contest.bests, i, nothing)
        store(contest.rivals, i, nothing)
        failed |= bits(closest <= reach)
    return failed


@section
def _rank_group(
    codes: Any,
    base: int,
    listed: Pointer,
    count: int,
    panels: Any,
    group: int,
    slot_bits: int,
    firsts: Pointer,
    seconds: Pointer,
) -> None:
    """Write each listed row's two smallest keys within the group."""
    scores, lows, highs = stack(float32, SCORES), stack(int32, _PAIRS), stack(int32, _PAIRS)
    found, start, keep = stack(int32, LANES), group << slot_bits, -1 << slot_bits
    stop = min(start + (1 << slot_bits), len(panels.centers))
    for at in range(0, count, TILE):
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
def _merge(block: Any, contest: Any, group: int, slack: Pointer) -> None:
    """Enter the latest keys in the contest, and tighten the bounds by them. Group -1 is each row's home."""
    lower = pointer(block.lower, group * block.stride) if group >= 0 else contest.home_bounds
    for i in range(0, block.size, LANES):
        key = load(contest.firsts, i, LANES)
        fresh, measures = key != _NO_KEY, pointer(block.measures, i)
        if not bits(fresh):
            continue
        best, second, score = load(contest.bests, i, LANES), load(contest.seconds, i, LANES), reinterpret(key, float32)
        leads = key < best
        store(contest.rivals, i, minimum(where(leads, minimum(best, second), key), load(contest.rivals, i, LANES)))
        store(contest.bests, i, minimum(key, best))
        store(contest.firsts, i, splat(_NO_KEY, int32, LANES))
        bound = distance_bound(score, -1.0, measures, block.measure_stride, False, slack)
        store(lower, i, where(fresh, bound, load(lower, i, LANES)))
        if bits(leads):
            source = splat(group, int32, LANES) if group >= 0 else load(contest.homes, i, LANES)
            store(contest.leaders, i, where(leads, source, load(contest.leaders, i, LANES)))
            store(contest.mates, i, where(leads, second, load(contest.mates, i, LANES)))
            bound, reach = (
                distance_bound(score, 1.0, measures, block.measure_stride, False, slack),
                load(block.upper, i, LANES),
            )
            store(block.upper, i, where(leads, minimum(bound, reach), reach))


@section
def _find_doubts(block: Any, contest: Any, slack: Pointer, doubts: Pointer) -> int:
    """Set a bit for each row with a rival that may be as near as its best, and turn `mates` into lower bounds."""
    doubted = 0
    for i in range(0, block.size, LANES):
        doubtful, measures = bits(load(contest.homes, i, LANES) >= 0), pointer(block.measures, i)
        if doubtful:
            score = reinterpret(load(contest.rivals, i, LANES), float32)
            bound = distance_bound(score, -1.0, measures, block.measure_stride, False, slack)
            doubtful &= ~bits(bound > load(block.upper, i, LANES))
            score = reinterpret(load(contest.mates, i, LANES), float32)
            bound = distance_bound(score, -1.0, measures, block.measure_stride, False, slack)
            store(contest.mates, i, reinterpret(bound, int32))
        doubts[i // SPAN] = (doubts[i // SPAN] if i % SPAN else 0) | doubtful << i % SPAN
        doubted |= doubtful
    return doubted


@section
def _recheck(
    rows: Any,
    centers: Any,
    codes: Any,
    panels: Any,
    slot_bits: int,
    block: Any,
    doubts: Pointer,
    slack: Pointer,
    scale: float,
) -> int:
    """Settle the doubtful rows in float64, among the centres that may be nearest. Returns how many it measured."""
    nearest, asked, scores = stack(float64, LARGEST_BLOCK), stack(int32, _ROOM), stack(float32, SCORES)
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
                bound = distance_bound(score, -1.0, pointer(block.measures, i), block.measure_stride, True, slack)
                wanted |= bits((bound <= block.upper[i]) & occupied) << half
            while wanted:
                j = occupants[panel * PANEL + lowest_bit(wanted)]
                wanted, measured = wanted & wanted - 1, measured + 1
                distance = squared_distance(rows, block.first_row + i, pointer(centers, j * d))
                if distance < nearest[i] or (distance == nearest[i] and j < block.labels[i]):
                    nearest[i], block.labels[i] = distance, j
                    block.upper[i] = math.sqrt(distance) * scale * (1 + _OUTWARD) + slack[FLOOR]
    return measured


@kernel
def assign_panels(
    crew: int,
    start: int,
    stop: int,
    rows: Rows,
    first_row: int,
    codes: Codes,
    centers: F64Table,
    panels: Panels,
    slacks: F32,
    groups: Groups,
    scale: float,
    stride: int,
    bounds: F32,
    labels: I32,
) -> int:
    """Update blocks of `stride` labels, for the rows from `first_row` on, whose codes start at the first.

    For each block, `bounds` holds the upper bounds and then each group's lower bounds. Returns the number of exact
    distances, shifted left by RANKED_BITS, plus the number of times that a row was ranked within a group.
    """
    contest = _Contest(
        stack(int32, _ROOM), stack(int32, _ROOM), stack(int32, _ROOM), stack(int32, _ROOM), stack(int32, _ROOM),
        stack(int32, _ROOM), stack(int32, _ROOM), stack(float32, _ROOM), stack(int32, _ROOM),
    )  # fmt: skip
    homes, listed, slot_bits, occupants = contest.homes, contest.listed, groups.slot_bits, pointer(panels.centers, 0)
    shift, slack, doubts, work = begin(crew, start, stop), pointer(slacks, 0), stack(int64, 16), 0
    group_drift = stack(float32, MOST_GROUPS)
    for group in range(groups.total):
        longest = float32(0)
        for slot in range(group << slot_bits, min(group + 1 << slot_bits, len(centers))):
            longest = max(longest, groups.drift[occupants[slot]])
        group_drift[group] = longest
    for number in claimed(shift):
        first, upper = number * stride, pointer(bounds, number * stride * (groups.total + 1))
        block = _Block(
            min(stride, len(labels) - first), stride, first_row + first, first, pointer(labels, first), upper,
            pointer(upper, stride), pointer(codes.measures, first), codes.measures.shape[1],
        )  # fmt: skip
        if not _loosen(block, groups, group_drift, contest):
            continue

        # Each row's home group goes first, since that tightens its upper bound most. Then come the other groups.
        for turn in range(2 * groups.total if groups.total > 1 else 1):
            at_home, count = turn < groups.total, 0
            group = turn if at_home else turn - groups.total
            for i in range(0, block.size, SPAN):
                wanted = bits(load(homes, i, SPAN) == group)
                if not at_home:
                    wanted = bits(load(block.lower, group * stride + i, SPAN) <= load(upper, i, SPAN)) & ~wanted
                count = append_lanes(listed, count, wanted, i)
            if count:
                store(listed, count, splat(listed[0], int32, TILE))
                _rank_group(codes, first, listed, count, panels, group, slot_bits, contest.firsts, contest.seconds)
                work += count
            if turn == groups.total - 1 or (count and not at_home):
                _merge(block, contest, -1 if at_home else group, slack)

        count = 0
        for i in range(0, block.size, SPAN):
            count = append_lanes(listed, count, bits(load(homes, i, SPAN) >= 0), i)
        for at in range(count):
            i = listed[at]
            block.lower[homes[i] * stride + i] = contest.home_bounds[i]
            slot = contest.leaders[i] << slot_bits | contest.bests[i] & ~(-1 << slot_bits)
            block.labels[i] = contest.firsts[i] = occupants[slot]
        if _find_doubts(block, contest, slack, doubts):
            work += _recheck(rows, centers, codes, panels, slot_bits, block, doubts, slack, scale) << RANKED_BITS
        for at in range(count):  # Where the best key did win, its group is bounded by the others in it.
            i = listed[at]
            if block.labels[i] == contest.firsts[i]:
                block.lower[contest.leaders[i] * stride + i] = pointer_as(contest.mates, 0, float32)[i]
    return finish(shift, work)
