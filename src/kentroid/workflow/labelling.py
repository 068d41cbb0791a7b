"""From a table's columns to their rows' labels, for a fit and for a prediction alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kentroid.data.scratch import Scratch, blocks, find_rows
from kentroid.gaps.holders import ArrayGaps
from kentroid.gaps.measured import completed, squared_distances
from kentroid.tables.features.columns import Column
from kentroid.tables.features.recipe import Prepared, Recipe
from kentroid.tables.model import TableModel
from kentroid.tables.table import Table
from kentroid.tables.unusual import find_unusual
from kentroid.tables.writing.labelled import Labelled
from kentroid.workflow.engine import Engine


@dataclass(frozen=True)
class Nearest:
    """For each prepared row."""

    labels: np.ndarray
    squared_distances: np.ndarray


def prepare(
    table: Table, columns: list[Column], recipe: Recipe, without: Sequence[int] = ()
) -> tuple[Prepared, ArrayGaps | None]:
    """The scaled rows, and their gaps if the recipe leaves any."""
    prepared = recipe.prepare(columns, table.scratch, without)
    if not len(prepared.rows):
        raise ValueError(f"{table.name} has no rows with measurements")
    if not (recipe.skips_gaps and prepared.filled.any()):
        return prepared, None
    rows = find_rows(prepared.rows, prepared.filled.take)
    return prepared, ArrayGaps(prepared.scaled, rows, table.scratch) if len(rows) else None


def nearest(prepared: Prepared, gaps: ArrayGaps | None, centers: np.ndarray, engine: Engine) -> Nearest:
    if gaps:
        gaps.filled(partial(completed, centers=centers))
    return Nearest(*engine.label(prepared.scaled, centers))


def labelled(table: Table, columns: list[Column], model: TableModel, prepared: Prepared, found: Nearest) -> Labelled:
    """Spread the prepared rows' results over all rows. Their squared distances are overwritten."""
    n_rows = len(prepared.filled)
    labels, distances = found.labels, model.recipe.to_distances(found.squared_distances)
    if len(prepared.rows) < n_rows:
        own = labels, distances
        labels, distances = table.scratch.array((n_rows,), np.int32), table.scratch.array((n_rows,))
        labels[:], distances[:] = -1, np.nan
        labels[prepared.rows], distances[prepared.rows] = own
    commas = any(column.has_decimal_commas for column in columns)
    return Labelled(table, labels, distances, prepared.filled, "," if commas else ".")


def nearest_several(
    prepared: Prepared, gaps: ArrayGaps | None, model: TableModel, engine: Engine, n: int, scratch: Scratch
) -> tuple[np.ndarray, np.ndarray]:
    """For all rows of the table, the distances to their `n` nearest centres and those centres' numbers."""
    from kentroid.algorithms.nearest import nearest_centers  # Its kernel compiles only for those who need it.

    resources = {"n_threads": engine.n_threads, "memory_limit": engine.spec(None).memory_limit}
    distances, labels = nearest_centers(prepared.scaled, model.centers, n, metric=engine.metric, **resources)
    all_distances = scratch.array((len(prepared.filled), n))
    all_labels = scratch.array(all_distances.shape, np.int32)
    all_distances[:], all_labels[:] = np.nan, -1
    for part in blocks(len(labels), len(model.centers)):
        rows, squares, own = prepared.rows[part], np.square(distances[part], dtype=float), labels[part].copy()
        if gaps and len(holed := np.flatnonzero(prepared.filled[rows])):  # Their gaps suit only the nearest centre.
            measured = squared_distances(gaps.as_given(part.start + holed), model.centers)
            own[holed] = measured.argsort(axis=1, kind="stable")[:, :n]
            squares[holed] = np.take_along_axis(measured, own[holed], axis=1)
        all_distances[rows], all_labels[rows] = model.recipe.to_distances(squares), own
    return all_distances, all_labels


def rows_of(columns: list[Column], rows: Sequence[int] | np.ndarray) -> list[Column]:
    return [replace(column, values=column.values[rows]) for column in columns]


def with_extras(
    result: Labelled, columns: list[Column], model: TableModel, engine: Engine, *, unusual: bool
) -> Labelled:
    """With the clusters' groups, their names if the user gave them, and the unusual rows if asked for."""
    result = replace(result, names=model.names if model.named_by_user else None, groups=model.groups or None)
    if not unusual:
        return result
    rows = find_unusual(model, result.labels, result.distances)
    blamed: list[str] = []
    if len(rows):
        scratch = result.table.scratch
        scaled = engine.as_seen(model.recipe.prepare(rows_of(columns, rows), scratch).scaled, scratch)
        blamed = model.recipe.most_distant_columns(scaled, model.centers[result.labels[rows]])
    return replace(result, unusual=dict(zip(rows.tolist(), blamed, strict=True)))
