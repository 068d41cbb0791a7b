"""Rows that sum up other rows. A label alone proves nothing: Total is a company, and Average is a grade."""

from collections.abc import Sequence

import numpy as np

from kentroid.data.scratch import blocks
from kentroid.tables import arrow
from kentroid.tables.features.census import chunks_of
from kentroid.tables.features.columns import Column
from kentroid.tables.spelling import as_text
from kentroid.tables.table import Table

_TOTAL_LABEL = (
    r"(?i)(^|\s)(sub-?)?tota(l|ls|le|al|ux)\b|^(sum|summe|summa|somme|suma|gesamt\w*|insgesamt|all|overall"
    r"|mean|average|avg|mittelwert|moyenne|合计|总计|合計|小计|平均|итого|всего|среднее)\W*$"
)
_EDGE_ROWS = 1000  # Empty rows and footnotes may follow the totals.
_MOST_TOTALS = 1000


def rows_called_total(table: Table, columns: Sequence[Column]) -> list[int]:
    """By a word in the first column, or in one of the first few that hold text."""
    leading = [column for column in columns[:6] if column.kind in ("text", "category", "date", "mixed")][:3]
    rows: set[int] = set()
    for column in leading + [column for column in columns[:1] if len(column.words)]:
        cells = table.column(column.position)
        if column.levels and not arrow.matches(arrow.text_array(column.levels), _TOTAL_LABEL).any():
            continue
        for part, chunk in chunks_of(cells) if arrow.is_text(cells.type) else ():
            found = part.start + np.flatnonzero(arrow.matches(as_text(chunk), _TOTAL_LABEL))
            rows.update(found[:_MOST_TOTALS].tolist())
    return sorted(rows)[:_MOST_TOTALS]


def _sums(columns: Sequence[np.ndarray], rows: slice) -> tuple[np.ndarray, np.ndarray]:
    sums, counts = np.zeros(len(columns)), np.zeros(len(columns))
    for order, column in enumerate(columns):
        for block in blocks(len(column[rows])):
            values = column[rows][block]
            known = np.isfinite(values)
            sums[order] += values.sum() if known.all() else values[known].sum()
            counts[order] += np.count_nonzero(known)
    return sums, counts


def _agree(row: np.ndarray, expected: np.ndarray, tolerance: float) -> int:
    return int(np.count_nonzero((np.abs(row - expected) <= tolerance * np.abs(expected)) & (row != 0)))


@np.errstate(all="ignore")
def find_totals(columns: Sequence[np.ndarray], labelled: Sequence[int]) -> np.ndarray:
    """The rows of sums or means, given the numeric columns and the rows with a label such as Total."""
    columns = columns[:12]
    if not columns or len(columns[0]) < 4:
        return np.empty(0, int)
    start = max(0, len(columns[0]) - _EDGE_ROWS)
    last = (start + np.flatnonzero(np.isfinite([column[start:] for column in columns]).any(axis=0)))[-3:].tolist()
    cells = {row: np.array([column[row] for column in columns]) for row in {0, *labelled, *last}}
    totals, since = [], 0
    for row in labelled:  # Subtotals, each of the rows since the one before.
        sums, _ = _sums(columns, slice(since, row))
        if row not in last[-1:] and 2 * _agree(cells[row], sums, 1e-3) > np.isfinite(cells[row]).sum():
            totals.append(row)
        since = row + 1
    edge = [row for row in labelled if (row in last or row == 0) and row not in totals]
    all_sums, all_counts = _sums(columns, slice(None))
    for row in dict.fromkeys([*edge, *last[-1:]]):
        others = np.array([cells[other] for other in {*totals, *edge, row}])
        sums, counts = all_sums - np.nansum(others, axis=0), all_counts - np.isfinite(others).sum(axis=0)
        present = np.isfinite(cells[row]).sum()
        if row in labelled:
            is_sum = _agree(cells[row], sums, 5e-3) > 0
            is_total = is_sum or 2 * _agree(cells[row], sums / counts, 5e-3) > present
        else:
            agreeing = _agree(cells[row], sums, 1e-4)
            is_total = 2 * agreeing > present and counts.max() >= (4 if agreeing > 1 else 10)
        if is_total and row not in totals:
            totals.append(row)
    return np.array(sorted(totals), int)


def find_footnotes(columns: Sequence[Column]) -> np.ndarray:
    """The last rows, if words stand where their numbers should, as in `Source: the census, 2021`."""
    rows = range(len(columns[0].values) - 1, 0, -1) if columns else range(0)
    notes = []
    for row in rows[:_EDGE_ROWS]:
        numbers = sum(bool(np.isfinite(column.values[row])) for column in columns)
        words = sum(row in column.words[-_EDGE_ROWS:] for column in columns)
        if numbers > words or 2 * numbers >= len(columns):
            break
        if words:
            notes.append(row)
    return np.array(notes, int)
