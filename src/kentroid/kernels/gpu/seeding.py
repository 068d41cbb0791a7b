"""What each of a pool of candidate seeds would gain."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from kentroid.kernels.gpu.screen import code_cells, score_tile


@triton.jit(do_not_specialize=["n", "tiles"])
def sum_gains(
    codes: tensor, measures: tensor, center_codes: tensor, biases: tensor, closest: tensor, weights: tensor,
    gains: tensor, n: tl.int32, tiles: tl.int32,
    DEPTH: constexpr, ROWS: constexpr, CENTERS: constexpr, STEP: constexpr,
) -> None:  # fmt: skip
    """Each program sums over a fixed part of the rows for one of `tiles` of candidates. `closest` is rescaled."""
    first, part = tl.program_id(0) % tiles * CENTERS, tl.program_id(0) // tiles
    sums = tl.zeros((ROWS, CENTERS), tl.float32)
    for tile in range(part, tl.cdiv(n, ROWS), tl.num_programs(0) // tiles):
        places = tile * ROWS + tl.arange(0, ROWS)
        rows = tl.minimum(places, n - 1)
        cells = code_cells(codes, rows, DEPTH, STEP)
        scores = score_tile(cells, tl.load(cells), center_codes, biases, first, DEPTH, CENTERS, STEP)
        length, before = tl.load(measures + 2 * rows.to(tl.int64)), tl.load(closest + rows)
        saved = tl.maximum((before - length * length)[:, None] - 2 * scores, 0)
        sums += saved * tl.where(places < n, tl.load(weights + rows), 0)[:, None]
    tl.store(gains + tl.program_id(0) * CENTERS + tl.arange(0, CENTERS), tl.sum(sums, 0))
