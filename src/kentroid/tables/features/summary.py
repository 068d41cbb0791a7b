"""What a column of numbers holds. All of it comes from the sorted values, so the rows' order changes nothing."""

from dataclasses import dataclass

import numpy as np

from kentroid.data.scratch import Scratch, blocks

SAMPLE_ROWS = 50_000
_END_VALUES = 6


@dataclass(frozen=True)
class Summary:
    count: int  # Without gaps.
    low: float
    high: float
    whole: bool
    sample: np.ndarray  # The finite values in rising order, or evenly spaced quantiles of them.
    n_distinct: int
    levels: np.ndarray  # The distinct values. None are kept if there are more than a sample holds.
    counts: np.ndarray  # The rows of each level.
    lowest: dict[float, int]  # The few distinct values at each end, the outermost first, and their rows.
    highest: dict[float, int]

    @property
    def is_consecutive(self) -> bool:
        """Every integer from 0 or 1 up to the largest."""
        return self.whole and self.low in (0, 1) and self.n_distinct == self.high - self.low + 1


def summarise(values: np.ndarray, scratch: Scratch) -> Summary:
    ordered = scratch.temporary(len(values))
    ordered[:] = values
    ordered.sort()
    ordered = ordered[: ordered.searchsorted(np.inf, "right")]  # NaN sorts last.
    finite = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
    size = min(len(finite), SAMPLE_ROWS)
    sample = finite[(2 * np.arange(size) + 1) * len(finite) // max(2 * size, 1)]
    if not len(ordered):
        return Summary(0, np.nan, np.nan, False, sample, 0, sample, np.empty(0, int), {}, {})
    n_distinct = 1 + sum(np.count_nonzero(ordered[1:][rows] != ordered[rows]) for rows in blocks(len(ordered) - 1))
    starts = _starts(ordered) if n_distinct <= SAMPLE_ROWS else np.empty(0, int)
    return Summary(
        count=len(ordered),
        low=float(ordered[0]),
        high=float(ordered[-1]),
        whole=all(np.array_equal(finite[rows], np.rint(finite[rows])) for rows in blocks(len(finite))),
        sample=sample,
        n_distinct=int(n_distinct),
        levels=ordered[starts],
        counts=np.diff(starts, append=len(ordered))[: len(starts)],
        lowest=_end(ordered, highest=False),
        highest=_end(ordered, highest=True),
    )


def _starts(ordered: np.ndarray) -> np.ndarray:
    """Where each distinct value begins."""
    changes = (np.flatnonzero(ordered[1:][rows] != ordered[rows]) + rows.start + 1 for rows in blocks(len(ordered) - 1))
    return np.concatenate([[0], *changes])


def _end(ordered: np.ndarray, *, highest: bool) -> dict[float, int]:
    found: dict[float, int] = {}
    while len(ordered) and len(found) < _END_VALUES:
        value = float(ordered[-1 if highest else 0])
        cut = int(ordered.searchsorted(value, "left" if highest else "right"))
        found[value] = len(ordered) - cut if highest else cut
        ordered = ordered[:cut] if highest else ordered[cut:]
    return found
