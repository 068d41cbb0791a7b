"""A short rule for each cluster, such as "income over 60,000 and children is 0", and how often it is right."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby, pairwise

import numpy as np

from kentroid.data.scratch import count_labels
from kentroid.report import look
from kentroid.selection.sampling import sample_by_cluster
from kentroid.tables.names import amount
from kentroid.tables.result import TableResult

_TRAINING_ROWS = 10_000
_SAMPLED_VALUES = 1_000_000  # Testing is cheap, and a small cluster's figures need many rows.
_HOLD_OUT_FROM = 1000  # With fewer rows, half of them would make a poor rule and a noisy test.
_MOST_FEATURES = 40
_MOST_CONDITIONS = 3
_MOST_WORDS = 10
_WORTH_A_CONDITION = 0.02  # The least gain in F1 score for which a rule may grow longer.
_COST_OF_A_DIGIT = 0.002  # In F1 score, so that 60,000 wins over a slightly better 58,700.
_QUANTILES = np.linspace(0, 1, 41)


@dataclass(frozen=True)
class Condition:
    feature: int
    limit: float
    above: bool  # Over the limit, or else at most the limit.


@dataclass(frozen=True)
class Rule:
    conditions: list[Condition]
    phrases: list[str]  # The conditions in words. All must hold.
    right: float  # Of the rows that the rule picks, the share that is in the cluster (precision).
    found: float  # Of the cluster's rows, the share that the rule picks (recall).


@dataclass(frozen=True)
class Rules:
    of_cluster: dict[int, Rule | None]  # None where no condition tells the cluster from the rest.
    n_tested: int
    held_out: bool  # The rows of the test played no part in making the rules.


@dataclass(frozen=True)
class _Rows:
    values: np.ndarray  # (rows, features) in the file's own units.
    labels: np.ndarray
    weights: np.ndarray  # How many rows of the table each one stands for.


def simple_rules(result: TableResult, clusters: list[int]) -> Rules:
    rng = np.random.default_rng(0)
    n_sampled = max(2 * _TRAINING_ROWS, _SAMPLED_VALUES // max(len(result.features), 5))
    picked = sample_by_cluster(result.fitted_labels, n_sampled, rng)
    sampled = np.bincount(result.fitted_labels[picked], minlength=result.k)
    stands_for = count_labels(result.fitted_labels, result.k) / sampled.clip(1)
    # A gap may hold its own centre's value, which would flatter the rule.
    picked = picked[~result.filled[result.fitted[picked]]]
    if not len(picked):
        return Rules(dict.fromkeys(clusters), 0, held_out=False)
    labels = result.fitted_labels[picked].astype(np.intp)
    values = _file_values(result, picked)
    totals = np.bincount(labels, stands_for[labels])

    def rows(chosen: np.ndarray) -> _Rows:
        own = labels[chosen]
        return _Rows(values[chosen], own, totals[own] / np.bincount(own)[own])

    held_out = len(picked) >= _HOLD_OUT_FROM
    if held_out:
        # Shuffled within each cluster and dealt in turn, so that both halves hold every cluster.
        order = np.lexsort((rng.random(len(labels)), labels))
        half, other_half = order[::2], order[1::2]
        training = rows(half[sample_by_cluster(labels[half], _TRAINING_ROWS, rng)])
        testing = rows(other_half)
    else:
        training = testing = rows(np.arange(len(labels)))

    telling = np.argsort(-np.abs(result.contrasts[clusters]).max(axis=0), kind="stable")[:_MOST_FEATURES]
    search = _Search(training, telling.tolist(), clusters)
    wording = _Wording(result, result.fitted[picked], values)
    of_cluster: dict[int, Rule | None] = {}
    for cluster in clusters:
        conditions = search.conditions_for(cluster)
        if conditions and (testing.labels == cluster).any():
            phrases = wording.phrases(conditions)
            of_cluster[cluster] = Rule(conditions, phrases, *_measure(testing, conditions, cluster))
        else:
            of_cluster[cluster] = None
    return Rules(of_cluster, len(testing.labels), held_out)


def _file_values(result: TableResult, picked: np.ndarray) -> np.ndarray:
    """Undoing the scale turns 3 into 3.0000000000000004, which would count as over 3. So that dust is rounded off."""
    values = result.to_units(np.asarray(result.scaled[picked], np.float64))
    largest = np.abs(values).max(axis=0).clip(1e-250)
    trusted_digits = np.finfo(result.scaled.dtype).precision - 1 if result.scaled.itemsize < 8 else 12
    decimals = trusted_digits - np.floor(np.log10(largest)).astype(int)
    return np.column_stack([column.round(places) for column, places in zip(values.T, decimals, strict=True)])


def _meet(values: np.ndarray, conditions: list[Condition]) -> np.ndarray:
    """Which rows meet all the conditions."""
    met = np.ones(len(values), bool)
    for condition in conditions:
        met &= (values[:, condition.feature] > condition.limit) == condition.above
    return met


def _measure(rows: _Rows, conditions: list[Condition], cluster: int) -> tuple[float, float]:
    """Precision and recall."""
    picks, members = _meet(rows.values, conditions), rows.labels == cluster
    hits = rows.weights[picks & members].sum()
    if not hits:
        return 0.0, 0.0
    return float(hits / rows.weights[picks].sum()), float(hits / rows.weights[members].sum())


class _Search:
    """Finds conditions one at a time, each the one that raises the rule's F1 score most."""

    def __init__(self, rows: _Rows, features: list[int], clusters: list[int]) -> None:
        self._rows = rows
        self._limits = {feature: _round_limits(rows, feature, clusters) for feature in features}
        self._costs = {feature: _COST_OF_A_DIGIT * _digits(self._limits[feature]) for feature in features}
        # A row's bin is the number of limits that it is over.
        self._bins = {feature: np.searchsorted(self._limits[feature], rows.values[:, feature]) for feature in features}

    def conditions_for(self, cluster: int) -> list[Condition]:
        members = self._rows.labels == cluster
        size = self._rows.weights[members].sum()
        conditions: list[Condition] = []
        score = 2 * size / (size + self._rows.weights.sum())  # That of picking every row.
        while size and len(conditions) < _MOST_CONDITIONS:
            longer, new_score = self._with_best(conditions, members)
            # The earlier conditions were chosen to work alone. Beside the new one, looser ones often do better.
            for _ in conditions:
                longer, new_score = self._with_best(longer[1:], members)
            if new_score < score + _WORTH_A_CONDITION:
                break
            conditions, score = longer, new_score
        return sorted(conditions, key=lambda condition: (condition.feature, not condition.above))

    def _with_best(self, conditions: list[Condition], members: np.ndarray) -> tuple[list[Condition], float]:
        """The conditions with the best further one at their end, and the score of them all."""
        size = self._rows.weights[members].sum()
        left = np.flatnonzero(_meet(self._rows.values, conditions))
        weights = self._rows.weights[left]
        member_weights = weights * members[left]
        best, best_score = conditions, 0.0
        for feature, limits in self._limits.items():
            if not len(limits):
                continue
            bins = self._bins[feature][left]
            picks = np.bincount(bins, weights, len(limits) + 1).cumsum()
            hits = np.bincount(bins, member_weights, len(limits) + 1).cumsum()
            for above in (False, True):
                side_picks, side_hits = (picks[-1] - picks, hits[-1] - hits) if above else (picks, hits)
                scores = (2 * side_hits / (side_picks + size))[:-1] - self._costs[feature]
                if scores.max() > best_score:
                    best = [*conditions, Condition(feature, float(limits[scores.argmax()]), above)]
                    best_score = float(scores.max())
        return best, best_score


