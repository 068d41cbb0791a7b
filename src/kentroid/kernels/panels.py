"""Assignment with centres in the lanes, for many features and clusters.

Nearby centres form groups of whole panels. Each row keeps an upper bound on the distance to its own centre and, for
each group, a lower bound on the distance to the others. A block of rows lists, group by group, the rows whose bound
fails, and runs the tile on each list. So the work that pruning leaves is still dense.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32

from kentroid.kernels.codes import ERRORS, NORMS, Codes
from kentroid.kernels.exact import Rows, squared_distance
from kentroid.kernels.jit import F32, I32, F64Table, inline, kernel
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
    reinterpret,
    splat,
    stack,
    store,
    where,
)
from kentroid.kernels.tile import PANEL, SCORES, TILE, Panels, Slack, distance_bound, score_tile, two_smallest

SPAN = 64  # Rows whose bounds are tested at once.
LARGEST_BLOCK = 1024
_LISTED = LARGEST_BLOCK + TILE
_LANES = 16
_PAIRS = TILE * _LANES
_NO_KEY = 0x7F000000  # A key is a score's bits with the slot in the lowest ones, so integer order finds both at once.
_OUTWARD = 2.0**-22


class Groups(NamedTuple):
    slot_bits: int  # A group has 2 ** slot_bits slots.
    of_center: I32
    center_drift: F32  # How far each centre moved since the bounds were last updated, rounded up.
    group_drift: F32


@inline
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
    found, start, keep = stack(int32, _LANES), group << slot_bits, -1 << slot_bits
    stop = min(start + (1 << slot_bits), len(panels.centers))
    for at in range(0, count, TILE):
        for slot in range(start, stop, PANEL):
            score_tile(codes, base, pointer(listed, at), panels, slot // PANEL, scores)
            numbers = lane_numbers(_LANES) + (slot - start)
            for r in range(TILE):
                a = reinterpret(load(scores, r * PANEL, _LANES), int32) & keep | numbers
                b = reinterpret(load(scores, r * PANEL + _LANES, _LANES), int32) & keep | numbers + _LANES
                low, high = minimum(a, b), maximum(a, b)
                if slot > start:
                    before = load(lows, r * _LANES, _LANES)
                    high = minimum(maximum(low, before), minimum(high, load(highs, r * _LANES, _LANES)))
                    low = minimum(low, before)
                store(lows, r * _LANES, low)
                store(highs, r * _LANES, high)
        first, second = two_smallest(load(lows, 0, _PAIRS), load(highs, 0, _PAIRS))
        store(found, 0, first)
        store(found, TILE, second)
        for r in range(TILE):
            firsts[listed[at + r]], seconds[listed[at + r]] = found[r], found[TILE + r]


@kernel
def assign_panels(
    rows: Rows,
    first: int,
    codes: Codes,
    first_code: int,
    centers: F64Table,
    panels: Panels,
    slack: Slack,
    groups: Groups,
    scale: float,
    block: int,
    bounds: F32,
    labels: I32,
) -> tuple[int, int]:
    """Update the labels of the rows from `first` on. Returns how many groups and exact distances it computed.

    For each block of rows, `bounds` holds the upper bounds and then each group's lower bounds.
    """
    n_groups, d, slot_bits = len(groups.group_drift), rows.n_features, groups.slot_bits
    listed, homes, leaders = stack(int32, _LISTED), stack(int32, LARGEST_BLOCK), stack(int32, LARGEST_BLOCK)
    firsts, seconds = stack(int32, LARGEST_BLOCK), stack(int32, LARGEST_BLOCK)  # Keys within the latest group.
    bests, rivals = stack(int32, LARGEST_BLOCK), stack(int32, LARGEST_BLOCK)  # Keys over all groups so far.
    mates = stack(int32, LARGEST_BLOCK)  # The second key of the leading group.
    nearest, scores, doubts = stack(float64, LARGEST_BLOCK), stack(float32, SCORES), stack(np.int64, 16)
    of_center, drift, occupants = (
        pointer(groups.of_center, 0),
        pointer(groups.center_drift, 0),
        pointer(panels.centers, 0),
    )
    ranked = rechecked = 0
    for start in range(0, len(labels), block):
        size, base, label = min(block, len(labels) - start), first_code + start, pointer(labels, start)
        upper = pointer(bounds, start * (n_groups + 1))
        lower = pointer(upper, block)
        norms = pointer(codes.measures, NORMS * codes.measures.shape[1] + base)
        errors = pointer(codes.measures, ERRORS * codes.measures.shape[1] + base)

        # Loosen the bounds. A row whose bounds still hold has no home, and takes no part in the rest.
        for i in range(size):
            upper[i] += drift[label[i]]
            homes[i] = of_center[label[i]]
        active = 0
        for i in range(0, size, SPAN):
            reach = where(lane_numbers(SPAN) < size - i, load(upper, i, SPAN) * (1 + _OUTWARD), -np.inf)
            closest = splat(np.inf, float32, SPAN)
            for group in range(n_groups):
                bound = load(lower, group * block + i, SPAN) * (1 - _OUTWARD) - groups.group_drift[group]
                store(lower, group * block + i, bound)
                closest = minimum(bound, closest)
            store(upper, i, reach)
            store(homes, i, where(closest <= reach, load(homes, i, SPAN), -1))
            store(firsts, i, splat(_NO_KEY, int32, SPAN))
            store(bests, i, splat(_NO_KEY, int32, SPAN))
            store(rivals, i, splat(_NO_KEY, int32, SPAN))
            active |= bits(closest <= reach)
        if not active:
            continue

        # Each row's home group goes first, since that tightens its upper bound most. Then come the other groups.
        for turn in range(2 * n_groups if n_groups > 1 else 1):
            group, at_home, count = turn % n_groups, turn < n_groups, 0
            for i in range(0, size, SPAN):
                wanted = bits(load(homes, i, SPAN) == group)
                if not at_home:
                    wanted = bits(load(lower, group * block + i, SPAN) <= load(upper, i, SPAN)) & ~wanted
                count = append_lanes(listed, count, wanted, i)
            if count:
                store(listed, count, splat(listed[0], int32, TILE))
                _rank_group(codes, base, listed, count, panels, group, slot_bits, firsts, seconds)
                ranked += count
            if turn < n_groups - 1 or not (count or at_home):
                continue
            for i in range(0, size, _LANES):
                key = load(firsts, i, _LANES)
                fresh = key != _NO_KEY
                if not bits(fresh):
                    continue
                best, second = load(bests, i, _LANES), load(seconds, i, _LANES)
                norm, error, leads = load(norms, i, _LANES), load(errors, i, _LANES), key < best
                source = load(homes, i, _LANES) if at_home else splat(group, int32, _LANES)
                store(rivals, i, minimum(where(leads, minimum(best, second), key), load(rivals, i, _LANES)))
                store(bests, i, minimum(key, best))
                store(firsts, i, splat(_NO_KEY, int32, _LANES))
                bound = distance_bound(reinterpret(key, float32), -1.0, norm, error, slack)
                if at_home:
                    store(pointer_as(nearest, 0, float32), i, bound)
                else:
                    store(lower, group * block + i, where(fresh, bound, load(lower, group * block + i, _LANES)))
                if bits(leads):
                    store(leaders, i, where(leads, source, load(leaders, i, _LANES)))
                    store(mates, i, where(leads, second, load(mates, i, _LANES)))
                    reach = load(upper, i, _LANES)
                    bound = distance_bound(reinterpret(key, float32), 1.0, norm, error, slack)
                    store(upper, i, where(leads, minimum(bound, reach), reach))

        # The leader wins unless a rival may be as near.
        count = doubted = 0
        for i in range(0, size, SPAN):
            doubts[i // SPAN] = 0
            count = append_lanes(listed, count, bits(load(homes, i, SPAN) >= 0), i)
        for i in range(0, size, _LANES):
            playing = bits(load(homes, i, _LANES) >= 0)
            if playing:
                norm, error = load(norms, i, _LANES), load(errors, i, _LANES)
                bound = distance_bound(reinterpret(load(rivals, i, _LANES), float32), -1.0, norm, error, slack)
                playing &= ~bits(bound > load(upper, i, _LANES))
                doubts[i // SPAN] |= playing << i % SPAN
                doubted |= playing
                bound = distance_bound(reinterpret(load(mates, i, _LANES), float32), -1.0, norm, error, slack)
                store(pointer_as(mates, 0, float32), i, bound)
        for at in range(count):
            i = listed[at]
            lower[homes[i] * block + i] = pointer_as(nearest, 0, float32)[i]
            label[i] = firsts[i] = occupants[leaders[i] << slot_bits | bests[i] & ~(-1 << slot_bits)]

        if doubted:
            for i in range(0, size, SPAN):
                store(nearest, i, splat(np.inf, float64, SPAN))
            for panel in range(len(panels.words)):
                group, asked = panel * PANEL >> slot_bits, 0
                for i in range(0, size, SPAN):
                    wanted = bits(load(lower, group * block + i, SPAN) <= load(upper, i, SPAN))
                    asked = append_lanes(seconds, asked, wanted & doubts[i // SPAN], i)
                for at in range(asked):
                    if at % TILE == 0:
                        for r in range(TILE):
                            rivals[r] = seconds[min(at + r, asked - 1)]
                        score_tile(codes, base, rivals, panels, panel, scores)
                    i, wanted = seconds[at], 0
                    norm, error = splat(norms[i], float32, _LANES), splat(errors[i], float32, _LANES)
                    for half in range(0, PANEL, _LANES):
                        bound = distance_bound(load(scores, at % TILE * PANEL + half, _LANES), -1.0, norm, error, slack)
                        wanted |= (
                            bits((bound <= upper[i]) & (load(occupants, panel * PANEL + half, _LANES) >= 0)) << half
                        )
                    while wanted:
                        j = occupants[panel * PANEL + lowest_bit(wanted)]
                        wanted &= wanted - 1
                        distance = squared_distance(rows, first + start + i, pointer(centers, j * d))
                        rechecked += 1
                        if distance < nearest[i] or (distance == nearest[i] and j < label[i]):
                            nearest[i], label[i] = distance, j
                            upper[i] = math.sqrt(distance) * scale * (1 + _OUTWARD) + slack.floor

        # The winner's own group is bounded by the others in it.
        for at in range(count):
            i = listed[at]
            if label[i] == firsts[i]:
                lower[leaders[i] * block + i] = pointer_as(mates, 0, float32)[i]
    return ranked, rechecked
