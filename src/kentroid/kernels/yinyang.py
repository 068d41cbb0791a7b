"""Assignment with centres in the lanes, for many features and clusters, pruned as in Yinyang k-means.

Nearby centres form groups of whole panels. Each row keeps an upper bound on the distance to its own centre and, for
each group, a lower bound on the distance to the others. A block of rows lists, group by group, the rows whose bound
fails, and runs the tile on each list. So the work that pruning leaves is still dense. With one group, these
are Hamerly's bounds.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int32, int64

from kentroid.kernels.candidates import (
    NO_KEY,
    OUTWARD,
    ROOM,
    SPAN,
    BlockState,
    Candidates,
    find_doubts,
    merge,
    rank_group,
    recheck,
)
from kentroid.kernels.exact import BATCH, RowBytes, squared_distance
from kentroid.kernels.jit import F32, I32, F64Table, section, trusting_kernel
from kentroid.kernels.quantized import Quantized
from kentroid.kernels.simd import (
    Pointer,
    append_lanes,
    bits,
    lane_numbers,
    load,
    minimum,
    pointer,
    pointer_as,
    splat,
    stack,
    store,
    where,
)
from kentroid.kernels.team import begin, claimed, finish
from kentroid.kernels.tile import TILE, Panels

MOST_GROUPS = 1024
RANKED_BITS = 32  # `assign_panels` returns two counts in one number.
_LONGEST_DRIFT = 1e12
NO_TRAIL = 1e30  # A drift that voids any bounds, even zeros.


class Groups(NamedTuple):
    slot_bits: int  # A group has 2 ** slot_bits slots.
    total: int
    of_center: I32
    drift: F32  # How far each centre moved since the bounds were last updated, rescaled and rounded up.


@trusting_kernel
def measure_drift(team: int, start: int, stop: int, centers: RowBytes, last: F64Table, scale: float, drift: F32) -> int:
    """Fill in batches of `drift`. Returns how many centres went too far for bounds to follow."""
    work_state, lost = begin(team, start, stop), 0
    for batch in claimed(work_state):
        for j in range(batch * BATCH, min(batch * BATCH + BATCH, len(last))):
            distance = math.sqrt(squared_distance(centers, j, pointer(last, j * centers.n_features))) * scale
            drift[j] = distance * (1 + 2.0**-20)
            lost += distance > _LONGEST_DRIFT
    return finish(work_state, lost)


@section
def _loosen(block: Any, groups: Any, group_drift: Pointer, candidates: Any) -> int:
    """Widen the bounds by the drift. Returns nonzero if any row's bounds now fail."""
    drift, of_center, failed = pointer(groups.drift, 0), pointer(groups.of_center, 0), 0
    for i in range(block.size):
        block.upper[i] += drift[block.labels[i]]
        candidates.homes[i] = of_center[block.labels[i]]
    for i in range(0, block.size, SPAN):
        reach = where(lane_numbers(SPAN) < block.size - i, load(block.upper, i, SPAN) * (1 + OUTWARD), -np.inf)
        closest, nothing = splat(np.inf, float32, SPAN), splat(NO_KEY, int32, SPAN)
        for group in range(groups.total):
            bound = load(block.lower, group * block.stride + i, SPAN) * (1 - OUTWARD) - group_drift[group]
            store(block.lower, group * block.stride + i, bound)
            closest = minimum(bound, closest)
        store(block.upper, i, reach)
        store(candidates.homes, i, where(closest <= reach, load(candidates.homes, i, SPAN), -1))
        store(candidates.firsts, i, nothing)
        store(candidates.bests, i, nothing)
        store(candidates.rivals, i, nothing)
        failed |= bits(closest <= reach)
    return failed


@trusting_kernel
def assign_panels(
    team: int,
    start: int,
    stop: int,
    rows: RowBytes,
    first_row: int,
    codes: Quantized,
    centers: F64Table,
    panels: Panels,
    error_bound_cells: F32,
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
    candidates = Candidates(
        stack(int32, ROOM), stack(int32, ROOM), stack(int32, ROOM), stack(int32, ROOM), stack(int32, ROOM),
        stack(int32, ROOM), stack(int32, ROOM), stack(float32, ROOM), stack(int32, ROOM),
    )  # fmt: skip
    homes, listed, slot_bits, occupants = (
        candidates.homes,
        candidates.listed,
        groups.slot_bits,
        pointer(panels.centers, 0),
    )
    work_state, error_bounds, doubts, work = (
        begin(team, start, stop),
        pointer(error_bound_cells, 0),
        stack(int64, 16),
        0,
    )
    group_drift = stack(float32, MOST_GROUPS)
    for group in range(groups.total):
        longest = float32(0)
        for slot in range(group << slot_bits, min(group + 1 << slot_bits, len(centers))):
            longest = max(longest, groups.drift[occupants[slot]])
        group_drift[group] = longest
    for number in claimed(work_state):
        first, upper = number * stride, pointer(bounds, number * stride * (groups.total + 1))
        block = BlockState(
            min(stride, len(labels) - first), stride, first_row + first, first, pointer(labels, first), upper,
            pointer(upper, stride), pointer(codes.measures, first), codes.measures.shape[1],
        )  # fmt: skip
        if not _loosen(block, groups, group_drift, candidates):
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
                cold = at_home and groups.total <= 4  # With more, the first read is a small share of the work.
                rank_group(
                    codes, first, listed, count, panels, group, slot_bits, candidates.firsts, candidates.seconds, cold
                )
                work += count
            if turn == groups.total - 1 or (count and not at_home):
                merge(block, candidates, -1 if at_home else group, error_bounds)

        count = 0
        for i in range(0, block.size, SPAN):
            count = append_lanes(listed, count, bits(load(homes, i, SPAN) >= 0), i)
        for at in range(count):
            i = listed[at]
            block.lower[homes[i] * stride + i] = candidates.home_bounds[i]
            slot = candidates.leaders[i] << slot_bits | candidates.bests[i] & ~(-1 << slot_bits)
            block.labels[i] = candidates.firsts[i] = occupants[slot]
        if find_doubts(block, candidates, error_bounds, doubts):
            work += recheck(rows, centers, codes, panels, slot_bits, block, doubts, error_bounds, scale) << RANKED_BITS
        for at in range(count):  # Where the best key did win, its group is bounded by the others in it.
            i = listed[at]
            if block.labels[i] == candidates.firsts[i]:
                block.lower[candidates.leaders[i] * stride + i] = pointer_as(candidates.mates, 0, float32)[i]
    return finish(work_state, work)
