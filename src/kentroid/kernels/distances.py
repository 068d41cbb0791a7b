"""All distances between rows and centres, by direct differences in the data's own type."""

from typing import Any

from numpy import float32, float64

from kentroid.kernels.exact import RowBytes
from kentroid.kernels.jit import F32Table, F64Table, inline, kernel
from kentroid.kernels.reductions import total
from kentroid.kernels.simd import Lanes, Pointer, fma, load, pointer, pointer_as, splat, sqrt, store_first
from kentroid.kernels.target import REGISTER_LANES, REGISTERS

SINGLE_WIDTH = REGISTER_LANES * REGISTERS // 16  # Four rows of sums this wide fit in the registers, with their gaps.
DOUBLE_WIDTH = SINGLE_WIDTH // 2


def square_tile(kind: Any, width: int) -> Any:
    @inline
    def squares(panel: Pointer, d: int, x0: Pointer, x1: Pointer, x2: Pointer, x3: Pointer) -> tuple[Lanes, ...]:
        """The squared distances from four rows to the points of a panel, which is laid out as (feature, lane)."""
        s0 = s1 = s2 = s3 = splat(0, kind, width)
        for t in range(d):
            points = load(panel, t * width, width)
            g0, g1, g2, g3 = points - x0[t], points - x1[t], points - x2[t], points - x3[t]
            s0, s1, s2, s3 = fma(g0, g0, s0), fma(g1, g1, s1), fma(g2, g2, s2), fma(g3, g3, s3)
        return s0, s1, s2, s3

    return squares


def _distances(kind: Any, width: int) -> Any:
    squares = square_tile(kind, width)

    @inline
    def fill(cells: Pointer, d: int, first: int, panels: Any, out: Any) -> bool:
        (n, k), zeros = out.shape, splat(0, kind, width)
        for column in range(0, k, width):
            for i in range(0, n, 4):
                i1, i2, i3 = min(i + 1, n - 1), min(i + 2, n - 1), min(i + 3, n - 1)
                x0, x1 = pointer(cells, (first + i) * d), pointer(cells, (first + i1) * d)
                x2, x3 = pointer(cells, (first + i2) * d), pointer(cells, (first + i3) * d)
                s0, s1, s2, s3 = squares(pointer(panels, column * d), d, x0, x1, x2, x3)
                store_first(out, i * k + column, sqrt(s0), k - column)
                store_first(out, i1 * k + column, sqrt(s1), k - column)
                store_first(out, i2 * k + column, sqrt(s2), k - column)
                store_first(out, i3 * k + column, sqrt(s3), k - column)
                zeros = fma(s0 + s1 + s2 + s3, 0, zeros)
        return total(zeros) == 0

    return fill


_fill_single, _fill_double = _distances(float32, SINGLE_WIDTH), _distances(float64, DOUBLE_WIDTH)


@kernel
def single_distances(rows: RowBytes, first: int, panels: F32Table, out: F32Table) -> bool:
    """`panels` holds the centres as (panel, feature, SINGLE_WIDTH). Returns whether all squares were finite."""
    return _fill_single(pointer_as(rows.cells, 0, float32), rows.n_features, first, panels, out)


@kernel
def double_distances(rows: RowBytes, first: int, panels: F64Table, out: F64Table) -> bool:
    return _fill_double(pointer_as(rows.cells, 0, float64), rows.n_features, first, panels, out)
