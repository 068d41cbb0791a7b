"""Columns that are one quantity, such as a cost, its tax and their total."""

from collections.abc import Sequence

import numpy as np

from kentroid.data.scratch import sample_rows
from kentroid.tables.features.columns import Column

_MOST_COLUMNS = 300
_LEAST_LEVELS = 10
_IN_LINE = 0.9999


def find_copies(columns: Sequence[Column]) -> list[list[Column]]:
    """Groups whose values lie on a line, and come in one order. Two far clusters alone would give the line."""
    varied = [column for column in columns if column.kind == "number" and column.summary.n_distinct >= _LEAST_LEVELS]
    if not 2 <= len(varied) <= _MOST_COLUMNS:
        return []
    rows = sample_rows(len(varied[0].values), 5000)
    values = np.array([column.values[rows] for column in varied])
    values = values[:, np.isfinite(values).all(axis=0)]
    if values.shape[1] < _LEAST_LEVELS:
        return []
    ranks = [np.sort(own).searchsorted(own) + np.sort(own).searchsorted(own, "right") for own in values]
    with np.errstate(all="ignore"):
        alike = (np.abs(np.corrcoef(values / abs(values).max(axis=1, keepdims=True))) > _IN_LINE) & (
            np.abs(np.corrcoef(ranks)) > 0.999
        )
    firsts = np.where(alike.any(axis=1), alike.argmax(axis=1), np.arange(len(varied)))
    groups = [[varied[place] for place in np.flatnonzero(firsts == first)] for first in np.unique(firsts)]
    return [group for group in groups if len(group) > 1]
