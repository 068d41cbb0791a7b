"""From a messy table to explained clusters, and from a saved model to the labels of another table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from kentroid.files import PathLike
from kentroid.messages import any_option, option
from kentroid.tables import explaining
from kentroid.tables.features.columns import Column
from kentroid.tables.features.oddities import lone_limit
from kentroid.tables.features.planning import Plan, make_plan
from kentroid.tables.features.recipe import Prepared, Recipe
from kentroid.tables.features.scaling import learn_recipe
from kentroid.tables.model import TableModel
from kentroid.tables.names import counted, listing
from kentroid.tables.options import Choices, Reading
from kentroid.tables.reading.opening import open_table
from kentroid.tables.result import Decision
from kentroid.tables.scratch import count_labels, find_rows
from kentroid.tables.table import Table
from kentroid.tables.writing.labelled import Labelled
from kentroid.workflow.clustered import ClusteredTable
from kentroid.workflow.engine import Engine, Outcome, Progress, silent

_NAMED_FEATURES = 32  # An array that is wider than this is shown like an embedding.


def _sort_options(options: dict[str, Any], *groups: Any) -> list[Any]:
    """Hand each keyword to the group of options that has a field of its name."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in {"columns", "exclude", "id", "log", "missing"} & given.keys():
        given[name] = [str(item) for item in ([given[name]] if np.isscalar(given[name]) else given[name])]
    names = [{field.name for field in fields(group)} for group in groups]
    for unknown in options.keys() - set().union(*names):
        raise TypeError(f"there is no option {unknown!r}")
    return [
        group(**{name: given[name] for name in own & given.keys()}) for group, own in zip(groups, names, strict=True)
    ]


def _prepared(table: Table, columns: list[Column], recipe: Recipe, without: Sequence[int] = ()) -> Prepared:
    prepared = recipe.prepare(columns, table.scratch, without)
    if not len(prepared.rows):
        raise ValueError(f"{table.name} has no rows with measurements")
    return prepared


def _labelled(table: Table, columns: list[Column], prepared: Prepared, found: tuple[Any, Any]) -> Labelled:
    """Spread the labels and squared distances of the prepared rows over all rows. The squares become distances."""
    n_rows = len(prepared.filled)
    labels, distances = found[0], np.sqrt(found[1], out=found[1])
    if len(prepared.rows) < n_rows:
        labels, distances = table.scratch.array((n_rows,), np.int32), table.scratch.array((n_rows,))
        labels[:], distances[:] = -1, np.nan
        labels[prepared.rows], distances[prepared.rows] = found
    commas = any(column.has_decimal_commas for column in columns)
    return Labelled(table, labels, distances, prepared.filled, "," if commas else ".")


def _fit(
    plan: Plan, recipe: Recipe, aside: list[int], k: int | None, engine: Engine, progress: Progress
) -> tuple[Prepared, Outcome]:
    prepared = _prepared(plan.table, plan.features, recipe, aside)
    if k is not None and k > len(prepared.rows):
        usable = counted(len(prepared.rows), "usable row")
        raise ValueError(f"cannot make {k} clusters: {plan.table.name} has only {usable}")
    prepared = replace(prepared, scaled=engine.as_seen(prepared.scaled, plan.table.scratch))
    return prepared, engine.cluster(prepared.scaled, k, progress)


