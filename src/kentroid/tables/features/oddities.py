"""Values that would mislead k-means: long tails and lone outliers."""

import numpy as np

from kentroid.data.scratch import find_rows

FAR = 6.0  # Standard deviations from the mean of the other rows.
APART = 3.0  # Standard deviations of empty space.


def spread(values: np.ndarray) -> float:
    """The standard deviation, even of numbers whose squares overflow or vanish."""
    peak = float(np.abs(values).max(initial=0))
    return peak * float(np.std(values / peak)) if peak else 0.0


def n_levels(ordered: np.ndarray) -> int:
    """How many distinct values a sorted sample has."""
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1


def _skewness(values: np.ndarray) -> float:
    scores = (values - values.mean()) / (spread(values) or 1.0)
    return float(np.mean(scores * scores * scores))


def log_shift(sample: np.ndarray, low: float) -> float:
    """What to add before taking logs: nothing, or the smallest positive value if there are zeros."""
    return 0.0 if low > 0 else float(sample[sample > 0].min()) if (sample > 0).any() else 1.0


def is_very_skewed(sample: np.ndarray) -> bool:
    """A long right tail, and not merely a far outlier or two."""
    return len(sample) >= 30 and _skewness(sample) > 2 and _skewness(sample[:-2]) > 1.5


def logs_help(sample: np.ndarray, low: float) -> bool:
    """Whether the whole column leans right, as amounts do, and logs end that. A small far group does not count."""
    if low < 0 or _skewness(sample) < 1 or n_levels(sample) < 20:
        return False
    bottom, median, top = np.quantile(sample, [0.1, 0.5, 0.9])
    leans = median > bottom and top - median > 2 * (median - bottom) and top > 2.5 * median
    return bool(leans and -2 < _skewness(np.log(sample + log_shift(sample, low))) < 0.75)


def lone_limit(n_rows: int) -> int:
    """How many rows may lie far off together and still be outliers; more are a small group."""
    return 0 if n_rows < 15 else min(1 + n_rows // 500, 3)


def find_outliers(
    values: np.ndarray, sample: np.ndarray, count: int, low: float, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that lie alone beyond an empty stretch, and all rows that lie far out if they are few.

    `sample` is sorted. It, the count and the ends are those of the values without their gaps.
    """
    most = lone_limit(count)
    none = np.empty(0, int)
    if not most or len(sample) <= 2 * most:
        return none, none
    core = sample[most:-most]
    mean, sd = float(core.mean()), spread(core)
    if not sd or n_levels(core) < 3 or max(mean - low, high - mean) <= FAR * sd:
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
    return np.concatenate(lone), far if len(far) <= max(most, count // 500) else none
