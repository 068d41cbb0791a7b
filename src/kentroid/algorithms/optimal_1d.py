"""The best of all clusterings of one feature, in time and memory that do not grow with k.

The least SSE is convex in k, so there is a price for each cluster at which the cheapest clustering has exactly k.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.segments import LANES, best_cuts
from kentroid.rows.protocol import MemoryRows

_LONGEST_CALL = 1 << 20  # Numbers. Ctrl-C waits for the kernel.
_BINS_PER_CLUSTER = 64


class _Solution(NamedTuple):
    bounds: np.ndarray  # Where each segment starts, and then the end.
    sse: float
    price: float

    @property
    def k(self) -> int:
        return len(self.bounds) - 1


def optimal_centers(data: MemoryRows, k: int) -> np.ndarray:
    """The `k` centres with the least SSE. They repeat if there are too few distinct values."""
    values, weights = _distinct(data)
    if k < len(values):
        values = _means(values, weights, _best_bounds(values, weights, k)[0])
    return np.resize(values, (k, 1)).astype(data.dtype).astype(np.float64)


def _distinct(data: MemoryRows) -> tuple[np.ndarray, np.ndarray]:
    """The sorted values that have any weight, and their weights in proportion."""
    values = data.take(np.arange(data.n_rows))[:, 0]
    if data.weights is None:
        values.sort()
        weights = np.ones(len(values))
    else:
        weights = data.weights / data.weights.max()
        order = values.argsort()
        order = order[weights[order] > 0]
        values, weights = values[order], weights[order]
    new = np.r_[True, values[1:] != values[:-1]]
    if new.all():
        return values, weights
    starts = np.flatnonzero(new)
    return values[starts], np.add.reduceat(weights, starts)


def _best_bounds(values: np.ndarray, weights: np.ndarray, k: int) -> tuple[np.ndarray, float]:
    """The bounds of the best `k` segments, and a price at which they are the cheapest."""
    n = len(values)
    if k == 1:
        return np.array([0, n]), np.inf
    price = _likely_price(values, weights, k)
    few = many = None
    on_chord = False
    while len(bounds := _cheapest(values, weights, price)) != k + 1:
        few = few or _solution(values, weights, np.array([0, n]), np.inf)
        many = many or _Solution(np.arange(n + 1), 0, 0)
        found = _solution(values, weights, bounds, price)
        closer = few.k < found.k < many.k
        if closer:
            few, many = (found, many) if found.k < k else (few, found)
        elif on_chord:
            return _splice(few.bounds, many.bounds, k), price
        # On smooth data the price falls with the cube of k. The price at which both sides tie always makes progress.
        price *= (found.k / k) ** 3
        on_chord = not (closer and many.price < price < few.price)
        if on_chord:
            price = max(few.sse - many.sse, 0) / (many.k - few.k)
    return bounds, price


def _likely_price(values: np.ndarray, weights: np.ndarray, k: int) -> float:
    """The price for a binned copy of the data, which is usually right for the data too."""
    n, bins = len(values), _BINS_PER_CLUSTER * k
    if n < 8 * bins:
        return 4 * _solution(values, weights, np.array([0, n]), 0).sse / k**3
    by_width = values.searchsorted(np.linspace(values[0], values[-1], bins))
    bounds = np.union1d(by_width, np.arange(bins + 1) * n // bins)
    return _best_bounds(_means(values, weights, bounds), np.add.reduceat(weights, bounds[:-1]), k)[1]


def _cheapest(values: np.ndarray, weights: np.ndarray, price: float) -> np.ndarray:
    n, done = len(values), 0
    costs, cuts, sums = np.zeros(n + 1), np.zeros(n + 1, np.int32), np.empty((3, n + 1 + LANES))
    while done < n:
        done = best_cuts(values, weights, price, costs, cuts, sums, done, min(n, done + _LONGEST_CALL))
    bounds = [n]
    while bounds[-1]:
        bounds.append(cuts.item(bounds[-1]))
    return np.array(bounds[::-1])


def _splice(few: np.ndarray, many: np.ndarray, k: int) -> np.ndarray:
    """Of two solutions that tie, follow one up to a segment that encloses one of the other's, and then the other."""
    tail = many[len(many) - k :]
    turn = int((tail[: len(few) - 1] <= few[1:]).argmax())
    return np.concatenate([few[: turn + 1], tail[turn:]])


def _means(values: np.ndarray, weights: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    starts = bounds[:-1]
    offsets = values - values[starts].repeat(np.diff(bounds))
    offsets *= weights
    return values[starts] + np.add.reduceat(offsets, starts) / np.add.reduceat(weights, starts)


def _solution(values: np.ndarray, weights: np.ndarray, bounds: np.ndarray, price: float) -> _Solution:
    gaps = values - _means(values, weights, bounds).repeat(np.diff(bounds))
    return _Solution(bounds, float(np.einsum("i,i,i->", gaps, gaps, weights)), price)
