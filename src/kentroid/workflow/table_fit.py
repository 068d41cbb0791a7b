"""Fitting a table's features: around their gaps, and without the outliers that would each take a cluster."""

from dataclasses import dataclass, field, replace

import numpy as np

from kentroid.messages import option
from kentroid.tables.features.oddities import lone_limit
from kentroid.tables.features.planning import Plan
from kentroid.tables.features.recipe import Prepared, Recipe
from kentroid.tables.names import counted, listing
from kentroid.tables.result import Decision
from kentroid.tables.scratch import count_labels, find_rows
from kentroid.workflow.engine import Engine, Outcome, Progress
from kentroid.workflow.gaps import DonorFilled
from kentroid.workflow.labelling import Nearest, nearest, prepare


@dataclass(frozen=True)
class TableFit:
    prepared: Prepared
    centers: np.ndarray
    nearest: Nearest
    converged: bool
    outcome: Outcome  # Of the fit that chose k and found the clusters. With gaps, the centres have moved since.
    aside: list[int]  # Rows that were kept out.
    notes: list[Decision] = field(default_factory=list)
    donor_filled: DonorFilled | None = None

    def renumbered(self, order: np.ndarray) -> "TableFit":
        """The new cluster j is the old `order[j]`."""
        if np.array_equal(order, np.arange(len(order))):
            return self
        self.nearest.labels[:] = order.argsort()[self.nearest.labels]
        return replace(self, centers=self.centers[order])


def fit_table(
    plan: Plan, recipe: Recipe, aside: list[int], k: int | None, engine: Engine, keep_outliers: bool, progress: Progress
) -> TableFit:
    found = _fit(plan, recipe, aside, k, engine, progress)
    if k and aside and not count_labels(found.nearest.labels, k).all():  # The clusters need those rows.
        return _fit(plan, recipe, [], k, engine.for_other_rows(), progress)
    for _ in range(0 if k or keep_outliers else 2):
        if not (loners := _loners(found)):
            break
        text = f"Chose k without outliers that each won a cluster, in row {listing(row + 1 for row in loners)}"
        notes = [*found.notes, Decision(text, option("keep_outliers", True), warning=True)]
        found = replace(_fit(plan, recipe, found.aside + loners, k, engine.for_other_rows(), progress), notes=notes)
    return found


def _fit(plan: Plan, recipe: Recipe, aside: list[int], k: int | None, engine: Engine, progress: Progress) -> TableFit:
    prepared, gaps = prepare(plan.table, plan.features, recipe, aside)
    if k is not None and k > len(prepared.rows):
        if aside:
            return _fit(plan, recipe, [], k, engine, progress)
        usable = counted(len(prepared.rows), "usable row")
        raise ValueError(f"cannot make {k} clusters: {plan.table.name} has only {usable}")
    weights = plan.weights if plan.weights is None else plan.weights[prepared.rows]
    donor_filled = gaps.fill_from_donors(engine, k or 1) if gaps else None
    prepared = replace(prepared, scaled=engine.as_seen(prepared.scaled, plan.table.scratch))
    outcome = engine.cluster(prepared.scaled, k, progress, weights=weights)
    centers, converged = outcome.clustering.centers, outcome.clustering.converged
    if not gaps:
        return TableFit(
            prepared, centers, Nearest(outcome.labels, outcome.squared_distances), converged, outcome, aside
        )
    progress("Settling the rows with gaps")
    centers, settled = gaps.settle(centers, engine, weights)
    own = Nearest(*engine.label(prepared.scaled, centers))
    was_by_size = (
        isinstance(engine.init, str) and not engine.record and np.all(np.diff(outcome.clustering.weights) <= 0)
    )
    order = np.argsort(-np.bincount(own.labels, weights, len(centers)), kind="stable")
    if was_by_size and np.any(np.diff(order) < 0):
        centers = centers[order]
        own = nearest(prepared, gaps, centers, engine)
    return TableFit(prepared, centers, own, converged and settled, outcome, aside, donor_filled=donor_filled)


def _loners(found: TableFit) -> list[int]:
    """The rows that won a cluster to themselves."""
    labels, rows = found.nearest.labels, found.prepared.rows
    lone = count_labels(labels, len(found.centers)) <= lone_limit(len(rows))
    own = rows[find_rows(labels, lone.take)].tolist() if lone.any() else []
    return own if len(own) <= max(1, len(rows) // 50) else []