def _loners(prepared: Prepared, outcome: Outcome) -> list[int]:
    """The rows that won a cluster to themselves."""
    lone = outcome.clustering.weights <= lone_limit(len(prepared.rows))
    rows = prepared.rows[find_rows(outcome.labels, lone.take)].tolist() if lone.any() else []
    return rows if len(rows) <= max(1, len(prepared.rows) // 50) else []


def cluster_table(source: Any, k: int | None = None, *, progress: Progress = silent, **options: Any) -> ClusteredTable:
    """Do to a table what `kentroid fit` does: read it, choose and scale its features, cluster it and explain.

    Parameters
    ----------
    source : path, pandas, Polars or Arrow table, or NumPy array
    k : int or None
        The number of clusters. None chooses it.
    columns, exclude : list of names
        The features, or the columns that must not be features.
    id : list of names
        Columns that are no features, and that the report may show to say which row is which.
    log : list of names, or "none"
    missing : list of values that stand for a gap, each alone or as "column=value"; or "none"
    scale : "standard" or "none"
    keep_outliers : bool
    encoding, separator, quote, decimal, header, sheet
        How to read a file, where that should not be found out.
    seed, max_k, init, n_init, max_iter, refine, record, n_threads, device
        How to fit. `record=True` keeps the steps, for `save_frames` and `save_animation`.
    metric, size_min, size_max
        As in `KMeans`. With "cosine", `scale` is "none" by default.
    memory_limit, checkpoint, scheduler
        For large tables: a size such as "4GB", a file to resume from, and a Dask scheduler's address.
    progress : callable
        Is told each stage, as text.

    Examples
    --------
    >>> result = cluster_table("examples/penguins.csv", k=3)
    >>> result.write("labelled.csv")  # doctest: +SKIP
    """
    if k is not None and (not isinstance(k, Integral) or k < 1):
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
    reading, choices, engine = _sort_options(options, Reading, Choices, Engine)
    choices = engine.suit(choices)
    if k and (choices.columns or choices.scale == "none"):  # Whoever spells the job out wants k-means of those rows.
        choices = replace(choices, keep_outliers=True)
    progress("Reading")
    table = open_table(source, reading, engine.scratch())
    plan = make_plan(table, choices, reading.decimal)
    progress("Scaling")
    recipe, aside, notes = learn_recipe(plan, choices)
    prepared, outcome = _fit(plan, recipe, aside, k, engine, progress)
    for _ in range(0 if k or choices.keep_outliers else 2):
        if not (loners := _loners(prepared, outcome)):
            break
        text = f"Chose k without outliers that each won a cluster, in row {listing(row + 1 for row in loners)}"
        notes.append(Decision(text, option("keep_outliers", True), warning=True))
        aside = [*aside, *loners]
        prepared, outcome = _fit(plan, recipe, aside, k, engine.for_other_rows(), progress)
    progress("Describing the clusters")
    model = TableModel(recipe, outcome.clustering.centers, engine.saved)
    labelled = _labelled(table, plan.features, prepared, (outcome.labels, outcome.squared_distances))
    if aside:
        few = [replace(column, values=column.values[aside]) for column in plan.features]
        labels, squared_distances = engine.label(recipe.prepare(few, table.scratch).scaled, model.centers)
        labelled.labels[aside], labelled.distances[aside] = labels, np.sqrt(squared_distances)
    return _explained(plan, model, prepared, outcome, labelled, notes + engine.notes(outcome))


def _explained(
    plan: Plan, model: TableModel, prepared: Prepared, outcome: Outcome, labelled: Labelled, notes: list[Decision]
) -> ClusteredTable:
    table, recipe, clustering, labels = plan.table, model.recipe, outcome.clustering, labelled.labels
    k, features = len(model.centers), recipe.features
    sizes = count_labels(labels, k)
    centers = explaining.centers_in_units(recipe, prepared.scaled, outcome.labels, model.centers)
    means = np.average(centers, axis=0, weights=clustering.weights)
    contrasts = explaining.contrasts(prepared.scaled, model.centers, clustering.weights)
    categories = [explaining.category_shares(column, labels, k) for column in plan.describing]
    vectors = [column for column in plan.features if column.kind == "vector"]
    embedding = bool(vectors) and (table.array is None or len(features) > _NAMED_FEATURES)
    text_column = explaining.telling_text(plan) if embedding else None
    shown = [column.name for column in plan.features + plan.describing if column.kind != "vector"]
    if table.array is not None and not embedding:
        shown = features
    if embedding:
        phrases = explaining.typical_phrases(table, text_column, labels, labelled.distances, k)
        used = f"Used {counted(len(features), 'dimension')}" + (f" of {vectors[0].name}" if table.array is None else "")
    else:
        phrases = explaining.feature_phrases(features, contrasts, centers, means)
        used = f"Used {counted(len(features), 'feature')}: {listing(features, 30)}"
    decisions = [
        _note_size(table, len(labels)),
        *table.notes,
        Decision(used, any_option("columns", "exclude")),
        *plan.decisions,
        *notes,
        *explaining.note_rows(labels, labelled.filled, len(plan.totals)),
        *explaining.note_clusters(sizes, clustering.converged),
    ]
    return ClusteredTable(
        source=table.name,
        decisions=decisions,
        columns=table.names,
        features=features,
        embedding=embedding,
        labels=labels,
        distances=labelled.distances,
        filled=labelled.filled,
        fitted=prepared.rows,
        scaled=prepared.scaled,
        to_units=recipe.to_units,
        centers=centers,
        scaled_centers=model.centers,
        means=means,
        contrasts=contrasts,
        sizes=sizes,
        sse=clustering.sse,
        n_iter=clustering.n_iter,
        converged=clustering.converged,
        sentences=explaining.sentences(phrases, categories),
        categories=categories,
        cells=table.text,
        shown_columns=list(dict.fromkeys(plan.ids + shown)),
        text_column=text_column,
        sweep=outcome.sweep,
        steps=clustering.steps or None,
        model=model,
        labelled=labelled,
    )


def _note_size(table: Table, n_rows: int) -> Decision:
    text = f"Read {counted(n_rows, 'row')} and {counted(len(table.names), 'column')} of {table.kind}"
    return Decision(text, option("separator") if table.style else "")


@dataclass(frozen=True, eq=False)
class Prediction:
    """A table labelled by a saved model."""

    labels: np.ndarray  # -1 where a row has no measurements.
    distances: np.ndarray
    sizes: np.ndarray
    decisions: list[Decision]  # A column whose scale has shifted is among the warnings.
    labelled: Labelled

    def write(self, path: PathLike) -> None:
        self.labelled.write(path)


def predict_table(
    model: TableModel | PathLike, source: Any, *, progress: Progress = silent, **options: Any
) -> Prediction:
    """Label a table with a model from `kentroid fit --model` or `cluster_table(...).save_model`.

    Columns are matched by name. The options are those of `cluster_table` for reading a file, `n_threads`,
    `memory_limit` and `device`.
    """
    model = model if isinstance(model, TableModel) else TableModel.load(model)
    reading, engine = _sort_options(options | model.engine, Reading, Engine)
    progress("Reading")
    table = open_table(source, reading, engine.scratch())
    table.paths += model.paths
    columns, totals, notes = model.match(table, reading.decimal)
    progress("Labelling")
    prepared = _prepared(table, columns, model.recipe)
    labelled = _labelled(table, columns, prepared, engine.label(prepared.scaled, model.centers))
    labels = labelled.labels
    decisions = [_note_size(table, len(labels)), *notes, *explaining.note_rows(labels, labelled.filled, len(totals))]
    sizes = count_labels(labels, len(model.centers))
    return Prediction(labels, labelled.distances, sizes, decisions, labelled)
