"""A column as numbers, and how its cells were read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kentroid.data.scratch import Scratch, sample_rows
from kentroid.tables.features.summary import SAMPLE_ROWS, Summary, summarise
from kentroid.tables.table import Declared

MAX_LEVELS = 200  # Of a category that is a feature.
DESCRIBED_LEVELS = 30
ARRAY = "column"  # The name of an array taken whole, as one column of vectors.


@dataclass
class Marks:
    """What a column's cells say about its decimal mark. 1,234 and 1.234 can be read either way."""

    proof: str | None = None
    hint: str | None = None  # Weaker than another column's proof.
    comma_example: str = ""  # A cell that needs a decimal comma.
    either_examples: dict[str, str] = field(default_factory=dict)  # By mark.
    either: np.ndarray | None = None  # For each row, the code of such a mark in its cell, or 0.
    may_be_ticks: bool = False  # Its commas could as well part a list of ticked choices, such as 1,3.


@dataclass(eq=False)
class Column:
    name: str
    position: int
    scratch: Scratch
    declared: Declared = field(default_factory=Declared)
    kind: str = "text"  # Or number, category, vector, date, mixed (with words) or units (which differ).
    values: np.ndarray = field(default_factory=lambda: np.empty(0))  # NaN for gaps; a category's index in `levels`.
    levels: list[str] = field(default_factory=list)
    order: list[str] = field(default_factory=list)  # The levels from the lowest up, if they have an order.
    importance: float = 1.0  # As how many columns it counts.
    width: int = 1
    decimal: str | None = None  # None if nothing settles it.
    unit: str = ""
    marks: Marks = field(default_factory=Marks)
    words: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # The rows of words among its numbers.
    padded: bool = False  # It has integers with leading zeros, such as 00501.
    problem: str = ""  # Why it cannot be a feature. Nobody need hear of this unless it would be one.
    _summary: Summary | None = field(default=None, init=False)

    @property
    def is_flag(self) -> bool:
        return (
            self.kind == "number" and self.summary.n_distinct <= 2 and {self.summary.low, self.summary.high} <= {0, 1}
        )

    def level_of(self, code: float | np.number) -> str:
        """For a category that is written as numbers."""
        return self.declared.labels.get(float(code), f"{code:.15g}")

    @property
    def has_decimal_commas(self) -> bool:
        return self.decimal == "," and bool(self.marks.comma_example or self.marks.either_examples)

    @property
    def summary(self) -> Summary:
        if self._summary is None:  # Python 3.11's cached_property would let only one thread sort at a time.
            self._summary = summarise(self.values, self.scratch)
        return self._summary

    @property
    def sample(self) -> np.ndarray:
        """Sorted values without gaps, or some rows of vectors."""
        if self.kind == "vector":
            return self.values[sample_rows(len(self.values), SAMPLE_ROWS // self.width + 100)]
        return self.summary.sample

    def blank(self, rows: np.ndarray) -> None:
        """Turn these rows into gaps."""
        if len(rows):
            self.values[rows] = np.nan
            self.forget_summary()

    def forget_summary(self) -> None:
        self._summary = None


@dataclass(frozen=True)
class Saved:
    """How a model's column was read in the fit. None is unknown."""

    kind: str
    decimal: str | None
    unit: str | None


@dataclass(frozen=True)
class Hints:
    """What the user or a saved model says about reading cells."""

    saved: Mapping[str, Saved] = field(default_factory=dict)
    decimal: str | None = None
    gaps: Sequence[str] = ()  # More words for a gap.
    named: Collection[str] = ()  # Columns that must come out as numbers or categories.
    split_array: bool = False  # Take an array column by column.
