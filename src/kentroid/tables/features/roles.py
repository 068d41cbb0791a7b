"""Which numeric columns measure something, and why the others are left out. The rows' order has no say."""

import re

import numpy as np

from kentroid.tables.features.columns import DESCRIBED_LEVELS, Column
from kentroid.tables.features.summary import Summary
from kentroid.tables.names import name_by_position, name_words, plain_name

IDS = "IDs and row counters"
DATES = "dates and times"
CONSTANT = "constant columns"
EMPTY = "empty columns"
MOSTLY_EMPTY = "mostly empty columns"
TEXT = "text"
MIXED = "columns that mix numbers and words"
UNITS = "columns that mix units"
LISTS = "short lists of numbers"
EARLIER = "the distances of an earlier run"
CATEGORIES = "categories"
CODED = "categories written as integers"
FLAGS = "0/1 flags"
RARE = "rare flags and almost constant columns"
BESIDE = "columns beside the embedding"
DESCRIBING = (CATEGORIES, CODED, FLAGS)

_ID_WORDS = {"id", "ids", "uid", "uuid", "guid", "pk", "rowid", "sku", "isbn", "ean", "ssn", "zip", "zipcode"}
_ID_WORDS |= {"postcode", "postal", "plz", "fips", "identifier", "编号", "序号", "код", "номер", "ид"}
_ID_ENDINGS = {"no", "nr", "num", "number", "nummer", "numero", "key", "code", "phone", "telephone", "ref", "idx"}
_GLUED_ID = "(cust|customer|user|client|order|product|item|patient|store|student|movie|emp|employee)id"
_ID_NAMES = {"index", "row", "rownames", "obs", "record", "serial", "sn", "sno", "subject", "participant", "case"}
_DATE_NAMES = {"year", "yr", "month", "mnth", "day", "weekday", "quarter", "week", "hour", "jahr", "год", "年份"}
_DATE_WORDS = {"date", "datum", "datetime", "timestamp", "dt", "fecha", "дата", "日期"}
_CLASS_WORDS = {"class", "label", "target", "category", "cat", "type", "group", "cluster", "segment", "species"}
_CLASS_WORDS |= {"region", "channel", "zone", "district", "state", "country", "city", "origin", "department", "dept"}
_CLASS_WORDS |= {"sex", "gender", "race", "ethnicity", "status", "season", "variety", "cultivar", "color", "colour"}
_CLASS_WORDS |= {"outcome", "diagnosis", "pclass", "occupation", "marriage", "marital", "brand", "site", "batch"}


def _is_named_as_id(name: str) -> bool:
    words, plain = name_words(name), plain_name(name)
    if plain.endswith(("#", "编号")) or name.endswith("№") or name.startswith("Unnamed: "):
        return True
    if not words:
        return False
    if _ID_WORDS & {words[0], words[-1]} or re.fullmatch(_GLUED_ID, words[-1]):
        return True
    if not plain[-1].isalpha() and plain[-1] not in ".:":  # NO2 and NO (ppb) are gases.
        return False
    return "".join(words) in _ID_NAMES or (words[-1] in _ID_ENDINGS and len(words) <= 3)


def _is_dealt_out(summary: Summary) -> bool:
    """Consecutive integers that are all equally common. Someone assigned those, since measurements vary."""
    return summary.is_consecutive and len(summary.counts) > 0 and np.ptp(summary.counts) <= 1


def _counts_rows(column: Column, columns: list[Column]) -> bool:
    """Judge integers by their values alone."""
    summary = column.summary
    n, n_distinct, span = summary.count, summary.n_distinct, summary.high - summary.low + 1
    first = not any(other.kind == "number" and other.summary.count for other in columns[: column.position])
    if len(columns) <= 3 and {other.name.lower() for other in columns} in ({"x", "y"}, {"x", "y", "z"}):  # A grid.
        return False
    if n < 10:
        return first and n >= 4 and len(columns) > 2 and summary.is_consecutive and n_distinct == n
    if n_distinct == n == span or (n >= 30 and n_distinct >= 0.9 * n and n_distinct >= 0.8 * span):
        return True
    restarts = summary.is_consecutive and len(summary.counts) > 0 and bool(np.all(np.diff(summary.counts) <= 0))
    if n_distinct > DESCRIBED_LEVELS and (
        restarts or _is_dealt_out(summary)
    ):  # It counts within groups, or the groups.
        return True
    # Measurements would repeat by chance, about n² / 2·span times at least.
    return n_distinct == n and summary.low >= 0 and (n * n > (10 if first else 20) * span or _is_long_code(summary))


def _is_long_code(summary: Summary) -> bool:
    return summary.low >= 1e8 and len(f"{summary.low:.0f}") == len(f"{summary.high:.0f}")


