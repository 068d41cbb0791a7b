"""The rule that names k: the most groups that the rows can be shown to hold.

A group is shown by clear valleys all around it, in a fit with any k. Where the SSE curve bends, that is evidence too,
so fainter valleys do, if they are clear when taken together.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from kentroid.rows.protocol import MemoryRows
from kentroid.selection.merge_path import Fits
from kentroid.selection.resolution import Resolution
from kentroid.selection.valleys import Valleys

ROWS_PER_CLUSTER = 10  # Smaller clusters show no valleys.
STRIDE = 1.3  # Neighbouring k show much the same groups, so fits this far apart are looked at.
_BENDS = 4  # The sharpest are looked at too.
_SLIGHT, SHARP, _CERTAIN = 1.1, 2.0, 8.0  # No single cloud bends by more than about 5.
_LATER = 8  # A fall of the SSE is compared with this many later ones.
_LEADING = 0.75  # Of the sharpest bend.
_FEW_POINTS = 12


@dataclass(frozen=True)
class Verdict:
    groups: int  # 1 for a continuous cloud.
    reason: str  # "points", "valleys" or "bend".
    shown_at: int  # The k of the smallest fit that was seen to show them.
    bends: dict[int, float]
    counts: dict[int, int]  # The groups that clear valleys separate, in each fit that was looked at.
    projected: bool = False  # Whether all this was seen along the rows' leading directions.


def bends_of(fits: Fits) -> dict[int, float]:
    """For each k between two fits, the fall in log SSE on reaching it, over the largest of the next falls."""
    ks = [k for k in sorted(fits) if fits[k].sse > 0]
    falls = (-np.diff(np.log([fits[k].sse for k in ks])) / np.diff(ks)).tolist()
    inner = [i for i in range(1, len(ks) - 1) if ks[i + 1] - ks[i - 1] == 2]
    return {ks[i]: falls[i - 1] / max(*falls[i : i + _LATER], 1e-12) for i in inner}


def clear_depth(k: int) -> float:
    """Standard errors. More clusters give chance more valleys to dig, and k-means finds them."""
    return 2.5 + 0.3 * math.log(k)


def judge(data: MemoryRows, fits: Fits, resolution: Resolution) -> Verdict:
    n_rows = resolution.n_rows
    # With nearly as many clusters as rows, the SSE plunges whatever the data.
    bends = bends_of({k: fit for k, fit in fits.items() if k <= n_rows / 2 + 1})
    points = next((np.count_nonzero(fits[k].stats.weights) for k in sorted(fits) if not fits[k].sse), n_rows)
    if points <= min(_FEW_POINTS, max(1, n_rows / 2)):
        return Verdict(int(points), "points", int(points), bends, {})

    valleys = cache(lambda k: Valleys(data, fits[k], resolution))
    sharpest = [k for k in sorted(bends, key=bends.__getitem__, reverse=True)[:_BENDS] if bends[k] > _SLIGHT]
    counts = _clear_groups(valleys, sharpest, sorted(fits, reverse=True), n_rows)
    most = max(counts.values(), default=1)
    for k in sorted((k for k in sharpest if k > most), reverse=True):
        leading = k < 2 * most and bends[k] >= _LEADING * max(bend for j, bend in bends.items() if j >= most)
        if valleys(k).n_solid > most and _holds(valleys(k), k, bends[k], leading=leading):
            return Verdict(valleys(k).n_solid, "bend", k, bends, counts)

    shown_at = min((k for k, count in counts.items() if count == most), default=most)
    if most > 1 and most in fits:
        own = valleys(most)
        counts[most] = own.groups(clear_depth(most))
        if own.n_solid == most and (bends.get(most, 0) >= _CERTAIN or own.groups(1) == most):
            shown_at = most
    return Verdict(most, "valleys", shown_at, bends, counts)


def _clear_groups(
    valleys: Callable[[int], Valleys], first: list[int], falling: list[int], n_rows: int
) -> dict[int, int]:
    """The groups in some of the fits. None with fewer clusters than the groups found so far could show more."""
    counts: dict[int, int] = {}
    ceiling = max(n_rows / ROWS_PER_CLUSTER, falling[-1])
    for k in first:
        if k >= max(counts.values(), default=1):
            counts[k] = valleys(k).groups(clear_depth(k))
    for k in falling:
        if max(counts.values(), default=1) < k <= ceiling:
            counts[k], ceiling = valleys(k).groups(clear_depth(k)), k / STRIDE
    return counts


def _holds(valleys: Valleys, k: int, bend: float, *, leading: bool) -> bool:
    """Whether the clusters at a bend are groups.

    A `leading` bend is about the sharpest, and adds fewer groups than halving each of the clear ones would.
    """
    if bend >= _CERTAIN:
        return True
    # The sharper the bend, the less each valley must show; but a border never runs through a peak.
    if valleys.groups(max(-1.0, 1.5 - 3 * math.log(bend))) < valleys.n_solid:
        return False
    if bend < SHARP:
        return valleys.joint_depth(clear_depth(k)) >= 2.0
    # A uniform box bends sharply too, at 2 or 4, so some dip is needed unless the data is known to be clustered.
    return leading or valleys.joint_depth(clear_depth(k)) >= max(0.6, 3.3 - bend)
