"""From a table and the user's choices to its features, with a line for each decision."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kentroid.messages import option
from kentroid.tables.cells import to_number
from kentroid.tables.features import roles
from kentroid.tables.features.codes import declared_codes, find_codes
from kentroid.tables.features.columns import DESCRIBED_LEVELS, Column, Hints
from kentroid.tables.features.notes import note_numbers
from kentroid.tables.features.parsing import parse_columns
from kentroid.tables.names import listing, number_text, resolve
from kentroid.tables.options import Choices
from kentroid.tables.result import Decision
from kentroid.tables.scratch import find_rows
from kentroid.tables.table import Table


@dataclass
class Plan:
    table: Table
    features: list[Column]
    describing: list[Column]  # Categories that only describe the clusters.
    texts: list[Column]  # Columns that may say what a row is about.
    ids: list[str]  # Columns that the user lets the report show.
    codes: dict[Column, list[float]]
    gaps: list[str]
    totals: np.ndarray
    decisions: list[Decision]


def _split_missing(choices: Choices, names: list[str]) -> tuple[list[tuple[str | None, float]], list[str]]:
    """The numbers, each with its column if it has one, and the words."""
    numbers: list[tuple[str | None, float]] = []
    words = []
    for item in choices.missing:
        prefix, _, values = item.rpartition("=")
        targets = resolve([prefix], names, "missing") if prefix else [None]
        for value in map(str.strip, values.split(",")):
            if (number := to_number(value)) is not None:
                numbers += [(target, number) for target in targets]
                numbers += [(target, -number) for target in targets if math.isinf(number)]
            elif value != "none":
                words.append(value)
    return numbers, words


def _blank_codes(column: Column, codes: list[float]) -> list[float]:
    """Returns the codes that the column held."""
    rows = find_rows(column.values, lambda block: np.isin(block, codes)) if codes else np.empty(0, int)
    met = np.unique(column.values[rows]).tolist()
    column.blank(rows)
    return met


class _Codes:
    """Blanks the codes that the user or the file gives, and then the sure ones."""

    def __init__(
        self, table: Table, columns: list[Column], given: list[tuple[str | None, float]], search: bool
    ) -> None:
        numbers = [column for column in columns if column.kind == "number"]
        self.all = {column: [code for name, code in given if name in (None, column.name)] for column in columns}
        for column in numbers:
            self.all[column] += declared_codes(column)
        self._met = {column: _blank_codes(column, self.all[column]) for column in numbers}
        table.scratch.each_column(
            lambda column: column.summary, numbers, table.n_rows
        )  # On all threads, for what follows.
        sure, self._unsure = find_codes(numbers if search else [])
        for column, codes in sure.items():
            self.all[column] += codes
            self._met[column] += _blank_codes(column, codes)

    def notes(self, features: list[Column], left_empty: list[Column]) -> list[Decision]:
        by_code = defaultdict(list)
        for column in features + left_empty:
            if self._met.get(column):
                by_code[listing(f"{code:.15g}" for code in self._met[column])].append(column.name)
        notes = [
            Decision(f"Took {code} for a code that means missing in {listing(names)}", option("missing", "none"))
            for code, names in by_code.items()
        ]
        for column in features:
            for value in self._unsure.get(column, ()):
                text = f"{number_text(value, 7)} stands apart in {column.name} and may mean missing; it was kept"
                notes.append(Decision(text, option("missing", f"{column.name}={value:.15g}"), warning=True))
        return notes


def _check_feature(column: Column) -> None:
    if column.kind in ("vector", "units") and column.problem:
        raise ValueError(column.problem)
    if column.kind not in ("number", "category", "vector"):
        holds = "dates" if column.kind == "date" else "text"
        raise ValueError(f"{column.name} holds {holds}, not numbers; take it out of {option('columns')}")
    if column.kind != "vector" and not column.summary.count:
        raise ValueError(f"{column.name} holds no numbers; take it out of {option('columns')}")


def _note_roles(features: list[Column], found: dict[Column, str | None]) -> list[Decision]:
    notes = []
    for role in dict.fromkeys(filter(None, found.values())):
        own = [column for column in found if found[column] == role]
        text = f"Left out {role}, which only describe the clusters" if role in roles.DESCRIBING else f"Left out {role}"
        usable = role not in (roles.TEXT, roles.EMPTY, roles.CONSTANT, roles.DATES)
        if role == roles.UNITS:
            notes += [Decision(f"Left out a column: {column.problem}", warning=True) for column in own]
        else:
            remedy = option("columns") + " to use" * usable
            notes.append(Decision(f"{text}: {listing(column.name for column in own)}", remedy, role == roles.MIXED))
    coded = [column.name for column in features if column.kind == "number" and roles.may_be_coded(column)]
    if coded and 2 * len(coded) <= len(features):
        text = f"Used as numbers, though they may be categories written as integers: {listing(coded)}"
        notes.append(Decision(text, option("exclude"), warning=True))
    return notes


def _no_features(table: Table, found: dict[Column, str | None]) -> ValueError:
    reasons = listing((f"{column.name} ({role})" for column, role in found.items()), 6) or "all were excluded"
    unsplit = table.style and len(table.names) == 1 and set(found.values()) <= {roles.TEXT, roles.MIXED}
    remedy = f"is {option('separator')} needed?" if unsplit else f"name some with {option('columns')}"
    problems = [column.problem for column, role in found.items() if role == roles.UNITS]
    return ValueError(f"{table.name} has no numeric column to cluster: {reasons}; {(*problems, remedy)[0]}")


def make_plan(table: Table, choices: Choices, decimal: str | None) -> Plan:
    named, ids = resolve(choices.columns, table.names, "columns"), resolve(choices.id, table.names, "id")
    excluded = resolve(choices.exclude, table.names, "exclude") + [name for name in ids if name not in named]
    given_codes, gaps = _split_missing(choices, table.names)
    split = bool(named or excluded or choices.log or any(name for name, _ in given_codes))
    columns, totals = parse_columns(table, Hints(decimal=decimal, gaps=gaps, named=named, split_array=split))
    codes = _Codes(table, columns, given_codes, search="none" not in choices.missing and table.array is None)
    found = roles.assign_roles(columns, excluded)
    by_roles = not named and table.array is None
    if by_roles:
        features = [column for column, role in found.items() if role is None]
    else:
        by_name = {column.name: column for column in columns}
        features = [by_name[name] for name in named or by_name if name not in excluded]
    if not features:
        raise _no_features(table, found)
    for column in features:
        _check_feature(column)
    used = set(features)
    others = {column: role for column, role in found.items() if column not in used}
    left_empty = [column for column, role in others.items() if by_roles and role in (roles.EMPTY, roles.MOSTLY_EMPTY)]
    decisions = note_numbers(table, features, totals) + codes.notes(features, left_empty)
    return Plan(
        table,
        features,
        describing=[
            c for c, role in others.items() if role in roles.DESCRIBING and c.summary.n_distinct <= DESCRIBED_LEVELS
        ],
        texts=[column for column, role in others.items() if role in (roles.TEXT, roles.CATEGORIES)],
        ids=ids,
        codes=codes.all,
        gaps=gaps,
        totals=totals,
        decisions=decisions + (_note_roles(features, found) if by_roles else []),
    )
