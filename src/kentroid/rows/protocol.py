"""All that an algorithm may ask of the data, whatever kind it is and wherever it lives.

`Rows` never change. An `Assignment` holds their labels, and whatever makes the next labels quicker to find.

Centres are C-ordered float64 NumPy arrays whose values fit the data's `dtype`, and are never changed once rows were
assigned to them. All that crosses this seam during a fit has the size of the centres or of a sample, not of the data.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from kentroid.kernels.jit import portable
from kentroid.rows.objective import EUCLIDEAN, Objective, means

if TYPE_CHECKING:
    from kentroid.rows.dense import DenseRows
    from kentroid.rows.host import HostRows
    from kentroid.rows.small import SmallAssignment


class ClusterStats(NamedTuple):
    """The clusters around given centres. Those of disjoint rows add up, field by field."""

    offsets: np.ndarray  # (k, d): the weighted sum of row - centre.
    weights: np.ndarray  # (k,): exactly 0 for a cluster with no row of positive weight.
    errors: np.ndarray  # (k,): the weighted sum of squared distances.
    changed: int  # Rows of positive weight whose label differs from the last assignment's.


class Move(NamedTuple):
    """Where one step took the centres."""

    centers: np.ndarray
    stats: ClusterStats
    settled: bool  # The step was too small to go on for.


class Picks(NamedTuple):
    """A few rows by falling priority. To merge the picks of disjoint rows, keep the highest priorities."""

    priorities: np.ndarray
    rows: np.ndarray  # Dense float64.
    weights: np.ndarray
    labels: np.ndarray  # As assigned; zeros from `draw`.


class Sample(NamedTuple):
    """Rows that were kept by chance, with their labels and squared distances."""

    rows: "MemoryRows"
    labels: np.ndarray
    distances: np.ndarray


class Seeding(Protocol):
    """Each row's squared distance to its nearest seed, and what a pool of candidate seeds would gain."""

    @property
    def pool_size(self) -> int: ...

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        """Row numbers in proportion to weight times distance, or to weight alone before the first seed."""

    def distances(self, indices: np.ndarray) -> np.ndarray: ...

    def offer(self, indices: np.ndarray) -> None:
        """Make these rows, `pool_size` at most, the candidates."""

    def gain(self, slot: int) -> float:
        """In proportion to how much a candidate would lower the SSE now."""

    def accept(self, slot: int) -> None:
        """Make a candidate a seed."""


class Rows(ABC):
    """Weighted rows, as the objective sees them. A placement of many blocks of rows is `Rows` too."""

    n_rows: int
    n_features: int
    dtype: np.dtype
    n_threads: int
    objective: Objective = EUCLIDEAN
    memory_limit = 2**63  # Bytes. A sample must leave room for the fit.
    takes_float32_centers = False  # In `predict`, where widening many centres would take longer than labelling one row.

    @property
    def n_values(self) -> int:
        """The cells that are stored, which is what a pass over the rows reads."""
        return self.n_rows * self.n_features

    @abstractmethod
    def assignment(self) -> "Assignment":
        """A new one, of its own."""

    @abstractmethod
    def total_weight(self) -> float: ...

    @abstractmethod
    def draw(self, count: int, seed: int) -> Picks:
        """Random rows by weight, without replacement. Fewer if fewer have weight."""

    @abstractmethod
    def sample(self, rate: float, seed: int) -> "MemoryRows":
        """Keep each row with chance `weight * rate`, and divide its weight by that."""

    @abstractmethod
    def predict(self, centers: np.ndarray) -> Any:
        """Each row's nearest centre, the lowest on a tie, as int32."""

    @abstractmethod
    def nearest(self, centers: np.ndarray) -> tuple[Any, Any]:
        """Labels and float64 squared distances."""

    @abstractmethod
    def sse(self, centers: np.ndarray) -> float: ...

    @abstractmethod
    def transform(self, centers: np.ndarray) -> Any:
        """The distance from each row to each centre."""

    @abstractmethod
    def sum_blocks(self, measure: "Callable[[MemoryRows, int], int]") -> int:
        """The sum of `measure(block, number of its first row)` over the blocks in which the rows are held."""

    def in_memory(self) -> "MemoryRows | None":
        """The rows themselves, if they are one block in this process."""
        return None

    def on_host(self) -> "HostRows | None":
        """The rows themselves, if that block is in the CPU's memory."""
        return None


