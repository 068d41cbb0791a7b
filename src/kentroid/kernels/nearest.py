"""Each row's n nearest centres: a shortlist by 16-bit products, which float64 distances then put in order.

The centres may be cut into parts, each with its own shortlist, so that threads can share the search for a single row.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy import float32, int32

from kentroid.kernels.error_bounds import LANES, distance_bound
from kentroid.kernels.exact import RowBytes, squared_distance, value
from kentroid.kernels.jit import F32, F32Table, F64Table, I32Table, inline, outlined, trusting_kernel
from kentroid.kernels.quantized import NORMS, STEPS, Quantized
from kentroid.kernels.simd import (
    Pointer,
    bits,
    convert,
    fma,
    lane_numbers,
    load,
    lowest_bit,
    maximum,
    operation,
    pointer,
    splat,
    stack,
    store,
    where,
)
from kentroid.kernels.target import REGISTER_LANES
from kentroid.kernels.team import begin, claimed, finish, thread_id
from kentroid.kernels.tile import FAR, PANEL, SCORES, TILE, Panels, _multiply_add, score_tile
from kentroid.kernels.vector import INT32, Vector, repeat, shuffle

BLOCK = 64  # Rows that meet a panel while it is in the nearest cache.
_VACANT = FAR / 8  # Above the score of any centre, and below that of a slot without one.
_OUTWARD = 1 + 2.0**-22


class Shortlists(NamedTuple):
    """For each row and part, the lowest scores in rising order. They follow one cell that is below them all."""

    scores: F32Table  # (rows * parts, 1 + a multiple of LANES)
    centers: I32Table
    length: int
    n_parts: int  # With none, every centre is measured.


@operation
def _row_dots(_: Any, words: Any, depth: Any, panel: Any) -> Any:
    """The products of one 16-bit code with a panel. For a single row, a whole tile would do TILE times the work."""
    register = ir.VectorType(INT32, REGISTER_LANES)

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        row, depth, panel = values
        sums = [cgutils.alloca_once_value(builder, register(None)) for _ in range(PANEL // REGISTER_LANES)]
        with cgutils.for_range(builder, depth) as loop:
            word = repeat(builder, builder.load(builder.gep(row, [loop.index])), REGISTER_LANES)
            line = builder.bitcast(
                builder.gep(panel, [builder.mul(loop.index, depth.type(PANEL))]), register.as_pointer()
            )
            for v, cell in enumerate(sums):
                centers = builder.load(builder.gep(line, [INT32(v)]), align=4)
                builder.store(_multiply_add(builder, False, builder.load(cell), word, centers), cell)
        pieces = [builder.load(cell) for cell in sums]
        while len(pieces) > 1:
            pairs = zip(pieces[::2], pieces[1::2], strict=True)
            pieces = [shuffle(builder, low, range(2 * low.type.count), high) for low, high in pairs]
        return pieces[0]

    return Vector(types.int32, PANEL)(words, types.intp, panel), emit


@inline
def _score_row(codes: Any, row: int, panels: Any, panel: int, scores: Pointer) -> None:
    """One line of `score_tile`."""
    depth, slot = codes.words.shape[1], panel * PANEL
    dots = _row_dots(pointer(codes.words, row * depth), depth, pointer(panels.words, slot * depth))
    steps = load(pointer(panels.measures, STEPS * panels.measures.shape[1]), slot, PANEL) * -2
    norms = load(pointer(panels.measures, NORMS * panels.measures.shape[1]), slot, PANEL)
    product = convert(dots, float32) * steps
    store(scores, 0, fma(product, codes.measures[STEPS, row], norms + codes.measures[NORMS, row]))


@inline
def _insert(scores: Pointer, centers: Pointer, length: int, score: float, center: int) -> None:
    """Shift the higher scores up by one place, without a branch that could be mispredicted."""
    for at in range((length - 1) & -LANES, -1, -LANES):
        here, before = load(scores, at + 1, LANES), load(scores, at, LANES)
        moved = where(before > score, load(centers, at, LANES), center)
        store(centers, at + 1, where(here > score, moved, load(centers, at + 1, LANES)))
        store(scores, at + 1, where(here > score, maximum(before, score), here))


@trusting_kernel
def shortlist(
    team: int, start: int, stop: int, codes: Quantized, n_rows: int, panels: Panels, lists: Shortlists
) -> int:
    """Fill the shortlists. An item is one block of rows against one part of the panels."""
    n_parts, n_panels, width, length = lists.n_parts, len(panels.words), lists.scores.shape[1], lists.length
    scores, limits, in_order = stack(float32, SCORES), stack(float32, BLOCK), stack(int32, TILE)
    store(in_order, 0, lane_numbers(TILE))
    work_state = begin(team, start, stop)
    for item in claimed(work_state):
        first, part = item // n_parts * BLOCK, item % n_parts
        size = min(BLOCK, n_rows - first)
        for i in range(size):
            place = ((first + i) * n_parts + part) * width
            pointer(lists.scores, place)[0] = -np.inf
            limits[i] = _VACANT
            for at in range(place + 1, place + width, LANES):
                store(lists.scores, at, splat(_VACANT, float32, LANES))
                store(lists.centers, at, splat(-1, int32, LANES))
        for panel in range(n_panels * part // n_parts, n_panels * (part + 1) // n_parts):
            for tile in range(0, size, TILE):
                whole_tile = tile + TILE <= size
                if whole_tile:
                    score_tile(codes, first + tile, in_order, panels, panel, scores)
                for i in range(tile, min(tile + TILE, size)):
                    line = pointer(scores, (i - tile) * PANEL)
                    if not whole_tile:
                        _score_row(codes, first + i, panels, panel, line)
                    wanted = bits(load(line, 0, PANEL) < limits[i])
                    while wanted:
                        slot = lowest_bit(wanted)
                        wanted &= wanted - 1
                        place = ((first + i) * n_parts + part) * width
                        listed = pointer(lists.scores, place)
                        _insert(listed, pointer(lists.centers, place), length, line[slot], panel * PANEL + slot)
                        limits[i] = listed[length]
                        wanted &= bits(load(line, 0, PANEL) < limits[i])
    return finish(work_state, 0)


@outlined
def _measure(centers: Any, j: int, row: Pointer, distances: Pointer, labels: Pointer, n: int) -> None:
    """Put centre `j` in its place among the `n` nearest so far, if it has one. A tie goes to the lower number."""
    distance, at = squared_distance(centers, j, row), n
    while at and (distance < distances[at - 1] or (distance == distances[at - 1] and j < labels[at - 1])):
        at -= 1
        if at + 1 < n:
            distances[at + 1], labels[at + 1] = distances[at], labels[at]
    if at < n:
        distances[at], labels[at] = distance, j


@inline
def _forget(distances: Pointer, labels: Pointer, n: int) -> None:
    for at in range(n):
        distances[at], labels[at] = np.inf, 0


@trusting_kernel
def settle(
    team: int, start: int, stop: int, rows: RowBytes, centers: RowBytes, k: int, codes: Quantized, lists: Shortlists,
    error_bounds: F32, scale: float, scratch: F64Table, distances: F64Table, labels: I32Table,
) -> int:  # fmt: skip
    """Write each row's nearest centres and its distances to them. Returns how many rows lie suspiciously far.

    An item is TILE rows. `scratch` holds one row for each thread.
    """
    (n_rows, n), d, suspects = labels.shape, rows.n_features, 0
    width, bounds = lists.scores.shape[1], stack(float32, LANES)
    work_state = begin(team, start, stop)
    row = pointer(scratch, thread_id(team) * scratch.shape[1])
    for item in claimed(work_state):
        for i in range(item * TILE, min(n_rows, item * TILE + TILE)):
            squares, found = pointer(distances, i * n), pointer(labels, i * n)
            for t in range(d):
                row[t] = value(rows, i * d + t)
            _forget(squares, found, n)
            proven = lists.n_parts > 0
            for part in range(lists.n_parts):
                place = (i * lists.n_parts + part) * width + 1
                listed, closed = pointer(lists.centers, place), False
                for at in range(lists.length):
                    if at % LANES == 0:
                        score, measures = load(lists.scores, place + at, LANES), pointer(codes.measures, i)
                        stride = codes.measures.shape[1]
                        store(bounds, 0, distance_bound(score, -1.0, measures, stride, True, pointer(error_bounds, 0)))
                    # A bound holds for all higher scores too, and so for the centres that were not listed.
                    closed = listed[at] < 0 or bounds[at % LANES] > math.sqrt(squares[n - 1]) * scale * _OUTWARD
                    if closed:
                        break
                    _measure(centers, listed[at], row, squares, found, n)
                proven &= closed
            if not proven:
                _forget(squares, found, n)
                for j in range(k):
                    _measure(centers, j, row, squares, found, n)
            suspects += not squares[0] < 1e200
            for at in range(n):
                squares[at] = math.sqrt(squares[at])
    return finish(work_state, suspects)
