"""What changed between a model and its refit on new rows."""

from dataclasses import dataclass

import numpy as np

from kentroid.data.scratch import blocks
from kentroid.tables.model import TableModel
from kentroid.tables.names import counted, number_text, shorten
from kentroid.tables.result import Decision
from kentroid.workflow.table_fit import TableFit

_SAME_CLUSTER = 0.5  # The least share of rows that the old and the new cluster have in common, of those in either.
_MOST_CLUSTERS = 5000  # The table of pairs grows with the square.


@dataclass(frozen=True)
class Changes:
    pairs: np.ndarray  # (k, k) the new rows that the old model puts in cluster i and the new one in cluster j.
    old_shares: np.ndarray  # In the old model's own fit. For a model that has none saved, among the new rows.
    moves: np.ndarray  # (k,) of the centres, in the units of `distances`.
    largest_moves: list[str]  # For each cluster, the feature that moved most, from and to.

    @property
    def overlaps(self) -> np.ndarray:
        both = np.diagonal(self.pairs)
        return both / np.maximum(self.pairs.sum(axis=0) + self.pairs.sum(axis=1) - both, 1)

    @property
    def lost(self) -> np.ndarray:
        """Whether each new cluster is mostly made of rows that the old one would not have held."""
        return np.diagonal(self.pairs) < _SAME_CLUSTER * np.maximum(self.pairs.sum(axis=0), 1)


def check_refittable(old: TableModel) -> None:
    if len(old.centers) > _MOST_CLUSTERS:
        raise ValueError(
            f"a refit compares at most {_MOST_CLUSTERS:,} clusters, and the model has {len(old.centers):,}"
        )


def compare(old: TableModel, old_labels: np.ndarray, fit: TableFit) -> tuple[TableFit, Changes]:
    """The fit with each cluster under the number of the old one that it shares most rows with."""
    from scipy.optimize import linear_sum_assignment

    k = len(old.centers)
    pairs = np.zeros((k, k), int)
    for rows in blocks(len(old_labels), 1, max(1 << 20, k * k)):
        pairs += np.bincount(old_labels[rows].astype(int) * k + fit.nearest.labels[rows], minlength=k * k).reshape(k, k)
    order = linear_sum_assignment(2 * pairs + np.eye(k, dtype=int), maximize=True)[1]  # On a tie, nothing changes.
    fit, recipe = fit.renumbered(order), old.recipe
    moves = recipe.to_distances(np.square(fit.centers - old.centers).sum(axis=1))
    before, after = recipe.to_units(old.centers), recipe.to_units(fit.centers)
    features = np.minimum(abs(fit.centers - old.centers).argmax(axis=1), before.shape[1] - 1)
    largest = [
        f"{shorten(recipe.features[at], 40)} {number_text(before[cluster, at])} to {number_text(after[cluster, at])}"
        for cluster, at in enumerate(features)
    ]
    shares = np.array(old.shares) if old.shares else pairs.sum(axis=1) / pairs.sum()
    return fit, Changes(pairs[:, order], shares, moves, largest)


def note_changes(old: TableModel, changes: Changes) -> list[Decision]:
    notes = [Decision("Started from the old model's centres, with its columns and its scaling")]
    for cluster in np.flatnonzero(changes.lost | (changes.overlaps < 2 / 3)):
        name = f"Cluster {cluster}" + (f" ({old.names[cluster]})" if old.names else "")
        kept, was, now = changes.pairs[cluster, cluster], changes.pairs[cluster].sum(), changes.pairs[:, cluster].sum()
        change = "has lost its identity, and is named anew" if changes.lost[cluster] else "has changed much"
        text = f"{name} {change}: the old model gives it {counted(was, 'row')}, the new one {now:,}, and both {kept:,}"
        notes.append(Decision(text, warning=True))
    return notes
