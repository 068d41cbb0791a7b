"""Few features and few centres: each thread holds some rows and tries every centre in float64."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from kentroid.kernels.gpu.quantized import LISTED

_INFINITE_KEY = constexpr(0x7FF00000)


@triton.jit(do_not_specialize=["k"])
def label_directly(
    X: tensor, centers: tensor, rescaling: tensor, listed: tensor, labels: tensor, margins: tensor, notes: tensor,
    k: tl.int32, D: constexpr, ROWS: constexpr,
) -> None:  # fmt: skip
    """Label the listed rows, and give each its margin over the runner-up."""
    count = tl.load(notes + LISTED)
    for tile in tl.range(tl.program_id(0), tl.cdiv(count, ROWS), tl.num_programs(0), num_stages=1):
        places = tile * ROWS + tl.arange(0, ROWS)
        rows = tl.load(listed + places, mask=places < count, other=0)
        columns = ()  # type: tuple[tensor, ...]
        for feature in tl.static_range(D):
            columns += (tl.load(X + rows.to(tl.int64) * D + feature).to(tl.float64),)
        best, label = tl.full((ROWS,), float("inf"), tl.float64), tl.zeros((ROWS,), tl.int32)
        second = tl.full((ROWS,), _INFINITE_KEY, tl.int32)
        for center in tl.range(k, loop_unroll_factor=4):
            gap = columns[0] - tl.load(centers + center * D)
            distance = gap * gap
            for feature in tl.static_range(1, D):
                gap = columns[feature] - tl.load(centers + center * D + feature)
                distance += gap * gap
            second = tl.minimum(second, tl.maximum(_key(best), _key(distance)))
            best, label = tl.where(distance < best, distance, best), tl.where(distance < best, center, label)
        scale = tl.load(rescaling + D)
        lower = (second.to(tl.int64) << 32).to(tl.float64, bitcast=True) * scale * scale
        margin = tl.sqrt(tl.minimum(lower, 1e30).to(tl.float32)) * 0.99999 - tl.sqrt(
            (best * scale * scale).to(tl.float32)
        )
        tl.store(labels + rows, label, mask=places < count)
        tl.store(margins + rows, margin - 1e-15, mask=places < count)


@triton.jit
def _key(squares: tensor) -> tensor:
    """The upper half of the bits, which rounds down and compares in one cheap instruction."""
    return (squares.to(tl.int64, bitcast=True) >> 32).to(tl.int32)
