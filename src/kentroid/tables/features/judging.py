"""What kind of column a census of its cells shows."""

import re

from kentroid.data.scratch import find_rows
from kentroid.tables.features.categories import read_category
from kentroid.tables.features.census import IS_DATE, IS_GAP, IS_WORD, Census, distinct_cells
from kentroid.tables.features.columns import DESCRIBED_LEVELS, Column, Hints
from kentroid.tables.features.marks import find_marks
from kentroid.tables.features.units import find_units

_MOST_TICK_LISTS = 5000
_is_tick_list = re.compile(r"[1-9][0-9]?(, ?[1-9][0-9]?)*").fullmatch
_STRAY_SHARE = 0.1  # Of a column of numbers may be words,
_GAP_WORDS = 3  # or up to half, if they are so few that they must be its own words for a gap.


class TextJudge:
    def __init__(self, column: Column, census: Census, hints: Hints) -> None:
        saved = hints.saved.get(column.name)
        self._column, self._census = column, census
        self._is_saved, self._is_named = saved is not None, column.name in hints.named
        self._units = find_units(census, saved.unit if saved else None)
        self._is_word = self._units.strays.copy()
        self._is_word[[IS_WORD, IS_DATE]] = True
        self._n_cells = len(census.cells) - int(census.counts[IS_GAP])
        self._n_words = census.count(self._is_word)
        self._ticks = [] if saved or hints.decimal else self._tick_lists()

    def settle(self) -> None:
        """Set the column's kind, and its values if it has any."""
        column, conflict = self._column, self._units.conflict
        are_numbers = self._are_numbers()
        if are_numbers and not conflict:
            self._take_numbers()
        elif are_numbers and not self._are_levels():
            column.kind, column.problem = "units", f"{column.name} mixes {conflict}, which are not one quantity"
        elif 2 * self._census.counts[IS_DATE] > self._n_cells:
            column.kind = "date"
        elif self._is_named or self._distinct(DESCRIBED_LEVELS) is not None:
            read_category(column, self._census.cells)
        elif 2 * self._n_words <= self._n_cells and not self._ticks:
            column.kind = "mixed"

    def _distinct(self, most: int) -> set[str] | None:
        return distinct_cells(self._census.cells, most, lambda rows: self._census.codes[rows] != IS_GAP)

    def _are_numbers(self) -> bool:
        if self._is_saved:
            return True
        if 2 * self._n_words > self._n_cells or any(len(items) > 2 for items in self._ticks):
            return False
        if self._is_named:
            return True
        if self._units.unit and not self._units.has_signs and self._distinct(2) is not None:  # 4G and 5G.
            return False
        if self._n_words <= _STRAY_SHARE * self._n_cells:
            return True
        census = self._census
        return distinct_cells(census.cells, _GAP_WORDS, lambda rows: self._is_word[census.codes[rows]]) is not None

    def _are_levels(self) -> bool:
        """A few repeated cells with unlike endings, such as 1st, 2nd and 3rd, are a category."""
        if self._is_saved or self._is_named or self._units.has_signs:
            return False
        return self._distinct(min(DESCRIBED_LEVELS, self._n_cells // 4)) is not None

    def _take_numbers(self) -> None:
        column, census = self._column, self._census
        column.kind, column.unit, column.values = "number", self._units.unit, census.values
        column.words = find_rows(census.codes, self._is_word.take)
        column.blank(column.words)
        column.marks = find_marks(census, column)
        ascend = bool(self._ticks) and all(items == sorted(items) for items in self._ticks)
        column.marks.may_be_ticks = ascend and not self._is_named

    def _tick_lists(self) -> list[list[int]]:
        """The cells as lists of ticked choices such as 1,3,6, if all can be that."""
        has_commas = any("," in (style.proves, style.either) for style in self._census.styles)
        cells = self._distinct(_MOST_TICK_LISTS) if has_commas else None
        if not cells or not all(map(_is_tick_list, cells)):
            return []
        lists = [list(map(int, cell.split(","))) for cell in cells]
        # Nobody ticks a choice twice, and decimal commas give no lists of one or of three.
        are_ticks = all(len(set(items)) == len(items) for items in lists) and set(map(len, lists)) != {2}
        return lists if are_ticks else []
