"""Work on one cluster's rows at a time, against only its neighbouring centres. That work is still dense.

Rows and centres are taken relative to the cluster's own centre and then rounded to float32. These kernels only guide a
search, so they need no recheck.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32

from kentroid.kernels.distances import SINGLE_WIDTH, square_tile
from kentroid.kernels.exact import RowBytes, read
from kentroid.kernels.hartigan import saving
from kentroid.kernels.jit import F32, F64, I32, I64, F64Table, I32Table, inline, kernel
from kentroid.kernels.randomness import uniform_at
from kentroid.kernels.reductions import largest, smallest, total
from kentroid.kernels.simd import (
    Lanes,
    Pointer,
    convert,
    fma,
    load,
    load_first,
    minimum,
    pointer,
    prefetch,
    splat,
    stack,
    store,
    store_first,
    where,
)

WIDTH = SINGLE_WIDTH  # Neighbours in a panel.
STEP = 16  # Features handled at once. Scratch rows are padded to a multiple.
MOST_NEIGHBOURS = 256
_TILE = 4
_TILE_CELLS = _TILE * MOST_NEIGHBOURS
_BISECTION_STEPS = 3
UNDECIDED, _REMOVED, _KEPT = -1, -2, -3  # Fates of a cluster. That of a split one is the number of its new half.
_squares = square_tile(float32, WIDTH)


class Partition(NamedTuple):
    rows: RowBytes
    row_weights: F64  # Empty when all are 1.
    members: I32  # The rows with weight, by cluster.
    starts: I64  # Where each cluster's members start, and then the end.
    centers: F64Table
    weights: F64
    scale: float  # It brings the rows' differences into the range of float32.


class Options(NamedTuple):
    """What could be done with each row, and with each cluster."""

    others: I32  # The cheapest other cluster.
    moving: I32  # 1 if Hartigan's rule moves the row there.
    sides: I32  # Its half of its own cluster.
    removal_costs: F64  # If all the rows go to their other clusters.
    split_gains: F64


@inline
def _weight(partition: Any, row: int) -> float:
    return partition.row_weights[row] if len(partition.row_weights) else 1.0


@inline
def _gaps(rows: Any, row: int, center: Pointer, t: int) -> Lanes:
    d = rows.n_features
    if t + STEP <= d:  # Masks are dear.
        return read(rows, row * d + t, float64, STEP, STEP) - load(center, t, STEP)
    return read(rows, row * d + t, float64, STEP, d - t) - load_first(center, t, STEP, d - t)


@inline
def _fetch(partition: Any, at: int) -> None:
    rows = partition.rows
    row, row_bytes = partition.members[min(at, len(partition.members) - 1)], rows.n_features * (8 if rows.double else 4)
    for line in range(0, min(row_bytes, 1024), 64):
        prefetch(rows.cells, row * row_bytes + line)


@kernel
def sort_by_cluster(labels: I32, row_weights: F64, members: I32, starts: I64) -> None:
    """A counting sort. `starts` has two more cells than there are clusters."""
    for j in range(len(starts)):
        starts[j] = 0
    for row in range(len(labels)):
        starts[labels[row] + 2] += len(row_weights) == 0 or row_weights[row] > 0
    for j in range(2, len(starts)):
        starts[j] += starts[j - 1]
    for row in range(len(labels)):
        if len(row_weights) == 0 or row_weights[row] > 0:
            members[starts[labels[row] + 1]] = row
            starts[labels[row] + 1] += 1


@kernel
def update_means(start: int, stop: int, partition: Partition, sums: F64) -> None:
    """Fill in these clusters' centres and weights. `sums` is scratch for one row."""
    rows, d = partition.rows, partition.rows.n_features
    for j in range(start, stop):
        center, cluster_weight = pointer(partition.centers, j * d), 0.0
        for t in range(0, d, STEP):
            store(sums, t, splat(0, float64, STEP))
        for at in range(partition.starts[j], partition.starts[j + 1]):
            _fetch(partition, at + 4)
            row = partition.members[at]
            weight = _weight(partition, row)
            cluster_weight += weight
            for t in range(0, d, STEP):
                store(sums, t, fma(_gaps(rows, row, center, t), weight, load(sums, t, STEP)))
        partition.weights[j] = cluster_weight
        for t in range(0, d if cluster_weight else 0, STEP):
            store_first(center, t, load_first(center, t, STEP, d - t) + load(sums, t, STEP) / cluster_weight, d - t)


@inline
def _copy_row(partition: Any, row: int, center: Pointer, out: Pointer) -> float:
    """Returns the copy's squared length."""
    squares = splat(0, float32, STEP)
    for t in range(0, partition.rows.n_features, STEP):
        gaps = convert(_gaps(partition.rows, row, center, t) * partition.scale, float32)
        store(out, t, gaps)
        squares = fma(gaps, gaps, squares)
    return total(squares)


