"""How the lines of a text file split into cells. DuckDB's sniffer says; aligned text, which it lacks, is added."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import duckdb
import numpy as np

from kentroid.tables.cells import to_number
from kentroid.tables.scratch import Scratch
from kentroid.tables.table import check_width, file_literal
from kentroid.tables.text import MAX_LINE_BYTES

_TABS = r" *\t\s*"
_TOKEN = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


@dataclass(frozen=True)
class Layout:
    separator: str  # " " for aligned text.
    quote: str = '"'
    escape: str = '"'
    padded: bool = False  # Spaces may stand between a separator and a quote.
    gap: str = ""  # For aligned text, the pattern between cells if not just any white space.
    cuts: tuple[int, ...] = ()  # For text of fixed widths, where each cell starts.

    @property
    def aligned(self) -> bool:
        return self.separator == " " or bool(self.gap)

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.aligned:
            return (self._split(line.rstrip()) if line.strip() else [] for line in lines)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar="\\" if self.escape == "\\" else None,
            skipinitialspace=self.padded,
            strict=not self.padded,
        )

    def _split(self, line: str) -> list[str]:
        if self.cuts:
            return [line[start:end].strip() for start, end in zip(self.cuts, (*self.cuts[1:], None), strict=True)]
        if self.gap:
            return re.split(self.gap, line.strip())
        if '"' not in line:
            return line.split()
        return [bare or quoted.replace('""', '"') for quoted, bare in _TOKEN.findall(line)]

    def sample(self, lines: list[str]) -> list[list[str]]:
        """The rows up to any fault in quoting."""
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(self.rows(lines))
        return rows


def usual_width(rows: Iterable[list[str]]) -> int:
    """The width of most rows that hold a number. Titles and footnotes hold none."""
    filled = [row for row in rows if any(row)]
    widths = Counter(len(row) for row in filled if _has_number(row)) or Counter(map(len, filled))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _has_number(row: list[str]) -> bool:
    return any(to_number(cell) is not None for cell in row)


def _yield(layout: Layout, lines: list[str]) -> int:
    """How much of the text comes out as numbers in rows of one width."""
    rows = [row[:200] for row in layout.sample(lines)[-40:]]
    width = usual_width(rows)
    return sum(len(cell) for row in rows if len(row) == width for cell in row if to_number(cell) is not None)


def _misfits(layout: Layout, lines: list[str]) -> int:
    rows = [row for row in layout.sample(lines) if any(row)]
    width = usual_width(rows)
    return sum(len(row) != width for row in rows)


def _sniff(lines: list[str], scratch: Scratch) -> Layout:
    sample = scratch.path()
    sample.write_text("".join(line.rstrip("\r\n") + "\n" for line in lines), "utf-8", newline="")
    query = f"SELECT Delimiter, Quote, Escape FROM sniff_csv({file_literal(sample)}, all_varchar=1, ignore_errors=1)"
    try:
        separator, quote, escape = scratch.sql.execute(query).fetchall()[0]
    except duckdb.InvalidInputException:
        return Layout(",")
    # The sniffer reports no quote if its sample has none, but later rows may.
    quote = "'" if quote == "'" and not any('"' in line for line in lines) else '"'
    return Layout(separator, quote, "\\" if escape == "\\" else quote)


def _aligned(lines: list[str]) -> Layout:
    """The way of splitting at white space that leaves the fewest rows of another width."""
    body = [line.rstrip() for line in lines[len(lines) // 10 :]]
    best, roomy = Layout(" "), Layout(" ", gap=r"\s{2,}|\t")
    joins_numbers = any(
        " " in cell and all(to_number(word) is not None for word in cell.split())
        for row in roomy.sample(body[-40:])
        for cell in row
    )
    if not joins_numbers and usual_width(roomy.sample(body)) > 1 and _misfits(roomy, lines) < _misfits(best, lines):
        best = roomy
    numeric = [line for line in body if _has_number(line.split())]
    rows = best.sample(numeric)
    if len({len(row) for row in rows}) > 1:  # Some cells may be blank, so go by where the text stands.
        cuts = _cuts(numeric, next(line for line in lines if line.strip()))
        return Layout(" ", cuts=cuts) if len(cuts) >= max(map(len, rows)) else best
    return best


def _cuts(body: list[str], header: str) -> tuple[int, ...]:
    """Where each column starts: at a place that is blank in every line, and in the header if possible."""
    used = np.zeros(max(map(len, body)), bool)
    for line in body:
        used[: len(line)] |= np.array(list(line)) != " "
    spans = [match.span() for match in re.finditer(b"\x01+", used.tobytes())]
    return (0, *(max(header.find(" ", end, start), end) for (_, end), (start, _) in pairwise(spans)))


def _seems_aligned(lines: list[str], rival: Layout) -> bool:
    """Whether spaces bring out far more numbers than the best separator, and are not just the spaces of prose."""
    spaced = Layout(" ")
    numbers = _yield(spaced, lines)
    if numbers <= 2 * max(_yield(rival, lines), _yield(replace(rival, gap=_TABS), lines)):
        return False
    if 4 * numbers > sum(len("".join(line.split())) for line in lines[-40:]):
        return True
    return usual_width(rival.sample(lines)) < 2 and (not _misfits(spaced, lines) or "  " in "".join(lines[-3:]))


def find_layout(lines: list[str], name: str, separator: str | None, scratch: Scratch) -> Layout:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
    check_width(max(re.sub('"[^"]*"', "", line).count(mark) + 1 for line in lines for mark in ",;\t"), name)
    if separator == " ":
        return _aligned(lines)
    layout = _sniff(lines, scratch)
    if separator:
        layout = replace(layout, separator=separator)
    else:
        # Decimal commas can outnumber the true separator, and titles can mislead.
        others = [replace(layout, separator=mark) for mark in ";\t|," if any(mark in line for line in lines[-40:])]
        scores = {rival: _yield(rival, lines) for rival in dict.fromkeys([layout, *others])}
        layout = max(scores, key=lambda rival: scores[rival] * (1.2 if rival == layout else 1))
        if _seems_aligned(lines, layout):
            return _aligned(lines)
    layout = replace(layout, padded=any(f'{layout.separator} "' in line for line in lines[:5]))
    rivals = [layout]
    if layout.separator == "\t":  # Tabs may be doubled to line cells up.
        rivals.append(replace(layout, gap=_TABS))
    if len(layout.sample(lines)) < len(replace(layout, padded=True).sample(lines)) or layout.separator == "\t":
        rivals.append(replace(layout, quote="", escape=""))  # Quotes may be only text.
    return min(rivals, key=lambda rival: _misfits(rival, lines) + _unread(rival, lines))


def _unread(layout: Layout, lines: list[str]) -> int:
    """The lines after a fault in quoting."""
    remaining = iter(lines)
    with suppress(csv.Error):
        for _ in layout.rows(remaining):
            pass
    return sum(1 for _ in remaining)
