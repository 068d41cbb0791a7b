"""Values that would mislead k-means: codes for missing, long tails and lone outliers."""

import re
from dataclasses import dataclass

import numpy as np

from kentroid.tables.scratch import blocks, find_rows

FAR = 6.0  # Standard deviations from the mean of the other rows.
APART = 3.0  # Standard deviations of empty space.


@dataclass(frozen=True)
class Extent:
    count: int
    low: float
    high: float


def extent(values: np.ndarray) -> Extent:
    count = sum(np.count_nonzero(values[rows] == values[rows]) for rows in blocks(len(values)))
    return Extent(int(count), float(np.fmin.reduce(values)), float(np.fmax.reduce(values)))


def spread(values: np.ndarray) -> float:
    """The standard deviation, even of numbers whose squares overflow or vanish."""
    peak = float(np.abs(values).max(initial=0))
    return peak * float(np.std(values / peak)) if peak else 0.0


def _is_nines(value: float) -> bool:
    return bool(re.fullmatch(r"-?99+(\.9*)?|-?99+[78]|-9\.99+", f"{value:.15g}"))


def find_codes(sample: np.ndarray, limits: Extent) -> tuple[list[float], list[float]]:
    """The values that surely stand for missing, and those that may: round numbers far off at one end."""
    sure: list[float] = []
    unsure: list[float] = []
    for value in (limits.low, limits.high):
        round_negative = value < 0 and bool(re.fullmatch(r"-(\d0*|(\d)\2+)", f"{value:.15g}"))
        if not (_is_nines(value) or round_negative or value == 0):
            continue
        rest = sample[sample != value]
        distinct, repeats = np.unique(rest), len(sample) - len(rest)
        if len(distinct) < 2 or len(rest) < 8:
            continue
        gap, sd = np.abs(distinct - value).min(), spread(rest)
        wrong_sign = value < 0 <= distinct[0]
        varied = len(distinct) >= 10
        if _is_nines(value) and (wrong_sign or gap > (APART if repeats > 1 else 2 * FAR) * sd):
            sure.append(value)
        elif round_negative and repeats > 1 and (gap > APART * sd or (wrong_sign and varied and gap > sd / 2)):
            (sure if varied or gap > FAR * sd else unsure).append(value)
        elif varied and repeats > 2 and (wrong_sign or (value == 0 and gap > 1.2 * sd)):
            unsure.append(value)
    return sure, unsure


def _skewness(values: np.ndarray) -> float:
    sd = spread(values)
    return float(np.mean(((values - values.mean()) / sd) ** 3)) if sd else 0.0


def log_shift(sample: np.ndarray, low: float) -> float:
    """What to add before taking logs: nothing, or the smallest positive value if there are zeros."""
    return 0.0 if low > 0 else float(sample[sample > 0].min()) if (sample > 0).any() else 1.0


def is_very_skewed(sample: np.ndarray) -> bool:
    """A long right tail, and not merely a far outlier or two."""
    return len(sample) >= 30 and _skewness(sample) > 2 and _skewness(np.sort(sample)[:-2]) > 1.5


def logs_help(sample: np.ndarray, low: float) -> bool:
    """Whether the whole column leans right, as amounts do, and logs end that. A small far group does not count."""
    if low < 0 or _skewness(sample) < 1 or len(np.unique(sample)) < 20:
        return False
    bottom, median, top = np.quantile(sample, [0.1, 0.5, 0.9])
    leans = median > bottom and top - median > 2 * (median - bottom) and top > 2.5 * median
    return bool(leans and -2 < _skewness(np.log(sample + log_shift(sample, low))) < 0.75)


def lone_limit(n_rows: int) -> int:
    """How many rows may lie far off together and still be outliers; more are a small group."""
    return 0 if n_rows < 15 else min(1 + n_rows // 500, 3)


def find_outliers(values: np.ndarray, sample: np.ndarray, limits: Extent) -> tuple[np.ndarray, np.ndarray]:
    """The rows that lie alone beyond an empty stretch, and all rows that lie far out if they are few."""
    most = lone_limit(limits.count)
    none = np.empty(0, int)
    if not most or len(sample) <= 2 * most:
        return none, none
    core = np.sort(sample)[most:-most]
    mean, sd = float(core.mean()), spread(core)
    if not sd or len(np.unique(core)) < 3 or max(mean - limits.low, limits.high - mean) <= FAR * sd:
        return none, none
    tail = find_rows(values, lambda block: np.abs(block - mean) > APART * sd)
    scores = (values[tail] - mean) / sd
    lone = []
    for side in (1, -1):
        order = np.argsort(-side * scores)[: min(most + 1, np.count_nonzero(side * scores > 0))]
        heights = np.append(side * scores[order], max(side * (core[[0, -1]] - mean)) / sd)
        breaks = [
            place
            for place in range(min(most, len(order)))
            if heights[place] > FAR and heights[place] - heights[place + 1] > max(APART, heights[place + 1] / 2)
        ]
        lone.append(tail[order[: max(breaks, default=-1) + 1]])
    far = tail[np.abs(scores) > FAR]
    return np.concatenate(lone), far if len(far) <= max(most, limits.count // 500) else none
