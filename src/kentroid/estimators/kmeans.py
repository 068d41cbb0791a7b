"""KMeans, with scikit-learn's interface."""

import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from kentroid.algorithms.fit import Settings, fit
from kentroid.algorithms.lloyd import Clustering
from kentroid.data.opening import open_data
from kentroid.selection.sweep import sweep
from kentroid.shards.protocol import Shard

_COUNT = Interval(Integral, 1, None, closed="left")


def generator(random_state: Any) -> np.random.Generator:
    """A generator for anything that scikit-learn accepts as `random_state`. None follows `np.random.seed`."""
    if not isinstance(random_state, Integral | np.random.Generator):
        random_state = check_random_state(random_state).randint(2**63, dtype=np.int64)
    return np.random.default_rng(random_state)


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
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
    refine : "auto" or bool, default="auto"
        "auto" improves a k-means++ start beyond Lloyd's local minimum, within a work budget, and finds the global
        optimum of one feature. True also improves any other start. False is plain Lloyd.
    n_threads : int or None, default=None
        None uses the cores that the process may use, capped by OMP_NUM_THREADS.
    callback : callable or None, default=None
        Called after each iteration as `callback(iteration, centers, sse)`. Return True to stop the fit.
    record : bool, default=False
        Keep every step in `steps_`.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
        Each row's nearest centre.
    inertia_ : float
        The weighted sum of squared distances to the nearest centres.
    n_iter_ : int
    n_clusters_ : int
    steps_ : list of (iteration, centers, sse)
        With `record=True`. Step 0 holds the starting centres.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_clusters": [_COUNT, StrOptions({"auto"})],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
        "n_init": [StrOptions({"auto"}), _COUNT],
        "max_iter": [_COUNT],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state", np.random.Generator],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "refine": [StrOptions({"auto"}), "boolean"],
        "n_threads": [None, _COUNT],
        "callback": [None, callable],
        "record": ["boolean"],
    }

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
        refine: bool | str = "auto",
        n_threads: int | None = None,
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
        self.refine = refine
        self.n_threads = n_threads
        self.callback = callback
        self.record = record

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        data, settings, rng = self._begin(X, sample_weight)
        if isinstance(self.n_clusters, str):
            return self._adopt(data, sweep(data, rng=rng, settings=settings).clustering())
        if self.n_clusters > data.n_rows:
            raise ValueError(f"n_samples={data.n_rows} should be >= n_clusters={self.n_clusters}.")
        return self._adopt(data, fit(data, int(self.n_clusters), settings, rng))

    def predict(self, X: Any) -> Any:
        """The nearest centre of each row."""
        return self._open(X).predict(self._centers())

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        return self._open(X).transform(self._centers())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        return -self._open(X, sample_weight).sse(self._centers())

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _begin(self, X: Any, sample_weight: Any) -> tuple[Shard, Settings, np.random.Generator]:
        """Turn the parameters and the input into what the algorithms take. `choose_k` starts here too."""
        self._validate_params()
        X = self._checked(X, reset=True)
        data = open_data(X, sample_weight, n_threads=self.n_threads)
        return data, self._settings(X), generator(self.random_state)

    def _adopt(self, data: Shard, clustering: Clustering) -> Self:
        self.cluster_centers_ = clustering.centers.astype(data.dtype)
        self.labels_ = data.labels()
        self.inertia_ = clustering.sse
        self.n_iter_ = clustering.n_iter
        self.n_clusters_ = self._n_features_out = len(clustering.centers)
        if self.record:
            self.steps_ = clustering.steps
        if (found := np.count_nonzero(clustering.weights)) < self.n_clusters_:
            warnings.warn(
                f"Number of distinct clusters ({found}) found smaller than n_clusters ({self.n_clusters_}). "
                "Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _settings(self, X: Any) -> Settings:
        init, n_init = self.init, self.n_init
        given = not isinstance(init, str) and not callable(init)
        if n_init == "auto":
            n_init = 1 if given or init == "k-means++" else 10
        elif given and n_init != 1:
            message = f"Explicit initial center position passed: performing only one init instead of n_init={n_init}."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            n_init = 1
        if callable(init):
            state = check_random_state(self.random_state)
            init = lambda k: self.init(X, k, random_state=state)  # noqa: E731
        callback = self._report if self.verbose else self.callback
        return Settings(init, int(n_init), self.max_iter, self.tol, callback, self.record, self.refine)

    def _report(self, iteration: int, centers: np.ndarray, sse: float) -> Any:
        print(f"Iteration {iteration}, inertia {sse}.")
        return self.callback and self.callback(iteration, centers, sse)

    def _centers(self) -> np.ndarray:
        return np.array(self.cluster_centers_, np.float64, order="C")

    def _open(self, X: Any, sample_weight: Any = None) -> Shard:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        return open_data(self._checked(X, reset=False), sample_weight, n_threads=self.n_threads)

    def _checked(self, X: Any, *, reset: bool) -> Any:
        # scikit-learn's validation costs more than a small fit, and a plain numeric table needs none of it.
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"
        if plain and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(self, "n_features_in_", None):
                return X
        # The kernels notice NaN and infinity as they read the rows, which saves a pass.
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32, np.float16], ensure_all_finite=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