@kernel
def rank_neighbours(
    start: int, stop: int, partition: Partition, neighbours: I32Table, panels: F32, copies: F32, options: Options
) -> None:
    """Fill in the `others`, `moving` and `removal_costs` of these clusters. Neighbours come in whole panels.

    `panels` is scratch for a cluster's neighbours, and `copies` for four padded rows.
    """
    d, m, padded = partition.rows.n_features, neighbours.shape[1], len(copies) // _TILE
    sizes, own, tile = stack(float32, MOST_NEIGHBOURS), stack(float32, _TILE), stack(float32, _TILE_CELLS)
    x0, x1, x2, x3 = (
        pointer(copies, 0),
        pointer(copies, padded),
        pointer(copies, 2 * padded),
        pointer(copies, 3 * padded),
    )
    for j in range(start, stop):
        center, cluster_weight, end = pointer(partition.centers, j * d), partition.weights[j], partition.starts[j + 1]
        for slot in range(m):
            other = pointer(partition.centers, neighbours[j, slot] * d)
            column = pointer(panels, (slot & -WIDTH) * d + slot % WIDTH)
            for t in range(d):
                column[t * WIDTH] = (other[t] - center[t]) * partition.scale
            # An empty cluster's centre is stale, and the cluster's own is only padding.
            usable = neighbours[j, slot] != j and partition.weights[neighbours[j, slot]] > 0
            sizes[slot] = partition.weights[neighbours[j, slot]] / cluster_weight if usable else np.nan
        removal_cost = 0.0
        for first in range(partition.starts[j], end, _TILE):
            for r in range(_TILE):
                _fetch(partition, first + _TILE + r)
                own[r] = _copy_row(
                    partition, partition.members[min(first + r, end - 1)], center, pointer(copies, r * padded)
                )
            for slot in range(0, m, WIDTH):
                s0, s1, s2, s3 = _squares(pointer(panels, slot * d), d, x0, x1, x2, x3)
                store(tile, slot, s0)
                store(tile, m + slot, s1)
                store(tile, 2 * m + slot, s2)
                store(tile, 3 * m + slot, s3)
            for r in range(min(_TILE, end - first)):
                row = partition.members[first + r]
                weight = _weight(partition, row)
                least, leaders = splat(np.inf, float32, WIDTH), splat(j, int32, WIDTH)
                for slot in range(0, m, WIDTH):
                    size = load(sizes, slot, WIDTH)
                    costs = load(tile, r * m + slot, WIDTH) * size / (size + weight / cluster_weight)
                    leaders = where(costs < least, load(neighbours, j * m + slot, WIDTH), leaders)
                    least = minimum(costs, least)
                cost = smallest(least)
                options.others[row] = largest(where(least == cost, leaders, 0))
                options.moving[row] = cost < saving(own[r], cluster_weight, weight)
                removal_cost += weight * (cost - own[r])
        options.removal_costs[j] = removal_cost


@kernel
def bisect(start: int, stop: int, partition: Partition, seed: int, scratch: F32, options: Options) -> None:
    """Fill in the `sides` and `split_gains` of these clusters, by 2-means through their centres.

    `scratch` holds three padded rows.
    """
    d, padded = partition.rows.n_features, len(scratch) // 3
    copy, direction, sums = pointer(scratch, 0), pointer(scratch, padded), pointer(scratch, 2 * padded)
    for j in range(start, stop):
        first, size = partition.starts[j], partition.starts[j + 1] - partition.starts[j]
        center, gain = pointer(partition.centers, j * d), 0.0
        if size > 1:
            _copy_row(partition, partition.members[first + int(uniform_at(seed + j) * size)], center, direction)
        for _ in range(_BISECTION_STEPS if size > 1 else 0):
            share = 0.0
            for t in range(0, d, STEP):
                store(sums, t, splat(0, float32, STEP))
            for at in range(first, first + size):
                _fetch(partition, at + 2)
                row, products = partition.members[at], splat(0, float32, STEP)
                _copy_row(partition, row, center, copy)
                for t in range(0, d, STEP):
                    products = fma(load(copy, t, STEP), load(direction, t, STEP), products)
                options.sides[row] = total(products) > 0
                weight = options.sides[row] * _weight(partition, row) / partition.weights[j]
                share += weight
                for t in range(0, d, STEP):
                    store(sums, t, fma(load(copy, t, STEP), weight, load(sums, t, STEP)))
            squares = splat(0, float32, STEP)
            for t in range(0, d, STEP):
                store(direction, t, load(sums, t, STEP))
                squares = fma(load(sums, t, STEP), load(sums, t, STEP), squares)
            gain = total(squares) * partition.weights[j] / (share * (1 - share)) if 0 < share < 1 - 1e-9 else 0.0
        options.split_gains[j] = gain


@kernel
def choose_swaps(
    partition: Partition, options: Options, cheapest: I64, richest: I64, eagerness: float, fates: I32
) -> None:
    """Pair clusters that are cheap to remove with those whose split gains more. No row may go to a removed one."""
    n_tried = 0
    for j in cheapest:
        while n_tried < len(richest) and (fates[richest[n_tried]] == _REMOVED or richest[n_tried] == j):
            n_tried += 1
        if n_tried == len(richest) or not options.split_gains[richest[n_tried]] * eagerness > options.removal_costs[j]:
            return
        free = fates[j] == UNDECIDED
        for at in range(partition.starts[j], partition.starts[j + 1]):
            free &= fates[options.others[partition.members[at]]] != _REMOVED
        if free:
            for at in range(partition.starts[j], partition.starts[j + 1]):
                other = options.others[partition.members[at]]
                fates[other] = _KEPT if fates[other] == UNDECIDED else fates[other]
            fates[j], fates[richest[n_tried]] = _REMOVED, j
            n_tried += 1


@kernel
def relabel_rows(partition: Partition, options: Options, fates: I32, labels: I32) -> None:
    for at in range(partition.starts[len(fates)]):
        row = partition.members[at]
        fate, other = fates[labels[row]], options.others[row]
        if fate >= 0:
            labels[row] = fate if options.sides[row] else labels[row]
        elif fate == _REMOVED or (options.moving[row] and fates[other] != _REMOVED):
            labels[row] = other
