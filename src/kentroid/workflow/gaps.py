"""Clustering rows that have gaps, by their measured cells alone.

This is k-POD. A gap that holds its centre's value adds nothing to the distance and does
not move the mean, so the ordinary fit can run on the completed rows. Between its runs, each row with gaps takes the
centre that is nearest by its measured cells.
"""

from dataclasses import replace

import numpy as np

from kentroid.kernels.gaps import nearest_by_measured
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
            measured = self._measured[part]
            self.scaled[self._rows[part]] = np.where(np.isnan(measured), centers[_nearest(measured, centers)], measured)

        self._scratch.each(fill, self._blocks)

    def fill_from_donors(self, engine: Engine, k: int) -> None:
        """Hot-deck filling, to start from and to choose k on: each gap gets the value of a random row that is alike.

        One value for all gaps would make a cluster of its own, and the centres' values would make peaks of density.
        """
        centers = _donor_classes(self.sample, engine, k, self._scratch)
        classes, rng = _nearest(self.sample, centers), np.random.default_rng(engine.seed)
        order = classes.argsort(kind="stable")
        donors = [order[~np.isnan(values[order])] for values in self.sample.T]
        bounds = [classes[own].searchsorted(np.arange(len(centers) + 1)) for own in donors]
        for part in self._blocks:
            block = self._measured[part].copy()
            labels = _nearest(block, centers)
            draws = rng.random(len(block))  # One for the row, so that a category's features come from one donor.
            for feature in np.flatnonzero(np.isnan(block).any(axis=0)):
                rows = np.flatnonzero(np.isnan(block[:, feature]))
                first, end = bounds[feature][labels[rows]], bounds[feature][labels[rows] + 1]
                chosen = (first + draws[rows] * (end - first)).astype(int)
                block[rows, feature] = centers[labels[rows], feature]
                block[rows[end > first], feature] = self.sample[donors[feature][chosen[end > first]], feature]
            self.scaled[self._rows[part]] = block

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


def _plain(engine: Engine) -> Engine:
    """For the fits that only serve the user's own."""
    return Engine(seed=engine.seed, n_threads=engine.n_threads, memory_limit=engine.memory_limit, device=engine.device)


def _nearest(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    labels = np.empty(len(rows), np.int32)
    nearest_by_measured(rows, np.ascontiguousarray(centers.T, np.float64), np.empty(len(centers)), labels)
    return labels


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
