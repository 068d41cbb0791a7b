"""From a table and the user's choices to its features, with a line for each decision."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from kentroid.data.scratch import find_rows
from kentroid.messages import option
from kentroid.tables.cells import to_number
from kentroid.tables.features import roles, wishes
from kentroid.tables.features.codes import declared_codes, find_codes
from kentroid.tables.features.columns import DESCRIBED_LEVELS, Column, Hints
from kentroid.tables.features.notes import note_numbers
from kentroid.tables.features.parsing import parse_columns
from kentroid.tables.features.selecting import Roles, choose_features, note_roles
from kentroid.tables.names import find_name, listing, number_text, resolve
from kentroid.tables.options import Choices
from kentroid.tables.result import Decision
from kentroid.tables.table import Table


@dataclass
class Plan:
    table: Table
    features: list[Column]
    describing: list[Column]  # Categories that only describe the clusters.
    outcomes: list[Column]
    texts: list[Column]  # Columns that may say what a row is about.
    ids: list[str]  # Columns that the user lets the report show.
    weights: np.ndarray | None
    totals: np.ndarray
    decisions: list[Decision]
    codes: dict[Column, list[float]] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    has_place: bool = False  # The last two features are a latitude and a longitude.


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


def _no_features(table: Table, found: dict[Column, str | None]) -> ValueError:
    reasons = listing((f"{column.name} ({role})" for column, role in found.items()), 6) or "all were excluded"
    unsplit = table.style and len(table.names) == 1 and set(found.values()) <= {roles.TEXT, roles.MIXED}
    remedy = f"is {option('separator')} needed?" if unsplit else f"name some with {option('columns')}"
    problems = [column.problem for column, role in found.items() if role == roles.UNITS]
    return ValueError(f"{table.name} has no numeric column to cluster: {reasons}; {(*problems, remedy)[0]}")


def _set_apart(table: Table, choices: Choices) -> list[str]:
    """The columns that the user has given another job."""
    lists = {"exclude": choices.exclude, "id": choices.id, "describe": choices.describe}
    lists["weight"] = [choices.weight] if choices.weight else []
    return [name for keyword, items in lists.items() for name in resolve(items, table.names, keyword)]


def make_plan(table: Table, choices: Choices, decimal: str | None) -> Plan:
    everything = list(choices.columns) == ["all"] and not find_name("all", table.names)
    named = [] if everything else resolve(choices.columns, table.names, "columns")
    geo = resolve([item for item in choices.geo if item != "none"], table.names, "geo")
    ordered = resolve(list(choices.order), table.names, "order")
    apart = _set_apart(table, choices)
    given_codes, gaps = _split_missing(choices, table.names)

    split = bool(named or apart or geo or choices.log or choices.importance or any(name for name, _ in given_codes))
    hints = Hints(decimal=decimal, gaps=gaps, named=[*named, *ordered], split_array=split)
    columns, totals = parse_columns(table, hints)
    codes = _Codes(table, columns, given_codes, search="none" not in choices.missing and table.array is None)
    by_name = {column.name: column for column in columns}
    wishes.set_orders(by_name, choices.order)

    by_roles = not named and table.array is None
    chosen: Roles = {}
    role_notes: list[Decision] = []
    if by_roles:
        wished = {*geo, *ordered, *resolve(list(choices.importance), table.names, "importance")}
        found = roles.assign_roles(columns, apart)
        found |= {column: None for column in found if column.name in wished}
        with_categories = True if everything else False if choices.scale == "rows" else None
        chosen = choose_features(found, with_categories=with_categories)
        features = [column for column, role in chosen.items() if role is None]
        role_notes = note_roles(found, chosen)
    else:
        # A column that is named may be the weight or an outcome as well.
        unwanted = resolve(choices.exclude, table.names, "exclude") if named else apart
        features = [by_name[name] for name in dict.fromkeys([*(named or by_name), *geo]) if name not in unwanted]
    if not features:
        raise _no_features(table, chosen)
    for column in features:
        _check_feature(column)

    seeks_place = bool(geo) or not (choices.scale or choices.geo)
    place = wishes.place_of(features, geo) if seeks_place else []
    features = [column for column in features if column not in place] + place
    left_empty = [column for column, role in chosen.items() if role in (roles.EMPTY, roles.MOSTLY_EMPTY)]
    decisions = note_numbers(table, features, totals) + codes.notes(features, left_empty) + role_notes
    decisions += wishes.set_importance(features, choices.importance, count_copies_once=by_roles and not choices.scale)
    plan = plan_around(table, columns, features, totals, choices, decisions)
    return replace(plan, codes=codes.all, gaps=gaps, has_place=bool(place))


def plan_around(
    table: Table,
    columns: list[Column],
    features: list[Column],
    totals: np.ndarray,
    choices: Choices,
    notes: list[Decision],
) -> Plan:
    """What becomes of the other columns, once the features are settled."""
    by_name = {column.name: column for column in columns}
    others = roles.assign_roles(columns, {*_set_apart(table, choices), *(column.name for column in features)})
    described = resolve(choices.describe, table.names, "describe")
    if absent := [
        name for name in [*described, *resolve([choices.weight or ""], table.names, "weight")] if name not in by_name
    ]:
        raise ValueError(f"{absent[0]} is part of the array that the model takes whole")
    weights, weight_notes = wishes.weights_of(by_name, choices.weight)
    few = [column for column, role in others.items() if role in roles.DESCRIBING]
    return Plan(
        table,
        features,
        describing=[column for column in few if column.summary.n_distinct <= DESCRIBED_LEVELS],
        outcomes=[wishes.checked_outcome(by_name[name]) for name in described],
        texts=[column for column, role in others.items() if role in (roles.TEXT, roles.CATEGORIES)],
        ids=resolve(choices.id, table.names, "id"),
        weights=weights,
        totals=totals,
        decisions=notes + weight_notes,
    )
