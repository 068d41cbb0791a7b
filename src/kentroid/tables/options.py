"""What a user may say about a table, in place of what would be decided."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kentroid.messages import option


def _check(name: str, value: object, valid: bool, expected: str) -> None:
    if value is not None and not valid:
        raise ValueError(f"{option(name)} must be {expected}, not {value!r}")


@dataclass(frozen=True)
class Reading:
    """How to read a file. None means: find out."""

    encoding: str | None = None
    separator: str | None = None  # One character, "tab" or "space".
    quote: str | None = None  # One character, or "none". The default is the double quote.
    decimal: str | None = None  # "." or ",".
    header: int | None = None  # The row that names the columns, from 1; 0 if there is none.
    sheet: str | None = None

    def __post_init__(self) -> None:
        separator, quote = self.separator or "", self.quote or ""
        named = separator in ("tab", "\\t", "space")
        single = len(separator) == 1 and separator not in '"\r\n'
        _check("separator", self.separator, named or single, "one character, tab or space")
        _check("quote", self.quote, quote in ('"', "'", "none"), "\", ' or none")
        _check("decimal", self.decimal, self.decimal in (".", ","), "a point or a comma")
        _check("header", self.header, (self.header or 0) >= 0, "a row number, or 0 for no header")


@dataclass(frozen=True)
class Choices:
    """Which columns to use and how. Each list holds names or positions, several to an item if joined by commas."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    id: Sequence[str] = ()  # Columns that say which row is which. The report may show them.
    describe: Sequence[str] = ()  # Outcomes.
    weight: str | None = None
    geo: Sequence[str] = ()  # A latitude and a longitude; ["none"] looks for none.
    order: Mapping[str, Any] = field(default_factory=dict)  # A column's levels, from the lowest up.
    importance: Mapping[str, Any] = field(default_factory=dict)  # As how many columns a column counts.
    log: Sequence[str] = ()  # ["none"] logs nothing.
    missing: Sequence[str] = ()  # VALUE or COLUMN=VALUE; "none" stops the search for codes.
    scale: str | None = None  # "standard", "none" or "rows".
    gaps: str | None = None  # "skip" or "median".
    keep_outliers: bool = False

    def __post_init__(self) -> None:
        _check("scale", self.scale, self.scale in ("standard", "none", "rows"), "standard, none or rows")
        _check("gaps", self.gaps, self.gaps in ("skip", "median"), "skip or median")

    @property
    def names_columns(self) -> bool:
        return list(self.columns) not in ([], ["all"])
