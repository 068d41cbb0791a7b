"""What the text of a cell means: a gap, a date, or a number however it is written."""

import re
from functools import lru_cache
from typing import NamedTuple

WIDE, NARROW = "０１２３４５６７８９．，－＋％（）", "0123456789.,-+%()"  # As Chinese and Japanese keyboards type them.
_TO_NARROW = str.maketrans(WIDE, NARROW)
_SPACE = "\\s\u00a0\u202f\u2009\u200b"
_FLAG_LETTERS = "b?c?d?e?f?n?p?r?s?u?z?"  # Statistical offices' footnotes, such as p for provisional.

# Python and RE2 read these two patterns alike.
GAP = (
    f"(?i)^[{_SPACE}]*(?:[-–—−?.*_…/]*|: ?{_FLAG_LETTERS}"
    r"|[#<(]?(?:n[./]?a\.?|nan|nat|null|none|nil|missing|unknown|undefined|blank|empty"
    r"|n[./]?d\.?|k\.? ?a\.?|no data|not available|not applicable|tbd|н/д|нет данных|无|缺失)[>)]?|\\n"
    f"|#(?:div/0|value|ref|num|name|null|nv|wert)[!?]?)[{_SPACE}]*$"
)
DATE = (
    r"(?i)^\s*(?:\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}|\d{4}[-/](?:\d\d|q\d)\s*$|\d{1,2}:\d\d"
    r"|(?:\d{1,2}[- ])?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]+\d)"
)
is_gap = re.compile(GAP).match

_CURRENCY_SPELLINGS = {
    "$": "US$ USD",
    "€": "EUR euro euros",
    "£": "GBP",
    "¥": "￥",
    "JPY": "円",
    "CNY": "RMB 元",
    "₹": "INR Rs Rs.",
    "₽": "RUB руб руб.",
    "kr": "kr.",
    "R$": "BRL",
    "A$": "AU$ AUD",
    "C$": "CA$ CAD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "zł": "PLN",
    "Kč": "CZK",
    **dict.fromkeys(["CHF", "SEK", "NOK", "DKK", "MXN", "ZAR", "₩", "₺", "₪", "฿", "₫", "₴", "¢"], ""),
}
_CURRENCIES = {word.lower(): sign for sign, words in _CURRENCY_SPELLINGS.items() for word in (sign, *words.split())}
_MONEY = "(?i:" + "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True))) + ")"
_GROUPING = {".": f",'’{_SPACE}", ",": f".'’{_SPACE}"}
_SIGN = "[-+−–(]"
_PARTS = re.compile(
    rf"""[{_SPACE}'="]*
    (?P<sign>{_SIGN}?) [{_SPACE}]* (?P<before>(?:{_MONEY}|%)?) [{_SPACE}]* (?P<inner_sign>{_SIGN}?)
    (?P<digits>[.,]?[0-9](?:[0-9.,'’{_SPACE}]*[0-9])?[.,]?) (?P<exponent>(?:[eE][-+]?[0-9]+)?)
    (?P<minus>-?) (?P<closer>\)?) (?P<space>[{_SPACE}]*)
    (?P<after>(?:{_MONEY}|[%‰]|(?:°\s?|(?![ᵃ-ᶻ⁰-⁹¹²³])[^\W\d_])[^\d\s()*†‡'"]{{0,9}})?) (?P<late_closer>\)?)
    (?P<footnote>[{_SPACE}]*(?:[*†‡ᵃ-ᶻ]+|\([a-zA-Z]\)|\[[a-zA-Z]\]))? [{_SPACE}'"]*""",
    re.VERBOSE,
).fullmatch
_is_infinity = re.compile(r"(?i)\s*[-+]?inf(inity)?\s*").fullmatch
_is_flag = re.compile(f"{_FLAG_LETTERS}|[EPR]").fullmatch


def _digits_pattern(mark: str) -> str:
    gap = f"[{_GROUPING[mark]}]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+|[1-9][0-9]?(?:{gap}[0-9]{{2}})+{gap}[0-9]{{3}})"
    return f"{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+"


_reads_with = {mark: re.compile(_digits_pattern(mark)).fullmatch for mark in ".,"}


class Style(NamedTuple):
    """How a number is written, as far as that bears on the other cells of its column."""

    unit: str = ""  # A currency, % or a word, in one spelling.
    may_be_flag: bool = False  # The unit may be a footnote.
    proves: str = ""  # The only decimal mark with which the cell is a number.
    either: str = ""  # The mark in 1,234 or 1.234, which may set off decimals or thousands.


class Number(NamedTuple):
    plain: str  # The cell's digits, as `float` reads them. A mark that may be either is taken for a decimal mark.
    style: Style


def is_currency(unit: str) -> bool:
    return unit.lower() in _CURRENCIES


def _one_spelling(unit: str) -> str:
    """Kg, kgs and KG are one unit. A leading m or M is milli or mega, so there the case counts."""
    if is_currency(unit):
        return _CURRENCIES[unit.lower()]
    unit = unit.rstrip(".").replace(" ", "")
    if re.fullmatch("[mM][A-Z]?[a-z]?", unit):
        return unit
    return re.sub("(?<=[a-z]{2})s$", "", unit.lower())


@lru_cache(maxsize=1 << 14)
def read_number(cell: str) -> Number | None:
    if _is_infinity(cell):
        return Number(cell.strip(), Style())
    if not (parts := _PARTS(cell.translate(_TO_NARROW))):
        return None
    signs, digits = parts["sign"] + parts["inner_sign"], parts["digits"]
    signs += "" if digits[-1] in ".," else parts["minus"]  # 12,- is a whole price.
    marks = [mark for mark in ".," if _reads_with[mark](digits)]
    if not marks or len(signs) > 1 or len(parts["closer"] + parts["late_closer"]) != (signs == "("):
        return None
    present = [mark for mark in marks if mark in digits]
    mark = (present or marks)[0]
    plain = re.sub(f"[{_GROUPING[mark]}]", "", digits).replace(",", ".")
    either = mark if len(marks) == 2 and present and not parts["exponent"] else ""
    style = Style(
        unit=" ".join(dict.fromkeys(_one_spelling(unit) for unit in parts.group("before", "after") if unit)),
        may_be_flag=bool(parts["space"] and parts["after"] and not parts["before"] and _is_flag(parts["after"])),
        proves=mark if (present or len(marks) == 1) and not either else "",
        either=either,
    )
    return Number(f"{'-' * (signs not in ('', '+'))}{plain}{parts['exponent']}", style)


def to_number(cell: str, decimal: str = ".") -> float | None:
    """The value of a cell that is a number by itself, with `decimal` as the decimal mark where either would do.

    12 kg and 2024 Sales look alike, so only a whole column can show that a word is a unit.
    """
    if (number := read_number(cell)) is None:
        return None
    unit = number.style.unit
    if unit not in ("", "%") and not is_currency(unit) and not number.style.may_be_flag:
        return None
    return float(number.plain.replace(".", "") if number.style.either not in ("", decimal) else number.plain)
