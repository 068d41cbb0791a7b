"""Fit a range of k, choose one, and finish any of the fits on all the rows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from numbers import Integral

import numpy as np

from kentroid.algorithms.coreset import coreset_for
from kentroid.algorithms.descent import descend, final_steps
from kentroid.algorithms.fit import Settings, check_fittable, fit, refined_run, run
from kentroid.algorithms.limits import Limits, fit_within
from kentroid.algorithms.lloyd import Clustering
from kentroid.algorithms.numbering import numbered
from kentroid.algorithms.seeding import next_seed
from kentroid.rows.protocol import Rows
from kentroid.selection.elbow import elbow
from kentroid.selection.explanation import explain
from kentroid.selection.merge_path import Fits, make_falling
from kentroid.selection.scores import Scores
from kentroid.selection.search import Progress, Search

DEFAULTS = Settings()
EXACT_ROWS = 2000  # Up to here, finishing every fit costs little.
_USUAL_K = 64
_QUICK_ITERATIONS = 8


class Sweep:
    """The fits for each k in `ks`, and the choice among them. `choose_k` describes the attributes."""

    def __init__(
        self, data: Rows, ks: list[int] | None, rng: np.random.Generator, settings: Settings, progress: Progress | None
    ) -> None:
        self._data, self._settings, self._seed = data, settings, next_seed(rng)
        self._coreset = coreset = coreset_for(data, ks[-1] if ks else _USUAL_K, rng)
        # Settings that ask for a particular method get a fit of their own for each k.
        seeded = isinstance(settings.init, str) and settings.init == "k-means++"
        self._as_asked = not seeded or not settings.refine or settings.n_init > 1
        self.estimated = coreset is not data or not (self._as_asked or data.n_rows <= EXACT_ROWS)

        search = Search(coreset, self._settle, rng, progress)
        ks = search.widely() if ks is None else search.among(ks)
        verdict = self.verdict = search.verdict
        self.ks, self.clustered = np.array(ks), verdict.groups > 1
        nearest = min(ks, key=lambda k: (abs(k - verdict.groups), -k))
        self._fits = {k: search.fits[k] for k in ks}
        self._finished: Fits = {}
        self._improve(nearest if self.clustered else elbow(ks, self._curve()))

        self.sse = self._curve()
        self.elbow = elbow(ks, self.sse)
        self.k = nearest if self.clustered else self.elbow
        self.bends = np.array([verdict.bends.get(k, np.nan) for k in ks])
        self.runner_up = max((k for k in ks if k != self.k), key=lambda k: verdict.bends.get(k, 0), default=None)
        self.explanation = explain(verdict, self.k, ks, data.n_rows)

    @cached_property
    def scores(self) -> Scores:
        return Scores(self._coreset, self._data.n_rows, self._fits, self.sse, self._seed)

    def clustering(self, k: int | None = None) -> Clustering:
        """The fit of all rows for `k`, by default the chosen one. The data is left assigned to it."""
        k = self.k if k is None else k
        if k not in self._fits:
            raise ValueError(f"k={k} was not among those tried, which run from {self.ks[0]} to {self.ks[-1]}.")
        if k in self._finished:
            self._data.assign(self._finished[k].centers)
        else:
            self._finished[k] = numbered(self._data, self._finish(int(k)))
        return self._finished[k]

    def within(self, limits: Limits, k: int | None = None) -> tuple[Rows, Clustering]:
        """Like `clustering`, with the shard that holds its labels. Limits move the chosen k to the nearest possible."""
        if not any(limits):
            return self._data, self.clustering(k)
        k = limits.nearest_k(self._data, self.k) if k is None else k
        return fit_within(self._data, k, limits, self._settings, self._rng(k))

    def _settle(self, centers: np.ndarray) -> Clustering:
        rough = descend(self._coreset, centers, _QUICK_ITERATIONS)
        if self.estimated or self._as_asked:
            return rough
        steps = zip(range(self._settings.max_iter), final_steps(self._coreset, rough, self._settings.tol), strict=False)
        return [rough, *(step for _, step in steps)][-1]

    def _improve(self, chosen: int) -> None:
        """Put the fits that users will get in place of the search's, where `sse` promises theirs."""
        quiet = replace(self._settings, callback=None, record=False)
        if self._as_asked or (self._data.n_features == 1 and not self.estimated):
            self._fits = {k: fit(self._coreset, k, quiet, self._rng(k)) for k in self._fits}
        elif not self.estimated:
            self._fits[chosen] = refined_run(self._data, self._data, self._fits[chosen].centers, quiet, self._rng(0))
            make_falling(self._coreset, self._fits, self._settle)

    def _finish(self, k: int) -> Clustering:
        data, settings, start = self._data, self._settings, self._fits[k]
        # Whoever watches a fit wants to see it from its seeds on.
        if settings.record or settings.callback or (self.estimated and data.n_features == 1):
            return fit(data, k, settings, self._rng(k))
        if not self.estimated:
            data.assign(start.centers)
            return start
        if self._as_asked:
            return run(data, start.centers, settings)
        return refined_run(data, self._coreset, start.centers, settings, self._rng(k))

    def _curve(self) -> np.ndarray:
        # A sample's weight is only about the data's.
        scale = 1 if self._coreset is self._data else self._data.total_weight() / self._coreset.total_weight()
        return scale * np.array([fit.sse for fit in self._fits.values()])

    def _rng(self, k: int) -> np.random.Generator:
        """Its own for each k, so that no fit depends on which were asked for before it."""
        return np.random.default_rng([self._seed, k])


def sweep(
    data: Rows,
    ks: Iterable[int] | None = None,
    *,
    rng: np.random.Generator,
    settings: Settings = DEFAULTS,
    progress: Progress | None = None,
) -> Sweep:
    """`progress` is told how many fits are done, and of how many. Any k above the number of rows is left out."""
    check_fittable(data, 1)
    return Sweep(data, None if ks is None else _checked(ks, data.n_rows), rng, settings, progress)


def _checked(ks: Iterable[int], n_rows: int) -> list[int]:
    listed = list(ks) if isinstance(ks, Iterable) else []
    if not listed or not all(isinstance(k, Integral) and k >= 1 for k in listed):
        raise ValueError(f"ks must hold whole numbers of at least 1, such as range(1, 21), got {ks!r}.")
    if min(listed) > n_rows:
        raise ValueError(f"Cannot make {min(listed)} clusters from {n_rows} rows.")
    return sorted({int(k) for k in listed if k <= n_rows})
