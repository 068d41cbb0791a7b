"""Guessing how a text file's lines split into cells. Quoted text, brackets and apostrophes have no say."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from kentroid.tables.cells import read_number, to_number
from kentroid.tables.reading.splitting import Dialect

_SEPARATORS = "\t;|,"  # The rarer a mark is within cells, the earlier it stands.
_MASKED = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+"(?![^\s,;|])|\[[^][\t\r\n]*\]|\([^()\t\r\n]*\)|\{[^{}\t\r\n]*\}')
_PADDING = re.compile(r"\t+(?=[,;|])|(?<=[,;|])\t+")
_DOUBLED_TABS = Dialect("\t", gap=r" *\t\s*")
_ROOMY = Dialect(" ", gap=r"\s{2,}|\t")


def find_dialect(head: str, separator: str | None, quote: str) -> Dialect:
    """`head` is the file's first lines."""
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator) or _find_separator(head)
    if separator == " ":
        return _aligned(head, quote)
    rivals = [Dialect(separator, quote), *([_DOUBLED_TABS] if separator == "\t" else [])]
    return min(rivals, key=lambda rival: _misfits(rival, head))


def _find_separator(head: str) -> str:
    masked = _PADDING.sub("", _MASKED.sub("x", head))
    lines = [line.strip(" ") for line in re.split("[\r\n]+", masked) if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    later = lines[len(lines) // 2 :]  # These are past any title.
    marks = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in later) > len(later)]
    marks = marks or [mark for mark in _SEPARATORS if _usual_lines(mark, lines)[1:]]  # Notes may follow a short table.
    if "\t" in marks:
        return "\t"
    if marks and not _lies_within_words(best := max(marks, key=lambda mark: _merit(mark, lines)), lines):
        return best
    units = {number.style.unit if (number := read_number(line)) else line for line in later}
    several_columns = len(units) > 1 and _has_number(" ".join(later).split()) and any(" " in line for line in later)
    return " " if several_columns else next((mark for mark in ";|," if mark in lines[0] and not lines[1:]), "\t")


def _usual_lines(mark: str, lines: list[str]) -> list[str]:
    """The lines that hold the mark as often as most do."""
    counts = Counter(line.count(mark) for line in lines)
    usual = max(counts, key=lambda count: (counts[count], count))
    return [line for line in lines if usual and line.count(mark) == usual]


def _merit(mark: str, lines: list[str]) -> tuple[bool, bool, int]:
    """A header holds no other mark, rows are of one width, and little text is left with other marks in it."""
    usual, others = _usual_lines(mark, lines), set(_SEPARATORS) - {mark}
    cells = (cell for line in lines[-40:] for cell in line.split(mark)[:200])
    left = sum(len(cell) for cell in cells if others & set(cell) and to_number(cell) is None)
    return bool(usual) and not others & set(usual[0]), 5 * len(usual) >= 4 * len(lines), -left


def _lies_within_words(mark: str, lines: list[str]) -> bool:
    """Whether the text is aligned, and the mark belongs to its numbers, lists or names."""
    marked = [line for line in lines[-40:] if mark in line]
    words = [line.split() for line in _usual_lines(mark, lines)]
    if mark not in lines[0] and len({len(line.split()) for line in lines}) == 1 and " " in lines[0]:
        return True
    if words and all(row[1:] and all(to_number(word) is not None for word in row if mark in word) for row in words):
        return True
    return all("  " in line and not _has_number(line.split(mark)) and _has_number(line.split()) for line in marked)


def _has_number(row: list[str]) -> bool:
    return any(to_number(cell) is not None for cell in row)


def usual_width(rows: Iterable[list[str]]) -> int:
    """The width of most rows that hold a number. Titles and footnotes hold none."""
    filled = [row for row in rows if any(row)]
    widths = Counter(len(row) for row in filled if _has_number(row)) or Counter(map(len, filled))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _misfits(dialect: Dialect, text: str) -> int:
    rows = [row.cells for row in dialect.rows(text) if any(row.cells)]
    width = usual_width(rows)
    return sum(len(row) != width for row in rows)


def _aligned(head: str, quote: str) -> Dialect:
    """The way of splitting at white space that leaves the fewest rows of another width."""
    lines = [line.rstrip() for line in re.split("[\r\n]+", head) if line.strip()]
    numeric = [line for line in lines[len(lines) // 10 :] if _has_number(line.split())]
    body, best = "\n".join(numeric), Dialect(" ", quote)
    roomy = [row.cells for row in _ROOMY.rows(body)]
    spaced = (cell.split() for row in roomy[-40:] for cell in row if " " in cell)
    joins_numbers = any(all(to_number(word) is not None for word in words) for words in spaced)
    if not joins_numbers and usual_width(roomy) > 1 and _misfits(_ROOMY, head) < _misfits(best, head):
        best = _ROOMY
    widths = {len(row.cells) for row in best.rows(body)}
    if len(widths) > 1 and len(cuts := _cuts(numeric, lines[0])) >= max(widths):
        return Dialect(" ", cuts=cuts)  # Some cells are blank, so go by where the text stands.
    return best


def _cuts(body: list[str], header: str) -> tuple[int, ...]:
    """Where each column starts: at a place that is blank in every line, and in the header if possible."""
    used = np.zeros(max(map(len, body)), bool)
    for line in body:
        used[: len(line)] |= np.array(list(line)) != " "
    spans = [match.span() for match in re.finditer(b"\x01+", used.tobytes())]
    return (0, *(max(header.find(" ", end, start), end) for (_, end), (start, _) in pairwise(spans)))
