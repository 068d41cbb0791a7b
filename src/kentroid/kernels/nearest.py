"""Each row's n nearest centres: a shortlist by 16-bit products, which float64 distances then put in order.

The centres may be cut into parts, each with its own shortlist, so that threads can share the search for a single row.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy import float32, float64, int32

from kentroid.kernels.error_bounds import LANES, distance_bound
from kentroid.kernels.exact import STEP, RowBytes, read, squared_distance
from kentroid.kernels.jit import F32, F32Table, F64Table, I32Table, inline, outlined, trusting_kernel
from kentroid.kernels.lanes import Rescaling
from kentroid.kernels.quantized import BATCH, NORMS, STEPS, Quantized, encode
from kentroid.kernels.simd import (
    Pointer,
    bits,
    convert,
    fma,
    lane_numbers,
    load,
    lowest_bit,
    maximum,
    minimum,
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


class Index(NamedTuple):
    """Prepared centres."""

    centers: RowBytes
    k: int
    panels: Panels
    error_bounds: F32
    rescaling: Rescaling
    origin: F32  # The rescaling's, as `encode` takes it.


class Shortlists(NamedTuple):
    """For each row and part, the lowest scores in rising order."""

    scores: F32Table  # (rows * parts, a multiple of LANES)
    centers: I32Table
    length: int
    n_parts: int  # With none, every centre is measured.
    block: int  # Rows in one item of work: a multiple of TILE, and BLOCK at most.


class Workspace(NamedTuple):
    codes: Quantized
    lists: Shortlists
    singles: F32Table  # Scratch for each thread: that of `encode`,
    doubles: F64Table  # and one row.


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


@operation
def _shifted(_: Any, below: Any, vector: Any) -> Any:
    """The last lane of `below`, and then all but the last of `vector`."""
    lanes = range(vector.width - 1, 2 * vector.width - 1)
    return vector(below, vector), lambda c, b, _, v: shuffle(b, v[0], lanes, v[1])


@inline
def _insert(scores: Pointer, centers: Pointer, length: int, score: float, center: int) -> None:
    """Shift the higher scores up by one place, without a branch that could be mispredicted."""
    lower, their_centers = splat(-np.inf, float32, LANES), splat(-1, int32, LANES)
    for at in range(0, length, LANES):
        here, listed = load(scores, at, LANES), load(centers, at, LANES)
        before = _shifted(lower, here)
        moved = where(before > score, _shifted(their_centers, listed), center)
        store(centers, at, where(here > score, moved, listed))
        store(scores, at, minimum(maximum(before, score), here))
        lower, their_centers = here, listed


@outlined
def _shortlist(team: int, start: int, stop: int, codes: Any, n_rows: int, panels: Any, lists: Any) -> int:
    """Fill the shortlists. An item is one block of rows against one part of the panels."""
    n_parts, n_panels, width, length = lists.n_parts, len(panels.words), lists.scores.shape[1], lists.length
    scores, limits, in_order = stack(float32, SCORES), stack(float32, BLOCK), stack(int32, TILE)
    store(in_order, 0, lane_numbers(TILE))
    work_state = begin(team, start, stop)
    for item in claimed(work_state):
        first, part = item // n_parts * lists.block, item % n_parts
        size = min(lists.block, n_rows - first)
        for i in range(size):
            place = ((first + i) * n_parts + part) * width
            limits[i] = _VACANT
            for at in range(place, place + width, LANES):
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
                    if not wanted:
                        continue
                    place = ((first + i) * n_parts + part) * width
                    listed = pointer(lists.scores, place)
                    while wanted:
                        slot = lowest_bit(wanted)
                        wanted &= wanted - 1
                        _insert(listed, pointer(lists.centers, place), length, line[slot], panel * PANEL + slot)
                    limits[i] = listed[length - 1]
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


@outlined
def _settle(team: int, start: int, stop: int, rows: Any, index: Any, space: Any, distances: Any, labels: Any) -> int:
    """Measure the listed centres of TILE rows an item. Returns how many rows lie suspiciously far."""
    (n_rows, n), d, suspects = labels.shape, rows.n_features, 0
    centers, k, error_bounds, scale = index.centers, index.k, index.error_bounds, index.rescaling.scale
    codes, lists, bounds = space.codes, space.lists, stack(float32, LANES)
    work_state = begin(team, start, stop)
    row = pointer(space.doubles, thread_id(team) * space.doubles.shape[1])
    for item in claimed(work_state):
        for i in range(item * TILE, min(n_rows, item * TILE + TILE)):
            squares, found = pointer(distances, i * n), pointer(labels, i * n)
            for t in range(0, d, STEP):
                store(row, t, read(rows, i * d + t, float64, STEP, d - t))
            _forget(squares, found, n)
            proven = lists.n_parts > 0
            for part in range(lists.n_parts):
                place = (i * lists.n_parts + part) * lists.scores.shape[1]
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


@trusting_kernel
def search(
    team: int, start: int, stop: int, rows: RowBytes, index: Index, space: Workspace, distances: F64Table,
    labels: I32Table,
) -> int:  # fmt: skip
    """Write each row's nearest centres and its distances to them. Returns a count of rows that may be unusable.

    The items are those of `_shortlist`. The first call also codes the rows and the last one settles them, since for a
    few rows two more calls from Python would take longer than the search.
    """
    n_rows, lists = len(labels), space.lists
    n_tiles = -(-n_rows // TILE)
    helpers = team if n_tiles > 1 else 0
    if lists.n_parts:
        if start == 0:
            n_batches = -(-n_rows // BATCH)
            encode(helpers, 0, n_batches, rows, 0, n_rows, index.rescaling, index.origin, space.codes, space.singles)
        _shortlist(team, start, stop, space.codes, n_rows, index.panels, lists)
    if stop < -(-n_rows // lists.block) * lists.n_parts:
        return 0
    return _settle(helpers, 0, n_tiles, rows, index, space, distances, labels)
