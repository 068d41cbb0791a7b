"""All that an algorithm may ask of the data, whatever kind it is and wherever it lives.

Centres are C-ordered float64 NumPy arrays whose values fit the data's `dtype`. Everything that crosses this seam
during a fit has the size of the centres, not of the data.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np


class ClusterStats(NamedTuple):
    """The clusters around given centres. Statistics of disjoint rows add up, field by field."""

    offsets: np.ndarray  # (k, d): the weighted sum of row - centre.
    weights: np.ndarray  # (k,): exactly 0 for a cluster with no row of positive weight.
    errors: np.ndarray  # (k,): the weighted sum of squared distances.
    changed: int  # Rows of positive weight whose label differs from the last assignment's.


class Picks(NamedTuple):
    """A few rows by falling priority. To merge the picks of disjoint rows, keep the highest priorities."""

    priorities: np.ndarray
    rows: np.ndarray  # Dense float64.
    weights: np.ndarray
    labels: np.ndarray  # As last assigned; zeros from `draw`.


class Repair(NamedTuple):
    """Where a few centres go in place of their clusters' means."""

    clusters: np.ndarray
    centers: np.ndarray


class Seeding(Protocol):
    """Each row's squared distance to its nearest seed, and what a pool of candidate seeds would gain."""

    pool_size: int

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        """Row numbers in proportion to weight times distance, or to weight alone before the first seed."""

    def distances(self, indices: np.ndarray) -> np.ndarray: ...

    def offer(self, indices: np.ndarray) -> None:
        """Make these rows, `pool_size` at most, the candidates."""

    def gains(self) -> np.ndarray:
        """Numbers in proportion to how much each candidate would lower the SSE now."""

    def accept(self, slot: int) -> None:
        """Make a candidate a seed."""


class Rows(Protocol):
    """Weighted rows. A placement of many shards is a Rows too."""

    n_rows: int
    n_features: int
    dtype: np.dtype
    n_threads: int
    spherical: bool  # For cosine: rows were opened at length 1, and `means` keeps the centres so. Samples inherit it.

    def assign(self, centers: np.ndarray) -> ClusterStats:
        """Give each row its nearest centre, the lowest on a tie, and remember it.

        Any centres may follow any others. Whatever makes the next call faster is the shard's own business.
        """

    def renumber(self, order: np.ndarray) -> None:
        """A hint that the next centres are `centers[order]` of the last ones. It may be ignored."""

    def labels(self) -> Any:
        """The last assignment, as int32."""

    def farthest(self, count: int) -> Picks:
        """The rows of positive weight that lie farthest from their centres. Priorities are squared distances."""

    def draw(self, count: int, seed: int) -> Picks:
        """Random rows by weight, without replacement. Fewer if fewer have weight."""

    def sample(self, base: float, per_error: float, seed: int) -> "MemoryRows":
        """Keep each row with chance `weight * (base + per_error * squared distance)`, and divide its weight by that.

        Distances are to the last assigned centres, and are not needed when `per_error` is 0.
        """

    def total_weight(self) -> float: ...

    def in_memory(self) -> "MemoryRows | None":
        """The shard itself if it can be seeded directly."""

    def predict(self, centers: np.ndarray) -> Any:
        """Labels, without touching what `assign` remembers."""

    def nearest(self, centers: np.ndarray) -> tuple[Any, Any]:
        """Labels and float64 squared distances, likewise."""

    def sse(self, centers: np.ndarray) -> float: ...

    def transform(self, centers: np.ndarray) -> Any:
        """The distance from each row to each centre."""


class Resident(Protocol):
    """A shard that can also keep the centres beside its rows, where a trip to the driver costs more than a step."""

    def advance(self, repair: Repair | None, last: bool) -> tuple[ClusterStats, np.ndarray]:
        """Assign the rows to the last assignment's means. Returns a stats without offsets, and the squared moves.

        Only a plain `advance` may follow without a `fetch` in between. `last` is a hint that none will.
        """

    def fetch(self) -> tuple[np.ndarray, np.ndarray]:
        """The centres and the offsets of the last assignment."""


class MemoryRows(Rows, Protocol):
    X: Any
    weights: Any  # On the host, wherever the rows lie. None when all are 1.
    source_rows: Any  # In a subset, the number that each row had before.

    def take(self, indices: np.ndarray) -> np.ndarray:
        """These rows, dense and in float64."""

    def subset(self, indices: np.ndarray, weights: np.ndarray | None) -> "MemoryRows":
        """These rows with these weights, as a shard of their own."""

    def seeding(self) -> Seeding: ...
