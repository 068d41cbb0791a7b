"""KMeans, with scikit-learn's interface."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from kentroid.algorithms.spec import DEFAULT, FLAG, FitSpec, check_parameter, one_of
from kentroid.data.arrays import float_type
from kentroid.estimators.base import VERBOSITY, CenterEstimator
from kentroid.estimators.missing import Skipping, by_measured
from kentroid.files import PathLike
from kentroid.fitting import Fit, fit
from kentroid.gaps.holders import as_rows
from kentroid.gaps.measured import completed, distances, nearest_labels
from kentroid.kernels.centers import count_above

_OWN_CONSTRAINTS = {"verbose": VERBOSITY, "copy_x": FLAG, "algorithm": one_of("lloyd", "elkan")}
_OWN_CONSTRAINTS["missing"] = one_of("refuse", "skip")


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
    missing : "refuse" or "skip", default="refuse"
        With "skip", NaN is a gap: distances and means use the measured cells only. A row of gaps gets the label -1.
    size_min, size_max : int or None, default=None
        The fewest and the most rows of a cluster in `labels_`. `predict` gives the nearest centre regardless.
    refine : "auto" or bool, default="auto"
        "auto" improves a k-means++ start beyond Lloyd's local minimum, within a work budget, and finds the global
        optimum of one feature. True also improves any other start. False is plain Lloyd.
    effort : "quick", "normal" or "thorough", default="normal"
        How hard a refined fit searches. At every effort, each label is the exact nearest centre.
    n_threads : int or None, default=None
        None uses the cores that the process may use, capped by a container, OMP_NUM_THREADS and threadpoolctl.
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
    cluster_weights_ : array of shape (n_clusters,)
        The summed weight of each cluster's rows.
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

    Examples
    --------
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 0], [9, 2], [9, 4]])
    >>> model.labels_.tolist(), model.cluster_centers_.tolist()
    ([1, 1, 0, 0, 0], [[9.0, 2.0], [0.0, 1.0]])
    >>> model.predict([[1, 1]]).tolist()
    [1]
    """

    _saved_state: ClassVar[tuple[str, ...]] = (*CenterEstimator._saved_state, "steps_")
    _data_options: ClassVar[tuple[str, ...]] = ("metric", "n_threads", "memory_limit", "device")

    effort = "normal"  # For pickles that have none.
    missing = "refuse"

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = DEFAULT.init,
        n_init: int | str = "auto",
        max_iter: int = DEFAULT.max_iter,
        tol: float = DEFAULT.tol,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        missing: str = "refuse",
        size_min: int | None = None,
        size_max: int | None = None,
        refine: bool | str = "auto",
        effort: str = "normal",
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
        self.missing = missing
        self.size_min = size_min
        self.size_max = size_max
        self.refine = refine
        self.effort = effort
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.device = device
        self.checkpoint = checkpoint
        self.callback = callback
        self.record = record

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`, and return the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a memory map, a data frame, a sparse matrix, a tensor, a Dask collection, or an iterator of
            arrays or frames. It must hold finite numbers, and is never changed.
        y
            Ignored.
        sample_weight : array of shape (n_samples,), or None
            A row of weight 2 counts as two copies of it. One of weight 0 only gets a label.
        """
        X, spec = self._prepare(X)
        skipping = Skipping(X, spec, sample_weight) if self.missing == "skip" else None
        found = fit(skipping.X if skipping else X, spec, sample_weight)
        if self.verbose and found.converged:
            reason = f"center shift is within tolerance {self.tol}" if self.tol else "strict convergence"
            print(f"Converged at iteration {found.n_iter}: {reason}.")
        return self._adopt(found, skipping)

    def predict(self, X: Any) -> Any:
        """The number of each row's nearest centre, the lowest on a tie. `X` may be of any kind that `fit` takes."""
        if self.missing != "skip":
            return super().predict(X)
        return by_measured(self, self._checked_new(X), nearest_labels, np.int32, ())

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre, as an array of shape (n_samples, n_clusters)."""
        if self.missing != "skip":
            return self._distances(X)
        X = as_rows(self._checked_new(X))
        return by_measured(self, X, distances, float_type(X.dtype), (len(self.cluster_centers_),))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres, so that higher is better."""
        if self.missing != "skip":
            return super().score(X, y, sample_weight)
        rows = by_measured(self, self._checked_new(X), completed, np.float64, np.shape(self.cluster_centers_)[1:])
        return -self._open(rows, sample_weight).sse(self._centers())

    def _checked_new(self, X: Any) -> Any:
        check_is_fitted(self, "cluster_centers_")
        return self._checked(X, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "skip"
        tags.input_tags.sparse = self.missing != "skip"
        return tags

    def _prepare(self, X: Any) -> tuple[Any, FitSpec]:
        """Turn the input and the parameters into what `fitting.fit` takes."""
        if self.verbose or self.copy_x is not True or self.algorithm != "lloyd" or self.missing != "refuse":
            for name in _OWN_CONSTRAINTS:
                check_parameter(name, getattr(self, name), _OWN_CONSTRAINTS)
            check_parameter("callback", self.callback)
            if self.n_clusters == 1 and self.algorithm == "elkan":
                warnings.warn("algorithm='elkan' doesn't make sense for a single cluster.", RuntimeWarning, 3)
        spec = FitSpec(
            self.n_clusters, self.init, self.n_init, self.max_iter, self.tol, self.random_state, self.metric,
            self.size_min, self.size_max, self.refine, self.n_threads, self.memory_limit, self.device, self.checkpoint,
            self._report if self.verbose else self.callback, self.record, self.effort,
        )  # fmt: skip
        X = self._checked(X, reset=True)
        self._n_init = spec.n_starts()  # scikit-learn's tests read it.
        return X, self._with_plain_init(spec, X)

    def _adopt(self, found: Fit, skipping: Skipping | None = None) -> Self:
        if skipping:
            found = skipping.finish(found)
            self._keep_centers(found.centers, found.rows.dtype)
            self.labels_ = by_measured(self, skipping.given, nearest_labels, np.int32, ())
        else:
            self.labels_ = found.labels()
            self._keep_centers(found.centers, found.rows.dtype, self.labels_)
        self.inertia_, self.cluster_weights_ = found.sse, found.weights
        self.n_iter_ = found.n_iter
        if self.record:
            self.steps_ = found.steps
        self._warn_of_duplicates(count_above(found.weights, 0.0), stacklevel=3)
        return self

    def _report(self, iteration: int, centers: np.ndarray, sse: float) -> Any:
        if iteration == 1:
            print("Initialization complete")
        print(f"Iteration {iteration}, inertia {sse}.")
        return self.callback and self.callback(iteration, centers, sse)
