"""What the estimators share: checking parameters and input, opening the data, and using fitted centres."""

import functools
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints
from sklearn.utils.validation import check_is_fitted, validate_data

from kentroid.data.arrays import checked_width
from kentroid.data.chunks import is_chunk_source, is_stored, read_stored, spool_with_head
from kentroid.data.devices import beside, off_gpu, on_gpu
from kentroid.data.opening import METRICS, is_dask, open_rows
from kentroid.rows.dense import DenseRows
from kentroid.rows.protocol import Rows

COUNT = Interval(Integral, 1, None, closed="left")
AMOUNT = Interval(Real, 0, None, closed="left")
RANDOM_STATE = ["random_state", np.random.Generator]
# How scikit-learn converts input. The kernels notice NaN and infinity as they read the rows, which saves a pass.
CONVERSION = {"accept_sparse": "csr", "dtype": [np.float64, np.float32, np.float16], "ensure_all_finite": False}
_SIMPLE = {int, float, str, bool, type(None)}


def generator(random_state: Any) -> np.random.Generator:
    """A generator for anything that scikit-learn accepts as `random_state`. None follows `np.random.seed`."""
    if not isinstance(random_state, Integral | np.random.Generator):
        random_state = check_random_state(random_state).randint(2**63, dtype=np.int64)
    return np.random.default_rng(random_state)


def _check_parameter(owner: Any, name: str, value: Any) -> None:
    validate_parameter_constraints(owner._parameter_constraints, {name: value}, owner.__name__)


_check_simple_parameter = functools.lru_cache(1024, typed=True)(_check_parameter)


def convertible(X: Any) -> Any:
    """`X` in a form that scikit-learn converts without loss or a crash."""
    if not issparse(X):
        return off_gpu(X)
    if X.format == "csr":  # It is not converted, and is checked when it is opened.
        return X
    from kentroid.data.sparse import checked_csr

    return checked_csr(X)


def _dense(centers: Any) -> Any:
    if not issparse(centers):
        return off_gpu(centers)
    from kentroid.data.sparse import checked_csr

    return checked_csr(centers).toarray()


class CenterEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_clusters": [COUNT],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like", "sparse matrix"],
        "n_init": [StrOptions({"auto"}), COUNT],
        "max_iter": [COUNT],
        "tol": [AMOUNT],
        "verbose": ["verbose"],
        "random_state": RANDOM_STATE,
        "metric": [StrOptions(set(METRICS))],
        "n_threads": [None, COUNT],
    }
    _data_options: ClassVar[tuple[str, ...]]  # The parameters that `open_rows` takes, under the same names.

    def predict(self, X: Any) -> Any:
        """The nearest centre of each row."""
        data, centers = self._open_new(X), self.cluster_centers_
        # Widening many float32 centres would take longer than labelling one row.
        return data.predict(centers if type(data) is DenseRows and type(centers) is np.ndarray else self._centers())

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        return self._open_new(X).transform(self._centers())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        return -self._open_new(X, sample_weight).sse(self._centers())

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the distance from each row to each centre."""
        if not is_chunk_source(X):
            return self.fit(X, sample_weight=sample_weight).transform(X)
        rows, head = spool_with_head(X)  # An iterator can be read only once.
        distances = self.fit(rows, sample_weight=sample_weight).transform(rows)
        validate_data(self, head, skip_check_array=True)
        return distances

    def _validate_params(self) -> None:
        # scikit-learn's check of all parameters costs more than a small fit, so values that passed are remembered.
        owner: Any = type(self)
        for name, value in vars(self).items():
            if name in self._parameter_constraints:
                (_check_simple_parameter if type(value) in _SIMPLE else _check_parameter)(owner, name, value)

    def _checked(self, X: Any, *, reset: bool) -> Any:
        if type(X) is not np.ndarray and is_stored(X):
            X = read_stored(X, getattr(self, "memory_limit", None))
        # Likewise for the input: a plain numeric table needs none of scikit-learn's conversions.
        plain = type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size and X.dtype.kind in "biuf"
        if plain and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(self, "n_features_in_", None):
                return X
        if is_chunk_source(X):
            X, head = spool_with_head(X)
        elif is_dask(X):
            if "memory_limit" not in self._data_options:
                raise ValueError(f"{type(self).__name__} does not run on Dask. Use KMeans, or pass X.compute().")
            head = X._meta if hasattr(X, "columns") else np.empty((0, checked_width(X)))
        elif on_gpu(X):
            if "device" not in self._data_options:
                raise ValueError(f"{type(self).__name__} does not run on a GPU. Use KMeans, or pass X.cpu().")
            head = np.empty((0, checked_width(X)))
        else:
            return validate_data(self, convertible(X), reset=reset, **CONVERSION)
        validate_data(self, head, reset=reset, skip_check_array=True)
        return X

    def _open(self, X: Any, sample_weight: Any) -> Rows:
        return open_rows(X, sample_weight, **{name: getattr(self, name) for name in self._data_options})

    def _open_new(self, X: Any, sample_weight: Any = None) -> Rows:
        """Open rows for a fitted model."""
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        data, shape = self._open(self._checked(X, reset=False), sample_weight), np.shape(self.cluster_centers_)
        if shape[1:] != (data.n_features,) or not shape[0]:  # The kernels check no bounds.
            raise ValueError(f"X has {data.n_features} features, but cluster_centers_ has shape {shape}.")
        return data

    def _checked_k(self, data: Rows) -> int:
        if self.n_clusters > data.n_rows:
            raise ValueError(f"n_samples={data.n_rows} should be >= n_clusters={self.n_clusters}.")
        return int(self.n_clusters)

    def _starts(self, X: Any, random_starts: int) -> tuple[Any, int]:
        """`init` and `n_init` as the algorithms take them. "auto" means `random_starts` unless one start will do."""
        init, n_init = _dense(self.init), self.n_init
        given = not isinstance(init, str) and not callable(init)
        if n_init == "auto":
            n_init = 1 if given or init == "k-means++" else random_starts
        elif given and n_init != 1:
            message = f"Explicit initial center position passed: performing only one init instead of n_init={n_init}."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            n_init = 1
        self._n_init = int(n_init)
        if not callable(init):
            return init, self._n_init
        seed = self.random_state
        state = check_random_state(seed.integers(2**32) if isinstance(seed, np.random.Generator) else seed)
        return lambda k: _dense(init(X, k, random_state=state)), self._n_init

    def _keep_centers(self, centers: np.ndarray, dtype: np.dtype, labels: Any = None) -> None:
        self.cluster_centers_ = beside(labels, centers, dtype)
        self.n_clusters_ = self._n_features_out = len(centers)

    def _warn_of_duplicates(self, n_found: int, stacklevel: int) -> None:
        if n_found < self.n_clusters_:
            warnings.warn(
                f"Number of distinct clusters ({n_found}) found smaller than n_clusters ({self.n_clusters_}). "
                "Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=stacklevel + 1,
            )

    def _centers(self) -> np.ndarray:
        """`cluster_centers_` as the shards take them. Users do replace and edit it, so no copy is kept."""
        centers = np.ascontiguousarray(off_gpu(self.cluster_centers_), np.float64)
        return centers if centers.flags.writeable and centers.flags.aligned else centers.copy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
