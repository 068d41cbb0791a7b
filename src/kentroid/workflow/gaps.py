"""Clustering rows that have gaps, by their measured cells alone.

This is k-POD. A gap that holds its centre's value adds nothing to the distance and does
not move the mean, so the ordinary fit can run on the completed rows. Between its runs, each row with gaps takes the
centre that is nearest by its measured cells.
"""

from dataclasses import dataclass, replace

import numpy as np

from kentroid.kernels.gaps import complete_from_nearest
from kentroid.tables.features.columns import sample_rows
from kentroid.tables.scratch import Scratch, blocks
from kentroid.workflow.engine import Engine

_MOST_ROUNDS = 100
_STEPS_PER_ROUND = 2
_SETTLED = 1e-5  # Squared moves of the centres, over the features' mean variance.
_SAMPLE_CELLS = 200_000
_DONOR_CLASSES = 40
_ROWS_PER_CLASS = 10
_CLASS_ROUNDS = 8


class Gaps:
    """Remembers where `scaled` has NaN in these rows, and writes other values there."""

    def __init__(self, scaled: np.ndarray, rows: np.ndarray, scratch: Scratch) -> None:
        self.scaled, self._rows, self._scratch = scaled, rows, scratch
        self._blocks = list(blocks(len(rows), scaled.shape[1]))
        self.sample = scaled[sample_rows(len(scaled), 1000 + _SAMPLE_CELLS // scaled.shape[1])].astype(np.float64)
        self._measured = scratch.array((len(rows), scaled.shape[1]))
        for part in self._blocks:
            self._measured[part] = scaled[rows[part]]

    def fill_from_centers(self, centers: np.ndarray) -> None:
        """A row's nearest centre and its distance are then the same with all cells as with the measured ones."""

        def fill(part: slice) -> None:
            self.scaled[self._rows[part]] = _completed(self._measured[part], centers)[0]

        self._scratch.each(fill, self._blocks)

    def fill_from_donors(self, engine: Engine, k: int) -> "DonorFilled":
        """To start from, and to choose k on."""
        donors = _Donors(self.sample, _donor_classes(self.sample, engine, k, self._scratch))

        def fill(part: slice) -> None:
            rng = np.random.default_rng([engine.seed, part.start])
            self.scaled[self._rows[part]] = donors.filled(self._measured[part], rng)

        self._scratch.each(fill, self._blocks)
        return DonorFilled(self.scaled, self._rows, self._measured, donors)

    def settle(
        self, centers: np.ndarray, engine: Engine, weights: np.ndarray | None, n_rounds: int = _MOST_ROUNDS
    ) -> tuple[np.ndarray, bool]:
        """Centres that are the means of their measured cells, and whether they got there."""
        self.fill_from_centers(centers)
        least_shift = _SETTLED * self.scaled[sample_rows(len(self.scaled), len(self.sample))].var(axis=0).mean()
        for _ in range(n_rounds):
            lloyd = replace(_plain(engine), init=centers, refine=False, max_iter=_STEPS_PER_ROUND)
            before, centers = centers, lloyd.cluster(self.scaled, len(centers), weights=weights).clustering.centers
            self.fill_from_centers(centers)
            if np.square(centers - before).sum() <= least_shift:
                return centers, True
        return centers, False


class _Donors:
    """Hot-deck filling: a gap gets the value of a random row of the sample that is in the same small cluster.

    One value for all gaps would make a cluster of its own, and the centres' values would make peaks of density.
    """

    def __init__(self, sample: np.ndarray, centers: np.ndarray) -> None:
        classes = _completed(sample, centers)[1]
        order = classes.argsort(kind="stable")
        measured = [order[~np.isnan(values[order])] for values in sample.T]
        self._centers = centers
        self._values = [values[rows] for values, rows in zip(sample.T, measured, strict=True)]
        self._starts = [classes[rows].searchsorted(np.arange(len(centers) + 1)) for rows in measured]

    def filled(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        block, classes = _completed(rows, self._centers)  # A class that has no donor gives its centre's value.
        draws = rng.random(len(rows))  # One for a row, so that a category's features come from one donor.
        for feature, missing in enumerate(np.isnan(rows).T):
            starts, counts = self._starts[feature], np.diff(self._starts[feature])
            own = np.flatnonzero(missing & (counts[classes] > 0))
            chosen = starts[classes[own]] + (draws[own] * counts[classes[own]]).astype(int)
            block[own, feature] = self._values[feature][chosen]
        return block


@dataclass(frozen=True)
class DonorFilled:
    """Gives chosen rows of `scaled` with donors' values in their gaps, whatever the gaps hold by then."""

    scaled: np.ndarray
    rows: np.ndarray
    measured: np.ndarray
    donors: _Donors

    def __len__(self) -> int:
        return len(self.scaled)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        block, places = np.array(self.scaled[rows]), np.minimum(self.rows.searchsorted(rows), len(self.rows) - 1)
        has_gaps = self.rows[places] == rows
        block[has_gaps] = self.donors.filled(self.measured[places[has_gaps]], np.random.default_rng(0))
        return block


def _plain(engine: Engine) -> Engine:
    """For the fits that only serve the user's own."""
    return Engine(seed=engine.seed, n_threads=engine.n_threads, memory_limit=engine.memory_limit, device=engine.device)


def _completed(rows: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with their nearest centres' values in their gaps, and their labels."""
    out, labels = np.empty_like(rows), np.empty(len(rows), np.int32)
    complete_from_nearest(rows, np.ascontiguousarray(centers.T, np.float64), np.empty(len(centers)), labels, out)
    return out, labels


def _donor_classes(sample: np.ndarray, engine: Engine, k: int, scratch: Scratch) -> np.ndarray:
    """The centres of many small clusters, started on the most complete rows."""
    missing = np.isnan(sample)
    n_missing = missing.sum(axis=1)
    means = np.nansum(sample, axis=0) / np.maximum(len(sample) - missing.sum(axis=0), 1)
    fullest = np.where(missing, means, sample)[n_missing <= np.quantile(n_missing, 0.3)]
    n_classes = min(max(min(len(sample) // _ROWS_PER_CLASS, _DONOR_CLASSES), k), len(fullest))
    centers = replace(_plain(engine), refine=False).cluster(fullest, n_classes).clustering.centers
    gaps = Gaps(sample.copy(), np.flatnonzero(n_missing), scratch)
    return gaps.settle(centers, engine, None, n_rounds=_CLASS_ROUNDS)[0]
