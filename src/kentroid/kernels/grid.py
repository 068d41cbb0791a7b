"""A stable counting sort of rows by their cell in a grid, along a Z-shaped curve, so that neighbours share blocks."""

from numpy import float32, int32

from kentroid.kernels.jit import F32, I32, F32Table, kernel
from kentroid.kernels.lanes import BLOCK
from kentroid.kernels.simd import convert, load, maximum, minimum, pointer, splat, stack, store


@kernel
def find_cells(blocks: F32Table, low: F32, span: F32, splits: I32, cells: I32, counts: I32) -> None:
    """Number and count the rows' cells. Each bit of a cell's number halves the feature that `splits` names."""
    d, numbers, tally = len(low), stack(int32, BLOCK), pointer(counts, 0)
    for block in range((len(cells) + BLOCK - 1) // BLOCK):
        cell = splat(0, int32, BLOCK)
        for t in range(d):
            share = (load(blocks, (block * d + t) * BLOCK, BLOCK) - low[t]) * (float32(65536) / span[t])
            digits = convert(minimum(maximum(share, 0), 65535), int32)
            for bit in range(len(splits)):
                if splits[bit] == t:
                    cell |= (digits & 32768) << (len(splits) - 1 - bit)
                    digits <<= 1
        store(numbers, 0, cell)
        out = pointer(cells, block * BLOCK)
        for lane in range(min(BLOCK, len(cells) - block * BLOCK)):
            out[lane] = numbers[lane] >> 15
            tally[out[lane]] += 1


@kernel
def place_rows(cells: I32, start: int, stop: int, positions: I32, order: I32) -> None:
    """Write each row's number at the next free position of its cell."""
    cell, free, out = pointer(cells, 0), pointer(positions, 0), pointer(order, 0)
    for row in range(start, stop):
        out[free[cell[row]]] = row
        free[cell[row]] += 1


@kernel
def unsort(labels: I32, order: I32, start: int, stop: int, out: I32) -> None:
    source, rows, target = pointer(labels, 0), pointer(order, 0), pointer(out, 0)
    for i in range(start, stop):
        target[rows[i]] = source[i]


@kernel
def look_up(table: I32, labels: I32) -> None:
    entries, values = pointer(table, 0), pointer(labels, 0)
    for i in range(len(labels)):
        values[i] = entries[values[i]]
