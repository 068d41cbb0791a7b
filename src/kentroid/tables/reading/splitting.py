"""The one authority on where a text file's cells and rows end."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kentroid.tables.cells import to_number

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")


class Row(NamedTuple):
    cells: list[str]
    start: int  # Where it lies in the text, with its line end.
    end: int
    sound: bool = True  # False if a quote in it is never closed, or swallows other rows.


@dataclass(frozen=True)
class Dialect:
    separator: str  # " " for aligned text.
    quote: str = '"'  # Or "" for none.
    gap: str = ""  # For aligned text, the pattern between cells if not just any white space.
    cuts: tuple[int, ...] = ()  # For text of fixed widths, where each cell starts.

    @property
    def aligned(self) -> bool:
        return self.separator == " " or bool(self.gap)

    def rows(self, text: str, *, more_follows: bool = False) -> Iterator[Row]:
        """If more text follows, the rows stop before one that may close its quote there."""
        start = 0
        while start < len(text):
            line = _LINE.match(text, start)
            assert line
            if self.aligned:
                row = Row(self._aligned_cells(line[1]), start, line.end())
            elif self.quote and self.quote in line[1]:
                if (quoted := self._quoted_row(text, start, more_follows)) is None:
                    return
                # Tab-separated files are often written with no quoting at all.
                literal = not quoted.sound and self.separator == "\t"
                row = Row(line[1].split("\t"), start, line.end()) if literal else quoted
            else:
                row = Row(line[1].split(self.separator), start, line.end())
            yield row
            start = row.end

    @cached_property
    def _cell(self) -> re.Pattern:
        """A cell is quoted only if its quote closes where the cell ends. Otherwise its quotes are text."""
        quote, separator = self.quote, re.escape(self.separator)
        doubled = rf"{quote}(?P<doubled>(?:[^{quote}]++|{quote}{quote})*+){quote}"
        escaped = rf"{quote}(?P<escaped>(?:[^{quote}\\]++|\\.)*+){quote}"
        unclosed = rf"(?P<unclosed>{quote}(?:[^{quote}]++|{quote}{quote})*+\Z)"
        plain = rf"(?P<plain>[^{separator}\r\n]*+)"
        end = rf"(?:(?P<separator>{separator})|\r\n|\r|\n|\Z)"
        return re.compile(rf"(?: *+(?:{doubled}|{escaped}) *+|(?:(?= *+{unclosed}))?{plain}){end}", re.DOTALL)

    def _quoted_row(self, text: str, start: int, more_follows: bool) -> Row | None:
        cells, end, sound = [], start, True
        while cell := self._cell.match(text, end):
            if cell["doubled"] is not None:
                cells.append(cell["doubled"].replace(self.quote * 2, self.quote))
            elif cell["escaped"] is not None:
                cells.append(re.sub(rf"\\([\\{self.quote}])", r"\1", cell["escaped"]))
            elif cell["unclosed"] and more_follows:
                return None
            else:
                cells.append(cell["plain"])
                sound &= not (cell["plain"].lstrip(" ").startswith(self.quote) and cell["plain"].count(self.quote) == 1)
            end = cell.end()
            if not cell["separator"]:
                break
        return Row(cells, start, end, sound and not self.swallows_rows(cells))

    def swallows_rows(self, row: list[str]) -> bool:
        """Whether a row's lines look like rows themselves, as they do between two stray quotes."""
        lines = [line.split(self.separator) for line in re.split("[\r\n]+", self.separator.join(row))]
        alike = [cells for cells in lines if len(cells) == len(lines[0]) >= len(row)]
        if len(alike) < max(2, 0.8 * len(lines)):
            return False
        numeric = [{place for place, cell in enumerate(cells) if to_number(cell) is not None} for cells in alike]
        agreeing = [own for own in numeric[1:] if 2 * len(own & numeric[0]) > len(own | numeric[0])]
        return 2 * len(agreeing) >= len(alike)

    @cached_property
    def _word(self) -> re.Pattern:
        quote = self.quote
        return re.compile(rf"{quote}((?:[^{quote}]|{quote}{quote})*){quote}(?!\S)|(\S+)")

    def _aligned_cells(self, line: str) -> list[str]:
        if not line.strip():
            return []
        if self.cuts:
            return [line[start:end].strip() for start, end in zip(self.cuts, (*self.cuts[1:], None), strict=True)]
        if self.gap:
            return re.split(self.gap, line.strip())
        if not self.quote or self.quote not in line:
            return line.split()
        return [bare or quoted.replace(self.quote * 2, self.quote) for quoted, bare in self._word.findall(line)]
