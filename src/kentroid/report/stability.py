"""How well each cluster comes back when the rows are resampled and clustered afresh (the clusterwise bootstrap)."""

from dataclasses import dataclass

import numpy as np

from kentroid.algorithms.fit import Settings, fit
from kentroid.data.opening import open_rows
from kentroid.selection.sampling import sample_by_cluster
from kentroid.tables.scratch import count_labels

STABLE, UNSTABLE = 0.85, 0.6
_WORK = 5e9  # Rows × features × clusters × resamples. Large problems get fewer resamples.


@dataclass(frozen=True)
class Stability:
    overlaps: np.ndarray  # (resamples, k) each cluster's Jaccard index with its best match in a fresh fit.
    n_rows: int  # The rows that were resampled: a sample, when there are many.

    @property
    def scores(self) -> np.ndarray:
        return self.overlaps.mean(axis=0)

    @property
    def verdicts(self) -> list[str]:
        return ["stable" if s >= STABLE else "uncertain" if s >= UNSTABLE else "unstable" for s in self.scores.round(2)]


def stability(X: np.ndarray, labels: np.ndarray, k: int) -> Stability:
    """Refit from new starting centres on rows drawn with replacement, and match each cluster to the closest new one."""
    rng = np.random.default_rng(0)
    rows = sample_by_cluster(labels, max(10_000, 10 * k), rng)
    sample, own = np.asarray(X[rows]), labels[rows].astype(np.intp)
    n = len(rows)
    # A sampled row stands for several of its cluster, so that the sample has the shape of the whole.
    stands_for = count_labels(labels, k)[own] / np.bincount(own, minlength=k)[own]
    everyone = open_rows(sample)
    distinct = np.unique(sample @ rng.random(sample.shape[1]), return_inverse=True)[1]

    overlaps = np.empty((int(np.clip(_WORK / (sample.size * k), 5, 30)), k))
    for overlap in overlaps:
        drawn, times = np.unique(rng.integers(n, size=n), return_counts=True)
        new_k = min(k, len(np.unique(distinct[drawn])))
        centers = fit(open_rows(sample[drawn], times * stands_for[drawn]), new_k, Settings(), rng).centers
        overlap[:] = best_overlaps(own, everyone.predict(centers), stands_for, k)
    return Stability(overlaps, n)


def best_overlaps(own: np.ndarray, new: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """For each cluster in `own`, the largest share of rows in common (intersection over union) with one in `new`."""
    pairs, pair_of_row = np.unique(own * k + new, return_inverse=True)
    shared = np.bincount(pair_of_row, weights)
    either = np.bincount(own, weights)[pairs // k] + np.bincount(new, weights)[pairs % k] - shared
    best = np.zeros(k)
    np.maximum.at(best, pairs // k, shared / either)
    return best
