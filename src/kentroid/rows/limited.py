"""An assignment that keeps each cluster's size within limits, at the least SSE that allows."""

import numpy as np

from kentroid.kernels.exact import STEP, as_bytes
from kentroid.kernels.threads import run_ranges
from kentroid.kernels.transport import Market, Offers, Search, list_moves, pass_on, rank_clusters
from kentroid.rows.host import HostRows, PlainAssignment

_CHUNK_CELLS = 1 << 21
_MOST_OFFERED_CELLS = 1 << 25
_ROWS_PER_CALL = 20_000  # Ctrl-C waits for the kernel.


class LimitedAssignment(PlainAssignment):
    """Prices carry over from one assignment to the next, so only the rows near a boundary reach the solver."""

    def __init__(self, rows: HostRows, k: int, least: int, most: int) -> None:
        super().__init__(rows)
        self._market = Market(np.zeros(k + 1), np.zeros(k + 1, np.int64), np.zeros(k, np.int64), least, most)
        self._search = Search(np.full(k + 1, np.inf), np.empty(k + 1, np.int32), np.empty(k + 1, np.int32))
        # Rows without weight count toward sizes. A trace of weight sends them to near centres too.
        weights = np.ones(self.rows.n_rows) if rows.weights is None else rows.weights / rows.weights.max()
        self._cost_weights = np.where(weights > 0, weights, weights[weights > 0].min() * 1e-6)

    def _label(self) -> np.ndarray:
        centers = self.centers
        labels, margins = self._rank(centers)
        self._open_market(np.bincount(labels, minlength=len(centers)))
        market, count, reach = self._market, 0, 0.0
        while excess := np.maximum(market.excess, 0).sum():
            if count:
                margins = self._rank(centers)[1]
            count = min(max(3 * count, 256 + 6 * excess), _MOST_OFFERED_CELLS // len(centers))
            # Ties are always offered, and do not count.
            positive = margins[margins > 0]
            reach = max(reach, np.partition(positive, count)[count] if count < len(positive) else margins.max())
            moved = self._trade(centers, labels, np.flatnonzero(margins <= reach), reach or np.inf)
            reach *= 1 if moved > excess / 4 else 3
        market.prices[:] -= market.prices[:-1].min() if market.least == market.most else market.prices[-1]
        return labels

    def _rank(self, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cheapest cluster at today's prices, and how much more its second costs."""
        k, labels, margins = len(centers), np.empty(self.rows.n_rows, np.int32), np.empty(self.rows.n_rows)
        prices, length = np.r_[self._market.prices[:k], np.full(STEP, np.inf)], max(1, _CHUNK_CELLS // k)

        def rank_chunk(rows: slice) -> None:
            table, weights = as_bytes(self.rows.subset(rows, None).transform(centers)), self._cost_weights[rows]

            def rank(a: int, b: int) -> None:
                rank_clusters(table, a, weights[a:b], prices, labels[rows][a:b], margins[rows][a:b])

            run_ranges(rank, len(weights), 3 + k / 4, self.rows.n_threads)

        for first in range(0, self.rows.n_rows, length):
            rank_chunk(slice(first, first + length))
        if k > 1 and not np.isfinite(margins).all():
            raise ValueError("The distances are too large to compare. Rescale the data.")
        return labels, margins

    def _open_market(self, sizes: np.ndarray) -> None:
        """A cluster that a limit holds keeps its quota. The others, which have the sink's price, start as they are."""
        prices, excess, quotas, least, most = self._market
        free = (quotas < least) | (prices[:-1] == prices[-1]) | ((quotas > least) & (quotas < most))
        quotas[free] = np.clip(sizes[free], least, most)
        excess[:-1], excess[-1] = sizes - quotas, quotas.sum() - self.rows.n_rows

    def _trade(self, centers: np.ndarray, labels: np.ndarray, rows: np.ndarray, reach: float) -> int:
        """Move these rows while no price rises by over `reach`, which no other row can notice. Returns how many."""
        market, k = self._market, len(centers)
        costs = np.square(self.rows.subset(rows, None).transform(centers), dtype=np.float64)
        costs *= self._cost_weights[rows, None]
        prices, homes = market.prices[:k].copy(), labels[rows]
        limits = costs[np.arange(len(rows)), homes] + prices[homes] + reach
        room = 3 * np.count_nonzero(costs + prices <= limits[:, None]) + k * min(k, len(rows)) + 1024
        heaps, targets = np.zeros((k, k), np.int32), np.zeros((k, k + 1), np.int32)
        offers = Offers(costs, homes, limits, prices, heaps, targets, np.zeros((room, 3), np.int32), np.empty(room))
        for first in range(0, len(rows), _ROWS_PER_CALL):
            list_moves(offers, first, min(first + _ROWS_PER_CALL, len(rows)))
        moved = 0
        for source in np.flatnonzero(market.excess > 0).tolist():
            passed = _ROWS_PER_CALL
            while passed == _ROWS_PER_CALL:
                moved += (passed := pass_on(market, offers, self._search, source, reach, _ROWS_PER_CALL))
        labels[rows] = homes
        return moved

    def _renumber(self, order: np.ndarray) -> None:
        prices, _, quotas, _, _ = self._market
        prices[:-1], quotas[:] = prices[order], quotas[order]
        super()._renumber(order)
