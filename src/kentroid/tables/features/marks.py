"""Whether the mark in 1,234 or 1.234 sets off decimals or thousands."""

from collections.abc import Sequence

import numpy as np

from kentroid.data.scratch import blocks
from kentroid.tables.cells import is_currency
from kentroid.tables.features.census import Census
from kentroid.tables.features.columns import Column, Hints, Marks

_OTHER = {".": ",", ",": "."}
_MANY = 20  # So many different cells would not all have three decimals by chance.


def _by_mark(census: Census, field: str) -> dict[str, np.ndarray]:
    """For each mark, the codes whose style has it in this field."""
    points = census.chosen(lambda style: getattr(style, field) == ".")
    return {".": points, ",": census.chosen(lambda style: getattr(style, field) == ",")}


def find_marks(census: Census, column: Column) -> Marks:
    """From the column's own cells."""
    proving, either = _by_mark(census, "proves"), _by_mark(census, "either")
    points, commas = census.count(proving["."]), census.count(proving[","])
    marks = Marks(None if points == commas else "." if points > commas else ",")
    marks.comma_example = census.example(proving[","])
    marks.either_examples = {mark: example for mark in ".," if (example := census.example(either[mark]))}
    if not marks.either_examples:
        return marks
    marks.either = column.scratch.array(census.codes.shape, np.uint8)
    by_code = (ord(".") * either["."] + ord(",") * either[","]).astype(np.uint8)
    for rows in blocks(len(census.codes)):
        marks.either[rows] = by_code[census.codes[rows]]
    if column.declared.true_numbers and "." in marks.either_examples:
        marks.proof = "."
    if len(marks.either_examples) == 1:
        (mark,) = marks.either_examples
        unmarked = census.chosen(lambda style: not style.either)
        hundreds = census.has_distinct(3, unmarked, lambda values: (abs(values) >= 100) & (abs(values) < 1000))
        money = is_currency(column.unit) if mark == "," else column.unit == "€"
        marks.hint = _OTHER[mark] if hundreds or money else None  # As in 1,234 beside 987.
        if marks.proof is None and census.has_distinct(_MANY, either[mark]):
            marks.proof = marks.hint
    return marks


def common_mark(columns: Sequence[Column]) -> str | None:
    """The one decimal mark that the columns prove, or failing that hint at."""
    sure = [column.marks for column in columns if not column.marks.may_be_ticks]
    votes = {marks.proof for marks in sure} - {None} or {marks.hint for marks in sure} - {None}
    return votes.pop() if len(votes) == 1 else None


def settle_marks(columns: Sequence[Column], hints: Hints, *, semicolons: bool) -> None:
    """A column's own cells decide, then a saved model, then the other columns, and then the separator."""
    saved = {column: hints.saved[column.name].decimal for column in columns if column.name in hints.saved}
    if any(mark and column.marks.proof not in (None, mark) for column, mark in saved.items()):
        saved = {}  # This file was saved in another way than the fit's.
    common, disputed = common_mark(columns), any(column.marks.proof for column in columns)
    for column in columns:
        either = column.marks.either_examples
        by_separator = "," if semicolons and not disputed and set(either) == {","} else None
        column.decimal = hints.decimal or column.marks.proof or saved.get(column) or common or by_separator
        if column.marks.either is not None:
            _read_thousands(column.values, column.marks.either, _OTHER[column.decimal or "."])


def _read_thousands(values: np.ndarray, either: np.ndarray, mark: str) -> None:
    for rows in blocks(len(values)):
        grouped = either[rows] == ord(mark)
        values[rows][grouped] = np.rint(1000 * values[rows][grouped])
