"""Numbers that stand for a gap, such as -999. A guess never erases what may be a measurement."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from kentroid.tables.features.columns import Column
from kentroid.tables.features.oddities import APART, FAR, n_levels, spread
from kentroid.tables.names import AMOUNT_WORDS, name_words

# The ends of 16, 32 and 64 bits, and the fill values of NetCDF and of climate models.
_TYPE_LIMITS = [
    2.0**15,
    2.0**16,
    2.0**31,
    2.0**32,
    2.0**63,
    2.0**64,
    3.4028235e38,
    1.7976931e308,
    9.96921e36,
    1e20,
    1e30,
]
_NEVER_NEGATIVE = {
    "price",
    "count",
    "visits",
    "age",
    "width",
    "height",
    "length",
    "weight",
    "mass",
    "area",
    "volume",
    "distance",
    "duration",
}
_DIFFERENCES = {"change", "diff", "difference", "delta", "gain", "loss", "net", "growth", "log", "z", "anomaly"}
_OLDEST = 130
_ZERO_APART = 1.2  # Standard deviations between a spike at 0 and the next value.
_is_survey_code = re.compile(r"-[789]|-?(77+|88+|9+[789])").fullmatch
_LEAST_ROWS = 8
_VARIED = 10  # Distinct values.


class Suspect(NamedTuple):
    """A value at one end of a column that looks like a code."""

    value: float
    far: bool  # An empty stretch parts it from the other values.
    only_negative: bool
    impossible: bool  # By this column alone, it cannot be a measurement.
    notable: bool  # Worth a word, even if it is not far.


def _is_nines(value: float) -> bool:
    return bool(re.fullmatch(r"-?99+(\.9*)?|-?9+[78]|-9(\.99+)?|-999\.25", f"{value:.15g}"))


def _is_type_limit(value: float) -> bool:
    return any(math.isclose(abs(value), limit, rel_tol=1e-6, abs_tol=1) for limit in _TYPE_LIMITS)


def _looks_like_code(value: float) -> bool:
    is_round = re.fullmatch(r"-(\d0{0,5}|(\d)\2+)|[789]|77+|88+", f"{value:.15g}")
    return bool(is_round) or _is_nines(value) or _is_type_limit(value)


def _suspects(column: Column) -> Iterator[Suspect]:
    """Codes come in runs, such as 998 and 999, so the longest run that stands out at each end is judged together."""
    summary = column.summary
    low_run, high_run = (list(takewhile(_looks_like_code, list(end)[:-1])) for end in (summary.lowest, summary.highest))
    for end, run, other_run in ((summary.lowest, low_run, high_run), (summary.highest, high_run, low_run)):
        hiding = [value for value in other_run if abs(value) >= 10]  # A far code at the other end would hide this one.
        for length in range(len(run), 0, -1):
            rest = summary.sample[~np.isin(summary.sample, run[:length] + hiding)]
            if len(rest) < _LEAST_ROWS or n_levels(rest) < 2:
                continue
            nearest = list(end)[length]
            found = [_judge(value, end[value], nearest, rest, column) for value in run[:length]]
            if all(suspect.far or suspect.only_negative for suspect in found):
                yield from found
                break
    if summary.low == 0 and summary.lowest[0] > 2 and summary.n_distinct > _VARIED:
        gap, rest = list(summary.lowest)[1], summary.sample[summary.sample != 0]
        yield Suspect(0, False, False, False, notable=gap > _ZERO_APART * spread(rest))


def _is_rating_scale(rest: np.ndarray, column: Column) -> bool:
    """Whether the other values are a few integers from 0 or 1, and no half of a scale such as -2, -1, 1, 2."""
    is_amount = bool(set(name_words(column.name)) & (AMOUNT_WORDS | _NEVER_NEGATIVE))
    is_mirrored = column.summary.low == -rest[-1] and -1 in column.summary.lowest
    return column.summary.whole and rest[0] in (0, 1) and rest[-1] <= 10 and not is_amount and not is_mirrored


def _judge(value: float, repeats: int, nearest: float, rest: np.ndarray, column: Column) -> Suspect:
    """`rest` is sorted."""
    words, gap, on_scale = set(name_words(column.name)), abs(value - nearest), _is_rating_scale(rest, column)
    only_negative = value < 0 <= nearest
    if 0 < value < 10:  # Counts thin out toward such values. A scale from 1 ends sharply.
        far = bool(on_scale and rest[0] == 1 and gap >= 2 and repeats > 1)
    else:
        far = gap > (APART if repeats > 1 else 2 * FAR) * spread(rest)

    at_type_limit = far and _is_type_limit(value)
    negative_nines = value <= -99 and _is_nines(value) and (far or only_negative)
    beyond_scale = on_scale and (bool(_is_survey_code(f"{value:g}")) or (value == -1 and rest[0] == 1))
    wrong_sign = only_negative and bool(words & _NEVER_NEGATIVE) and not words & _DIFFERENCES
    too_old = far and "age" in words and rest[-1] < _OLDEST < value
    impossible = bool(at_type_limit or negative_nines or beyond_scale or wrong_sign or too_old)

    stands_apart = far and (repeats > 1 or _is_nines(value))
    lone_negative = only_negative and repeats > 2 and n_levels(rest) >= _VARIED
    return Suspect(value, far, only_negative, impossible, notable=stands_apart or lone_negative)


def _columns_needed(value: float, n_columns: int) -> int:
    """In how many columns a far value must stand. 99.99 and -80 are met by chance more often than 9999 is."""
    plain = value % 1 == 0 and (value >= 997 or value <= -99)
    return max(2 if plain else 3, n_columns // 50)


def find_codes(columns: Sequence[Column]) -> tuple[dict[Column, list[float]], dict[Column, list[float]]]:
    """For each column, the values that surely stand for a gap, and those that may."""
    suspects = {column: list(_suspects(column)) for column in columns}
    n_far = Counter(suspect.value for own in suspects.values() for suspect in own if suspect.far)
    shared = {value for value, count in n_far.items() if count >= _columns_needed(value, len(columns))}

    def is_sure(suspect: Suspect) -> bool:
        return suspect.impossible or (suspect.value in shared and (suspect.far or suspect.only_negative))

    sure = {column: [one.value for one in own if is_sure(one)] for column, own in suspects.items()}
    unsure = {
        column: [one.value for one in own if one.notable and not is_sure(one)] for column, own in suspects.items()
    }
    return sure, unsure


def declared_codes(column: Column) -> list[float]:
    """The column's values that its file declares to be missing."""
    found: set[float] = set()
    for low, high in column.declared.missing:
        found.update(np.unique(column.values[(column.values >= low) & (column.values <= high)]).tolist())
        found.update([low] if low == high else [])
    return sorted(found)
