"""What the text of a cell means: a gap, a date, or a number however it is written.

Each pattern serves twice: in Python to judge a sample, and in SQL to convert every row.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kentroid.tables.scratch import literal

WORD = -1.2345678e308  # Stands in a converted column for a cell that is neither a number nor a gap.

_SPACE = "\\s\u00a0\u202f\u2009\u200b"
_GAP = (
    f"(?i)[{_SPACE}]*(?:[-–—−?.*_…/]*|[#<(]?(?:n[./]?a\\.?|nan|nat|null|none|nil|missing|unknown|undefined|blank|empty"
    r"|n[./]?d\.?|k\.? ?a\.?|no data|not available|not applicable|tbd|н/д|нет данных|无|缺失)[>)]?|\\n"
    f"|#(?:div/0|value|ref|num|name|null|nv|wert)[!?]?)[{_SPACE}]*"
)
_MONEY = r"(?:US|R|A|C|CA|AU|NZ|HK)?\$|[€£¥￥₹₽₩₺₪฿₫₴¢元円]|USD|EUR|GBP|CHF|JPY|CNY|INR|Rs\.?|kr\.?|zł|Kč|руб\.?"
_DRESSING = f'^[{_SPACE}\'="]+|[{_SPACE}"]+$|[{_SPACE}]*(?:{_MONEY}|[%％])[{_SPACE}]*'
_NEGATIVE = r"^(?:\((.+)\)|[−–](.+)|(.+)-)$"
_WIDE, _NARROW = "０１２３４５６７８９．，－＋", "0123456789.,-+"  # As Chinese and Japanese keyboards type them.
_TO_NARROW = str.maketrans(_WIDE, _NARROW)
_GROUPING = {".": f",'’{_SPACE}", ",": f".'’{_SPACE}"}


def _number_pattern(mark: str) -> str:
    gap = f"[{_GROUPING[mark]}]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+|[1-9][0-9]?(?:{gap}[0-9]{{2}})+{gap}[0-9]{{3}})"
    return f"[-+]?(?:(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"


_NUMBER = {mark: _number_pattern(mark) for mark in ".,"}
_is_plain = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?").fullmatch
_matches = {mark: re.compile(pattern).fullmatch for mark, pattern in _NUMBER.items()}
_with_unit = re.compile(r"\s*[-+−]?[0-9][0-9.,]*\s?((?:°|[^\W\d])[^\d\s]{0,6})\s*").fullmatch
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
is_gap = re.compile(_GAP).fullmatch
is_date = re.compile(
    rf"(?i)\s*(?:\d{{1,4}}[-/.年]\d{{1,2}}[-/.月]\d{{1,4}}|\d{{4}}[-/](?:\d\d|q\d)\s*$|\d{{1,2}}:\d\d"
    rf"|(?:\d{{1,2}}[- ])?{_MONTH}[-., ]+\d)"
).match


def _bare(cell: str) -> str:
    """The number without its currency or percent sign, and with a plain minus."""
    return re.sub(_NEGATIVE, r"-\1\2\3", re.sub(_DRESSING, "", cell.translate(_TO_NARROW)))


def to_number(cell: str, decimal: str = ".") -> float | None:
    """The cell's value, with `decimal` as the decimal mark where either would do."""
    if decimal == "." and _is_plain(cell):
        return float(cell)
    bare = _bare(cell)
    for mark in sorted(".,", key=lambda mark: mark != decimal):
        if _matches[mark](bare):
            return float(re.sub(f"[{_GROUPING[mark]}]", "", bare).replace(",", "."))
    return None


def shared_unit(cells: Sequence[str]) -> str:
    """The unit, such as kg, that follows the number in nearly every cell."""
    units = [match[1] for cell in cells if (match := _with_unit(cell))]
    return units[0] if len(set(units)) == 1 and len(units) >= 0.9 * len(cells) and len(set(cells)) > 2 else ""


@dataclass
class MarkEvidence:
    """What a column's cells say about its decimal mark. 1,234 and 1.234 can be read either way."""

    points: int = 0
    commas: int = 0
    unsure: str = ""  # One cell that can be read either way.
    n_unsure: int = 0
    grouped: bool = False  # The mark in such cells seems to group thousands.

    @classmethod
    def of(cls, cells: Iterable[str]) -> "MarkEvidence":
        found, hundreds, money = cls(), set(), False
        for cell in cells:
            bare = cell if _is_plain(cell) else _bare(cell)
            if "." not in bare and "," not in bare:
                hundreds |= {bare} if len(bare) == 3 and bare.isdigit() else set()
                continue
            point, comma = bool(_matches["."](bare)), bool(_matches[","](bare))
            found.points += point and not comma
            found.commas += comma and not point
            if point and comma:
                found.unsure, found.n_unsure = found.unsure or bare, found.n_unsure + 1
                money = money or bool(re.search(_MONEY if "," in bare else "€", cell))
        found.grouped = bool(found.unsure) and (money or len(hundreds) >= 3)
        return found

    @property
    def proof(self) -> str | None:
        if self.points == self.commas:  # Many cells such as 1,234 beside 987, and none such as 1,23, prove it too.
            return self.hint if self.n_unsure >= 20 else None
        return "." if self.points > self.commas else ","

    @property
    def hint(self) -> str | None:
        return ("." if "," in self.unsure else ",") if self.grouped else None


def gap_sql(cell: str, also: Sequence[str] = ()) -> str:
    named = f" OR trim({cell}) IN ({', '.join(map(literal, also))})" if also else ""
    return f"({cell} IS NULL OR regexp_full_match({cell}, {literal(_GAP)}){named})"


def number_sql(cell: str, decimal: str, unit: str, gaps: Sequence[str]) -> str:
    """SQL for a text cell's value: NaN for a gap and WORD for a word. Only unusual cells reach the patterns."""
    quick = f"try_cast({cell} AS DOUBLE)"
    if decimal == ",":
        quick = f"if(contains({cell}, '.'), NULL, try_cast(replace({cell}, ',', '.') AS DOUBLE))"
    bare = f"replace({cell}, {literal(unit)}, '')" if unit else cell
    bare = f"translate({bare}, '{_WIDE}', '{_NARROW}')"
    bare = f"regexp_replace(regexp_replace({bare}, {literal(_DRESSING)}, '', 'g'), {literal(_NEGATIVE)}, '-\\1\\2\\3')"
    readings = [
        f"try_cast(replace(regexp_replace(regexp_extract({bare}, {literal(f'^{_NUMBER[mark]}$')}), "
        f"{literal(f'[{_GROUPING[mark]}]')}, '', 'g'), ',', '.') AS DOUBLE)"
        for mark in sorted(".,", key=lambda mark: mark != decimal)
    ]
    otherwise = ", ".join([*readings, f"{WORD}::DOUBLE"])
    return f"coalesce({quick}, if({gap_sql(cell, gaps)}, 'nan'::DOUBLE, coalesce({otherwise})))"
