"""KMeans, with scikit-learn's interface."""

import os
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from kentroid.algorithms.fit import Settings
from kentroid.algorithms.limits import Limits, fit_within
from kentroid.algorithms.lloyd import Clustering
from kentroid.data.checkpoint import Checkpointed, Journal
from kentroid.estimators.base import COUNT, CenterEstimator, generator
from kentroid.files import PathLike
from kentroid.rows.protocol import Rows
from kentroid.selection.sweep import sweep


class KMeans(CenterEstimator):
    """Exact k-means clustering.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        The number of clusters. "auto" chooses it as `choose_k` does.
    init : "k-means++", "random", array of shape (n_clusters, n_features) or callable, default="k-means++"
        The starting centres. A callable is called as `init(X, n_clusters, random_state)`.
    n_init : int or "auto", default="auto"
        How many starts to try. "auto" is 10 for "random" or a callable, and otherwise 1.
    max_iter : int, default=300
        The most iterations of one start.
    tol : float, default=1e-4
        Stop when the centres' squared moves sum to at most this share of the features' mean variance.
    verbose : int, default=0
        Print each iteration's SSE.
    random_state : int, RandomState, Generator or None, default=None
        An integer makes the fit repeat bit for bit.
    copy_x, algorithm
        Accepted for compatibility. The input is never changed, and the method is picked from the data.
    metric : "euclidean" or "cosine", default="euclidean"
        "cosine" is spherical k-means: rows and centres are scaled to length 1, in `predict` too. Rows of zeros get
        no weight.
    size_min, size_max : int or None, default=None
        The fewest and the most rows of a cluster in `labels_`. `predict` gives the nearest centre regardless.
    refine : "auto" or bool, default="auto"
        "auto" improves a k-means++ start beyond Lloyd's local minimum, within a work budget, and finds the global
        optimum of one feature. True also improves any other start. False is plain Lloyd.
    n_threads : int or None, default=None
        None uses the cores that the process may use, capped by OMP_NUM_THREADS.
    memory_limit : int, str or None, default=None
        The most working memory, in bytes or as in "4GB". Larger data is streamed. None is what is available.
    device : "cpu", "cuda", "cuda:N" or None, default=None
        Where to run. None follows the input. Results for a tensor on a GPU are PyTorch tensors there.
    checkpoint : path or None, default=None
        A file that keeps the fit's progress. If it exists, the fit resumes from it.
    callback : callable or None, default=None
        Called after each iteration as `callback(iteration, centers, sse)`. Return True to stop the fit.
    record : bool, default=False
        Keep every step in `steps_`.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
        Each row's nearest centre, as far as size limits allow.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    n_iter_ : int
    n_clusters_ : int
    steps_ : list of (iteration, centers, sse)
        With `record=True`. Step 0 holds the starting centres.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **CenterEstimator._parameter_constraints,
        "n_clusters": [COUNT, StrOptions({"auto"})],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "size_min": [None, Interval(Integral, 0, None, closed="left")],
        "size_max": [None, COUNT],
        "refine": [StrOptions({"auto"}), "boolean"],
        "memory_limit": [None, int, float, np.integer, str],
        "device": "no_validation",
        "checkpoint": [None, str, os.PathLike],
        "callback": [None, callable],
        "record": ["boolean"],
    }
    _data_options: ClassVar[tuple[str, ...]] = ("metric", "n_threads", "memory_limit", "device")

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        size_min: int | None = None,
        size_max: int | None = None,
        refine: bool | str = "auto",
        n_threads: int | None = None,
        memory_limit: float | str | None = None,
        device: Any = None,
        checkpoint: PathLike | None = None,
        callback: Callable[[int, np.ndarray, float], Any] | None = None,
        record: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.size_min = size_min
        self.size_max = size_max
        self.refine = refine
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.device = device
        self.checkpoint = checkpoint
        self.callback = callback
        self.record = record

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        data, settings, rng = self._begin(X, sample_weight)
        if isinstance(self.n_clusters, str):
            return self._adopt(*sweep(data, rng=rng, settings=settings).within(self._limits()))
        if self.n_clusters == 1 and self.algorithm == "elkan":
            warnings.warn("algorithm='elkan' doesn't make sense for a single cluster.", RuntimeWarning, stacklevel=2)
        data, clustering = fit_within(data, self._checked_k(data), self._limits(), settings, rng)
        if self.verbose and clustering.converged:
            reason = f"center shift is within tolerance {self.tol}" if self.tol else "strict convergence"
            print(f"Converged at iteration {clustering.n_iter}: {reason}.")
        return self._adopt(data, clustering)

    def _begin(self, X: Any, sample_weight: Any) -> tuple[Rows, Settings, np.random.Generator]:
        """Turn the parameters and the input into what the algorithms take. `choose_k` starts here too."""
        self._validate_params()
        X = self._checked(X, reset=True)
        data = self._open(X, sample_weight)
        if any(limits := self._limits()):
            limits.check(data, None if isinstance(self.n_clusters, str) else self.n_clusters)
        init, n_init = self._starts(X, 10)
        callback = self._report if self.verbose else self.callback
        settings = Settings(init, n_init, self.max_iter, self.tol, callback, self.record, self.refine)
        if self.checkpoint is None:
            return data, settings, generator(self.random_state)
        # Without a fixed seed, a resumed fit takes the one that the checkpoint began with.
        fixed = isinstance(self.random_state, int | np.integer)
        seed = int(self.random_state if fixed else generator(self.random_state).integers(2**63))
        journal = Journal(self.checkpoint, data, seed)
        return Checkpointed(data, journal), settings, generator(seed if fixed else journal.seed)

    def _limits(self) -> Limits:
        return Limits(self.size_min, self.size_max)

    def _adopt(self, data: Rows, clustering: Clustering) -> Self:
        self.labels_ = data.labels()
        self._keep_centers(clustering.centers, data.dtype, self.labels_)
        self.inertia_ = clustering.sse
        self.n_iter_ = clustering.n_iter
        if self.record:
            self.steps_ = clustering.steps
        self._warn_of_duplicates(int(np.count_nonzero(clustering.weights)), stacklevel=3)
        return self

    def _report(self, iteration: int, centers: np.ndarray, sse: float) -> Any:
        if iteration == 1:
            print("Initialization complete")
        print(f"Iteration {iteration}, inertia {sse}.")
        return self.callback and self.callback(iteration, centers, sse)
