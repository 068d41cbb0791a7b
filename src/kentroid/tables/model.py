"""A table's model: its centres and all its preprocessing, and how the columns of another table are matched to it."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kentroid.files import PathLike, user_path
from kentroid.tables.cells import to_number
from kentroid.tables.envelope import damage_reported, read_envelope, write_envelope
from kentroid.tables.features.codes import declared_codes
from kentroid.tables.features.columns import ARRAY, Column, Hints, Saved
from kentroid.tables.features.notes import note_numbers
from kentroid.tables.features.parsing import parse_columns
from kentroid.tables.features.ratings import is_no_answer
from kentroid.tables.features.recipe import Recipe, Step
from kentroid.tables.features.scaling import typical
from kentroid.tables.names import find_name, listing, number_text
from kentroid.tables.result import Decision
from kentroid.tables.table import Table

_ABOUT_CLUSTERS = ("names", "named_by_user", "shares", "thresholds", "groups", "added")


class Match(NamedTuple):
    columns: list[Column]  # All of the table's.
    features: list[Column]  # One for each step.
    totals: np.ndarray
    notes: list[Decision]


@dataclass(frozen=True, eq=False)
class TableModel:
    """What `predict_table` and `from_model` take. A model of format 1 has only a recipe, centres and an engine."""

    recipe: Recipe
    centers: np.ndarray  # In scaled units.
    engine: dict[str, Any] = field(default_factory=dict)  # The engine's options that labelling must repeat.
    names: list[str] = field(default_factory=list)
    named_by_user: bool = False  # Outputs then have a column of the names.
    shares: list[float] = field(default_factory=list)  # Of the fit's rows.
    thresholds: list[float] = field(default_factory=list)  # Past this distance, a cluster's row is unusual.
    groups: list[int] = field(default_factory=list)  # Each cluster's, or -1; if a group takes several clusters.
    added: dict[str, str] = field(default_factory=dict)  # What the new columns were called beside the table's own.
    paths: tuple[Path, ...] = ()  # The file that it came from, which a prediction never overwrites.

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        content = {"kind": "table", **asdict(self.recipe), "centers": self.centers.tolist(), "engine": self.engine}
        for step in content["steps"]:  # JSON has no infinity.
            step["missing"] = [code if math.isfinite(code) else str(code) for code in step["missing"]]
        write_envelope(path, content | {key: getattr(self, key) for key in _ABOUT_CLUSTERS}, inputs)

    def to_sql(self, dialect: str, table: str) -> str:
        """One SELECT of the table's columns with `cluster`, `distance` and any `name`.

        `dialect` is "duckdb", "postgres", "sqlite", "bigquery", "snowflake" or "spark".
        """
        from kentroid.tables.sql.query import to_sql

        return to_sql(self, dialect, table)

    @classmethod
    def load(cls, path: PathLike) -> "TableModel":
        return cls.from_content(read_envelope(path), path)

    @classmethod
    def from_content(cls, content: dict[str, Any], path: PathLike) -> "TableModel":
        if content.get("kind") == "estimator":
            raise ValueError(f"{path} holds an estimator and no table's columns; open it with kentroid.load")
        with damage_reported(path):
            steps = [Step(**step | {"missing": list(map(float, step["missing"]))}) for step in content["steps"]]
            settings = {own.name: content[own.name] for own in fields(Recipe)[1:] if own.name in content}
            recipe = Recipe(steps, **settings)
            centers = np.array(content["centers"], np.float64)
            if centers.shape[1:] != (len(recipe.scaled_names),):
                raise ValueError("the centres do not match the features")
            about = {key: content[key] for key in _ABOUT_CLUSTERS if key in content}
            return cls(recipe, centers, dict(content["engine"]), **about, paths=(user_path(path).absolute(),))

    def match(self, table: Table, decimal: str | None) -> Match:
        steps = self.recipe.steps
        if steps[0].name == ARRAY and steps[0].kind == "vector":
            if table.array is None:
                raise ValueError(f"the model was fitted on an array, but {table.name} is a table; give it a .npy file")
            parsed, totals = parse_columns(table, Hints())
            columns = parsed
        else:
            names = [find_name(step.name, table.names) or "" for step in steps]
            if absent := [step.name for step, name in zip(steps, names, strict=True) if not name]:
                raise ValueError(f"{table.name} lacks columns that the model needs: {listing(absent)}")
            saved = {name: Saved(step.kind, step.decimal, step.unit) for step, name in zip(steps, names, strict=True)}
            parsed, totals = parse_columns(table, Hints(saved, decimal, self.recipe.gaps, split_array=True))
            by_name = {column.name: column for column in parsed}
            columns = [by_name[name] for name in names]
        notes = []
        for step, column in zip(steps, columns, strict=True):
            _check_kind(step, column, table.name)
            if column.kind == "number" and (codes := declared_codes(column)):
                column.blank(np.flatnonzero(np.isin(column.values, codes)))
            notes += [Decision(text, warning=True) for text in _changes(step, column)]
        return Match(parsed, columns, totals, note_numbers(table, columns, totals) + notes)


def _check_kind(step: Step, column: Column, source: str) -> None:
    if column.problem:
        fitted = (
            f"; the model's unit is {step.unit or 'none'}" if column.kind == "units" and step.unit is not None else ""
        )
        raise ValueError(column.problem + fitted)
    wordy = column.kind == "number" and len(column.words) > max(1, len(column.values) // 2)
    if column.kind != ("category" if step.levels else step.kind) or wordy:
        expected = "categories" if step.levels else f"{step.kind}s"
        raise ValueError(f"the model needs {expected} under {step.name}, but {source} holds something else there")
    if step.kind == "vector" and column.width != len(step.fill):
        raise ValueError(f"the model needs {len(step.fill)} numbers a row, but {source} has {column.width}")


def _changes(step: Step, column: Column) -> list[str]:
    """How the column differs from the one that was fitted."""
    if step.levels:
        unknown = (
            level for level, place in zip(column.levels, step.places_of(column.levels), strict=True) if np.isnan(place)
        )
        new = [level for level in unknown if to_number(level) not in step.missing and not is_no_answer(level)]
        return [f"{step.name} has new values, which count as gaps: {listing(new, 8)}"] if new else []
    sample = column.sample if step.kind == "vector" else column.sample[~np.isin(column.sample, step.missing)]
    if not len(sample):
        return [f"{step.name} is empty, so it is a gap in every row"]
    middle, deviation = typical(sample)
    if not step.deviation or not _has_shifted(step, middle, deviation, len(sample)):
        return []
    now, then = (
        f"{number_text(a)} ± {number_text(b)}" for a, b in ((middle, deviation), (step.middle, step.deviation))
    )
    return [f"The scale of {step.name} has shifted: it is about {now}, and was {then} in the fit; check its units"]


def _has_shifted(step: Step, middle: float, deviation: float, count: int) -> bool:
    """One cluster's rows are a fair input, so a narrower column alone is no alarm; nor are a few unusual rows."""
    moved, ratio = abs(middle - step.middle) / step.deviation, deviation / step.deviation
    factor = middle / step.middle if step.middle else 0.0
    if count < 10:
        tiny = 0 < factor < 0.01 and abs(step.middle) > step.deviation / 2
        return (moved > 5 and not 1 / 1.3 < factor < 1.3) or moved > 10 or tiny
    in_step = 0 < factor < 0.5 and 0.8 < ratio / factor < 1.25  # The middle and the spread shrank alike.
    return moved > 3 or ratio > (2 if count >= 30 else 5) or 0 < ratio < 0.02 or in_step
