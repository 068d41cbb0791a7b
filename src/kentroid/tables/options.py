"""What a user may say about a table, in place of what would be decided."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """How to read a file. None means: find out."""

    encoding: str | None = None
    separator: str | None = None  # One character, "tab" or "space".
    decimal: str | None = None  # "." or ",".
    header: int | None = None  # The row that names the columns, from 1; 0 if there is none.
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , and not {self.decimal!r}")
        if self.separator not in (None, "tab", "\\t", "space") and len(self.separator or "") != 1:
            raise ValueError(f"--separator must be one character, tab or space, not {self.separator!r}")
        if self.header is not None and self.header < 0:
            raise ValueError("--header must be a row number, or 0 for no header")


@dataclass(frozen=True)
class Choices:
    """Which columns to use and how. Each list holds names or positions, several to an item if joined by commas."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    log: Sequence[str] = ()  # ["none"] logs nothing.
    missing: Sequence[str] = ()  # VALUE or COLUMN=VALUE; "none" stops the search for codes.
    scale: str | None = None  # "standard" or "none".
    keep_outliers: bool = False

    def __post_init__(self) -> None:
        if self.scale not in (None, "standard", "none"):
            raise ValueError(f"--scale must be standard or none, not {self.scale!r}")
