"""What `KMeans(missing="skip")` does differently."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kentroid.algorithms.spec import FitSpec
from kentroid.data.memory import parse_size
from kentroid.data.scratch import Scratch
from kentroid.fitting import Fit
from kentroid.gaps.holders import as_rows, find_gaps, map_rows
from kentroid.gaps.k_pod import check_skippable, find_donors, settle


def _scratch(owner: Any) -> Scratch:
    return Scratch(None if owner.memory_limit is None else parse_size(owner.memory_limit), owner.n_threads)


class Skipping:
    """The rows of one fit or sweep. `X` has donors' values in its gaps, and `finish` takes their effect out again."""

    def __init__(self, X: Any, spec: FitSpec, weights: Any) -> None:
        check_skippable(spec, "missing")
        self.given, self._weights = as_rows(X), weights
        self._gaps = find_gaps(self.given, _scratch(spec))
        self._donors = self._gaps and find_donors(self._gaps, spec)
        self.X = self._with_donors()

    def _with_donors(self) -> Any:
        return self._gaps.filled(self._donors.filled) if self._gaps and self._donors else self.given

    def finish(self, found: Fit) -> Fit:
        if not self._gaps:
            return found
        settled = settle(found, self._gaps, self._weights)
        self._with_donors()  # A sweep may fit its rows again.
        return settled


def by_measured(model: Any, X: Any, of_block: Callable[..., np.ndarray], dtype: Any, row_shape: tuple[int, ...]) -> Any:
    """`of_block(rows, centers)` for all rows of checked input."""
    X, centers = as_rows(X), model._centers()
    if centers.shape[1:] != X.shape[1:] or not len(centers):  # The kernel checks no bounds.
        raise ValueError(f"X has {X.shape[1]} features, but cluster_centers_ has shape {centers.shape}.")
    return map_rows(X, lambda block: of_block(block, centers), dtype, row_shape, _scratch(model))
