"""Many blocks of rows as one: each question goes to every block, and the answers are merged.

No merge depends on the order in which answers arrive, so it does not matter where the blocks live.
"""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kentroid.data.block import Block, Turn
from kentroid.rows.buffers import per_row
from kentroid.rows.objective import Objective
from kentroid.rows.protocol import Assignment, ClusterStats, MemoryRows, Picks, Rows, Sample

T = TypeVar("T")
Wrap = Callable[[np.ndarray, np.ndarray | None, int], MemoryRows]  # Opens an array, with weights and a thread count.
ByRow = Callable[[Block], Sequence[np.ndarray]]  # A question whose answers have an entry for each row.
Sum = tuple[np.ndarray, Any]  # A rounded sum, and what rounding took from it.
Ranking = tuple[Picks, np.ndarray]  # With the first row of each pick's block, which breaks ties.
Pieces = dict[int, Sequence[np.ndarray]]  # Arrays from each block, by its first row.

_first_turns = itertools.count(0, 1 << 40)  # Each assignment numbers its turns apart from the others'.


class Layout(NamedTuple):
    """What all blocks of a placement share. `wrap` prepares the rows for the objective."""

    n_features: int
    dtype: np.dtype
    n_threads: int
    objective: Objective
    wrap: Wrap


class Placement(Rows):
    """A subclass says how to reach the blocks."""

    def __init__(self, layout: Layout) -> None:
        self.n_features, self.dtype, self.n_threads, self.objective, self.wrap = self.layout = layout
        self._total_weight: float | None = None  # A subclass that knows it saves a pass.

    @abstractmethod
    def ask(self, question: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Put a question to every block, and merge the answers."""

    def by_row(self, question: ByRow) -> list[np.ndarray]:
        return _joined(self.ask(partial(_piece, question), _union))

    def assignment(self) -> Assignment:
        return PlacedAssignment(self)

    def assign_blocks(self, turn: Turn) -> ClusterStats:
        return unflat_stats(self._total(partial(_stats, turn)), len(turn.centers))

    def total_weight(self) -> float:
        if self._total_weight is None:
            self._total_weight = float(self._total(_weight))
        return self._total_weight

    def draw(self, count: int, seed: int) -> Picks:
        return self.ask(partial(_draw, count, seed), partial(_highest, count))[0]

    def sample(self, rate: float, seed: int) -> MemoryRows:
        X, weights = _joined(self.ask(partial(_uniform_sample, rate, seed), _union))
        return self.wrap(X, weights, self.n_threads)

    def predict(self, centers: np.ndarray) -> np.ndarray:
        return self.by_row(lambda block: [block.rows.predict(centers)])[0]

    def nearest(self, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, distances = self.by_row(lambda block: block.rows.nearest(centers))
        return labels, distances

    def transform(self, centers: np.ndarray) -> np.ndarray:
        return self.by_row(lambda block: [block.rows.transform(centers)])[0]

    def sse(self, centers: np.ndarray) -> float:
        return float(self._total(partial(_sse, centers)))

    def sum_blocks(self, measure: Callable[[MemoryRows, int], int]) -> int:
        return self.ask(partial(_measure, measure), add)

    def _total(self, question: Callable[[Block], Sum]) -> np.ndarray:
        rounded, lost = self.ask(question, _add)
        return np.where(np.isfinite(rounded), rounded + lost, rounded)


class PlacedAssignment(Assignment):
    """The blocks hold the labels, and this only the last turn, from which any of them can catch up."""

    rows: Placement

    def __init__(self, rows: Placement) -> None:
        super().__init__(rows)
        self._turn = Turn(next(_first_turns), np.empty((0, rows.n_features)))
        self._order: np.ndarray | None = None

    def _assign(self) -> ClusterStats:
        last = self._turn
        previous = last.centers if len(last.centers) == len(self.centers) else None
        self._turn = Turn(last.number + 1, self.centers, previous, self._order)
        self._order = None
        return self.rows.assign_blocks(self._turn)

    def _renumber(self, order: np.ndarray) -> None:
        self._order = order.copy()

    def _labels(self) -> np.ndarray:
        turn = self._turn
        return self.rows.by_row(lambda block: [block.labels(turn)])[0]

    def _farthest(self, count: int) -> Picks:
        return self.rows.ask(partial(_farthest, self._turn, count), partial(_highest, count))[0]

    def _sample(self, base: float, per_error: float, seed: int) -> Sample:
        pieces = self.rows.ask(partial(_sample, self._turn, base, per_error, seed), _union)
        X, weights, labels, distances = _joined(pieces)
        return Sample(self.rows.wrap(X, weights, self.rows.n_threads), labels, distances)


class Split(Placement):
    """Blocks in this process, one after another. Override `visit` to fetch them ahead or to close them."""

    def __init__(self, blocks: Sequence[Block], layout: Layout) -> None:
        super().__init__(layout)
        self.blocks, self.n_rows = blocks, sum(block.n_rows for block in blocks)

    def visit(self, question: Callable[[Block], T]) -> Iterator[T]:
        return map(question, self.blocks)

    def ask(self, question: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, self.visit(question))

    def by_row(self, question: ByRow) -> list[np.ndarray]:
        """Each answer goes straight to its place, which may lie in a scratch file."""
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
    return np.array(block.rows.total_weight()), 0.0


def _sse(centers: np.ndarray, block: Block) -> Sum:
    return np.array(block.rows.sse(centers)), 0.0


def _farthest(turn: Turn, count: int, block: Block) -> Ranking:
    picks = block.assigned(turn).farthest(turn.centers, count)
    return picks, np.full(len(picks.rows), block.first)


def _draw(count: int, seed: int, block: Block) -> Ranking:
    picks = block.rows.draw(count, seed + block.first)
    return picks, np.full(len(picks.rows), block.first)


def _measure(measure: Callable[[MemoryRows, int], int], block: Block) -> int:
    return measure(block.rows, block.first)


def _piece(question: ByRow, block: Block) -> Pieces:
    return {block.first: question(block)}


def _uniform_sample(rate: float, seed: int, block: Block) -> Pieces:
    return {block.first: _to_send(block.rows.sample(rate, seed + block.first))}


def _sample(turn: Turn, base: float, per_error: float, seed: int, block: Block) -> Pieces:
    sample = block.assigned(turn).sample(turn.centers, base, per_error, seed + block.first)
    return {block.first: (*_to_send(sample.rows), sample.labels, sample.distances)}


def _to_send(rows: MemoryRows) -> tuple[np.ndarray, np.ndarray]:
    return rows.take(np.arange(rows.n_rows)).astype(rows.dtype), rows.weights


def _joined(pieces: Pieces) -> list[np.ndarray]:
    return [np.concatenate(parts) for parts in zip(*(pieces[first] for first in sorted(pieces)), strict=True)]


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


def _union(a: Pieces, b: Pieces) -> Pieces:
    a.update(b)
    return a
