"""The clusters' profiles as one formatted sheet."""

import io
from typing import IO, Any

import numpy as np

from kentroid.tables.result import NOTABLE, TableResult
from kentroid.tables.writing.workbook import SHEET_COLUMNS

_HIGH, _LOW = "#FBD9C5", "#CFE3F5"


def write_profile(result: TableResult, file: IO[bytes]) -> None:
    """A column for each cluster and one for all rows. Text is written as text, never as a formula."""
    import xlsxwriter

    if result.k + 2 > SHEET_COLUMNS:
        raise ValueError(f"a sheet holds the profiles of at most {SHEET_COLUMNS - 2:,} clusters")
    with xlsxwriter.Workbook(draft := io.BytesIO(), {"in_memory": True}) as book:
        sheet = _Sheet(book, result.k)
        sheet.texts("Cluster", [*(f"{cluster}: {name}" for cluster, name in enumerate(result.names)), "All"], bold=True)
        sheet.numbers("Rows", [*result.sizes, result.sizes.sum()], "#,##0")
        sheet.numbers("Share", [*result.shares, 1], "0.0%")
        sheet.texts("What sets it apart", result.sentences)
        if result.outcomes:
            sheet.heading("Outcomes")
        for outcome in result.outcomes:
            sheet.numbers(outcome.name, [*outcome.means, outcome.overall], "0.0%" * outcome.is_share)
        if not result.embedding:
            sheet.heading("Features: orange is high and blue is low")
            for at, name in enumerate(result.features):
                values = [*result.centers[:, at], result.means[at]]
                sheet.numbers(name, values, "0.0%" * bool(result.is_share[at]), result.contrasts[:, at])
        for category in result.categories:
            sheet.heading(category.name)
            overall = category.counts.sum(axis=0) / category.counts.sum()
            for at, level in enumerate(category.levels):
                sheet.numbers(level, [*category.shares[:, at], overall[at]], "0.0%")
    file.write(draft.getvalue())


class _Sheet:
    def __init__(self, book: Any, k: int) -> None:
        self._book, self._sheet, self._row = book, book.add_worksheet("Profiles"), 0
        self._formats: dict[tuple, Any] = {}
        self._sheet.freeze_panes(1, 1)
        self._sheet.set_column(0, 0, 40)
        self._sheet.set_column(1, k + 1, 28)
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)

    def _format(self, **style: Any) -> Any:
        if (key := tuple(style.items())) not in self._formats:
            self._formats[key] = self._book.add_format(style)
        return self._formats[key]

    def heading(self, text: str) -> None:
        self._sheet.write_string(self._row + 1, 0, text, self._format(bold=True, bottom=1))
        self._row += 2

    def texts(self, name: str, texts: list[str], *, bold: bool = False) -> None:
        for column, text in enumerate([name, *texts]):
            self._sheet.write_string(self._row, column, text, self._format(bold=bold, text_wrap=True, valign="top"))
        self._row += 1

    def numbers(self, name: str, values: list[Any], pattern: str, contrasts: Any = ()) -> None:
        """Without a pattern, all get the decimals that show the largest with four digits."""
        peak = np.nanmax(np.abs([*values, 0]))
        decimals = int(np.clip(3 - np.floor(np.log10(peak)), 0, 15)) if peak else 0
        pattern = pattern or "#,##0" + "." * bool(decimals) + "0" * decimals
        self._sheet.write_string(self._row, 0, name)
        for cluster, value in enumerate(values):
            contrast = contrasts[cluster] if cluster < len(contrasts) else 0
            colour = {"bg_color": _HIGH if contrast > 0 else _LOW} if abs(contrast) >= NOTABLE else {}
            if np.isfinite(value):
                self._sheet.write_number(self._row, cluster + 1, value, self._format(num_format=pattern, **colour))
        self._row += 1
