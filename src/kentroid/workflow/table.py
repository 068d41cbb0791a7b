"""From a messy table to explained clusters, and from a saved model to the labels of another table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Unpack

import numpy as np

from kentroid.data.scratch import count_labels
from kentroid.files import PathLike
from kentroid.gaps.k_pod import can_skip, check_skippable
from kentroid.messages import option
from kentroid.tables.explaining.notes import note_rows, note_size
from kentroid.tables.features.planning import make_plan, plan_around
from kentroid.tables.features.scaling import learn_recipe, set_aside
from kentroid.tables.model import TableModel
from kentroid.tables.options import Choices, Reading
from kentroid.tables.reading.opening import open_table
from kentroid.tables.result import Decision
from kentroid.tables.table import Table
from kentroid.tables.writing.labelled import Labelled
from kentroid.workflow import labelling, refit
from kentroid.workflow.clustered import ClusteredTable
from kentroid.workflow.engine import Engine, Progress, silent
from kentroid.workflow.explained import explained
from kentroid.workflow.keywords import ClusterKeywords, PredictKeywords, sort_keywords
from kentroid.workflow.table_fit import fit_table

_FREE_IN_A_REFIT = ("exclude", "id", "describe", "weight", "keep_outliers")


def cluster_table(
    source: Any,
    k: int | None = None,
    *,
    names: str | Sequence[str] | None = None,
    unusual: bool = False,
    from_model: TableModel | PathLike | None = None,
    progress: Progress = silent,
    **options: Unpack[ClusterKeywords],
) -> ClusteredTable:
    """Do to a table what `kentroid fit` does: read it, choose and scale its features, cluster it and explain.

    Parameters
    ----------
    source : path, pandas, Polars or Arrow table, or array
    k : int or None
        The number of clusters. None chooses it, within what `names`, `init` or `from_model` allow.
    names : list of text
        Your own names for the clusters, in their order. The output gains the column `name`.
    unusual : bool
        Flag the rows that lie far from their centre, and name the feature most to blame.
    from_model : path or model
        Refit with this model's columns, scaling and centres. Its clusters keep their numbers and names.
    columns, exclude : list of names, ranges such as "a:f", or patterns such as "q*"
        The features, or the columns that must not be features. `columns="all"` takes the categories in too.
    id, describe : list of names
        No features: columns that the report may show to tell rows apart, and outcomes to show for each cluster.
    weight : name
        The column that says how much each row counts.
    geo : two names
        A latitude and a longitude, where their names do not show it; or "none".
    order, importance : dict
        For a column, its levels from the lowest up; and as how many columns it counts.
    log : list of names, or "none"
    missing : list of values that stand for a gap, each alone or as "column=value"; or "none"
    gaps : "skip" or "median"
    scale : "standard", "none" or "rows"
    keep_outliers : bool
    encoding, separator, quote, decimal, header, sheet
        How to read a file, where that should not be found out.
    seed, max_k, init, n_init, max_iter, tol, refine, effort, record, n_threads, device
        How to fit. `init` may be centres in the file's units. `record=True` keeps the steps, for `save_frames` and
        `save_animation`.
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
    old = None if from_model is None else _loaded(from_model)
    reading, choices, engine = sort_keywords({**options, **(old.engine if old else {})}, Reading, Choices, Engine)
    own_names = _checked_names(names, len(old.centers) if old else k)
    if old:
        _check_refit(old, k, choices)
    k = k or (None if isinstance(engine.init, str) else len(engine.init))
    progress("Reading")
    table = open_table(source, reading, engine.scratch())
    if old:
        return _refitted(table, old, reading, choices, engine, own_names, unusual, progress)
    choices = _suited(choices, engine, k)
    plan = make_plan(table, choices, reading.decimal)
    progress("Scaling")
    recipe, aside, notes, outlier_notes = learn_recipe(plan, choices)
    fitting = replace(engine, metric="cosine") if recipe.on_globe else engine  # So that centres lie on the globe.
    if not isinstance(engine.init, str):
        fitting = replace(fitting, init=recipe.from_units(engine.init))
    fit = fit_table(plan, recipe, aside, k, fitting, choices.keep_outliers, progress)
    if own_names and len(own_names) != len(fit.centers):  # Otherwise they are for the clusters of a run without them.
        fit = fit_table(plan, recipe, aside, len(own_names), fitting.for_other_rows(), choices.keep_outliers, progress)
    progress("Describing the clusters")
    notes += (outlier_notes if fit.aside or not aside else []) + fit.notes + engine.notes(fit.outcome)
    return explained(plan, recipe, fit, fitting, notes, names=own_names, named_by_user=bool(own_names), unusual=unusual)


def _loaded(model: TableModel | PathLike) -> TableModel:
    return model if isinstance(model, TableModel) else TableModel.load(model)


def _checked_names(names: str | Sequence[str] | None, k: int | None) -> list[str]:
    given = [str(name).strip() for name in (names.split(",") if isinstance(names, str) else names or ())]
    if not all(given) or len(set(given)) < len(given):
        raise ValueError(f"{option('names')} must all differ, and none may be empty")
    if given and k not in (None, len(given)):
        raise ValueError(f"{option('names')} has {len(given)} names for {k} clusters")
    return given


