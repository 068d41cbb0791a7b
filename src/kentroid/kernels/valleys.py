"""Weigh the rows at a cluster's centre and at its borders, from their distances to the centres alone."""

from typing import NamedTuple

import numpy as np
from numpy import float64

from kentroid.kernels.exact import STEP, RowBytes, read
from kentroid.kernels.jit import F64, F64Table, I32Table, kernel
from kentroid.kernels.reductions import smallest
from kentroid.kernels.simd import (
    absolute,
    bits,
    fma,
    lane_numbers,
    load,
    lowest_bit,
    minimum,
    pointer,
    splat,
    stack,
    store,
    where,
)

NEIGHBOURS = STEP
# Half widths of the windows, on a line where the centre is 0, the border 1/2 and the neighbour 1.
CORE, BORDER = 1 / 6, 1 / 6
TIGHT_CORE, WIDE_BORDER = 1 / 24, 1 / 4
WINDOWS = 4
_GOLDEN = (5**0.5 - 1) / 2


class Lines(NamedTuple):
    """The lines from each centre a to its neighbours b, which lie along the last axis."""

    neighbours: I32Table
    inverses: F64Table  # 1 / |b - a|²
    blurs: F64Table  # The width over which a row is smeared, as a share of the line.
    turns: F64Table  # (k * k, NEIGHBOURS): 2 (b - a)·(c - a) for each centre c.
    totals: F64  # The clusters' weights.


@kernel
def weigh_windows(distances: RowBytes, weights: F64, lines: Lines, squares: F64, sums: F64Table) -> None:
    """Add each row's weight to the windows that it lies in. `sums` is (k, (WINDOWS + 1) * NEIGHBOURS).

    After the windows come the cluster's sums of weights and of their squares. A row counts only if it would meet no
    third cluster when slid along the line to the border, so all windows of a line have one cross-section.
    """
    k, ahead = distances.n_features, stack(float64, STEP)
    for i in range(len(weights)):
        lows = splat(np.inf, float64, STEP)
        for j in range(0, k, STEP):
            part = read(distances, i * k + j, float64, STEP, k - j)
            part = where(lane_numbers(STEP) < k - j, part * part, np.inf)
            store(squares, j, part)
            lows = minimum(part, lows)
        own, j = smallest(lows), 0
        while j + STEP < k and not bits(load(squares, j, STEP) == own):
            j += STEP
        a, weight = min(j + lowest_bit(bits(load(squares, j, STEP) == own)), k - 1), weights[i]
        at = a * STEP
        neighbours, turns = pointer(lines.neighbours, at), pointer(lines.turns, at * k)
        for lane in range(STEP):
            ahead[lane] = squares[neighbours[lane]]
        inverses = load(lines.inverses, at, STEP)
        slide = (load(ahead, 0, STEP) - own) * inverses * 0.5
        lows = splat(np.inf, float64, STEP)
        for j in range(k):
            lows = minimum(fma(load(turns, j * STEP, STEP), 0 - slide, squares[j]), lows)
        counted = where(lows >= own, weight, splat(0, float64, STEP))

        # A row pulls its own centre, which among many features would dig a valley by itself. Undo that pull.
        pull = own * weight / max(lines.totals[a] - weight, weight)
        smear = i * _GOLDEN
        place = 0.5 - slide + inverses * pull + load(lines.blurs, at, STEP) * (smear - int(smear) - 0.5)
        out = pointer(sums, at * (WINDOWS + 1))
        store(out, 0, load(out, 0, STEP) + where(absolute(place) < CORE, counted, 0))
        store(out, STEP, load(out, STEP, STEP) + where(place > 0.5 - BORDER, counted, 0))
        store(out, 2 * STEP, load(out, 2 * STEP, STEP) + where(absolute(place) < TIGHT_CORE, counted, 0))
        store(out, 3 * STEP, load(out, 3 * STEP, STEP) + where(place > 0.5 - WIDE_BORDER, counted, 0))
        out[4 * STEP] += weight
        out[4 * STEP + 1] += weight * weight
