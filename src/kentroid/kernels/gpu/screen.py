"""Find each row's nearest centre: scores from the tensor cores settle most rows, and float64 settles the rest."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from kentroid.kernels.gpu.bounds import judge
from kentroid.kernels.gpu.exact import squared_distances
from kentroid.kernels.gpu.launch import append
from kentroid.kernels.gpu.quantized import DOUBTFUL, FAR, LISTED

_NONE = constexpr(2**31 - 1)


@triton.jit
def code_cells(codes: tensor, rows: tensor, DEPTH: constexpr, STEP: constexpr) -> tensor:
    return codes + rows.to(tl.int64)[:, None] * DEPTH + tl.arange(0, STEP)[None, :]


@triton.jit
def score_tile(
    cells: tensor, held: tensor, center_codes: tensor, biases: tensor, first: tensor,
    DEPTH: constexpr, CENTERS: constexpr, STEP: constexpr,
) -> tensor:  # fmt: skip
    """Score rows against the centres from `first`. Short rows stay `held` on the chip; others are read from `cells`."""
    slots = tl.arange(0, CENTERS)
    entries = center_codes + tl.cast(first, tl.int64) * DEPTH + (slots[None, :] * DEPTH + tl.arange(0, STEP)[:, None])
    if DEPTH == STEP:
        products = tl.dot(held, tl.load(entries))
    else:
        products = tl.zeros((cells.shape[0], CENTERS), tl.float32)
        for at in range(0, DEPTH, STEP):
            products = tl.dot(tl.load(cells + at), tl.load(entries + at), products)
    return products + tl.load(biases + first + slots)[None, :]


@triton.jit
def _two_best(
    cells: tensor, center_codes: tensor, biases: tensor, k: tensor,
    DEPTH: constexpr, CENTERS: constexpr, STEP: constexpr, WIDTH: constexpr,
) -> tuple[tensor, tensor, tensor]:  # fmt: skip
    """The two lowest scores of each row, and the centre with the lowest if it is the only one.

    Picture the centres in lines of WIDTH. The best score is the least of its line and of its column, and any other
    lies in another line or column. So two comparisons for each score find all three results. Four threads share a line
    of the tensor cores' result, and each keeps its own minima until the end.
    """
    ROWS: constexpr = cells.shape[0]
    columns, starts = tl.full((ROWS, WIDTH), FAR, tl.float32), tl.zeros((ROWS, 4), tl.int32)
    lowest, runner_up = tl.full((ROWS, 4), FAR, tl.float32), tl.full((ROWS, 4), FAR, tl.float32)
    held = tl.load(cells)
    for first in range(0, k, CENTERS):
        scores = score_tile(cells, held, center_codes, biases, first, DEPTH, CENTERS, STEP)
        columns, lowest, runner_up, starts = _fold(scores, first, columns, lowest, runner_up, starts)
    best, place, second = _two_least(columns, tl.arange(0, WIDTH)[None, :])
    start = tl.min(tl.where(lowest == best[:, None], starts, k), 1)
    second = tl.minimum(second, tl.min(tl.where(starts == start[:, None], runner_up, lowest), 1))
    return best, second, tl.minimum(start + place, k - 1)


@triton.jit
def _fold(
    scores: tensor, first: tensor, columns: tensor, lowest: tensor, runner_up: tensor, starts: tensor
) -> tuple[tensor, tensor, tensor, tensor]:
    """Bring a tile into the columns' minima, the two lowest of the lines' minima, and the start of the best line."""
    ROWS: constexpr = scores.shape[0]
    WIDTH: constexpr = columns.shape[1]
    LINES: constexpr = scores.shape[1] // WIDTH
    columns = tl.minimum(columns, tl.min(tl.reshape(scores, (ROWS, LINES, WIDTH)), 1))
    lines = tl.min(tl.min(tl.reshape(scores, (ROWS, LINES, WIDTH // 8, 4, 2)), 4), 2)
    least, line, second = _two_least(lines, tl.arange(0, LINES)[None, :, None])
    starts = tl.where(least < lowest, first + line * WIDTH, starts)
    runner_up = tl.minimum(tl.minimum(runner_up, second), tl.maximum(lowest, least))
    return columns, tl.minimum(lowest, least), runner_up, starts


@triton.jit
def _two_least(values: tensor, places: tensor) -> tuple[tensor, tensor, tensor]:
    """Along the second axis: the least value, its place, and the least of the others."""
    least = tl.min(values, 1)
    place = tl.min(tl.where(values == least[:, None], places, values.shape[1] - 1), 1)
    return least, place, tl.min(tl.where(places == place[:, None], FAR, values), 1)


@triton.jit(do_not_specialize=["k"])
def screen(
    codes: tensor, measures: tensor, center_codes: tensor, biases: tensor, center_measures: tensor, listed: tensor,
    labels: tensor, margins: tensor, doubtful: tensor, limits: tensor, notes: tensor, k: tl.int32, discount: tl.float32,
    D: constexpr, DEPTH: constexpr, ROWS: constexpr, CENTERS: constexpr, STEP: constexpr, WIDTH: constexpr,
) -> None:  # fmt: skip
    """Label the listed rows, and list those whose label is in doubt, each with the score that a rival must reach."""
    count = tl.load(notes + LISTED)
    for tile in tl.range(tl.program_id(0), tl.cdiv(count, ROWS), tl.num_programs(0), num_stages=1):
        places = tile * ROWS + tl.arange(0, ROWS)
        valid = places < count
        rows = tl.load(listed + places, mask=valid, other=0)
        cells, own = code_cells(codes, rows, DEPTH, STEP), measures + 2 * rows.to(tl.int64)
        length, error = tl.load(own), tl.load(own + 1)
        best, second, label = _two_best(cells, center_codes, biases, k, DEPTH, CENTERS, STEP, WIDTH)
        limit, margin = judge(best, second, length, error, center_measures + 4 * label, notes, discount, D)
        unsure = valid & ~(second > limit)
        tl.store(labels + rows, label, mask=valid)
        tl.store(margins + rows, tl.where(unsure, 0, margin), mask=valid)
        tl.store(limits + rows, limit, mask=unsure)
        append(doubtful, notes + DOUBTFUL, rows, unsure)


@triton.jit(do_not_specialize=["k"])
def recheck(
    X: tensor, centers: tensor, codes: tensor, center_codes: tensor, biases: tensor, doubtful: tensor, limits: tensor,
    labels: tensor, scratch: tensor, notes: tensor, k: tl.int32,
    D: constexpr, DEPTH: constexpr, ROWS: constexpr, CENTERS: constexpr, STEP: constexpr, WORDS: constexpr,
    EXACT_STEP: constexpr,
) -> None:  # fmt: skip
    """Score the doubtful rows again, mark each centre within their limits with a bit, and try those in order."""
    count, n_words = tl.load(notes + DOUBTFUL), tl.cdiv(k, CENTERS) * (CENTERS // 32)
    marks = scratch + (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * n_words
    for tile in tl.range(tl.program_id(0), tl.cdiv(count, ROWS), tl.num_programs(0), num_stages=1):
        places = tile * ROWS + tl.arange(0, ROWS)
        valid = places < count
        rows = tl.load(doubtful + places, mask=valid, other=0)
        limit = tl.minimum(tl.load(limits + rows, mask=valid, other=-FAR), FAR / 2)
        cells = code_cells(codes, rows, DEPTH, STEP)
        held = tl.load(cells)
        for first in range(0, k, CENTERS):
            scores = score_tile(cells, held, center_codes, biases, first, DEPTH, CENTERS, STEP)
            bits = tl.where(scores > limit[:, None], 0, 1 << (tl.arange(0, CENTERS) % 32)[None, :])
            words = tl.sum(tl.reshape(bits, (ROWS, CENTERS // 32, 32)), 2)
            tl.store(marks + first // 32 + tl.arange(0, CENTERS // 32)[None, :], words)
        tl.debug_barrier()
        nearest, label = tl.full((ROWS,), float("inf"), tl.float64), tl.zeros((ROWS,), tl.int32)
        for first in tl.range(0, n_words, WORDS, num_stages=1):
            numbers = first + tl.arange(0, WORDS)[None, :]
            left, rival = _pop(tl.load(marks + numbers, mask=numbers < n_words, other=0), numbers)
            while tl.min(rival) < k:
                distance = squared_distances(X, rows, centers, rival, rival < k, D, EXACT_STEP)
                nearer = (rival < k) & (distance < nearest)
                nearest, label = tl.where(nearer, distance, nearest), tl.where(nearer, rival, label)
                left, rival = _pop(left, numbers)
        tl.store(labels + rows, label, mask=valid)
        tl.debug_barrier()


@triton.jit
def _pop(words: tensor, numbers: tensor) -> tuple[tensor, tensor]:
    """Clear each row's lowest bit, and return its position."""
    number = tl.min(tl.where(words != 0, numbers, _NONE), 1)
    chosen = numbers == number[:, None]
    word = tl.sum(tl.where(chosen, words, 0), 1)
    bit = ((word & -word).to(tl.float32).to(tl.int32, bitcast=True) >> 23 & 255) - 127
    return tl.where(chosen, words & (words - 1), words), tl.where(word != 0, number * 32 + bit, _NONE)
