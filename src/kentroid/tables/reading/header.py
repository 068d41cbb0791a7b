"""Finding the row that names the columns, among the first rows of a text file or a sheet."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from kentroid.messages import option
from kentroid.tables.cells import is_gap, to_number
from kentroid.tables.names import counted
from kentroid.tables.result import Decision

Row = Sequence[str]
HEAD_ROWS = 300


class Head(NamedTuple):
    """What stands above a table's data."""

    preamble: list[list[str]]
    header: Row | None
    n_subheaders: int  # Rows of units or questions below the header. They stay in the table, unlabelled.
    notes: list[Decision]

    @property
    def n_rows(self) -> int:
        return len(self.preamble) + (self.header is not None)


def _is_word(cell: str) -> bool:
    return to_number(cell) is None and not is_gap(cell)


def _at(row: Row, columns: list[int]) -> list[str]:
    return [row[column].strip() if column < len(row) else "" for column in columns]


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers in the later rows, which are past any title."""
    later = [row for row in rows if any(row)]
    later = later[len(later) // 2 :][-40:]
    numeric = []
    for column in range(min(max(map(len, later), default=0), 200)):
        cells = [row[column] for row in later if column < len(row) and not is_gap(row[column])]
        if 2 * sum(to_number(cell) is not None for cell in cells) > len(cells):
            numeric.append(column)
    return numeric


def _numbers(cells: Row) -> list[float]:
    return [number for cell in cells if (number := to_number(cell)) is not None]


def _are_years(numbers: list[float]) -> bool:
    ordered = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    return bool(numbers) and ordered and all(1800 <= number <= 2200 and number % 1 == 0 for number in numbers)


def _are_evenly_spaced(numbers: list[float]) -> bool:
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    return len(steps) == 1 and steps != {0}


def _is_numbered_header(cells: Row, below: Sequence[Row]) -> bool:
    """Whether numbers head the columns: years, wavelengths, or the 0, 1, 2 that pandas writes."""
    numbers, rest = _numbers(cells), [_numbers(row) for row in below]
    values = [value for row in rest for value in row]
    if not numbers or not values:
        return False
    if _are_years(numbers):
        if len(numbers) >= 3 and _are_evenly_spaced(numbers) and not any(map(_are_evenly_spaced, rest[:2])):
            return True
        return 2 * sum(1700 <= value <= 2300 for value in values) < len(values) / len(cells) * len(numbers)
    if not _are_evenly_spaced(numbers) or (2 * sum(map(_are_evenly_spaced, rest)) > len(rest) and len(numbers) > 2):
        return False
    counts = numbers[:2] in ([0, 1], [1, 2]) and all(cell.isdigit() or _is_word(cell) or not cell for cell in cells)
    fractions = sum(value % 1 != 0 for value in values) > 0.9 * len(values)
    return len(numbers) >= 5 or (counts and (fractions or (numbers[0] == 0 and len(numbers) >= 4)))


def find_header(rows: Sequence[Row]) -> tuple[int | None, int]:
    """The header's position, if there is one, and the position of the first row below it and any titles."""
    numeric = _numeric_columns(rows)
    filled = [position for position, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not numeric:
        widths = [sum(map(bool, rows[position])) for position in filled[:20]]
        first = next(position for position, width in zip(filled, widths, strict=False) if 2 * width > max(widths))
        return first, first + 1
    cells = {position: _at(rows[position], numeric) for position in filled[:100]}
    candidates: list[int] = []
    run: list[int] = []
    for order, (position, row) in enumerate(cells.items()):
        numbers, words = len(_numbers(row)), sum(map(_is_word, row))
        # A full row of distinct names leaves no room for a header of numbers beneath it.
        named = candidates[-1:] == [position - 1] and len(set(cells[position - 1]) - {""}) == len(numeric)
        below = list(cells.values())[order + 1 : order + 30]
        if (words > numbers and 2 * words >= len(numeric)) or (
            not run and not named and _is_numbered_header(row, below)
        ):
            candidates.append(position)
            run = []
        elif 2 * numbers > len(numeric) or (numbers and candidates):
            run.append(position)
            if len(run) >= 3 or (candidates[-1:] == [position - 1] and numbers == len(numeric) > 2):
                break
    start = run[0] if run else filled[0]
    above = [position for position in filled if position < start]
    if not candidates:  # A header may name few of its columns, but a title fills one cell.
        candidates = [position for position in above[-1:] if sum(map(bool, rows[position])) > 1]
    if not candidates:
        return None, start

    first_of_run = candidates[-1]
    while first_of_run - 1 in candidates:
        first_of_run -= 1

    def merit(position: int) -> tuple[int, int]:
        # Names beat the merged cells above them, and the units or questions below them.
        distinct = len(set(cells[position]) - {""}) + bool(rows[position][0].strip() and 0 not in numeric)
        if len(rows[position]) > 2 and position >= first_of_run:
            return distinct, -position
        return distinct, position - 2 * len(rows)  # In a narrow table, notes look like names.

    best = max(candidates, key=merit)
    return best, best + 1


def _count_subheaders(body: Sequence[Row]) -> int:
    """The first rows, while they have words and no number over columns of numbers."""
    numeric = _numeric_columns(body)
    if any(cell.startswith('{"ImportId"') for row in body[1:2] for cell in row):  # Qualtrics, whatever the answers.
        return 2
    count = 0
    for row in body[:3]:
        if not numeric or _numbers(row) or 2 * sum(map(_is_word, _at(row, numeric))) < len(numeric):
            break
        count += 1
    return count if len(numeric) > 1 else 0


def split_head(rows: Sequence[list[str]], name: str, given: int | None) -> Head:
    """`given` is the header's row from 1, or 0 for none."""
    if not any(cell.strip() for row in rows for cell in row):
        raise ValueError(f"{name} is empty")
    if (given or 0) > len(rows):
        raise ValueError(f"{option('header', given)}: {name} has no such row among its first {len(rows)}")
    position, start = find_header(rows) if given is None else (given - 1 if given else None, given)
    preamble, header = (list(rows[:start]), None) if position is None else (list(rows[:position]), rows[position])
    n_subheaders = 0 if header is None else _count_subheaders(rows[start:])
    notes = []
    if given is None and header is None:
        notes.append(Decision("Found no header, so the columns are column1, column2 and so on", option("header")))
    elif given is None and header is not None and len(_numbers(header)) > 1:
        notes.append(
            Decision(f"Took the numbers in row {start} as the header", f"{option('header', 0)} if they are data")
        )
    if given is None and preamble:
        notes.append(Decision(f"Skipped {counted(len(preamble), 'row')} above the table", option("header")))
    if n_subheaders:
        notes.append(Decision(f"Took {counted(n_subheaders, 'row')} below the header for units or questions"))
    return Head(preamble, header, n_subheaders, notes)