class MemoryRows(Rows):
    X: Any
    weights: Any  # On the host, wherever the rows lie. None when all are 1.
    source_rows: Any  # In a subset, the number that each row had before.

    def in_memory(self) -> "MemoryRows":
        return self

    def sum_blocks(self, measure: "Callable[[MemoryRows, int], int]") -> int:
        return measure(self, 0)

    def dense_on_host(self) -> "DenseRows | None":
        """The rows themselves, if they are a NumPy array."""
        return None

    @abstractmethod
    def take(self, indices: np.ndarray) -> np.ndarray:
        """These rows, dense and in float64."""

    @abstractmethod
    def subset(self, indices: np.ndarray, weights: np.ndarray | None) -> "MemoryRows":
        """These rows with these weights, as rows of their own."""

    @abstractmethod
    def at_unit_length(self, objective: Objective) -> "MemoryRows":
        """The rows scaled to length 1, for this objective. Rows of zeros lose their weight."""

    @abstractmethod
    def seeding(self) -> Seeding: ...


class Assignment(ABC):
    """Labels that follow the centres from step to step. It serves one thread at a time.

    Every question names its centres, and is answered for those: the rows are assigned again if they were last assigned
    to others. Subclasses implement the methods with an underscore, which may rely on `centers`.
    """

    allows_momentum = True  # Whether centres may overshoot their means.

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.centers: np.ndarray  # Of the assignment that is under way or was made last.
        self._up_to_date = False

    def assign(self, centers: np.ndarray) -> ClusterStats:
        """Give each row its nearest centre, the lowest on a tie. Any centres may follow any others."""
        self.centers, self._up_to_date = centers, False  # Until it is done, since it may be interrupted.
        stats = self._assign()
        self._up_to_date = True
        return stats

    def resume(self, centers: np.ndarray) -> None:
        """Make sure that the labels are those of `centers`, so that the next `changed` counts from them."""
        if not (self._up_to_date and (centers is self.centers or np.array_equal(centers, self.centers))):
            self.assign(centers)

    def lloyd_step(self, centers: np.ndarray, stats: ClusterStats, least_shift: float, seen: bool) -> Move:
        """Move the centres to their means, and assign the rows to those.

        Unless the move will be `seen`, has settled, changed no label or emptied a cluster, a subclass may keep the
        centres and offsets beside its rows and return stale ones. Only another `lloyd_step` may then follow.
        """
        return step_to_means(self, centers, stats, least_shift)

    def renumber(self, order: np.ndarray) -> None:
        """A hint that the next centres are `centers[order]` of the last ones."""
        if self._up_to_date:
            self._up_to_date = False  # Tied rows may change sides.
            self._renumber(order)

    def labels(self, centers: np.ndarray) -> Any:
        """As int32, and the caller's to keep."""
        self.resume(centers)
        return self._labels()

    def farthest(self, centers: np.ndarray, count: int) -> Picks:
        """The rows of positive weight that lie farthest from their centres. Priorities are squared distances."""
        self.resume(centers)
        return self._farthest(count)

    def sample(self, centers: np.ndarray, base: float, per_error: float, seed: int) -> Sample:
        """Keep each row with chance `weight * (base + per_error * squared distance)`, and divide its weight by that."""
        self.resume(centers)
        return self._sample(base, per_error, seed)

    def compilable(self) -> "SmallAssignment | None":
        """The assignment itself, if one compiled call can make a whole fit of its rows in its place."""
        return None

    @abstractmethod
    def _assign(self) -> ClusterStats: ...

    @abstractmethod
    def _renumber(self, order: np.ndarray) -> None: ...

    @abstractmethod
    def _labels(self) -> Any: ...

    @abstractmethod
    def _farthest(self, count: int) -> Picks: ...

    @abstractmethod
    def _sample(self, base: float, per_error: float, seed: int) -> Sample: ...


@portable
def step_to_means(data: Assignment, centers: np.ndarray, stats: ClusterStats, least_shift: float) -> Move:
    moved, shift = means(data.rows, centers, stats.offsets, stats.weights)
    return Move(moved, data.assign(moved), shift <= least_shift)
