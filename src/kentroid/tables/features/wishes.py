"""What the user says of single columns: their order, their importance, a weight, a position, an outcome."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kentroid.messages import option
from kentroid.tables.cells import to_number
from kentroid.tables.features.categories import as_category, level_key
from kentroid.tables.features.columns import DESCRIBED_LEVELS, MAX_LEVELS, Column
from kentroid.tables.features.copies import find_copies
from kentroid.tables.features.places import find_place, is_in_range
from kentroid.tables.features.ratings import rating_order
from kentroid.tables.names import counted, listing, resolve
from kentroid.tables.result import Decision


def set_orders(by_name: dict[str, Column], given: Mapping[str, Any]) -> None:
    """The user's orders, and those of common rating scales."""
    for column in by_name.values():
        column.order = rating_order(column.levels) if len(column.levels) <= DESCRIBED_LEVELS else []
    for item, levels in given.items():
        order = [str(level).strip() for level in (levels.split(",") if isinstance(levels, str) else levels)]
        for column in (by_name[name] for name in resolve([item], list(by_name), "order")):
            if column.kind == "number" and column.summary.n_distinct <= MAX_LEVELS:
                as_category(column)
            keys = set(map(level_key, order))
            if column.kind != "category" or len(keys) < max(len(order), 2):
                raise ValueError(f"{option('order')} needs a column of a few levels, and two or more different ones")
            if others := [level for level in column.levels if level_key(level) not in keys]:
                raise ValueError(
                    f"the order of {column.name} lacks {listing(others, 8)}; add them to it or to {option('missing')}"
                )
            column.order = order


def set_importance(features: list[Column], given: Mapping[str, Any], *, count_copies_once: bool) -> list[Decision]:
    notes = []
    for copies in find_copies(features) if count_copies_once else ():
        for column in copies:
            column.importance = 1 / len(copies)
        text = f"Counted copies of one quantity once: {listing(column.name for column in copies)}"
        notes.append(Decision(text, option("importance")))
    by_name = {column.name: column for column in features}
    for item, value in given.items():
        if not 1e-6 <= (importance := to_number(str(value)) or 0) <= 1e6:
            raise ValueError(f"{option('importance')} needs a number from 0.000001 to a million, not {value!r}")
        for name in resolve([item], list(by_name), "importance"):
            by_name[name].importance = importance
            notes.append(Decision(f"Counted {name} as {importance:g} columns", option("importance")))
    return notes


def place_of(features: list[Column], named: list[str]) -> list[Column]:
    """The latitude and the longitude among the features, or nothing."""
    if not named:
        return find_place(features)
    pair = [column for name in named for column in features if column.name == name]
    if len(pair) != 2 or len(named) != 2 or not is_in_range(*pair):
        raise ValueError(f"{option('geo')} needs a latitude from -90 to 90 and then a longitude from -180 to 360")
    return pair


def weights_of(by_name: dict[str, Column], name: str | None) -> tuple[np.ndarray | None, list[Decision]]:
    if not name:
        return None, []
    column, *more = (by_name[own] for own in resolve([name], list(by_name), "weight"))
    is_valid = column.kind == "number" and not more and column.summary.low >= 0 and 0 < column.summary.high < np.inf
    if not is_valid:
        raise ValueError(f"{option('weight')} needs one column of numbers that are not negative, and not all 0")
    notes = [Decision(f"Weighted the fit, the scaling and every share and mean by {column.name}", option("weight"))]
    if n_gaps := len(column.values) - column.summary.count:
        notes.append(Decision(f"Gave no weight to {counted(n_gaps, 'row')} with a gap in {column.name}", warning=True))
    return np.nan_to_num(column.values, copy=False), notes


def checked_outcome(column: Column) -> Column:
    if column.kind != "number" and not 0 < len(column.levels) <= DESCRIBED_LEVELS:
        raise ValueError(f"cannot describe {column.name}: it holds neither numbers nor up to {DESCRIBED_LEVELS} levels")
    return column
