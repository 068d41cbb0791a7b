"""Making the verdict on k one about the clusters that a table gets.

A sweep counts groups, and may have seen them only in a fit with more clusters. With just one centre for each group,
k-means can rather halve a large group than set a small one apart.
"""

from dataclasses import replace

import numpy as np

from kentroid.data.opening import open_rows
from kentroid.data.scratch import count_labels
from kentroid.fitting import finish
from kentroid.fitting import sweep as run_sweep
from kentroid.kernels.randomness import stream_from
from kentroid.selection.elbow import elbow
from kentroid.selection.explanation import explain
from kentroid.selection.groups import Groups, majority_groups
from kentroid.selection.sampling import sample_by_cluster
from kentroid.selection.search import LEAST_RANGE
from kentroid.selection.sweep import Sweep
from kentroid.selection.verdict import STRIDE, clear_depth
from kentroid.tables.names import listing
from kentroid.workflow.engine import Engine, Outcome

_SAMPLE_ROWS = 20_000
_CHEAP_CELLS = 500_000  # Up to here, another fit or sweep is not felt beside reading the table.
_OTHER_SEEDS = 2
_ANY_DEPTH = -1e300
_LEAST_DEPTH = 2.0  # Standard errors, on every border between groups that are called clear.


class Delivery:
    """From the outcome of a sweep to a fit in which no cluster straddles two groups."""

    def __init__(
        self, first: Outcome, scaled: np.ndarray, weights: np.ndarray | None, categories: list[slice], engine: Engine
    ) -> None:
        assert first.sweep
        self._sweep: Sweep = first.sweep
        self._scaled, self._weights, self._categories = scaled, weights, categories
        self._engine = engine.for_other_rows()
        self._is_cheap = scaled.size <= _CHEAP_CELLS and not engine.record
        self._rivals = self._choices_of_other_seeds() if self._is_cheap else []
        self._row_groups: np.ndarray | None = None
        verdict = self._sweep.verdict
        is_free = not first.clustering.spec.limited and verdict.groups <= self._sweep.ks[-1]
        if self._sweep.clustered and is_free and verdict.reason != "points" and not verdict.projected:
            self.outcome = self._keeping_groups_apart(first)
        else:
            self.outcome = self._best_fit(len(first.clustering.centers), first)

    def _choices_of_other_seeds(self) -> list[int]:
        engine = self._engine
        ks = None if engine.max_k is None else range(1, engine.max_k + 1)
        specs = (replace(engine, seed=engine.seed + 1 + n, scheduler=None).spec(None) for n in range(_OTHER_SEEDS))
        sweeps = (run_sweep(self._scaled, spec, self._weights, ks) for spec in specs)
        return sorted({other.verdict.groups for other in sweeps} - {self._sweep.verdict.groups})

    def _best_fit(self, k: int, first: Outcome) -> Outcome:
        """That of a run with this k given, unless the sweep's own is better, or is too dear to make again."""
        is_first = k == len(first.clustering.centers)
        if is_first and not self._is_cheap:
            return first
        given = self._engine.cluster(self._scaled, k, weights=self._weights)
        return first if is_first and first.clustering.sse < given.clustering.sse else replace(given, sweep=self._sweep)

    def _keeping_groups_apart(self, first: Outcome) -> Outcome:
        sweep, verdict = self._sweep, self._sweep.verdict
        finest = self._finest(first)
        self._take_sample(finest)
        # Where the sweep found a cluster for each group, its bend may have been part of the evidence.
        depth = _ANY_DEPTH if verdict.shown_at == verdict.groups else clear_depth(verdict.shown_at)
        self._row_groups = self._valleys(finest.clustering.centers).of_clusters(depth)[finest.labels[self._rows]]
        n_groups = min(int(self._row_groups.max()) + 1, int(sweep.ks[-1]))
        if n_groups <= 1:  # The curve was drawn far out for groups that were only steps.
            sweep.elbow = elbow(sweep.ks[:LEAST_RANGE].tolist(), sweep.sse[:LEAST_RANGE])
            return self._best_fit(sweep.elbow, first)
        k, most = n_groups, min(max(LEAST_RANGE, 2 * n_groups), sweep.ks[-1])  # More would help no reader.
        while k <= min(most, verdict.shown_at):
            if self._majorities((outcome := self._best_fit(k, first)).labels, k)[1]:
                return outcome
            k = max(k + 1, int(k * STRIDE))
        return finest if verdict.shown_at <= most else self._best_fit(n_groups, first)

    def _finest(self, first: Outcome) -> Outcome:
        """The fit in which the sweep saw the groups."""
        k = self._sweep.verdict.shown_at
        if k == len(first.clustering.centers):
            return first
        if k not in self._sweep.ks:
            return replace(self._engine.cluster(self._scaled, k, weights=self._weights), sweep=self._sweep)
        found = finish(self._sweep, k)
        return Outcome(found, *self._engine.label(self._scaled, found.centers), self._sweep)

    def _take_sample(self, finest: Outcome) -> None:
        """It keeps the small clusters, and each of its rows stands for several of a large one."""
        k, labels = len(finest.clustering.centers), finest.labels
        self._rows = sample_by_cluster(labels, _SAMPLE_ROWS, np.random.default_rng(0))
        own = labels[self._rows]
        self._row_weights = count_labels(labels, k)[own] / np.bincount(own, minlength=k)[own]
        if self._weights is not None:
            self._row_weights *= self._weights[self._rows]

    def _valleys(self, centers: np.ndarray) -> Groups:
        rows = open_rows(self._scaled[self._rows], self._row_weights, metric=self._engine.metric).in_memory()
        assert rows
        return Groups(rows, centers, self._categories, stream_from(self._engine.seed))

    def _majorities(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, bool]:
        assert self._row_groups is not None
        return majority_groups(labels[self._rows], self._row_groups, self._row_weights, k)

    def conclude(self, centers: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
        """Restate the sweep's verdict for the final clusters. Returns each one's group, if a group has several."""
        groups = None if self._row_groups is None else self._restate(centers, labels)
        if self._rivals:
            others = listing("no groups" if count == 1 else f"{count} groups" for count in self._rivals)
            self._sweep.explanation += f" This is a close call: another seed finds {others}."
        return groups

    def _restate(self, centers: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
        sweep, before, k = self._sweep, self._sweep.verdict, len(centers)
        assert self._row_groups is not None
        n_groups = max(int(self._row_groups.max()) + 1, 1)
        majorities, are_apart = self._majorities(labels, k)
        groups, valleys = _numbered_by_first_cluster(majorities), self._valleys(centers)
        n_clear = min(int(valleys.of_clusters(clear_depth(k)).max()) + 1, n_groups)
        if not (are_apart and valleys.are_parted(groups, _LEAST_DEPTH)):
            n_clear = min(n_clear, n_groups - 1)
        counts = {pieces: count for pieces, count in before.counts.items() if count <= n_groups} | {k: max(n_clear, 1)}
        reason = before.reason if n_groups == before.groups else "valleys"
        sweep.verdict = replace(before, groups=n_groups, shown_at=k, counts=counts, reason=reason)
        sweep.k, sweep.clustered = k, n_groups > 1
        sweep.runner_up = before.groups if sweep.runner_up == k else sweep.runner_up
        if n_groups == 1:
            sweep.explanation = explain(sweep.verdict, k, sweep.ks.tolist(), len(labels))
            sweep.explanation += " The steps between a category's levels are no valleys." * bool(self._categories)
            return None
        if not are_apart:
            sweep.verdict = replace(sweep.verdict, shown_at=before.shown_at, reason="valleys")
            sweep.explanation = (
                f"These {k} clusters are segments and no natural groups. Valleys part {n_groups} groups, but k-means "
                f"follows them only with {before.shown_at} clusters."
            )
            return None
        if reason == "valleys" and n_clear < n_groups:
            sweep.explanation = f"There are {n_groups} groups, but not all valleys between these clusters are clear."
        else:
            sweep.explanation = explain(
                replace(sweep.verdict, shown_at=n_groups), n_groups, sweep.ks.tolist(), len(labels)
            )
        if k == n_groups:
            return None
        slices = (np.flatnonzero(groups == group) for group in range(groups.max() + 1))
        sliced = [f"clusters {listing(own)} are slices of group {groups[own[0]]}" for own in slices if len(own) > 1]
        sliced += [f"cluster {stray} is in none" for stray in np.flatnonzero(groups < 0)]
        sweep.explanation += f" It takes {k} clusters to keep them apart: {'; '.join(sliced)}."
        return groups


def _numbered_by_first_cluster(groups: np.ndarray) -> np.ndarray:
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups[groups >= 0].tolist()))}
    return np.array([numbers.get(group, -1) for group in groups.tolist()])
