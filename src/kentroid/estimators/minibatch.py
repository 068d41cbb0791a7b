"""MiniBatchKMeans, with scikit-learn's interface."""

import math
import warnings
from typing import Any, ClassVar, Self

import numpy as np

from kentroid.algorithms.minibatch import (
    N_RANDOM_STARTS,
    Memory,
    Stopping,
    assign_once,
    descend_in_batches,
    start,
    step,
)
from kentroid.algorithms.spec import AMOUNT, FLAG, NONE, FitSpec, check_parameter, seed_of, whole
from kentroid.algorithms.starts import check_fittable
from kentroid.data.fingerprint import count_distinct
from kentroid.estimators.base import VERBOSITY, CenterEstimator
from kentroid.kernels.randomness import stream_from
from kentroid.rows.host import HostRows
from kentroid.rows.protocol import Rows

_MOST_KEPT_CELLS = 1 << 21
_OWN_CONSTRAINTS = {
    "n_clusters": whole(1),
    "batch_size": whole(1),
    "verbose": VERBOSITY,
    "compute_labels": FLAG,
    "max_no_improvement": whole(0) | NONE,
    "init_size": whole(1) | NONE,
    "reassignment_ratio": AMOUNT,
}


def _on_host(rows: Rows) -> HostRows:
    found = rows.on_host()
    assert found is not None, "Other kinds of input are refused before they are opened."
    return found


class MiniBatchKMeans(CenterEstimator):
    """K-means that learns from small batches of rows, drawn by `fit` or handed to `partial_fit`.

    Parameters
    ----------
    n_clusters : int, default=8
    init : "k-means++", "random", array of shape (n_clusters, n_features) or callable, default="k-means++"
        The starting centres. A callable is called as `init(X, n_clusters, random_state)`.
    max_iter : int, default=100
        The most passes over the data that the batches may add up to.
    batch_size : int, default=1024
    verbose : int, default=0
        Print each step's inertia.
    compute_labels : bool, default=True
        Label all rows at the end. Otherwise `inertia_` is an estimate and there is no `labels_`.
    random_state : int, RandomState, Generator or None, default=None
    tol : float, default=0.0
        If above 0, stop when a step's squared moves sum to at most this share of the features' mean variance.
    max_no_improvement : int or None, default=10
        Stop after this many steps in a row that do not lower the smoothed inertia.
    init_size : int or None, default=None
        About how many rows the start is chosen on. By default 3 * batch_size, or 3 * n_clusters if that is too few.
    n_init : int or "auto", default="auto"
        How many starts to compare. Only the best is run. "auto" is 3 for "random" or a callable, and otherwise 1.
    reassignment_ratio : float, default=0.01
        A centre that has won less than this share of the busiest one's weight moves to a random row, unless it stands
        for a group far from the others.
    metric : "euclidean" or "cosine", default="euclidean"
    n_threads : int or None, default=None
        As in `KMeans`.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    cluster_weights_ : array of shape (n_clusters,)
        The weight that each centre has won in all batches.
    labels_ : int32 array
        Each row's nearest centre. After `partial_fit`, for the rows of the last batch.
    inertia_ : float
        The weighted sum of those rows' squared distances to their centres.
    n_iter_ : int
        The passes over the data that `fit` began.
    n_steps_ : int
        The batches seen.
    n_clusters_, n_features_in_, feature_names_in_
    """

    _saved_state: ClassVar[tuple[str, ...]] = (*CenterEstimator._saved_state, "n_steps_", "_memory", "_rng")
    _data_options: ClassVar[tuple[str, ...]] = ("metric", "n_threads")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X` in random batches. `y` is ignored."""
        data, centers, memory, variance = self._begin(X, sample_weight)
        size = min(self.batch_size, data.n_rows)
        stopping = Stopping(self.max_iter * data.n_rows // size, self.tol * variance, self.max_no_improvement)
        centers, error = descend_in_batches(
            data, centers, memory, size, self.reassignment_ratio, stopping, self._rng, print if self.verbose else None
        )
        self._adopt(centers, memory, data.dtype)
        self.n_iter_ = math.ceil(memory.n_steps * size / data.n_rows)
        if self.compute_labels:
            self._label(data, centers)
        else:
            data.predict(centers[:1])  # Refuses NaN in the rows that no batch drew.
            self.inertia_ = float(error * data.total_weight())
        self._warn_of_duplicates(count_distinct(data, len(centers)), stacklevel=2)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the rows of `X` as one batch. `y` is ignored."""
        if hasattr(self, "_memory"):
            data = _on_host(self._open_new(X, sample_weight))
            centers, memory, dtype = self._centers(), Memory(**self._memory), self.cluster_centers_.dtype
        else:
            data, centers, memory, _ = self._begin(X, sample_weight)
            dtype = data.dtype
        centers = step(data, centers, memory, self.reassignment_ratio, self._rng)[0]
        self._adopt(centers, memory, dtype)
        if not self.compute_labels:
            return self
        centers = centers if dtype == data.dtype else self._centers().copy()
        if data.n_values <= _MOST_KEPT_CELLS:
            # Labelling the batch again costs as much as the step, and few callers look. A copy waits until one does.
            self._unlabelled = data.subset(np.arange(data.n_rows), data.weights), centers
        else:
            self._label(data, centers)
        return self

    def _begin(self, X: Any, sample_weight: Any) -> tuple[HostRows, np.ndarray, Memory, float]:
        for name in _OWN_CONSTRAINTS:
            check_parameter(name, getattr(self, name), _OWN_CONSTRAINTS)
        spec = FitSpec(
            self.n_clusters, self.init, self.n_init, self.max_iter, self.tol, self.random_state, self.metric,
            n_threads=self.n_threads,
        )  # fmt: skip
        X, k = self._checked(X, reset=True), int(self.n_clusters)
        data = _on_host(self._open(X, sample_weight))
        check_fittable(data, k)
        size = self.init_size or 3 * min(self.batch_size, data.n_rows)
        if self.init_size and size < k:
            message = f"init_size={size} should be larger than n_clusters={k}. Using 3 * n_clusters instead."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        self._init_size = min(size if size >= k else 3 * k, data.n_rows)
        self._n_init = spec.n_starts(N_RANDOM_STARTS)  # scikit-learn's tests read it.
        seed = seed_of(self.random_state)
        self._rng = np.random.default_rng(seed)
        return data, *start(data, k, self._with_plain_init(spec, X), self._init_size, stream_from(seed))

    def _adopt(self, centers: np.ndarray, memory: Memory, dtype: np.dtype) -> None:
        self._keep_centers(centers, dtype)
        self._memory, self.n_steps_ = vars(memory), memory.n_steps  # As plain values, which `save` can store.
        self.cluster_weights_ = memory.counts.copy()
        for stale in ("labels_", "inertia_", "_unlabelled"):
            self.__dict__.pop(stale, None)

    def _label(self, data: HostRows, centers: np.ndarray) -> None:
        self.labels_, stats = assign_once(data, centers)
        self.inertia_ = float(stats.errors.sum())

    def _label_last_batch(self) -> None:
        if pending := vars(self).get("_unlabelled"):
            self._label(*pending)
            self.__dict__.pop("_unlabelled", None)

    def __getattr__(self, name: str) -> Any:
        if name in ("labels_", "inertia_"):
            self._label_last_batch()
        return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        self._label_last_batch()  # No rows may end up in a saved model.
        return super().__getstate__()