def _round_limits(rows: _Rows, feature: int, clusters: list[int]) -> np.ndarray:
    """The limits to try: a round number between each quantile and the next. The clusters' own ends count too."""
    values = rows.values[:, feature]
    marks = set(np.quantile(values, _QUANTILES, method="nearest").tolist())
    for cluster in clusters:
        own = values[rows.labels == cluster]
        if len(own):
            marks |= {float(own.min()), float(own.max())}
    return np.array([roundest(low, high) for low, high in pairwise(sorted(marks))])


def _digits(numbers: np.ndarray) -> np.ndarray:
    """The significant digits of each, beyond those of the roundest."""
    digits = np.array([len(Decimal(repr(number)).normalize().as_tuple().digits) for number in numbers.tolist()])
    return digits - min(digits, default=0)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is at least `low` and under `high`."""
    if low <= 0 < high:
        return 0.0
    leading = math.floor(math.log10(max(abs(low), abs(high))))
    for decimals in range(-leading, 15 - leading):
        middle = round((low + high) / 2, decimals)
        # The middle can round up to `high`, as 2.5 does to 3, when `low` itself is round.
        for number in (middle, round(low, decimals)):
            if low <= number < high:
                return number
    return low


class _Wording:
    """Says conditions as the file would. `values` are those of the table's `rows`."""

    def __init__(self, result: TableResult, rows: np.ndarray, values: np.ndarray) -> None:
        self._result, self._rows, self._values = result, rows, values
        self._names = look.distinct(result.features)

    def phrases(self, conditions: list[Condition]) -> list[str]:
        """One for each feature. `conditions` has a feature's lower limit before its upper one."""
        return [self._phrase(feature, list(own)) for feature, own in groupby(conditions, lambda each: each.feature)]

    def _phrase(self, feature: int, conditions: list[Condition]) -> str:
        name = self._names[feature]
        if self._result.is_share[feature]:
            return _yes_or_no(name, conditions[0].above)
        allowed = np.flatnonzero(_meet(self._values, conditions))
        distinct, firsts = np.unique(self._values[allowed, feature], return_index=True)
        if words := self._words(feature, self._rows[allowed[firsts]]):
            return f"{name} is {' or '.join(words)}"
        if len(distinct) == 1 and len(allowed) > 1 and distinct[0].is_integer():
            return f"{name} is {amount(distinct[0], name, 15)}"
        sides = (f"{'over' if each.above else 'at most'} {amount(each.limit, name, 15)}" for each in conditions)
        return f"{name} {' but '.join(sides)}"

    def _words(self, feature: int, rows: np.ndarray) -> list[str]:
        """The rows' cells, if they are words such as "agree", which were clustered by their rank."""
        column = self._result.features[feature]
        if len(rows) > _MOST_WORDS or column not in self._result.shown_columns:
            return []
        cells = [look.one_line(cell, 60) for (cell,) in self._result.cells(rows.tolist(), [column])]
        return cells if any(cell[:1].isalpha() and not re.search(r"\d", cell) for cell in cells) else []


def _yes_or_no(name: str, yes: bool) -> str:
    column, is_level, level = name.partition("=")
    if is_level:
        return f"{column} is {'' if yes else 'not '}{level}"
    return f"{name} is {'yes' if yes else 'no'}"
