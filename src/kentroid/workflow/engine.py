"""The options of the fit itself, and the one place where a table's features meet the numeric core."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from kentroid.algorithms.spec import NONE, FitSpec, check_parameter, whole
from kentroid.data.arrays import dense_rows, float_type
from kentroid.data.devices import chosen_gpu
from kentroid.data.memory import LEAST_LIMIT, parse_size
from kentroid.data.opening import open_rows
from kentroid.data.scratch import Scratch, blocks
from kentroid.files import PathLike
from kentroid.fitting import Fit, fit
from kentroid.messages import option
from kentroid.rows.sphere import unit_rows
from kentroid.selection.sweep import Sweep
from kentroid.tables.options import Choices
from kentroid.tables.result import Decision

Progress = Callable[[str], None]
MAX_SWEEP = 1000
_OWN_CONSTRAINTS = {"seed": whole(0), "max_k": whole(1) | NONE}


def silent(_stage: str) -> None:
    """Show no progress."""


@dataclass(frozen=True)
class Outcome:
    clustering: Fit
    labels: np.ndarray
    squared_distances: np.ndarray
    sweep: Sweep | None


@dataclass(frozen=True)
class Engine:
    """A field here is a keyword of `cluster_table`; a line in `cli/options.py` makes it an option too."""

    seed: int = 0
    max_k: int | None = None
    init: Any = "k-means++"
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    refine: bool | str = "auto"
    effort: str = "normal"
    metric: str = "euclidean"
    size_min: int | None = None
    size_max: int | None = None
    record: bool = False
    n_threads: int | None = None
    memory_limit: float | str | None = None
    checkpoint: PathLike | None = None
    scheduler: str | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        for name in _OWN_CONSTRAINTS:
            check_parameter(name, getattr(self, name), _OWN_CONSTRAINTS)
        self.spec(None)  # A wrong option, or a missing GPU, shows before the file is read.
        if chosen_gpu(self.device) and self.scheduler is not None:
            raise ValueError(
                f"{option('scheduler')} runs on the workers' CPUs; leave out either it or {option('device')}"
            )
        if (self.max_k or 0) > MAX_SWEEP:
            raise ValueError(
                f"{option('max_k')} is limited to {MAX_SWEEP:,}; give a larger number of clusters with {option('k')}"
            )
        if self.scheduler is not None and not find_spec("distributed"):
            raise ValueError(f"{option('scheduler')} needs Dask: pip install 'kentroid[dask]'")

    def spec(self, k: int | None) -> FitSpec:
        shared = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in _OWN_CONSTRAINTS}
        shared["memory_limit"] = self._fit_memory
        return FitSpec("auto" if k is None else k, random_state=self.seed, **shared)

    @property
    def _fit_memory(self) -> float | None:
        return self._memory and max(self._memory * 0.6, LEAST_LIMIT)  # The table has the rest.

    @property
    def _memory(self) -> int | None:
        return None if self.memory_limit is None else parse_size(self.memory_limit)

    @property
    def saved(self) -> dict[str, Any]:
        """The options that a model must keep, because they change which centre is nearest."""
        return {} if self.metric == "euclidean" else {"metric": self.metric}

    def suit(self, choices: Choices) -> Choices:
        """Standardising would turn the rows' directions, and an outlier that is labelled later could break a limit."""
        if self.metric == "cosine":
            return replace(choices, scale=choices.scale or "none", keep_outliers=True)
        return replace(choices, keep_outliers=True) if self.spec(None).limited else choices

    def notes(self, outcome: Outcome) -> list[Decision]:
        notes, k = [], len(outcome.clustering.centers)
        if self.metric == "cosine":
            notes.append(Decision("Scaled each row to length 1, so the centres are directions", option("metric")))
        if outcome.sweep is not None and outcome.sweep.k != k:
            notes.append(
                Decision(f"Made {k} clusters, since {outcome.sweep.k} cannot meet the size limits", option("k"))
            )
        return notes

    def as_seen(self, scaled: np.ndarray, scratch: Scratch) -> np.ndarray:
        """The rows as the metric sees them, so that pictures and figures agree with the centres."""
        if self.metric != "cosine":
            return scaled
        directions = scratch.array(scaled.shape, float_type(scaled.dtype))
        for rows in blocks(*scaled.shape):
            directions[rows] = unit_rows(dense_rows(scaled[rows]), 1)[0]
        return directions

    def scratch(self) -> Scratch:
        return Scratch(self._memory, self.n_threads)

    def for_other_rows(self) -> "Engine":
        """A checkpoint belongs to the rows that it began with."""
        return replace(self, checkpoint=None)

    def cluster(self, scaled: np.ndarray, k: int | None, progress: Progress = silent, weights: Any = None) -> Outcome:
        """Fit k clusters, or choose k if it is None."""
        progress("Choosing k" if k is None else f"Fitting {k} clusters to {len(scaled):,} rows")
        ks = None if self.max_k is None else range(1, self.max_k + 1)
        found = fit(
            scaled,
            self.spec(k),
            weights,
            ks=ks,
            progress=lambda done, total: progress(f"Choosing k: {done} of {total} fits"),
        )
        rows = found.rows.on_host()
        if found.spec.limited and rows is not None:
            labels = found.labels()
            return Outcome(found, labels, rows.squared_distances(0, labels, found.centers), found.sweep)
        # Labels are quicker to work out here than to fetch from a scheduler's workers.
        return Outcome(found, *self.label(scaled, found.centers), found.sweep)

    def label(self, scaled: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre and its squared distance."""
        rows = open_rows(
            scaled, metric=self.metric, n_threads=self.n_threads, memory_limit=self._fit_memory, device=self.device
        )
        return rows.nearest(centers)