def _suited(choices: Choices, engine: Engine, k: int | None) -> Choices:
    choices = engine.suit(choices)
    if choices.gaps == "skip":
        check_skippable(engine.spec(k), "gaps")
    elif not can_skip(engine.spec(k)):
        choices = replace(choices, gaps="median")
    spelled_out = k and (choices.names_columns or choices.scale == "none")  # They want k-means of just those rows.
    return replace(choices, keep_outliers=True) if spelled_out else choices


def _check_refit(old: TableModel, k: int | None, choices: Choices) -> None:
    refit.check_refittable(old)
    if k not in (None, len(old.centers)):
        raise ValueError(f"a refit keeps the model's {len(old.centers)} clusters; leave out {option('k')}")
    for field in fields(choices):
        if field.name not in _FREE_IN_A_REFIT and getattr(choices, field.name):
            raise ValueError(f"a refit keeps the model's columns and scaling; leave out {option(field.name)}")


def _refitted(
    table: Table,
    old: TableModel,
    reading: Reading,
    choices: Choices,
    engine: Engine,
    names: list[str],
    unusual: bool,
    progress: Progress,
) -> ClusteredTable:
    table.paths += old.paths
    match, recipe = old.match(table, reading.decimal), old.recipe
    if engine.spec(None).limited:
        recipe = replace(recipe, skips_gaps=False)
    plan = plan_around(table, match.columns, match.features, match.totals, choices, match.notes)
    aside, notes = set_aside(plan, recipe, keep=engine.suit(choices).keep_outliers)
    engine = replace(engine, init=old.centers, refine=False)
    fit = fit_table(plan, recipe, aside, len(old.centers), engine, True, progress)
    progress("Describing the clusters")
    before = labelling.nearest(*labelling.prepare(table, plan.features, recipe, fit.aside), old.centers, engine)
    fit, changes = refit.compare(old, before.labels, fit)
    carried = [None if lost else name for name, lost in zip(old.names, changes.lost, strict=False)]
    notes += refit.note_changes(old, changes)
    by_user = bool(names) or old.named_by_user
    result = explained(plan, recipe, fit, engine, notes, names=names or carried, named_by_user=by_user, unusual=unusual)
    return replace(result, changes=changes)


@dataclass(frozen=True, eq=False)
class Prediction:
    """A table labelled by a saved model."""

    labels: np.ndarray  # -1 where a row has no measurements.
    distances: np.ndarray
    sizes: np.ndarray
    names: list[str]
    decisions: list[Decision]  # A column whose scale has shifted is among the warnings.
    labelled: Labelled

    @property
    def nearest(self) -> tuple[np.ndarray, np.ndarray] | None:
        """If asked for: the distances to each row's nearest centres and their numbers, nearest first."""
        return self.labelled.nearest

    @property
    def unusual(self) -> dict[int, str] | None:
        """If asked for: the unusual rows, counted from 0, each with the feature most to blame."""
        return self.labelled.unusual

    def write(self, path: PathLike) -> None:
        """Every row and cell of the input, with `cluster` and `distance`. The suffix chooses the format."""
        self.labelled.write(path)


def predict_table(
    model: TableModel | PathLike,
    source: Any,
    *,
    nearest: int | None = None,
    unusual: bool = False,
    progress: Progress = silent,
    **options: Unpack[PredictKeywords],
) -> Prediction:
    """Label a table with a model from `kentroid fit --model` or `cluster_table(...).save_model`.

    Columns are matched by name. The options are those of `cluster_table` for reading a file, `unusual`, `n_threads`,
    `memory_limit` and `device`. `nearest` asks for so many of each row's nearest centres.
    """
    model = _loaded(model)
    if nearest is not None and nearest not in range(1, len(model.centers) + 1):
        raise ValueError(f"{option('nearest')} must be from 1 to the model's {len(model.centers):,} clusters")
    reading, engine = sort_keywords({**options, **model.engine}, Reading, Engine)
    progress("Reading")
    table = open_table(source, reading, engine.scratch())
    table.paths += model.paths
    match = model.match(table, reading.decimal)
    progress("Labelling")
    prepared, gaps = labelling.prepare(table, match.features, model.recipe)
    found = labelling.nearest(prepared, gaps, model.centers, engine)
    labelled = labelling.labelled(table, match.features, model, prepared, found)
    if nearest is not None:
        several = labelling.nearest_several(prepared, gaps, model, engine, nearest, table.scratch)
        labelled = replace(labelled, nearest=several)
    labelled = labelling.with_extras(labelled, match.features, model, engine, unusual=unusual)
    rows = note_rows(labelled, len(match.totals), skips_gaps=model.recipe.skips_gaps)
    sizes = count_labels(labelled.labels, len(model.centers))
    decisions = [note_size(table), *table.notes, *match.notes, *rows]
    return Prediction(labelled.labels, labelled.distances, sizes, model.names, decisions, labelled)
