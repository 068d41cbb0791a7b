"""The float64 differences that have the last word."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def gaps(
    X: tensor, rows: tensor, centers: tensor, labels: tensor, valid: tensor, features: tensor, D: constexpr
) -> tensor:
    """Some features of each row minus its centre, and zeros where there is none."""
    mask = valid[:, None] & (features < D)[None, :]
    row = tl.load(X + rows.to(tl.int64)[:, None] * D + features[None, :], mask=mask, other=0)
    center = tl.load(centers + labels.to(tl.int64)[:, None] * D + features[None, :], mask=mask, other=0)
    return row.to(tl.float64) - center.to(tl.float64)


@triton.jit
def squared_distances(
    X: tensor, rows: tensor, centers: tensor, labels: tensor, valid: tensor, D: constexpr, STEP: constexpr
) -> tensor:
    squares = tl.zeros((rows.shape[0], STEP), tl.float64)
    for first in range(0, D, STEP):
        gap = gaps(X, rows, centers, labels, valid, first + tl.arange(0, STEP), D)
        squares += gap * gap
    return tl.sum(squares, 1)


@triton.jit(do_not_specialize=["n"])
def labelled_distances(
    X: tensor, centers: tensor, labels: tensor, out: tensor, n: tl.int32, D: constexpr, ROWS: constexpr, STEP: constexpr
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    valid = rows < n
    own = tl.load(labels + rows, mask=valid, other=0)
    tl.store(out + rows, squared_distances(X, rows, centers, own, valid, D, STEP), mask=valid)


@triton.jit(do_not_specialize=["n", "k"])
def all_distances(
    X: tensor, columns: tensor, out: tensor, n: tl.int32, k: tl.int32, D: constexpr, ROWS: constexpr, CENTERS: constexpr
) -> None:
    """The distance from each row to each centre. `columns` holds the centres, transposed."""
    tiles = tl.cdiv(k, CENTERS)
    rows = (tl.program_id(0) // tiles).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    slots = tl.program_id(0) % tiles * CENTERS + tl.arange(0, CENTERS)[None, :]
    squares, cells, entries = tl.zeros((ROWS, CENTERS), tl.float64), X + rows * D, columns + slots
    for _ in tl.range(D, loop_unroll_factor=4):
        gap = tl.load(cells, mask=rows < n, other=0).to(tl.float64) - tl.load(entries, mask=slots < k, other=0)
        squares, cells, entries = squares + gap * gap, cells + 1, entries + k
    tl.store(out + rows * k + slots, tl.sqrt(squares), mask=(rows < n) & (slots < k))
