"""Hot-deck filling, to start from and to choose k on.

One value for all gaps would make a cluster of its own, and the centres' values would make peaks of density. So would
giving each row to its nearest class, since the measured cells often fit several.
"""

import numpy as np

from kentroid.gaps.measured import squared_distances

_FULLEST_SHARE = 0.3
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
        logs = self._log_sizes - squared_distances(rows, self.centers) / (2 * widening * self._variance)
        return np.exp((logs - logs.max(axis=1, keepdims=True)).clip(-100).astype(np.float32))

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        ends = self.odds(rows, _WIDENING).cumsum(axis=1)
        return (ends > (rng.random(len(rows)) * ends[:, -1])[:, None]).argmax(axis=1)


class Donors:
    """A row is drawn into a class, and each of its gaps gets the value of a random row of the sample in that class."""

    def __init__(self, sample: np.ndarray, classes: Classes, seed: int) -> None:
        own, missing = classes.draw(sample, np.random.default_rng(seed)), np.isnan(sample).T
        order = own.argsort(kind="stable")
        measured = [order[~gaps[order]] for gaps in missing]
        self._classes, self._seed = classes, seed
        self._values = [values[rows] for values, rows in zip(sample.T, measured, strict=True)]
        self._starts = [own[rows].searchsorted(np.arange(len(classes.centers) + 1)) for rows in measured]
        # Features whose gaps go together, such as a category's levels, take one donor.
        patterns: dict[bytes, int] = {}
        self._bundles = [patterns.setdefault(gaps.tobytes(), len(patterns)) for gaps in missing]

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """The same rows always get the same donors."""
        missing = np.isnan(rows)
        rng = np.random.default_rng([self._seed, int(np.count_nonzero(missing))])
        own = self._classes.draw(rows, rng)
        draws = rng.random((max(self._bundles) + 1, len(rows)))
        block = np.where(missing, self._classes.centers[own], rows)  # For a class that has no donor.
        for feature in np.flatnonzero(missing.any(axis=0)):
            starts, counts = self._starts[feature], np.diff(self._starts[feature])
            takers = np.flatnonzero(missing[:, feature] & (counts[own] > 0))
            chosen = starts[own[takers]] + (draws[self._bundles[feature], takers] * counts[own[takers]]).astype(int)
            block[takers, feature] = self._values[feature][chosen]
        return block
