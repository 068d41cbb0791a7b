"""Whether the numbers of a column are one quantity."""

import re
from typing import NamedTuple

import numpy as np

from kentroid.tables.cells import Style, is_currency
from kentroid.tables.features.census import Census
from kentroid.tables.names import listing

_is_magnitude = re.compile(r"(?i)k|m|mn|mio|mil|million|b|bn|billion|t|tn|thousand|tsd|mrd|lakh|cr|万|亿|千").fullmatch


class Units(NamedTuple):
    unit: str
    strays: np.ndarray  # For each code of the census, whether its cells are to count as words, as 2nd or 5x do.
    conflict: str = ""  # What does not go together, if anything.
    has_signs: bool = False  # Of a currency or of percent, and not just words.


def find_units(census: Census, saved: str | None) -> Units:
    """`saved` is the unit that a model was fitted on."""
    flagged = census.chosen(lambda style: style.may_be_flag and style.unit != saved)
    bare = census.chosen(lambda style: not style.unit)
    # 5 d and 30 s are times, unless the column is of plain numbers or has letters that only footnotes use.
    typical = any(style.may_be_flag and set(style.unit) & set("ep") for style in census.styles)
    if typical or saved == "" or census.count(bare) > census.count(flagged):
        bare |= flagged

    def has_unit(style: Style) -> bool:
        return not bare[census.styles[style]]

    units = sorted({style.unit for style in census.styles if has_unit(style)} | ({saved} if saved else set()))
    with_unit = census.chosen(has_unit)
    has_signs = any(unit == "%" or is_currency(unit) for unit in units)
    few = saved == "" or (saved is None and census.count(with_unit) < census.count(bare))
    if not units or (few and not has_signs):
        return Units("", strays=with_unit)
    unit, conflict = units[0], ""
    if len(units) > 1:
        conflict = listing(units, 4)
    elif unit == "%" and (saved == "" or census.has_distinct(1, bare, lambda value: (value != 0) & (abs(value) <= 1))):
        conflict = "percentages and fractions"
    elif _is_magnitude(unit) and census.has_distinct(1, bare, lambda value: value != 0):
        conflict = f"numbers with and without {unit}"
    return Units(unit, np.zeros_like(bare), conflict, has_signs)
