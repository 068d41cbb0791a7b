"""The clusters and the rows that the page shows. Every list has a limit, so the page stays small whatever the table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kentroid.data.scratch import blocks
from kentroid.report import look, paper
from kentroid.report.lookup import cut_to_fit
from kentroid.tables.result import TableResult

_MOST_DETAILED = 50
_MOST_COLUMNS = 100
_MOST_CELLS = 4500
_TABLE_BYTES = 120_000
_LABELS_WIDTH = 24  # Characters for a row's cluster, number and distance.


def detailed_clusters(result: TableResult) -> list[int]:
    """The clusters that the page describes: the largest, in numerical order."""
    return sorted(np.argsort(-result.sizes, kind="stable")[:_MOST_DETAILED].tolist())


def typical_rows(result: TableResult, clusters: list[int]) -> dict[str, Any]:
    """The three rows nearest each centre. A gap pulls a row inward, so complete rows come first."""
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
    shown = names[: min(_MOST_COLUMNS, _MOST_CELLS // max(len(rows), 1))]
    cells = cut_to_fit(result.cells(rows, shown), _TABLE_BYTES) if rows and shown else [[] for _ in rows]
    headings = look.distinct(shown)
    widths = [paper.column_width(heading, [row[place] for row in cells]) for place, heading in enumerate(headings)]
    return {
        "columns": headings,
        "rows": list(zip(rows, cells, strict=True)),
        "printed": paper.column_groups(widths, _LABELS_WIDTH),
        "more_columns": len(names) - len(shown),
    }
