"""The plain result of clustering a table: what the terminal, the report and the plots show."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

NOTABLE = 0.4  # A centre this many standard deviations from the overall mean is called high or low.


@dataclass(frozen=True)
class Decision:
    """Something that was decided or noticed, in one line, and the option that overrides it or acts on it."""

    text: str
    option: str = ""
    warning: bool = False

    def __str__(self) -> str:
        return f"{self.text} ({self.option})" if self.option else self.text


@dataclass(frozen=True)
class CategoryShares:
    """How the levels of one descriptive column fall among the clusters."""

    name: str
    levels: list[str]  # The commonest first.
    counts: np.ndarray  # (k, levels)

    @property
    def shares(self) -> np.ndarray:
        """Each level's share of each cluster: (k, levels), with rows that sum to 1."""
        return self.counts / np.where((totals := self.counts.sum(axis=1, keepdims=True)) > 0, totals, 1)


@dataclass(frozen=True)
class Outcome:
    """A column that the user wants to see for each cluster, or one level of it."""

    name: str
    means: np.ndarray  # (k,) NaN for a cluster with no value.
    overall: float
    is_share: bool


@dataclass(frozen=True, eq=False, repr=False)
class TableResult:
    """A clustered table of n rows, of which m were fitted on d features. All text in it is the user's: escape it.

    Rows with no measurements and totals rows are unlabelled. Lone outliers are labelled but not fitted.
    """

    source: str  # The file's name, for titles.
    decisions: list[Decision]
    columns: list[str]  # Every column of the input.
    features: list[str]  # The d features; a category or an embedding gives several.
    is_share: np.ndarray  # (d,) the feature is 0 or 1, so its mean is a share.
    scaled_names: list[str]  # Of the columns of `scaled`: the features, except that a position takes three.
    places: bool  # The features are only a latitude and a longitude.
    by_rows: bool  # Each row was standardised by itself, so `to_units` cannot give the file's units back.
    embedding: bool  # The features are a vector's coordinates, which mean nothing one by one.

    labels: np.ndarray  # (n,) -1 where unlabelled.
    distances: np.ndarray  # (n,) to the row's centre in scaled units; NaN where unlabelled.
    filled: np.ndarray  # (n,) True where the row has a gap.

    fitted: np.ndarray  # (m,) the rows that `scaled`, `values` and `steps` hold, counted from 0.
    scaled: np.ndarray  # (m, d) what k-means saw. A skipped gap holds its centre's value. May be a memory map.
    spec: Any  # The `FitSpec`, which refits for stability follow.
    resampled: Any  # Gives rows of `scaled` to refit on. A gap holds a like row's value, which favours no clustering.
    to_units: Callable[[np.ndarray], np.ndarray]  # From rows of `scaled` to the file's own units.

    names: list[str]  # (k,)
    groups: np.ndarray | None  # (k,) each cluster's natural group or -1, if k was chosen and a group takes several.
    centers: np.ndarray  # (k, d) each cluster's mean in the file's own units.
    scaled_centers: np.ndarray  # (k, d)
    means: np.ndarray  # (d,) the overall mean in the file's own units.
    contrasts: np.ndarray  # (k, d) each centre less the overall mean, in standard deviations.
    sizes: np.ndarray  # (k,) labelled rows.
    shares: np.ndarray  # (k,) of the rows, or of their weight.
    sse: float
    variance_explained: float
    n_iter: int
    converged: bool
    sentences: list[str]  # (k,) what sets each cluster apart.
    categories: list[CategoryShares]
    outcomes: list[Outcome]

    cells: Callable[..., list[list[str]]]  # The text in a few given rows of the n, under given columns or under all.
    id_columns: list[str]
    shown_columns: list[str]  # All that a page may show of any row, since a page is passed on.
    text_column: str | None  # What describes the typical rows of an embedding.
    sweep: Any = None  # The `Sweep`, if k was chosen.
    steps: Any = None  # The fit's steps, if they were recorded.

    @property
    def k(self) -> int:
        return len(self.centers)

    @cached_property
    def fitted_labels(self) -> np.ndarray:
        """(m,) the labels of `scaled`."""
        return self.labels if len(self.fitted) == len(self.labels) else self.labels[self.fitted]

    @cached_property
    def values(self) -> np.ndarray:
        """(m, d) the features in the file's own units, with gaps filled. For a sample, use `to_units`."""
        return self.to_units(self.scaled)
