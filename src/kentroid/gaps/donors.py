"""Hot-deck filling, to start from and to choose k on.

One value for all gaps would make a cluster of its own, and the centres' values would make peaks of density. So would
giving each row to its nearest class, since the measured cells often fit several.
"""

from itertools import accumulate

import numpy as np

from kentroid.gaps.measured import squared_distances

_FULLEST_SHARE = 0.3
_LEAST_LOG = -80  # Smaller odds would be subnormal in float32, which is slow.
_WIDENING = 2  # k-means understates the spread of its classes. Set on `benchmarks/real_tables.py gaps-k`.


def fullest_rows(rows: np.ndarray) -> np.ndarray:
    """Whether each is among those with the fewest gaps."""
    n_missing = np.isnan(rows).sum(axis=1)
    return n_missing <= np.quantile(n_missing, _FULLEST_SHARE)


class Classes:
    """A mixture of round Gaussians at `centers`, with the spread and the shares of a sample's fullest rows."""

    def __init__(self, sample: np.ndarray, centers: np.ndarray) -> None:
        fullest = sample[fullest_rows(sample)]
        squares = squared_distances(fullest, centers)
        self.centers = centers
        self._variance = max(squares.min(axis=1).sum() / max(np.count_nonzero(fullest == fullest), 1), 1e-150)
        with np.errstate(divide="ignore"):
            self._log_sizes = np.log(np.bincount(squares.argmin(axis=1), minlength=len(centers)))

    def odds(self, rows: np.ndarray, widening: float = 1) -> np.ndarray:
        """In proportion to each class's chance, given a row's measured cells."""
        # Class by class in memory, since NumPy is slow along short rows.
        logs = np.divide(squared_distances(rows, self.centers), -2 * widening * self._variance, order="F")
        logs += self._log_sizes
        logs -= logs.max(axis=1, keepdims=True)
        return np.exp(logs.clip(_LEAST_LOG).astype(np.float32))

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A class for each row: the first whose cumulative odds pass a uniform draw."""
        *cumulative, total = accumulate(self.odds(rows, _WIDENING).T)
        drawn = rng.random(len(rows)) * total
        classes = np.zeros(len(rows), np.intp)
        for odds in cumulative:
            classes += odds <= drawn
        return classes


class Donors:
    """A row is drawn into a class, and each of its gaps gets the value of a random row of the sample in that class."""

    def __init__(self, sample: np.ndarray, classes: Classes, seed: int) -> None:
        own, missing = classes.draw(sample, np.random.default_rng(seed)), np.isnan(sample).T
        order = own.argsort(kind="stable")
        measured = [order[~gaps[order]] for gaps in missing]
        self._classes, self._seed = classes, seed
        # The donors' values lie in runs, one for each feature and class. A class without a donor gives its centre's.
        values = [cells[rows] for cells, rows in zip(sample.T, measured, strict=True)]
        counts = np.array([np.bincount(own[rows], minlength=len(classes.centers)) for rows in measured]).ravel()
        self._values = np.concatenate([*values, classes.centers.T.ravel()])
        self._starts = np.where(counts > 0, counts.cumsum() - counts, counts.sum() + np.arange(len(counts)))
        self._counts = counts.astype(np.float64)
        # Features whose gaps go together, such as a category's levels, take one donor.
        patterns: dict[bytes, int] = {}
        self._bundles = np.array([patterns.setdefault(gaps.tobytes(), len(patterns)) for gaps in missing])

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """The same rows always get the same donors."""
        gaps = np.flatnonzero(np.isnan(rows))
        gap_rows, gap_features = np.divmod(gaps, rows.shape[1])
        rng = np.random.default_rng([self._seed, len(gaps)])
        own = self._classes.draw(rows, rng)
        uniforms = rng.random((self._bundles.max() + 1, len(rows)))
        draws = uniforms[self._bundles[gap_features], gap_rows]
        runs = gap_features * len(self._classes.centers) + own[gap_rows]
        donors = self._starts[runs] + (draws * self._counts[runs]).astype(np.intp)
        block = np.array(rows, np.float64, order="C")
        block.ravel()[gaps] = self._values[donors]
        return block
