"""What the page's script knows of single rows: details for the map's dots, and an index for the search."""

import base64
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from kentroid.report import look
from kentroid.report.charts import ClusterMap
from kentroid.tables.result import CategoryShares, TableResult

_DEFINING = 6
_CATEGORIES = 3
_IDS = 3
_DETAIL_BYTES = 600_000
_LABEL_BYTES = 1_000_000
_ID_BYTES = 900_000
_INDEXED_ROWS = 100_000  # Those whose ID and place on the map the search may know.
_ID_LENGTH = 200
_VALUES_PLACED = 5_000_000
_OFF_THE_MAP = 255


def dot_details(result: TableResult, drawn: ClusterMap) -> dict[str, Any]:
    """For each dot, its row's cells under the columns that define its cluster."""
    columns = [_defining_columns(result, cluster) for cluster in range(result.k)]
    names = list(dict.fromkeys(name for own in columns for name in own))
    position = {name: place for place, name in enumerate(names)}
    places = [[position[name] for name in own] for own in columns]
    labels = result.labels[drawn.rows].tolist()
    whole_rows = result.cells(drawn.rows.tolist(), names) if names else [[] for _ in labels]
    cells = [[row[place] for place in places[label]] for row, label in zip(whole_rows, labels, strict=True)]
    return {
        "dots": drawn.dots.tolist(),
        "rows": (drawn.rows + 1).tolist(),
        "labels": labels,
        "filled": result.filled[drawn.rows].astype(int).tolist(),
        "columns": look.distinct(names, 60),
        "columnsOfCluster": places,
        "cells": cut_to_fit(cells, _DETAIL_BYTES),
    }


def search_index(result: TableResult, drawn: ClusterMap) -> dict[str, Any]:
    """The cluster, place and IDs of the first rows, as many of each as fit the page."""
    width = 1 if result.k < 255 else 2
    labels = (result.labels[: _LABEL_BYTES // width] + 1).astype(f"<u{width}")  # 0 is unlabelled.
    ids = _ids(result)
    return {
        "total": len(result.labels),
        "labelled": len(labels),
        "labelBytes": width,
        "labels": _packed(labels),
        "places": _packed(_places(result, drawn)),
        "idColumns": look.distinct(result.id_columns[:_IDS], 60),
        "ids": ids,
    }


def cut_to_fit(cells: list[list[str]], budget: int) -> list[list[str]]:
    """The longest cells are cut until all fit in `budget` bytes once escaped."""
    for limit in (200, 100, 50, 25, 12, 6, 3):
        cells = [[look.one_line(cell, limit) for cell in row] for row in cells]
        if _escaped_bytes(cells) <= budget:
            break
    return cells


def _defining_columns(result: TableResult, cluster: int) -> list[str]:
    """The IDs, the columns in which the cluster differs most, and a few categories."""
    shown = set(result.shown_columns)
    defining: dict[str, None] = {}
    for feature in [] if result.embedding else np.argsort(-np.abs(result.contrasts[cluster]), kind="stable"):
        name = result.features[feature]
        # One level of a category is named column=level, and either part may hold a further "=".
        starts = [name, *(name[:end] for end, letter in enumerate(name) if letter == "=")]
        if column := next((start for start in starts if start in shown), None):
            defining[column] = None
        if len(defining) == _DEFINING:
            break

    def gap(category: CategoryShares) -> float:
        overall = category.counts.sum(axis=0) / (category.counts.sum() or 1)
        return float(np.abs(category.shares[cluster] - overall).sum())

    categories = [each.name for each in sorted(result.categories, key=gap, reverse=True) if each.name in shown]
    return list(dict.fromkeys([*result.id_columns[:_IDS], *defining, *categories[:_CATEGORIES]]))


def _ids(result: TableResult) -> list[list[str]]:
    if not result.id_columns:
        return []
    rows = list(range(min(len(result.labels), _INDEXED_ROWS)))
    ids = [[look.one_line(cell, _ID_LENGTH) for cell in row] for row in result.cells(rows, result.id_columns[:_IDS])]
    while (size := _escaped_bytes(ids)) > _ID_BYTES:
        ids = ids[: int(0.98 * len(ids) * _ID_BYTES / size)]
    return ids


def _places(result: TableResult, drawn: ClusterMap) -> np.ndarray:
    """(rows, 2) each row's place on the map, from 0 to 250."""
    n_rows = min(len(result.labels), _INDEXED_ROWS, _VALUES_PLACED // result.scaled.shape[1])
    n_fitted = int(np.searchsorted(result.fitted, n_rows))
    percents = drawn.locate(np.asarray(result.scaled[:n_fitted]))
    inside = ((percents >= 0) & (percents <= 100)).all(axis=1)
    places = np.full((n_rows, 2), _OFF_THE_MAP, np.uint8)
    places[result.fitted[:n_fitted][inside]] = (2.5 * percents[inside]).round()
    return places


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()


def _escaped_bytes(cells: list[list[str]]) -> int:
    """As JSON in the page. A quotation mark counts for more, since it takes five bytes in HTML."""
    text = htmlsafe_json_dumps(cells, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode()) + 3 * text.count('\\"')
