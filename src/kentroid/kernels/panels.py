"""Assignment with centres in the lanes, for many features and clusters.

Nearby centres form groups of whole panels. Each row keeps an upper bound on the distance to its own centre and, for
each group, a lower bound on the distance to the others. A block of rows lists, group by group, the rows whose bound
fails, and runs the tile on each list. So the work that pruning leaves is still dense.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int32, int64

from kentroid.kernels.codes import Codes
from kentroid.kernels.contest import (
    NO_KEY,
    OUTWARD,
    ROOM,
    SPAN,
    Block,
    Contest,
    find_doubts,
    merge,
    rank_group,
    recheck,
)
from kentroid.kernels.crew import begin, claimed, finish
from kentroid.kernels.exact import BATCH, Rows, squared_distance
from kentroid.kernels.jit import F32, I32, F64Table, section, trusting_kernel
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
from kentroid.kernels.tile import TILE, Panels

MOST_GROUPS = 1024
RANKED_BITS = 32  # `assign_panels` returns two counts in one number.
_LONGEST_DRIFT = 1e12
NO_TRAIL = 1e30  # A drift that voids any bounds, even zeros.


class Groups(NamedTuple):
    slot_bits: int  # A group has 2 ** slot_bits slots.
    total: int
    of_center: I32
    drift: F32  # How far each centre moved in the frame since the bounds were last updated, rounded up.


@trusting_kernel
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
        reach = where(lane_numbers(SPAN) < block.size - i, load(block.upper, i, SPAN) * (1 + OUTWARD), -np.inf)
        closest, nothing = splat(np.inf, float32, SPAN), splat(NO_KEY, int32, SPAN)
        for group in range(groups.total):
            bound = load(block.lower, group * block.stride + i, SPAN) * (1 - OUTWARD) - group_drift[group]
            store(block.lower, group * block.stride + i, bound)
            closest = minimum(bound, closest)
        store(block.upper, i, reach)
        store(contest.homes, i, where(closest <= reach, load(contest.homes, i, SPAN), -1))
        store(contest.firsts, i, nothing)
        store(contest.bests, i, nothing)
        store(contest.rivals, i, nothing)
        failed |= bits(closest <= reach)
    return failed


@trusting_kernel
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
    contest = Contest(
        stack(int32, ROOM), stack(int32, ROOM), stack(int32, ROOM), stack(int32, ROOM), stack(int32, ROOM),
        stack(int32, ROOM), stack(int32, ROOM), stack(float32, ROOM), stack(int32, ROOM),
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
        block = Block(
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
                cold = at_home and groups.total <= 4  # With more, the first read is a small share of the work.
                rank_group(codes, first, listed, count, panels, group, slot_bits, contest.firsts, contest.seconds, cold)
                work += count
            if turn == groups.total - 1 or (count and not at_home):
                merge(block, contest, -1 if at_home else group, slack)

        count = 0
        for i in range(0, block.size, SPAN):
            count = append_lanes(listed, count, bits(load(homes, i, SPAN) >= 0), i)
        for at in range(count):
            i = listed[at]
            block.lower[homes[i] * stride + i] = contest.home_bounds[i]
            slot = contest.leaders[i] << slot_bits | contest.bests[i] & ~(-1 << slot_bits)
            block.labels[i] = contest.firsts[i] = occupants[slot]
        if find_doubts(block, contest, slack, doubts):
            work += recheck(rows, centers, codes, panels, slot_bits, block, doubts, slack, scale) << RANKED_BITS
        for at in range(count):  # Where the best key did win, its group is bounded by the others in it.
            i = listed[at]
            if block.labels[i] == contest.firsts[i]:
                block.lower[contest.leaders[i] * stride + i] = pointer_as(contest.mates, 0, float32)[i]
    return finish(shift, work)
