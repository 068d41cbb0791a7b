"""Fitting a table's features: around their gaps, and without the outliers that would each take a cluster."""

from dataclasses import dataclass, field, replace

import numpy as np

from kentroid.data.scratch import count_labels, find_rows
from kentroid.gaps.donors import Donors
from kentroid.gaps.holders import ArrayGaps
from kentroid.gaps.k_pod import find_donors, settle
from kentroid.messages import option
from kentroid.tables.features.oddities import lone_limit
from kentroid.tables.features.planning import Plan
from kentroid.tables.features.recipe import Prepared, Recipe
from kentroid.tables.names import counted, listing
from kentroid.tables.result import Decision
from kentroid.workflow.delivery import Delivery
from kentroid.workflow.engine import Engine, Outcome, Progress
from kentroid.workflow.labelling import Nearest, prepare


@dataclass(frozen=True)
class DonorFilled:
    """Gives chosen rows with donors' values in their gaps, whatever the gaps hold by then."""

    gaps: ArrayGaps
    donors: Donors
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.donors.filled(self.gaps.as_given(rows))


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
    groups: np.ndarray | None = None  # Each cluster's group, or -1, where a group takes several clusters.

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
    donor_filled = None
    if gaps:
        donor_filled = DonorFilled(gaps, find_donors(gaps, engine.spec(k)), len(prepared.rows))
        gaps.filled(donor_filled.donors.filled)
    prepared = replace(prepared, scaled=engine.as_seen(prepared.scaled, plan.table.scratch))
    outcome = engine.cluster(prepared.scaled, k, progress, weights=weights)
    delivery = Delivery(outcome, prepared.scaled, weights, _categories(plan, recipe), engine) if k is None else None
    outcome = delivery.outcome if delivery else outcome
    own = Nearest(outcome.labels, outcome.squared_distances)
    found = TableFit(prepared, outcome.clustering.centers, own, outcome.clustering.converged, outcome, aside)
    # The gaps still hold donors' values, as when k was chosen.
    groups = delivery.conclude(found.centers, own.labels) if delivery else None
    found = replace(found, donor_filled=donor_filled, groups=groups)
    if not gaps:
        return found
    progress("Settling the rows with gaps")
    final = settle(outcome.clustering, gaps, weights, renumber=groups is None)  # The verdict names clusters.
    own = Nearest(*engine.label(prepared.scaled, final.centers))
    return replace(found, centers=final.centers, nearest=own, converged=final.converged)


def _categories(plan: Plan, recipe: Recipe) -> list[slice]:
    """The scaled features of each category and flag."""
    parts = zip(recipe.flat_steps, plan.features, recipe.feature_slices, strict=False)
    return [
        own for step, column, own in parts if step.kind != "vector" and (step.levels or column.summary.n_distinct == 2)
    ]


def _loners(found: TableFit) -> list[int]:
    """The rows that won a cluster to themselves."""
    labels, rows = found.nearest.labels, found.prepared.rows
    lone = count_labels(labels, len(found.centers)) <= lone_limit(len(rows))
    own = rows[find_rows(labels, lone.take)].tolist() if lone.any() else []
    return own if len(own) <= max(1, len(rows) // 50) else []
