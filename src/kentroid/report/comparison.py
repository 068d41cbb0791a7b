"""Tables that set all clusters side by side: a column for each, and a line for each feature, level or outcome."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from kentroid.report import look, paper
from kentroid.tables.names import amount
from kentroid.tables.result import CategoryShares, TableResult

SHADES = (0.2, 0.5, 1.0, 1.5)  # Standard deviations from the overall mean at which each deeper shade starts.
_MOST_CELLS = 3000  # In one table, so that the page stays small.
_MOST_LINES = 200
_LEVELS = 9
_RARE = 0.1  # A line of smaller shares gets decimals, or 0.2% and 0.9% would read alike.
_HEADLINES = 3
_MISSING = "(missing)"
_YES_AND_NO = [("1", "0"), ("yes", "no"), ("true", "false"), ("y", "n")]


@dataclass(frozen=True)
class Line:
    name: str
    texts: list[str]  # One for each cluster shown.
    shades: list[int]  # From -4, far below the overall value, to 4.
    overall: str
    group: str = ""  # The heading that the line stands under.


@dataclass(frozen=True)
class Comparison:
    lines: list[Line]
    printed: list[list[int]]  # The positions of the clusters in each printed part.
    left_out: int  # Features, categories or outcomes for which there was no room.


def features(result: TableResult, clusters: list[int]) -> Comparison:
    """Each feature's means, with the features that divide the clusters most at the top."""
    contrasts = result.contrasts
    order = np.argsort(-(result.shares @ np.square(contrasts)), kind="stable")[: _room(clusters)]
    names = look.distinct(result.features)
    lines = [
        _line(names[f], result.centers[clusters, f], result.means[f], result.is_share[f], contrasts[clusters, f])
        for f in order
    ]
    return _comparison(result, clusters, lines, len(names) - len(lines))


def outcomes(result: TableResult, clusters: list[int]) -> Comparison:
    """These have no shades, since an outcome's spread is not known."""
    shown = result.outcomes[: _room(clusters)]
    names = look.distinct([outcome.name for outcome in shown])
    lines = [
        _line(name, outcome.means[clusters], outcome.overall, outcome.is_share, np.zeros(len(clusters)))
        for name, outcome in zip(names, shown, strict=True)
    ]
    return _comparison(result, clusters, lines, len(result.outcomes) - len(lines))


def headline(table: Comparison) -> list[Line]:
    """The outcomes for the first page. Each column gets a turn before any gets a second level."""
    seen: Counter[str] = Counter()
    turns = []
    for line in table.lines:
        column = line.name.partition("=")[0]
        turns.append(seen[column])
        seen[column] += 1
    return [table.lines[place] for place in sorted(np.argsort(turns, kind="stable")[:_HEADLINES])]


def categories(result: TableResult, clusters: list[int]) -> Comparison:
    """The flags, and then each other category with a line for each level. The most telling come first."""
    ranked = sorted(result.categories, key=_association, reverse=True)
    flags: list[Line] = []
    others: list[Line] = []
    left_out = 0
    for name, category in zip(look.distinct([each.name for each in ranked]), ranked, strict=True):
        yes = _yes_level(category)
        if len(flags) + len(others) >= _room(clusters):
            left_out += 1
        elif yes is None:
            others += _level_lines(name, category, clusters)
        else:
            answered = category.counts[:, [level != _MISSING for level in category.levels]].sum(axis=1)
            flags.append(_share_line(name, category.counts[:, yes], answered, clusters, "Share that said yes"))
    return _comparison(result, clusters, flags + others, left_out)


def _yes_level(category: CategoryShares) -> int | None:
    """Which level means yes, if the category is a flag."""
    levels = [level.casefold() for level in category.levels]
    for yes, no in _YES_AND_NO:
        if set(levels) - {_MISSING} == {yes, no} and levels.count(yes) == 1:
            return levels.index(yes)
    return None


def _level_lines(name: str, category: CategoryShares, clusters: list[int]) -> list[Line]:
    """Of many levels, those that weigh most in some cluster."""
    counts, levels = category.counts, category.levels
    if len(levels) > _LEVELS + 1:
        kept = np.sort(np.argsort(-category.shares[clusters].max(axis=0), kind="stable")[:_LEVELS])
        counts = np.c_[counts[:, kept], np.delete(counts, kept, axis=1).sum(axis=1)]
        levels = [*(levels[level] for level in kept), f"{len(levels) - _LEVELS:,} others"]
    return [
        _share_line(level or "(empty)", level_counts, counts.sum(axis=1), clusters, name)
        for level, level_counts in zip(look.distinct(levels), counts.T, strict=True)
    ]


def _share_line(name: str, counts: np.ndarray, totals: np.ndarray, clusters: list[int], group: str) -> Line:
    shares = np.divide(counts, totals, out=np.full(len(counts), np.nan), where=totals > 0)[clusters]
    overall = counts.sum() / (totals.sum() or 1)
    spread = np.sqrt(overall * (1 - overall)) or 1
    return _line(name, shares, overall, True, (shares - overall) / spread, group)


def _line(name: str, means: np.ndarray, overall: float, is_share: bool, contrasts: np.ndarray, group: str = "") -> Line:
    digits = _digits_to_tell_apart(np.append(means, overall))
    is_rare = not (means >= _RARE).any() and overall < _RARE

    def text(value: float) -> str:
        if np.isnan(value):
            return "–"
        if not is_share:
            return amount(value, name, digits)
        share = round(value, 9) + 0.0  # Undoing the scale leaves dust on a share of exactly 0 or 1.
        return f"{100 * share:.2g}%" if is_rare else look.percent(share)

    contrasts = np.nan_to_num(contrasts)
    shades = np.sign(contrasts).astype(int) * np.searchsorted(SHADES, np.abs(contrasts), side="right")
    return Line(name, [text(mean) for mean in means], shades.tolist(), text(overall), group)


def _digits_to_tell_apart(values: np.ndarray) -> int:
    """Three, or more for values that lie close together, as the latitudes of one town do."""
    values = values[np.isfinite(values)]
    if not len(values) or not np.ptp(values):
        return 3
    return int(np.clip(np.ceil(np.log10(np.abs(values).max() / np.ptp(values))) + 1, 3, 10))


def _comparison(result: TableResult, clusters: list[int], lines: list[Line], left_out: int) -> Comparison:
    widths = [
        paper.column_width(result.names[cluster], [line.texts[place] for line in lines])
        for place, cluster in enumerate(clusters)
    ]
    labels = paper.column_width("", [line.name for line in lines])
    overall = paper.column_width("All rows", [line.overall for line in lines])
    return Comparison(lines, paper.column_groups(widths, labels + overall), left_out)


def _room(clusters: list[int]) -> int:
    return min(_MOST_LINES, _MOST_CELLS // len(clusters))


def _association(category: CategoryShares) -> float:
    """The share of rows that would have to change level for all clusters to look alike."""
    counts = category.counts
    total = counts.sum() or 1
    return float(np.abs(counts - np.outer(counts.sum(axis=1), counts.sum(axis=0) / total)).sum() / (2 * total))
