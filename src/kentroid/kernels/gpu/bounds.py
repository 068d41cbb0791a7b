"""What a row's two best scores prove about its true distances.

With x and c the codes of a row and a centre, a score is (1 - discount) |c|^2 / 2 - x.c. A score's error grows with |c|.
The discount takes that off long centres in advance, so that a few of them do not cast doubt on every row. The
rounding of the first term is taken off likewise.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from kentroid.kernels.gpu.launch import append
from kentroid.kernels.gpu.quantized import DRIFT, LISTED, LONGEST, RELATIVE, WORST, noted, summing, underflow


@triton.jit
def judge(
    best: tensor, second: tensor, length: tensor, error: tensor, center_measures: tensor, notes: tensor,
    discount: tensor, D: constexpr,
) -> tuple[tensor, tensor]:  # fmt: skip
    """The score above which a centre cannot be the nearest, and by how much all others are farther than the winner."""
    floor, relative, longest = underflow(D), noted(notes + RELATIVE), noted(notes + LONGEST)
    error += floor
    # Equal scores do not tell which centre won.
    own_length = tl.where(best < second, tl.load(center_measures), longest)
    own_error = tl.where(best < second, tl.load(center_measures + 1), noted(notes + WORST))
    square, score = length * length, best + discount * own_length * own_length / 2
    own_slack = _slack(length, own_length, D) + summing(D) * (length + own_length) * own_length
    upper = tl.sqrt(tl.maximum(square + 2 * (score + own_slack), 0)) + error + own_error

    # A centre that is longer than this is farther than both the winner and the runner-up.
    rival_length = tl.minimum(longest, 1.01 * (length + tl.maximum(upper + error + floor, _root(square + 2 * second))))
    rival_error, slack = relative * rival_length + floor, _slack(length, rival_length, D)
    full_slack = slack + summing(D) * length * rival_length
    lower = _root(square + 2 * (second - full_slack)) - error - rival_error

    # The triangle inequality is tight when centres are near the row, and Cauchy-Schwarz when they are short.
    reach = upper + error + rival_error
    by_triangle = (reach * reach - square) / 2 + full_slack
    rate = relative * (upper + rival_error) + error + summing(D) * length
    rival_doubt = tl.minimum(rate * rival_length, rate * rate / (2 * tl.maximum(discount, 1e-30)))
    own_doubt = own_error * (upper + own_error) + error * own_length + own_slack
    by_products = score + own_doubt + rival_doubt + floor * (upper + rival_error) + slack
    return tl.minimum(by_triangle, by_products), lower * 0.99999 - upper


@triton.jit
def _root(value: tensor) -> tensor:
    return tl.sqrt(tl.maximum(value, 0))


@triton.jit
def _slack(length: tensor, center_length: tensor, D: constexpr) -> tensor:
    """The rounding of float32 lengths, scores and of these bounds, and the coarser truncation of subnormal codes."""
    span, subnormal = length + center_length, 1024 * underflow(D)
    return (2.0**-20 + D * 2.0**-30) * span * span + summing(D) * subnormal * (span + subnormal)


@triton.jit(do_not_specialize=["n"])
def sift(
    labels: tensor,
    margins: tensor,
    center_measures: tensor,
    listed: tensor,
    notes: tensor,
    n: tl.int32,
    ROWS: constexpr,
) -> None:
    """Take the centres' moves off each row's margin, and list the rows that have none left."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    valid = rows < n
    margin = tl.load(margins + rows, mask=valid, other=0)
    own = tl.load(labels + rows, mask=valid, other=0)
    margin = margin * 0.999999 - (tl.load(center_measures + 4 * own + 2) + noted(notes + DRIFT))
    tl.debug_barrier()  # Every thread has read its margins before any is replaced.
    tl.store(margins + rows, margin, mask=valid & (margin > 0))
    append(listed, notes + LISTED, rows.to(tl.int32), valid & ~(margin > 0))
