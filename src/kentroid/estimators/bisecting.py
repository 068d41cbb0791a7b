"""BisectingKMeans, with scikit-learn's interface."""

import heapq
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from kentroid.algorithms.minibatch import assign_once
from kentroid.algorithms.spec import DEFAULT, FLAG, FUNCTION, FitSpec, check_parameter, one_of, seed_of, whole
from kentroid.algorithms.starts import check_fittable, fit_k
from kentroid.data.opening import open_rows
from kentroid.estimators.base import VERBOSITY, CenterEstimator
from kentroid.kernels.centers import count_above
from kentroid.kernels.randomness import stream_from
from kentroid.rows.host import HostRows
from kentroid.rows.protocol import Rows

_OWN_CONSTRAINTS = {
    "n_clusters": whole(1),
    "init": one_of("k-means++", "random") | FUNCTION,
    "verbose": VERBOSITY,
    "copy_x": FLAG,
    "algorithm": one_of("lloyd", "elkan"),
    "bisecting_strategy": one_of("biggest_inertia", "largest_cluster"),
}


class _Leaf(NamedTuple):
    """A cluster that has not been split. The least one is split next."""

    rank: float
    path: tuple[int, ...]  # The side taken at each split.
    center: np.ndarray
    members: np.ndarray


class BisectingKMeans(CenterEstimator):
    """K-means that starts with one cluster, and splits one cluster in two until there are enough.

    The splits place the centres, and siblings get neighbouring numbers. Each row's label is then its nearest centre,
    where scikit-learn keeps the row on its side of every split.

    Parameters
    ----------
    n_clusters : int, default=8
    init : "k-means++", "random" or callable, default="random"
        The start of each split. A callable is called as `init(X, 2, random_state)` on the cluster's rows.
    n_init : int, default=1
        How many starts to try for each split.
    bisecting_strategy : "biggest_inertia" or "largest_cluster", default="biggest_inertia"
        Split the cluster with the largest SSE, or the one with the most rows.
    verbose : int, default=0
        Print each split.
    random_state, max_iter, tol, copy_x, algorithm, metric, n_threads
        As in `KMeans`, for each split.

    Attributes
    ----------
    cluster_centers_, cluster_weights_, labels_, inertia_, n_clusters_, n_features_in_, feature_names_in_
        As in `KMeans`.
    """

    _data_options: ClassVar[tuple[str, ...]] = ("metric", "n_threads")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Callable[..., Any] = "random",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = DEFAULT.max_iter,
        verbose: int = 0,
        tol: float = DEFAULT.tol,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.metric = metric
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`, which are dense or sparse and in memory. `y` is ignored."""
        for name in _OWN_CONSTRAINTS:
            check_parameter(name, getattr(self, name), _OWN_CONSTRAINTS)
        spec = FitSpec(
            2, self.init, self.n_init, self.max_iter, self.tol, self.random_state, self.metric, refine=False,
            n_threads=self.n_threads,
        )  # fmt: skip
        data = self._open(self._checked(X, reset=True), sample_weight).on_host()
        assert data is not None, "Other kinds of input are refused before they are opened."
        check_fittable(data, self.n_clusters)
        centers = self._split_all(data, spec)
        self.labels_, stats = assign_once(data, centers)
        self._keep_centers(centers, data.dtype)
        self.inertia_, self.cluster_weights_ = float(stats.errors.sum()), stats.weights
        self._warn_of_duplicates(count_above(stats.weights, 0.0), stacklevel=2)
        return self

    def _split_all(self, data: HostRows, spec: FitSpec) -> np.ndarray:
        """The leaves' centres, from left to right."""
        seed = seed_of(spec.random_state)
        stream, spec = stream_from(seed), replace(spec, random_state=np.random.default_rng(seed))
        if self.n_clusters == 1:
            return fit_k(data.assignment(), 1, replace(spec, init="random", n_init=1), stream).clustering.centers
        leaves = [_Leaf(0.0, (), np.empty(0), np.arange(data.n_rows))]
        while len(leaves) < self.n_clusters:
            parent = heapq.heappop(leaves)
            weights = None if data.weights is None else data.weights[parent.members]
            X = _rows_of(data.X, parent.members) if parent.path else data.X
            rows: Rows = open_rows(X, weights, k=2, metric=spec.metric, n_threads=data.n_threads)
            assignment, found, _ = fit_k(rows.assignment(), 2, self._with_plain_init(spec, X), stream)
            labels = assignment.labels(found.centers)
            if self.verbose:
                print(f"Split {len(labels)} rows, to an inertia of {found.sse}.")
            for side in (0, 1):
                members, error = parent.members[labels == side], found.stats.errors[side]
                size = error if self.bisecting_strategy == "biggest_inertia" else len(members)
                # Rows that all coincide cannot be parted. They are split last, into centres that repeat.
                rank = -size if error > 0 else 0.0 if found.stats.weights[side] else np.inf
                heapq.heappush(leaves, _Leaf(rank, (*parent.path, side), found.centers[side], members))
        return np.array([leaf.center for leaf in sorted(leaves, key=lambda leaf: leaf.path)])


def _rows_of(X: Any, members: np.ndarray) -> Any:
    return X.take(members, axis=0) if isinstance(X, np.ndarray) else X[members]
