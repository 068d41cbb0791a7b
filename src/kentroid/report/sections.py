"""What the page says about each cluster. Every list has a limit, so the page stays small whatever the table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kentroid.report.charts import cells_of
from kentroid.tables.result import CategoryShares, TableResult
from kentroid.tables.scratch import blocks, count_labels

_MOST_DETAILED = 50
_PROFILE_FEATURES = 10
_LEVELS = 9
_ROW_COLUMNS = 30


def detailed_clusters(result: TableResult) -> list[int]:
    """The clusters that get a profile, shares and typical rows: the largest, in numerical order."""
    return sorted(np.argsort(-result.sizes, kind="stable")[:_MOST_DETAILED].tolist())


def explained_share(result: TableResult) -> float:
    """The share of the variance that lies between the clusters and not within them."""
    sizes = count_labels(result.fitted_labels, result.k)
    centers = result.scaled_centers.astype(np.float64)
    between = float(sizes @ np.square(centers - sizes @ centers / sizes.sum()).sum(axis=1))
    return between / (between + result.sse) if between else 0.0


def profiles(result: TableResult, clusters: list[int]) -> dict[str, Any]:
    """For each cluster, the features to show: all in the file's order, or the ones where it differs most."""
    # Bars are measured in the file's units, like the means beside them. On a log scale the two could disagree.
    step = max(1, result.scaled.size // 1_000_000)
    spreads = result.to_units(np.asarray(result.scaled[::step], np.float64)).std(axis=0)
    contrasts = np.divide(result.centers - result.means, spreads, out=result.contrasts.astype(float), where=spreads > 0)
    strength = np.abs(contrasts)
    complete = len(result.features) <= _PROFILE_FEATURES
    order = np.argsort(np.zeros_like(strength) if complete else -strength, axis=1, kind="stable")
    return {
        "complete": complete,
        "contrasts": contrasts,
        "reach": float(np.clip(strength[clusters].max(), 1, 3)),  # One extreme cluster must not flatten the rest.
        "features": {j: order[j, :_PROFILE_FEATURES].tolist() for j in clusters},
    }


def category_bars(result: TableResult, clusters: list[int]) -> list[dict[str, Any]]:
    """The categories that differ most between clusters, each by the levels that weigh most in some cluster."""
    bars = []
    for category in sorted(result.categories, key=_association, reverse=True)[:8]:
        counts, levels = category.counts, category.levels
        if len(levels) > _LEVELS + 1:
            kept = np.sort(np.argsort(-category.shares[clusters].max(axis=0), kind="stable")[:_LEVELS])
            counts = np.c_[counts[:, kept], np.delete(counts, kept, axis=1).sum(axis=1)]
            levels = [*(levels[level] for level in kept), f"{len(levels) - _LEVELS} others"]
        counts = np.vstack([counts[clusters], counts.sum(axis=0)])
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        bars.append({"name": category.name, "levels": levels, "shares": shares.tolist()})
    return bars


def typical_rows(result: TableResult, clusters: list[int]) -> dict[str, Any]:
    """The three rows nearest each centre. A filled gap pulls a row inward, so complete rows come first."""
    rows: list[int] = []
    for j in clusters:
        complete = _lowest(result, lambda part, j=j: (result.labels[part] == j) & ~result.filled[part], 1, 3)
        rows += complete or _lowest(result, lambda part, j=j: result.labels[part] == j, 1, 3)
    text = [result.text_column] if result.text_column else []
    return _row_table(result, rows, list(dict.fromkeys(text + result.shown_columns)))


def unusual_rows(result: TableResult) -> dict[str, Any]:
    """The rows farthest from their centres: ten, or a fifth of a short table."""
    away = _lowest(result, lambda part: result.distances[part] > 0, -1, 50)
    return _row_table(result, away[: min(10, 1 + len(away) // 5)], result.shown_columns)


def _lowest(result: TableResult, wanted: Callable[..., np.ndarray], sign: int, count: int) -> list[int]:
    """Of the wanted rows, those with the lowest distance times `sign`."""
    best = np.empty(0, np.intp)
    for part in blocks(len(result.labels)):
        rows = np.concatenate([best, part.start + np.flatnonzero(wanted(part))])
        values = sign * result.distances[rows]
        few = np.arange(len(rows)) if len(rows) <= count else np.argpartition(values, count)[:count]
        best = rows[few[np.lexsort((rows[few], values[few]))]]
    return best.tolist()


def _row_table(result: TableResult, rows: list[int], names: list[str]) -> dict[str, Any]:
    shown = names[:_ROW_COLUMNS]
    return {
        "columns": shown,
        "rows": list(zip(rows, cells_of(result, rows, shown, 400_000), strict=True)),
        "more_columns": len(names) - len(shown),
    }


def _association(category: CategoryShares) -> float:
    """The share of rows that would have to change level for all clusters to look alike."""
    counts = category.counts
    total = max(counts.sum(), 1)
    return float(np.abs(counts - np.outer(counts.sum(axis=1), counts.sum(axis=0) / total)).sum() / (2 * total))