def _is_date(summary: Summary, words: list[str]) -> bool:
    sample = summary.sample
    if words and (_DATE_WORDS & {words[0], words[-1]} or words[-1] == "at") and sample[0] > 10_000:
        return True
    if words == ["date"]:
        return True
    if words in (["time"], ["t"], ["time", "s"], ["time", "ms"]) and summary.n_distinct >= 10:
        # A clock ticks evenly, and meets each time about equally often.
        steps = np.diff(summary.levels if len(summary.levels) else sample)
        evenly = np.quantile(steps, 0.9) <= 2.01 * np.quantile(steps, 0.1)
        return bool(evenly and (not len(summary.counts) or summary.counts.max() <= 2 * summary.counts.min()))
    if not summary.whole:
        return False
    if len(words) == 1 and words[0] in _DATE_NAMES:
        return True
    if sample[0] < 19_000_101 or sample[-1] > 21_001_231:
        return False
    months, days = sample // 100 % 100, sample % 100
    return bool(np.all((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)))


def may_be_coded(column: Column) -> bool:
    """A few consecutive integers from 0 or 1: a category, a rating or a count."""
    return column.summary.is_consecutive and 2 < column.summary.n_distinct <= min(10, column.summary.count // 4)


def _is_coded(summary: Summary, words: list[str], *, outermost: bool) -> bool:
    if summary.n_distinct > min(100, max(3, summary.count // 2)):
        return False
    if words and (words[-1] in _CLASS_WORDS or (words[0] in ("class", "cluster") and len(words) == 1)):
        return True
    few = summary.is_consecutive and summary.n_distinct <= min(DESCRIBED_LEVELS, summary.count // 5)
    return few and (outermost or _is_dealt_out(summary))


def _number_role(column: Column, n_rows: int, columns: list[Column]) -> str | None:
    summary, words = column.summary, name_words(column.name)
    if len(column.words) > summary.count:
        return TEXT
    if not summary.count:
        return EMPTY
    if 2 * summary.count < n_rows or not len(summary.sample):
        return MOSTLY_EMPTY
    if summary.n_distinct == 1:
        return CONSTANT
    before = columns[column.position - 1].name if column.position else ""
    if re.fullmatch(r"distance(_\d+)?", column.name) and re.fullmatch(r"cluster(_\d+)?", before):
        return EARLIER
    if _is_date(summary, words):
        return DATES
    if summary.whole:
        named = summary.low >= 0 and _is_named_as_id(column.name)
        if named and summary.n_distinct <= min(DESCRIBED_LEVELS, summary.count // 4):
            return CODED
        if column.padded or named or _counts_rows(column, columns):
            return IDS
    if summary.counts.max(initial=0) > (0.95 if summary.n_distinct == 2 else 0.98) * summary.count:
        return RARE
    if (summary.low, summary.high, summary.n_distinct) == (0, 1, 2):
        return FLAGS
    # Without a header, the class is by custom the first column or the last.
    unnamed = column.name == name_by_position(column.position) or column.name == "y"
    if summary.whole and _is_coded(summary, words, outermost=unnamed and column.position in (0, len(columns) - 1)):
        others = [other for other in columns[:100] if other.kind == "number" and other is not column][:20]
        ratings = 2 * sum(map(may_be_coded, others)) > len(others)
        return None if ratings and not _CLASS_WORDS & set(words) else CODED
    is_pair = summary.whole and summary.n_distinct == 2 and summary.low >= -1 and summary.high <= 2
    return FLAGS if is_pair and summary.count >= 10 else None


def _role(column: Column, n_rows: int, columns: list[Column]) -> str | None:
    if column.declared.index:
        return IDS
    if column.kind == "number":
        return _number_role(column, n_rows, columns)
    if column.kind == "category":
        if 2 * column.summary.count < n_rows:
            return MOSTLY_EMPTY
        if len(column.levels) == 1:
            return CONSTANT
        if len(column.levels) <= min(DESCRIBED_LEVELS, max(2, column.summary.count // 2)):
            return CATEGORIES
    if column.kind in ("text", "category", "mixed", "units") and _is_named_as_id(column.name):
        return IDS
    return {"vector": None, "date": DATES, "mixed": MIXED, "units": UNITS}.get(column.kind, TEXT)


def assign_roles(columns: list[Column], excluded: list[str]) -> dict[Column, str | None]:
    """Why each column that is not excluded is no feature, or None if it is one."""
    # Empty rows make no column mostly empty, so count against the fullest one.
    n_rows = max((column.summary.count for column in columns if column.kind in ("number", "category")), default=0)
    roles = {column: _role(column, n_rows, columns) for column in columns if column.name not in excluded}
    vectors = [column for column, role in roles.items() if role is None and column.kind == "vector"]
    features = [column for column, role in roles.items() if role is None and column.kind != "vector"]
    if vectors and (longest := max(vectors, key=lambda column: column.width)).width > len(features):
        return {column: role or (None if column is longest else BESIDE) for column, role in roles.items()}
    roles.update(dict.fromkeys(vectors, LISTS))
    flags = [column for column, role in roles.items() if role == FLAGS]
    if len(features) < 2 and len(flags) > len(features):  # A table of yes and no answers.
        return roles | dict.fromkeys(flags)
    for last_resort in () if features else (RARE, CODED, MOSTLY_EMPTY):
        usable = [
            column
            for column, role in roles.items()
            if role == last_resort and column.kind == "number" and column.summary.n_distinct > 1
            if not _is_named_as_id(column.name)
        ]
        if usable:
            return roles | dict.fromkeys(usable)
    return roles
