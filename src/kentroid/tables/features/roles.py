"""What each column is: a measurement, a category, an ID and so on. The rows' order has no say."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from kentroid.tables.features.columns import DESCRIBED_LEVELS, Column
from kentroid.tables.features.summary import Summary
from kentroid.tables.names import AMOUNT_WORDS, name_by_position, name_words, plain_name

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
RATINGS = "ratings in words"
CODED = "categories written as integers"
GROUP_IDS = "codes of groups"
FLAGS = "0/1 flags"
OUTCOMES = "columns named like outcomes or labels"
WEIGHTS = "survey weights"
RARE = "rare flags and almost constant columns"
BESIDE = "columns beside the embedding"
INFORMATIVE = (CATEGORIES, RATINGS, CODED, FLAGS)
DESCRIBING = (*INFORMATIVE, GROUP_IDS, OUTCOMES)
UNUSABLE = (TEXT, EMPTY, CONSTANT, DATES)
DOUBTFUL = (MIXED, OUTCOMES, WEIGHTS)

_ID_WORDS = {"id", "ids", "uid", "uuid", "guid", "pk", "rowid", "sku", "isbn", "ean", "ssn", "zip", "zipcode"}
_ID_WORDS |= {"postcode", "postal", "plz", "fips", "identifier", "编号", "序号", "код", "номер", "ид"}
_ID_ENDINGS = {"no", "nr", "num", "number", "nummer", "numero", "key", "code", "phone", "telephone", "ref", "idx"}
_GLUED_ID = "(cust|customer|user|client|order|product|item|patient|store|student|movie|emp|employee)id"
_ID_NAMES = {"index", "row", "rownames", "obs", "record", "serial", "sn", "sno", "subject", "participant", "case"}
_DATE_WORDS = {"date", "datum", "datetime", "timestamp", "dt", "fecha", "дата", "日期"}
# The parts of a date, each with the range that its values keep to.
_CALENDAR = dict.fromkeys(["year", "yr", "jahr", "год", "年份"], (0, 2100)) | {
    "month": (0, 12),
    "mnth": (0, 12),
    "mon": (0, 12),
}
_CALENDAR |= {"day": (0, 366), "weekday": (0, 7), "week": (0, 53), "quarter": (1, 4), "qtr": (1, 4), "hour": (0, 24)}
_CALENDAR_LINKS = {"of", "the", "in"}
_OUTCOME_WORDS = {"class", "label", "target", "outcome", "churn", "churned", "survived", "attrition", "exited"}
_OUTCOME_WORDS |= {"cluster", "segment", "diagnosis"}
_CATEGORY_WORDS = {"category", "cat", "type", "group", "species", "variety", "cultivar", "brand", "color", "colour"}
_CATEGORY_WORDS |= {"region", "channel", "zone", "district", "state", "country", "city", "origin", "department", "dept"}
_CATEGORY_WORDS |= {"sex", "gender", "race", "ethnicity", "status", "season", "occupation", "marriage", "marital"}
_CATEGORY_WORDS |= {"site", "batch", "pclass"}
_is_named_as_weight = re.compile(
    r"(survey|sampl(e|ing)|design|final|fnl|person|household|hh|raked?|post ?strat|p|f) ?(weight|wgt|wt)s?|wgt|perwt"
).fullmatch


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
    """Judge integers by their values."""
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
    if AMOUNT_WORDS & set(name_words(column.name)):
        return False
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
    parts = [word for word in words if word not in _CALENDAR_LINKS]
    if parts and parts[0] in _CALENDAR and (len(parts) == 1 or parts[1] in _CALENDAR):  # Day, or day of the month.
        return len(parts) == 1 or _CALENDAR[parts[0]][0] <= summary.low <= summary.high <= _CALENDAR[parts[0]][1]
    if len(parts) == 2 and parts[1] in _CALENDAR and parts[0] not in ("per", "birth"):  # The month of an order.
        low, high = _CALENDAR[parts[1]]
        fills_range = summary.low <= low + 1 and high - 1 <= summary.high <= high
        return fills_range or (high == 2100 and summary.low >= 1900 and summary.high <= high)
    if sample[0] < 19_000_101 or sample[-1] > 21_001_231:
        return False
    months, days = sample // 100 % 100, sample % 100
    return bool(np.all((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)))


def _shares_a_scale(column: Column, columns: list[Column]) -> bool:
    """Whether it is one of several ratings: few integers, with the same ends as at least two other columns."""

    def ends(own: Column) -> tuple[float, float] | None:
        is_scale = own.kind == "number" and own.summary.whole and 2 < own.summary.n_distinct <= 11
        return (own.summary.low, own.summary.high) if is_scale and own.summary.high <= 10 else None

    near = columns[max(0, column.position - 20) : column.position + 20]
    return ends(column) is not None and sum(ends(other) == ends(column) for other in near) >= 3


def may_be_codes(features: list[Column]) -> list[Column]:
    """Integers that values cannot tell from codes: a few consecutive ones, or the numbers of groups."""

    def is_doubtful(column: Column) -> bool:
        summary, words = column.summary, name_words(column.name)
        if not summary.whole or summary.low < 0 or {"num", *AMOUNT_WORDS} & set(words):
            return False
        if summary.n_distinct <= DESCRIBED_LEVELS:
            return summary.is_consecutive and 2 < summary.n_distinct <= summary.count // 2
        fills_range = summary.low <= 3 and 2 * summary.n_distinct > summary.high
        return (column.position < 3 and fills_range) or column.name.lower().endswith("id")  # Such as schid, or paid.

    doubtful = list(filter(is_doubtful, features))
    on_scale = Counter((column.summary.low, column.summary.high) for column in doubtful)
    return [column for column in doubtful if on_scale[column.summary.low, column.summary.high] < 3]


def varies(column: Column) -> bool:
    return column.kind == "number" and column.summary.n_distinct > 1 and not _is_named_as_id(column.name)


def _role_of_few_values(column: Column, columns: list[Column]) -> str | None:
    """For integers. Values that are plainly ratings outweigh any word in a name of several."""
    summary, words = column.summary, name_words(column.name)
    if summary.n_distinct > min(100, max(3, summary.count // 2)):
        return None
    is_rating = _shares_a_scale(column, columns)
    if is_rating and len(words) != 1:
        return None
    if _is_named_as_outcome(words):
        return OUTCOMES
    if words and words[-1] in _CATEGORY_WORDS:
        return CODED
    if is_rating or not (summary.is_consecutive and summary.n_distinct <= min(DESCRIBED_LEVELS, summary.count // 5)):
        return None
    # Without a header, the class is by custom the first column or the last.
    unnamed = column.name == name_by_position(column.position) or column.name == "y"
    if unnamed and column.position in (0, len(columns) - 1) and (summary.n_distinct > 2 or not _are_flags(columns)):
        return OUTCOMES
    return CODED if _is_dealt_out(summary) and not column.is_flag else None


def _are_flags(columns: list[Column]) -> bool:
    return 2 * sum(column.is_flag for column in columns[:40]) > len(columns[:40])


def _is_named_as_outcome(words: list[str]) -> bool:
    return 0 < len(words) <= 2 and bool(_OUTCOME_WORDS & {words[0] if words[-1] in ("name", "flag") else words[-1]})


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
    if summary.low >= 0 and _is_named_as_weight(" ".join(words)):
        return WEIGHTS
    if summary.whole and not (len(words) > 2 and _shares_a_scale(column, columns)):
        named = summary.low >= 0 and _is_named_as_id(column.name)
        if (named or column.padded) and summary.n_distinct <= min(DESCRIBED_LEVELS, summary.count // 4):
            return GROUP_IDS
        if column.padded or named or _counts_rows(column, columns):
            return IDS
    if summary.counts.max(initial=0) > (0.95 if summary.n_distinct == 2 else 0.98) * summary.count:
        return RARE
    if summary.whole and (role := _role_of_few_values(column, columns)):
        return role
    is_pair = summary.whole and summary.n_distinct == 2 and summary.low >= -1 and summary.high <= 2
    return FLAGS if column.is_flag or (is_pair and summary.count >= 10) else None


def _category_role(column: Column, n_rows: int) -> str | None:
    summary = column.summary
    if 2 * summary.count < n_rows:
        return MOSTLY_EMPTY
    if len(column.levels) == 1:
        return CONSTANT
    if len(column.levels) > min(DESCRIBED_LEVELS, max(2, summary.count // 2)):
        return IDS if _is_named_as_id(column.name) else TEXT
    if _is_named_as_outcome(name_words(column.name)):
        return OUTCOMES
    if _is_named_as_id(column.name):
        return GROUP_IDS
    return RATINGS if column.order else CATEGORIES


def _role(column: Column, n_rows: int, columns: list[Column]) -> str | None:
    if column.declared.index:
        return IDS
    if column.kind == "number":
        return _number_role(column, n_rows, columns)
    if column.kind == "category":
        return _category_role(column, n_rows)
    if column.kind in ("text", "mixed", "units") and _is_named_as_id(column.name):
        return IDS
    return {"vector": None, "date": DATES, "mixed": MIXED, "units": UNITS}.get(column.kind, TEXT)


def assign_roles(columns: list[Column], excluded: Collection[str]) -> dict[Column, str | None]:
    """What each column that is not excluded is. None is a measurement or a vector."""
    # Empty rows make no column mostly empty, so count against the fullest one.
    n_rows = max((column.summary.count for column in columns if column.kind in ("number", "category")), default=0)
    return {column: _role(column, n_rows, columns) for column in columns if column.name not in excluded}
