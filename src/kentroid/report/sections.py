"""What the page says about each cluster. Every list has a limit, so the page stays small whatever the table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kentroid.report.charts import fit_in
from kentroid.tables.result import CategoryShares, TableResult

MOST_DETAILED = 24
_PROFILE_FEATURES = 10
_LEVELS = 6
_ROW_COLUMNS = 30


def detailed_clusters(result: TableResult) -> list[int]:
    """The clusters that get a profile, shares and typical rows: the largest, in numerical order."""
    return sorted(np.argsort(-result.sizes, kind="stable")[:MOST_DETAILED].tolist())


def explained_share(result: TableResult) -> float:
    """The share of the variance that lies between the clusters and not within them."""
    sizes = np.bincount(result.fitted_labels, minlength=result.k)
    centers = result.scaled_centers.astype(np.float64)
    between = float(sizes @ np.square(centers - sizes @ centers / sizes.sum()).sum(axis=1))
    return between / (between + result.sse) if between else 0.0


def profiles(result: TableResult, clusters: list[int]) -> dict[str, Any]:
    """For each cluster, the features to show: all in the file's order, or the ones where it differs most."""
    strength = np.abs(result.contrasts)
    complete = len(result.features) <= _PROFILE_FEATURES
    order = np.argsort(np.zeros_like(strength) if complete else -strength, axis=1, kind="stable")
    return {
        "complete": complete,
        "reach": float(np.clip(strength[clusters].max(), 1, 3)),  # One extreme cluster must not flatten the rest.
        "features": {j: order[j, :_PROFILE_FEATURES].tolist() for j in clusters},
    }


def category_bars(result: TableResult, clusters: list[int]) -> list[dict[str, Any]]:
    """The categories that differ most between clusters, each as shares of its commonest levels."""
    bars = []
    for category in sorted(result.categories, key=_association, reverse=True)[:8]:
        counts, levels = category.counts, category.levels
        if len(levels) > _LEVELS + 1:
            counts = np.c_[counts[:, :_LEVELS], counts[:, _LEVELS:].sum(axis=1)]
            levels = [*levels[:_LEVELS], f"{len(levels) - _LEVELS} others"]
        counts = np.vstack([counts[clusters], counts.sum(axis=0)])
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        bars.append({"name": category.name, "levels": levels, "shares": shares.tolist()})
    return bars


def typical_rows(result: TableResult, clusters: list[int]) -> dict[str, Any]:
    """The three rows nearest each centre. A filled gap pulls a row inward, so complete rows come first."""
    rows: list[int] = []
    for j in clusters:
        members = np.flatnonzero(result.labels == j)
        complete = members[~result.filled[members]]
        members = complete if len(complete) else members
        rows += members[_smallest(result.distances[members], 3)].tolist()
    return _row_table(result, rows)


def unusual_rows(result: TableResult) -> dict[str, Any]:
    """The rows farthest from their centres."""
    away = np.flatnonzero(result.distances > 0)
    return _row_table(result, away[_smallest(-result.distances[away], min(10, 1 + len(away) // 5))].tolist())


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    few = np.arange(len(values)) if len(values) <= count else np.argpartition(values, count)[:count]
    return few[np.lexsort((few, values[few]))]


def _row_table(result: TableResult, rows: Sequence[int]) -> dict[str, Any]:
    """Features come first, since on a narrow screen they are what explains the row."""
    features = set() if result.embedding else set(result.features)
    places = sorted(range(len(result.columns)), key=lambda i: result.columns[i] not in features)[:_ROW_COLUMNS]
    cells = fit_in([[row[i] for i in places] for row in result.cells(rows)], 400_000) if rows else []
    return {
        "columns": [result.columns[i] for i in places],
        "rows": list(zip(rows, cells, strict=True)),
        "more_columns": len(result.columns) - len(places),
    }


def _association(category: CategoryShares) -> float:
    """The share of rows that would have to change level for all clusters to look alike."""
    counts = category.counts
    total = max(counts.sum(), 1)
    return float(np.abs(counts - np.outer(counts.sum(axis=1), counts.sum(axis=0) / total)).sum() / (2 * total))
