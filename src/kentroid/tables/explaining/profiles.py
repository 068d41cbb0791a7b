"""Each cluster's means and shares. They are of measured values only, and weighted if the rows are."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kentroid.data.scratch import blocks, sample_rows
from kentroid.tables.features.columns import Column
from kentroid.tables.features.oddities import spread
from kentroid.tables.features.places import around
from kentroid.tables.features.planning import Plan
from kentroid.tables.features.recipe import Recipe
from kentroid.tables.names import listing
from kentroid.tables.result import CategoryShares, Decision, Outcome

_THIN = 0.25
_NOES = {"no", "n", "false", "f", "0"}


@dataclass(frozen=True)
class Members:
    """Which cluster each row of the table counts in, and for how much."""

    labels: np.ndarray  # -1 for none.
    weights: np.ndarray | None
    k: int

    def totals(self) -> np.ndarray:
        sums = np.zeros(self.k + 1)
        for rows in blocks(len(self.labels)):
            sums += np.bincount(self.labels[rows] + 1, self.weights_of(rows), self.k + 1)
        return sums[1:]

    def weights_of(self, rows: slice) -> np.ndarray:
        return np.ones(rows.stop - rows.start) if self.weights is None else self.weights[rows]

    def means(self, values_of: Callable[[slice], np.ndarray], width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of each cluster and of all, with NaN where nothing was measured; and the weight that was measured in each."""
        sums, totals = np.zeros((2, width, self.k + 1))
        for rows in blocks(len(self.labels), width):
            labels, weights = self.labels[rows] + 1, self.weights_of(rows)
            for feature, values in enumerate(values_of(rows).reshape(len(labels), width).T):
                bins = labels * np.isfinite(values)  # Gaps join the unlabelled rows in bin 0, which is dropped.
                with np.errstate(invalid="ignore"):
                    sums[feature] += np.bincount(bins, values * weights, self.k + 1)
                totals[feature] += np.bincount(bins, weights, self.k + 1)
        with np.errstate(invalid="ignore"):
            return (sums / totals)[:, 1:].T, sums[:, 1:].sum(axis=1) / totals[:, 1:].sum(axis=1), totals[0, 1:]


@dataclass(frozen=True)
class Profiles:
    centers: np.ndarray  # (k, d) in the file's units.
    means: np.ndarray
    contrasts: np.ndarray
    is_share: np.ndarray
    sample: np.ndarray  # Some rows, in the file's units.
    notes: list[Decision]


def find_profiles(
    plan: Plan, recipe: Recipe, scaled: np.ndarray, scaled_centers: np.ndarray, fitted: Members
) -> Profiles:
    totals, thin = fitted.totals(), []
    middle = np.average(scaled_centers, axis=0, weights=totals)
    centers, means = recipe.to_units(scaled_centers), recipe.to_units(middle)
    is_share = np.zeros(len(means), bool)
    for step, column, own in zip(recipe.flat_steps, plan.features, recipe.feature_slices, strict=False):
        is_share[own] = step.kind == "category" or column.is_flag
        has_gaps = step.kind != "vector" and column.summary.count < len(column.values)
        if has_gaps or step.log_shift is not None or recipe.by_rows:  # A reader would check the plain mean.
            plain = replace(step, log_shift=None)
            of_clusters, of_all, measured = fitted.means(lambda rows: plain.encode(column, rows), len(step.fill))  # noqa: B023
            centers[:, own] = np.where(np.isnan(of_clusters), centers[:, own], of_clusters)
            means[own] = np.where(np.isnan(of_all), means[own], of_all)
            thin += [f"{step.name} in cluster {cluster}" for cluster in np.flatnonzero(measured < _THIN * totals)]
    # Undoing the scale leaves dust where a mean is exactly 0.
    centers[np.abs(centers) < 1e-13 * np.abs(centers).max(axis=0)] = 0
    scaled_sample = np.asarray(scaled[sample_rows(len(scaled), 200_000 // scaled.shape[1] + 300)], np.float64)
    sample, differences = recipe.to_units(scaled_sample), centers - means
    if recipe.place_scale:
        sample[:, -1], differences[:, -1] = around(sample[:, -1], means[-1]), around(differences[:, -1], 0)
    contrasts = differences / _spreads(sample)
    # On a log scale a low cluster stands out as a high one does. But the words must agree with the printed means.
    seen = range(len(means)) if recipe.by_rows else list(recipe.logged)
    as_seen = (scaled_centers - middle)[:, seen] / _spreads(scaled_sample[:, seen])
    contrasts[:, seen] = np.where(recipe.by_rows | (as_seen * differences[:, seen] > 0), as_seen, contrasts[:, seen])
    text = f"Some means rest on under a quarter of their cluster's rows, since the others have gaps: {listing(thin, 6)}"
    return Profiles(centers, means, contrasts, is_share, sample, [Decision(text, warning=True)] * bool(thin))


def _spreads(sample: np.ndarray) -> np.ndarray:
    return np.array([spread(values) or 1.0 for values in sample.T])


def category_shares(column: Column, members: Members) -> CategoryShares:
    codes = np.arange(len(column.levels)) if column.kind == "category" else column.summary.levels
    levels = [*(column.levels or map(column.level_of, codes)), "(missing)"]
    counts = np.zeros((members.k + 1) * len(levels))
    for rows in blocks(len(members.labels)):
        values = column.values[rows]
        places = np.searchsorted(codes, values)
        places[codes[np.minimum(places, len(codes) - 1)] != values] = len(codes)
        counts += np.bincount((members.labels[rows] + 1) * len(levels) + places, members.weights_of(rows), len(counts))
    table = counts.reshape(members.k + 1, -1)[1:].astype(int if members.weights is None else float)
    order = [place for place in np.argsort(-table.sum(axis=0), kind="stable") if table[:, place].any()]
    return CategoryShares(column.name, [levels[place] for place in order], table[:, order])


def find_outcomes(column: Column, members: Members) -> list[Outcome]:
    """A number's mean, or each level's share. Of a yes and a no, only the yes."""
    if column.kind == "number":
        means, overall, _ = members.means(lambda rows: column.values[rows], 1)
        return [Outcome(column.name, means[:, 0], float(overall[0]), column.is_flag)]
    places = np.arange(len(column.levels))

    def ones(rows: slice) -> np.ndarray:
        return np.where(np.isnan(column.values[rows, None]), np.nan, column.values[rows, None] == places)

    means, overall, _ = members.means(ones, len(places))
    shown = [place for place in places if len(places) != 2 or column.levels[place].lower() not in _NOES]
    return [Outcome(f"{column.name}={column.levels[at]}", means[:, at], float(overall[at]), True) for at in shown]
