"""Fit a range of k, choose one, and finish any of the fits on all the rows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from numbers import Integral

import numpy as np

from kentroid.algorithms.coreset import coreset_for
from kentroid.algorithms.solver import Plan, solve
from kentroid.algorithms.spec import FitSpec
from kentroid.algorithms.starts import Solution, fit_k, one_start
from kentroid.kernels.randomness import Stream, next_seed, stream_from
from kentroid.rows.protocol import Assignment, MemoryRows
from kentroid.selection.elbow import elbow
from kentroid.selection.explanation import explain
from kentroid.selection.merge_path import make_falling
from kentroid.selection.scores import Scores
from kentroid.selection.search import Progress, Search
from kentroid.selection.signal import signal_of
from kentroid.selection.verdict import Verdict

EXACT_ROWS = 2000  # Up to here, finishing every fit costs little.
TYPICAL_K = 20  # Halfway through the first range that is searched.
_CORESET_K = 64
_NUMBERING = Plan(max_iter=0, number=True)


class Sweep:
    """The fits for each k in `ks`, and the choice among them. `choose_k` describes the attributes.

    `progress` is told how many fits are done, and of how many. Any k above the number of rows is left out.
    """

    def __init__(
        self, data: Assignment, asked: Iterable[int] | None, spec: FitSpec, stream: Stream, progress: Progress | None
    ) -> None:
        rows = data.rows
        ks = None if asked is None else _checked(asked, rows.n_rows)
        self.data, self.spec, self._seed = data, spec, next_seed(stream)
        self._coreset = coreset_for(data, ks[-1] if ks else _CORESET_K, stream)
        self._coreset_data = data if self._coreset is rows else self._coreset.assignment()
        # Settings that ask for a particular method get a fit of their own for each k.
        self._as_asked = not (spec.seeded and spec.refined) or spec.n_starts() > 1
        self.estimated = self._coreset is not rows or not (self._as_asked or rows.n_rows <= EXACT_ROWS)

        search = Search(self._coreset, self._coreset_data, stream, progress)
        ks, verdict = _search(search, self._coreset, ks, stream)
        self.verdict = verdict
        self.ks, self.clustered = np.array(ks), verdict.groups > 1
        nearest = min(ks, key=lambda k: (abs(k - verdict.groups), -k))
        self._fits = {k: search.fits[k] for k in ks}
        self._finished: dict[int, Solution] = {}
        self._improve(nearest if self.clustered else elbow(ks, self._curve()))

        self.sse = self._curve()
        self.elbow = elbow(ks, self.sse)
        self.k = nearest if self.clustered else self.elbow
        self.bends = np.array([verdict.bends.get(k, np.nan) for k in ks])
        self.runner_up = max((k for k in ks if k != self.k), key=lambda k: verdict.bends.get(k, 0), default=None)
        self.explanation = explain(verdict, self.k, ks, rows.n_rows)

    @cached_property
    def scores(self) -> Scores:
        return Scores(self._coreset, self.data.rows.n_rows, self._fits, self.sse, self._seed)

    def solution(self, k: int) -> Solution:
        """The fit of all rows for `k`."""
        if k not in self._fits:
            raise ValueError(f"k={k} was not among those tried, which run from {self.ks[0]} to {self.ks[-1]}.")
        if k not in self._finished:
            self._finished[k] = self._finish(int(k))
        return self._finished[k]

    def stream_for(self, k: int) -> Stream:
        """Its own for each k, so that no fit depends on which were asked for before it."""
        return stream_from(self._seed + int(k))

    def _improve(self, chosen: int) -> None:
        """Put the fits that users will get in place of the search's, where `sse` promises theirs."""
        data, unwatched = self._coreset_data, replace(self.spec, callback=None, record=False)
        if self._as_asked or (data.rows.n_features == 1 and not self.estimated):
            self._fits = {k: fit_k(data, k, unwatched, self.stream_for(k)).clustering for k in self._fits}
        elif not self.estimated:
            stream = self.stream_for(0)
            finish = Plan(int(self.spec.max_iter), finish=True, momentum=True, tol=float(self.spec.tol))
            for k, quick in self._fits.items():
                if not quick.converged:
                    self._fits[k] = solve(data, k, quick.centers, finish, stream)
            centers = self._fits[chosen].centers
            refined = one_start(data, self._coreset, chosen, centers, unwatched, stream, numbered=False)
            self._fits[chosen] = refined.clustering
            make_falling(data, self._fits, finish, stream)

    def _finish(self, k: int) -> Solution:
        data, spec, start, stream = self.data, self.spec, self._fits[k], self.stream_for(k)
        # Whoever watches a fit wants to see it from its seeds on.
        if spec.record or spec.callback or (self.estimated and data.rows.n_features == 1):
            return fit_k(data, k, spec, stream)
        if self.estimated:
            coreset = None if self._as_asked else self._coreset
            return one_start(data, coreset, k, start.centers, spec, stream, numbered=True)
        numbered = solve(data, k, start.centers, _NUMBERING, stream)
        return Solution(data, numbered._replace(n_iter=start.n_iter, converged=start.converged), [])

    def _curve(self) -> np.ndarray:
        # A sample's weight is only about the data's.
        scale = self.data.rows.total_weight() / self._coreset.total_weight()
        return scale * np.array([fit.sse for fit in self._fits.values()])


def _search(search: Search, rows: MemoryRows, asked: list[int] | None, stream: Stream) -> tuple[list[int], Verdict]:
    """The k to report, which `search` has all fitted, and the verdict: that of the signal, if only it shows groups."""
    ks = search.widely() if asked is None else search.among(asked)
    verdict = search.verdict
    if (
        verdict.groups > 1
        or verdict.reason == "points"
        or (signal := signal_of(rows, TYPICAL_K, next_seed(stream))) is None
    ):
        return ks, verdict
    projected = Search(signal, signal.assignment(), stream, None)
    its_ks = projected.widely() if asked is None else projected.among(asked)
    if projected.verdict.groups == 1:
        return ks, verdict
    if not search.fits.keys() >= set(its_ks):
        search.among(its_ks)
    return its_ks, replace(projected.verdict, projected=True)


def _checked(ks: Iterable[int], n_rows: int) -> list[int]:
    listed = list(ks) if isinstance(ks, Iterable) else []
    if not listed or not all(isinstance(k, Integral) and k >= 1 for k in listed):
        raise ValueError(f"ks must hold whole numbers of at least 1, such as range(1, 21), got {ks!r}.")
    if min(listed) > n_rows:
        raise ValueError(f"Cannot make {min(listed)} clusters from {n_rows} rows.")
    return sorted({int(k) for k in listed if k <= n_rows})
