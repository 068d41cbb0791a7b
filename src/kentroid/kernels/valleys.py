"""Weigh the rows at a cluster's centre and at its borders, from their distances to the centres alone."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float64

from kentroid.kernels.exact import STEP, RowBytes, read, squared_distance
from kentroid.kernels.jit import F64, F64Table, I32Table, I64Table, inline, kernel
from kentroid.kernels.reductions import largest, smallest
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
_BROAD = 0.25  # Of the widest cross-section.
_HEAVIEST_ROW = 10  # Mean weights. A heavier row counts as several.
_GOLDEN = (5**0.5 - 1) / 2


class Lines(NamedTuple):
    """The lines from each centre a to its neighbours b, which lie along the last axis."""

    neighbours: I32Table
    inverses: F64Table  # 1 / |b - a|²
    blurs: F64Table  # The width over which a row is smeared, as a share of the line.
    turns: F64Table  # (k * k, NEIGHBOURS): 2 (b - a)·(c - a) for each centre c.
    totals: F64  # The clusters' weights.
    adjacent: I32Table  # 1 if no nearer centre lies between the ends.


class Dips(NamedTuple):
    """For each line, in numbers of independent rows."""

    cores: F64Table
    borders: F64Table  # On both sides.
    depths: F64Table  # In standard errors. Infinite where the clusters do not touch.
    twins: I32Table  # The line that runs the other way, or this one if the neighbour has nearer ones.
    sizes: F64  # For each cluster.


@kernel
def draw_lines(centers: F64Table, cells: RowBytes, steps: F64, squares: F64Table, lines: Lines) -> None:
    """Fill in `lines` but for the totals. `cells` are the centres too. Padding leads from a centre to itself."""
    k, d = centers.shape
    for a in range(k):
        for b in range(a + 1):
            squares[a, b] = squares[b, a] = squared_distance(cells, a, pointer(centers, b * d))
    for a in range(k):
        nearest, own, n_found = pointer(lines.neighbours, a * STEP), pointer(squares, a * k), 0
        store(nearest, 0, splat(a, np.int32, STEP))
        for b in range(k):  # An insertion sort.
            if b != a and (n_found < STEP or own[b] < own[nearest[STEP - 1]]):
                lane = min(n_found, STEP - 1)
                while lane and own[b] < own[nearest[lane - 1]]:
                    nearest[lane] = nearest[lane - 1]
                    lane -= 1
                nearest[lane], n_found = b, n_found + 1
        for lane in range(STEP):
            b = nearest[lane]
            other, turns = pointer(squares, b * k), pointer(lines.turns, a * k * STEP + lane)
            inverse = 1 / own[b] if own[b] > 0 else 0.0
            adjacent, blur = 1, 0.0
            for earlier in range(lane):
                adjacent &= other[nearest[earlier]] >= own[b]
            for c in range(k):
                turns[c * STEP] = own[c] - other[c] + own[b]
            turns[b * STEP] = 0  # The neighbour itself is no third cluster.
            # A value that comes in steps could lie anywhere within its step, so the gaps between steps are no valleys.
            for t in range(len(steps)):
                blur = max(blur, abs(centers[b, t] - centers[a, t]) * steps[t])
            lines.inverses[a, lane], lines.blurs[a, lane], lines.adjacent[a, lane] = inverse, blur * inverse, adjacent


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


@inline
def _surprise(core: float, border: float, share: float) -> float:
    """The signed root of the likelihood ratio, against an even density that would put `share` in the core."""
    core, border = max(core, 0.0) + 1e-9, border + 1e-9
    both = core + border
    ratio = core * math.log(core / (both * share)) + border * math.log(border / (both * (1 - share)))
    return math.copysign(math.sqrt(2 * abs(ratio)), core - both * share)


@kernel
def measure_dips(lines: Lines, sums: F64Table, copies: float, dips: Dips) -> None:
    """From the sums of `weigh_windows`. A usual row occurs `copies` times."""
    for a in range(len(sums)):
        own = pointer(sums, a * sums.shape[1])
        weight, square = max(own[WINDOWS * STEP], 1e-300), max(own[WINDOWS * STEP + 1], 1e-300)
        unit = copies * min(square / weight, _HEAVIEST_ROW)  # The weight of one independent row.
        dips.sizes[a] = weight / unit
        widest = largest(load(own, 0, STEP))
        for lane in range(STEP):
            b = lines.neighbours[a, lane]
            facing = bits(load(lines.neighbours, b * STEP, STEP) == a)
            twin = b * STEP + lowest_bit(facing) if facing else a * STEP + lane
            across = pointer(sums, twin // STEP * sums.shape[1] + twin % STEP)
            core, border = own[lane] / unit, (own[STEP + lane] + across[STEP]) / unit
            tight_core, wide_border = own[2 * STEP + lane] / unit, (own[3 * STEP + lane] + across[3 * STEP]) / unit
            # A centre that is placed among few rows is bound to have one right beside it.
            tight_depth = _surprise(tight_core - 1, wide_border, TIGHT_CORE / (TIGHT_CORE + WIDE_BORDER))
            depth = max(_surprise(core, border, CORE / (CORE + BORDER)), tight_depth)
            # Clusters that meet only at a corner say nothing about each other.
            broad = wide_border > 0 and own[lane] >= _BROAD * widest
            touching = lines.inverses[a, lane] > 0 and (lines.adjacent[a, lane] == 1 or broad)
            dips.cores[a, lane], dips.borders[a, lane], dips.twins[a, lane] = core, border, twin
            dips.depths[a, lane] = depth if touching else np.inf


@kernel
def count_peaks(
    neighbours: I32Table, depths: F64Table, least_depth: float, sizes: F64, least_size: float, reach: I64Table
) -> float:
    """How many sets of clusters drain into each other and nowhere else, and have a member of the least size.

    `reach` is zeros, with a bit for each pair of clusters.
    """
    k, n_words = reach.shape
    for a in range(k):
        reach[a, a >> 6] |= 1 << (a & 63)
        for lane in range(STEP):
            if depths[a, lane] < least_depth:
                reach[a, neighbours[a, lane] >> 6] |= 1 << (neighbours[a, lane] & 63)
    for via in range(k):  # Warshall's transitive closure.
        for a in range(k):
            for word in range(n_words if reach[a, via >> 6] >> (via & 63) & 1 else 0):
                reach[a, word] |= reach[via, word]
    n_peaks = 0.0
    for a in range(k):
        peak, n_members = sizes[a] >= least_size, 0
        for b in range(k):
            if reach[a, b >> 6] >> (b & 63) & 1:
                peak &= reach[b, a >> 6] >> (a & 63) & 1 == 1
                n_members += sizes[b] >= least_size
        n_peaks += 1 / n_members if peak else 0.0
    return n_peaks
