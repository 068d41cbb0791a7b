"""The options of the fit itself, and the one place where a table's features meet the numeric core."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from kentroid.algorithms.fit import Settings
from kentroid.algorithms.limits import Limits, fit_within
from kentroid.algorithms.lloyd import Clustering
from kentroid.data.arrays import dense_rows, float_type
from kentroid.data.checkpoint import Checkpointed, Journal
from kentroid.data.devices import chosen_gpu
from kentroid.data.memory import LEAST_LIMIT, parse_size
from kentroid.data.opening import open_rows
from kentroid.files import PathLike
from kentroid.rows.host import HostShard
from kentroid.rows.protocol import Shard
from kentroid.rows.sphere import unit_rows
from kentroid.selection.sweep import Sweep, sweep
from kentroid.tables.options import Choices
from kentroid.tables.result import Decision
from kentroid.tables.scratch import Scratch, blocks

Progress = Callable[[str], None]
MAX_SWEEP = 1000
_LEAST = {"seed": 0, "max_k": 1, "n_init": 1, "max_iter": 1, "size_min": 0, "size_max": 1, "n_threads": 1}


def silent(_stage: str) -> None:
    """Show no progress."""


@dataclass(frozen=True)
class Outcome:
    clustering: Clustering
    labels: np.ndarray
    squared_distances: np.ndarray
    sweep: Sweep | None


@dataclass(frozen=True)
class Engine:
    """A field here is a keyword of `cluster_table`; a line in `cli/options.py` makes it an option too."""

    seed: int = 0
    max_k: int | None = None
    init: str = "k-means++"
    n_init: int = 1
    max_iter: int = 300
    refine: bool | str = "auto"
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
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, not {value}")
        if chosen_gpu(self.device) and self.scheduler is not None:  # A missing GPU shows before the file is read.
            raise ValueError("--scheduler runs on the workers' CPUs; leave out either it or --device")
        if (self.max_k or 0) > MAX_SWEEP:
            raise ValueError(f"--max-k is limited to {MAX_SWEEP:,}; give a larger number of clusters with -k")
        if self.scheduler is not None and not find_spec("distributed"):
            raise ValueError("--scheduler needs Dask: pip install 'kentroid[dask]'")

    @property
    def _memory(self) -> int | None:
        return None if self.memory_limit is None else parse_size(self.memory_limit)

    @property
    def saved(self) -> dict[str, Any]:
        """The options that a model must keep, because they change which centre is nearest."""
        return {} if self.metric == "euclidean" else {"metric": self.metric}

    @property
    def limits(self) -> Limits:
        return Limits(self.size_min, self.size_max)

    def suit(self, choices: Choices) -> Choices:
        """Standardising would turn the rows' directions, and an outlier that is labelled later could break a limit."""
        if self.metric == "cosine":
            return replace(choices, scale=choices.scale or "none", keep_outliers=True)
        return replace(choices, keep_outliers=True) if any(self.limits) else choices

    def notes(self, outcome: Outcome) -> list[Decision]:
        notes, k = [], len(outcome.clustering.centers)
        if self.metric == "cosine":
            notes.append(Decision("Scaled each row to length 1, so the centres are directions", "--metric"))
        if outcome.sweep is not None and outcome.sweep.k != k:
            notes.append(Decision(f"Made {k} clusters, since {outcome.sweep.k} cannot meet the size limits", "-k"))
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

    def open(self, scaled: np.ndarray) -> Shard:
        limit = self._memory and max(self._memory * 0.6, LEAST_LIMIT)  # The table has the rest.
        return open_rows(scaled, metric=self.metric, n_threads=self.n_threads, memory_limit=limit, device=self.device)

    def for_other_rows(self) -> "Engine":
        """A checkpoint belongs to the rows that it began with."""
        return replace(self, checkpoint=None)

    @contextmanager
    def _placed(self, scaled: np.ndarray) -> Iterator[Shard]:
        with ExitStack() as stack:
            if self.scheduler is None:
                data = self.open(scaled)
            else:
                from kentroid.data.remote import on_scheduler

                data = stack.enter_context(on_scheduler(self.scheduler, scaled, self.metric, self.n_threads))
            yield data if self.checkpoint is None else Checkpointed(data, Journal(self.checkpoint, data, self.seed))

    def settings(self) -> Settings:
        return Settings(
            init=self.init, n_init=self.n_init, max_iter=self.max_iter, record=self.record, refine=self.refine
        )

    def cluster(self, scaled: np.ndarray, k: int | None, progress: Progress = silent) -> Outcome:
        """Fit k clusters, or choose k if it is None."""
        with self._placed(scaled) as data:
            return self._cluster(data, scaled, k, progress)

    def _cluster(self, data: Shard, scaled: np.ndarray, k: int | None, progress: Progress) -> Outcome:
        rng, swept = np.random.default_rng(self.seed), None
        if any(self.limits):
            self.limits.check(data, k)
        if k is None:
            progress("Choosing k")
            ks = None if self.max_k is None else range(1, min(self.max_k, len(scaled)) + 1)
            swept = sweep(
                data,
                ks,
                rng=rng,
                settings=self.settings(),
                progress=lambda done, total: progress(f"Choosing k: {done} of {total} fits"),
            )
            data, clustering = swept.within(self.limits)
        else:
            progress(f"Fitting {k} clusters to {len(scaled):,} rows")
            data, clustering = fit_within(data, k, self.limits, self.settings(), rng)
        if isinstance(data, HostShard) and any(self.limits):
            labels = data.labels()
            return Outcome(clustering, labels, data.squared_distances(0, labels, clustering.centers), swept)
        return Outcome(clustering, *self.label(scaled, clustering.centers), swept)

    def label(self, scaled: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre and its squared distance."""
        return self.open(scaled).nearest(centers)
