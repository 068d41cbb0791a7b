"""A stable counting sort of rows by their cell in a grid, along a Z-shaped curve, so that neighbours share blocks."""

from numpy import float32, int32

from kentroid.kernels.exact import RowBytes
from kentroid.kernels.jit import F32, I32, kernel
from kentroid.kernels.lanes import BLOCK, Rescaling, fill_block
from kentroid.kernels.simd import convert, load, maximum, minimum, pointer, splat, stack, store

MOST_FEATURES = 5  # With more, a block's box is too large to rule many centres out.
_CELLS = MOST_FEATURES * BLOCK


@kernel
def find_cells(
    rows: RowBytes,
    rescaling: Rescaling,
    low: F32,
    span: F32,
    splits: I32,
    start: int,
    stop: int,
    cells: I32,
    counts: I32,
) -> None:
    """Number and count the rows' cells. Each bit of a cell's number halves the feature that `splits` names."""
    block, numbers, sizes = stack(float32, _CELLS), stack(int32, BLOCK), pointer(counts, 0)
    for first in range(start, stop, BLOCK):
        fill_block(rows, rescaling, first, stop - first, block)
        cell = splat(0, int32, BLOCK)
        for t in range(len(low)):
            share = (load(block, t * BLOCK, BLOCK) - low[t]) * (float32(65536) / span[t])
            digits = convert(minimum(maximum(share, 0), 65535), int32)
            for bit in range(len(splits)):
                if splits[bit] == t:
                    cell |= (digits & 32768) << (len(splits) - 1 - bit)
                    digits <<= 1
        store(numbers, 0, cell)
        out = pointer(cells, first)
        for lane in range(min(BLOCK, stop - first)):
            out[lane] = numbers[lane] >> 15
            sizes[out[lane]] += 1


@kernel
def place_rows(cells: I32, start: int, stop: int, positions: I32, order: I32) -> None:
    """Write each row's number at the next free position of its cell."""
    cell, free, out = pointer(cells, 0), pointer(positions, 0), pointer(order, 0)
    for row in range(start, stop):
        out[free[cell[row]]] = row
        free[cell[row]] += 1
