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
    ends = [dict(summary.lowest), dict(summary.highest)]
    runs = [list(takewhile(_looks_like_code, list(end)[:-1])) for end in ends]
    for end, run, other_run in zip(ends, runs, runs[::-1], strict=True):
        for length in range(len(run), 0, -1):
            # A far code at the other end would hide this one.
            rest = summary.sample[~np.isin(summary.sample, run[:length] + [v for v in other_run if abs(v) > 9])]
            found = [_judge(value, end[value], list(end)[length], rest, column) for value in run[:length]]
            if all(suspect.far or suspect.only_negative for suspect in found):
                yield from found
                break
    if summary.low == 0 and summary.lowest[0] > 2 and summary.n_distinct > _VARIED:
        gap, rest = list(summary.lowest)[1], summary.sample[summary.sample != 0]
        yield Suspect(0, False, False, False, notable=gap > 1.2 * spread(rest))


def _judge(value: float, repeats: int, nearest: float, rest: np.ndarray, column: Column) -> Suspect:
    """`rest` is sorted."""
    if len(rest) < _LEAST_ROWS or n_levels(rest) < 2:
        return Suspect(value, False, False, False, False)
    words, gap = set(name_words(column.name)), abs(value - nearest)
    is_scale = column.summary.whole and rest[0] >= 0 and rest[-1] <= 10 and not words & (AMOUNT_WORDS | _NEVER_NEGATIVE)
    far = gap > (APART if repeats > 1 else 2 * FAR) * spread(rest)
    if 0 < value < 10:  # Counts thin out toward such values. A scale from 1 ends sharply.
        far = is_scale and rest[0] == 1 and gap >= 2 and repeats > 1
    only_negative = value < 0 <= nearest
    impossible = (
        (far and _is_type_limit(value))
        or (value <= -99 and _is_nines(value) and (far or only_negative))
        or (is_scale and ((far and abs(value) > 10) or value == -9 or value < 0 < rest[0]))
        or (only_negative and bool(words & _NEVER_NEGATIVE) and not words & _DIFFERENCES)
        or (far and "age" in words and rest[-1] < _OLDEST < value)
    )
    notable = (far and (repeats > 1 or _is_nines(value))) or (
        only_negative and repeats > 2 and n_levels(rest) >= _VARIED
    )
    return Suspect(value, bool(far), bool(only_negative), bool(impossible), bool(notable))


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
