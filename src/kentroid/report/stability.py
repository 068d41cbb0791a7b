"""How well each cluster comes back when the rows are resampled and clustered afresh (the clusterwise bootstrap)."""

from dataclasses import dataclass, replace

import numpy as np

from kentroid.algorithms.spec import DEFAULT, FitSpec
from kentroid.data.opening import open_rows
from kentroid.data.scratch import count_labels
from kentroid.fitting import fit
from kentroid.selection.sampling import sample_by_cluster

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


def stability(X: np.ndarray, labels: np.ndarray, k: int, spec: FitSpec = DEFAULT) -> Stability:
    """Refit from new starting centres on rows drawn with replacement, and match each cluster to the closest new one.

    The refits follow `spec`, that of the fit which gave the labels, in all that shapes the clusters.
    """
    rng = np.random.default_rng(0)
    rows = sample_by_cluster(labels, max(10_000, 10 * k), rng)
    sample, own = np.asarray(X[rows]), labels[rows].astype(np.intp)
    n = len(rows)
    # A sampled row stands for several of its cluster, so that the sample has the shape of the whole.
    stands_for = count_labels(labels, k)[own] / np.bincount(own, minlength=k)[own]
    everyone = open_rows(sample, metric=spec.metric)
    distinct = np.unique(sample @ rng.random(sample.shape[1]), return_inverse=True)[1]
    spec = _for_refits(spec, k, n, len(X), rng)

    overlaps = np.empty((int(np.clip(_WORK / (sample.size * k), 5, 30)), k))
    for overlap in overlaps:
        times = np.bincount(rng.integers(n, size=n), minlength=n)
        if spec.limited:  # Limits count rows, so copies stay rows. Only those that were drawn get a label.
            drawn = np.arange(n).repeat(times)
            new = fit(sample[drawn], spec, stands_for[drawn]).labels()
            overlap[:] = best_overlaps(own[drawn], new, stands_for[drawn], k)
        else:
            drawn = np.flatnonzero(times)
            new_k = min(k, np.count_nonzero(np.bincount(distinct[drawn])))
            found = fit(sample[drawn], replace(spec, n_clusters=new_k), (times * stands_for)[drawn])
            overlap[:] = best_overlaps(own, everyone.predict(found.centers), stands_for, k)
    return Stability(overlaps, n)


def _for_refits(spec: FitSpec, k: int, n_sampled: int, n_rows: int, rng: np.random.Generator) -> FitSpec:
    """Here and unwatched, from fresh starts, with size limits in proportion to the sample."""
    method = spec if isinstance(spec.init, str) else DEFAULT  # Given centres would only find themselves again.
    return FitSpec(
        k,
        init=method.init,
        n_init=method.n_init,
        max_iter=spec.max_iter,
        tol=spec.tol,
        random_state=rng,
        metric=spec.metric,
        size_min=spec.size_min and spec.size_min * n_sampled // n_rows,
        size_max=spec.size_max and -(-spec.size_max * n_sampled // n_rows),
        refine=method.refine,
        effort=spec.effort,
        n_threads=spec.n_threads,
    )


def best_overlaps(own: np.ndarray, new: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """For each cluster in `own`, the largest share of rows in common (intersection over union) with one in `new`."""
    pairs, pair_of_row = np.unique(own * k + new, return_inverse=True)
    shared = np.bincount(pair_of_row, weights)
    either = np.bincount(own, weights)[pairs // k] + np.bincount(new, weights)[pairs % k] - shared
    best = np.zeros(k)
    np.maximum.at(best, pairs // k, shared / either)
    return best
