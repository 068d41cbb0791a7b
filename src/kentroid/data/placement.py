"""Many blocks of rows as one shard: each question goes to every block, and the answers are merged.

No merge depends on the order in which answers arrive, so it does not matter where the blocks live.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from kentroid.data.block import Block, Turn
from kentroid.rows.buffers import per_row
from kentroid.rows.protocol import ClusterStats, MemoryRows, Picks

T = TypeVar("T")
Wrap = Callable[[np.ndarray, np.ndarray | None, int], MemoryRows]  # Rows, weights and a thread count to a shard.
Sum = tuple[np.ndarray, Any]  # A rounded sum, and what rounding took from it.
Ranking = tuple[Picks, np.ndarray]  # With the first row of each pick's block, which breaks ties.


class Placement(ABC):
    """A subclass says how to reach the blocks, and where results with one entry for each row go."""

    n_rows: int
    spherical = False

    def __init__(self, n_features: int, dtype: np.dtype, n_threads: int, wrap: Wrap) -> None:
        self.n_features, self.dtype, self.n_threads, self.wrap = n_features, dtype, n_threads, wrap
        self.turn = Turn(0, np.empty((0, n_features)))
        self._order: np.ndarray | None = None
        self._total_weight: float | None = None  # A subclass that knows it saves a pass.

    @abstractmethod
    def ask(self, question: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Put a question to every block, and merge the answers."""

    def assign(self, centers: np.ndarray) -> ClusterStats:
        last = self.turn
        comparable = len(last.centers) == len(centers)
        self.turn = Turn(last.number + 1, centers.copy(), last.centers if comparable else None, self._order)
        self._order = None
        return unflat_stats(self._total(partial(_stats, self.turn)), len(centers))

    def renumber(self, order: np.ndarray) -> None:
        self._order = order if self._order is None else self._order[order]

    def farthest(self, count: int) -> Picks:
        return self.ask(partial(_farthest, self.turn, count), partial(_highest, count))[0]

    def draw(self, count: int, seed: int) -> Picks:
        return self.ask(partial(_draw, count, seed), partial(_highest, count))[0]

    def sample(self, base: float, per_error: float, seed: int) -> MemoryRows:
        pieces = self.ask(partial(_sample, self.turn if per_error else None, base, per_error, seed), _union)
        rows, weights = zip(*(pieces[first] for first in sorted(pieces)), strict=True)
        return self.wrap(np.concatenate(rows), np.concatenate(weights), self.n_threads)

    def total_weight(self) -> float:
        if self._total_weight is None:
            self._total_weight = float(self._total(_weight))
        return self._total_weight

    def sse(self, centers: np.ndarray) -> float:
        return float(self._total(partial(_sse, centers)))

    def in_memory(self) -> None:
        return None

    def _total(self, question: Callable[[Block], Sum]) -> np.ndarray:
        rounded, lost = self.ask(question, _add)
        return np.where(np.isfinite(rounded), rounded + lost, rounded)


class Split(Placement):
    """Blocks in this process, one after another. Override `visit` to fetch them ahead or to close them."""

    def __init__(self, blocks: Sequence[Block], n_features: int, dtype: np.dtype, n_threads: int, wrap: Wrap) -> None:
        super().__init__(n_features, dtype, n_threads, wrap)
        self.blocks, self.n_rows = blocks, sum(block.n_rows for block in blocks)

    def visit(self, question: Callable[[Block], T]) -> Iterator[T]:
        return map(question, self.blocks)

    def ask(self, question: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, self.visit(question))

    def labels(self) -> np.ndarray:
        return self._by_row(lambda block: [block.labels(self.turn)])[0]

    def predict(self, centers: np.ndarray) -> np.ndarray:
        return self._by_row(lambda block: [block.shard.predict(centers)])[0]

    def nearest(self, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, distances = self._by_row(lambda block: block.shard.nearest(centers))
        return labels, distances

    def transform(self, centers: np.ndarray) -> np.ndarray:
        return self._by_row(lambda block: [block.shard.transform(centers)])[0]

    def _by_row(self, question: Callable[[Block], Sequence[np.ndarray]]) -> list[np.ndarray]:
        wholes: list[np.ndarray] = []
        for block, parts in zip(self.blocks, self.visit(question), strict=True):
            wholes = wholes or [per_row((self.n_rows, *part.shape[1:]), part.dtype) for part in parts]
            for whole, part in zip(wholes, parts, strict=True):
                whole[block.first : block.first + block.n_rows] = part
        return wholes


def flat_stats(stats: ClusterStats) -> np.ndarray:
    return np.concatenate([np.ravel(field) for field in stats])


def unflat_stats(flat: np.ndarray, k: int) -> ClusterStats:
    return ClusterStats(flat[: -2 * k - 1].reshape(k, -1), flat[-2 * k - 1 : -k - 1], flat[-k - 1 : -1], int(flat[-1]))


def _stats(turn: Turn, block: Block) -> Sum:
    return flat_stats(block.assign(turn)), 0.0


def _weight(block: Block) -> Sum:
    return np.array(block.shard.total_weight()), 0.0


def _sse(centers: np.ndarray, block: Block) -> Sum:
    return np.array(block.shard.sse(centers)), 0.0


def _farthest(turn: Turn, count: int, block: Block) -> Ranking:
    picks = block.assigned(turn).farthest(count)
    return picks, np.full(len(picks.rows), block.first)


def _draw(count: int, seed: int, block: Block) -> Ranking:
    picks = block.shard.draw(count, seed + block.first)
    return picks, np.full(len(picks.rows), block.first)


def _sample(turn: Turn | None, base: float, per_error: float, seed: int, block: Block) -> dict[int, Any]:
    shard = block.shard if turn is None else block.assigned(turn)
    sample = shard.sample(base, per_error, seed + block.first)
    return {block.first: (sample.take(np.arange(sample.n_rows)).astype(shard.dtype), sample.weights)}


def _add(a: Sum, b: Sum) -> Sum:
    """Knuth's two-sum. With twice the digits, the order of the terms does not show in the rounded result."""
    with np.errstate(invalid="ignore", over="ignore"):
        rounded = a[0] + b[0]
        from_b = rounded - a[0]
        return rounded, (a[0] - (rounded - from_b)) + (b[0] - from_b) + a[1] + b[1]


def _highest(count: int, a: Ranking, b: Ranking) -> Ranking:
    picks, firsts = Picks(*map(np.concatenate, zip(a[0], b[0], strict=True))), np.concatenate([a[1], b[1]])
    kept = np.lexsort((firsts, -picks.priorities))[:count]
    return Picks._make(field[kept] for field in picks), firsts[kept]


def _union(a: dict[int, Any], b: dict[int, Any]) -> dict[int, Any]:
    a.update(b)
    return a
