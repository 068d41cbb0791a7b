"""What the estimators share: checking parameters and input, opening the data, and using fitted centres."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kentroid.algorithms.spec import FLAG, FitSpec, whole
from kentroid.data.arrays import checked_width
from kentroid.data.chunks import is_chunk_source, is_stored, read_stored, spool_with_head
from kentroid.data.columns import unpacked
from kentroid.data.devices import beside, off_gpu, on_gpu
from kentroid.data.opening import is_dask, open_rows
from kentroid.estimators.exchange import Exchange
from kentroid.estimators.serving import Serving
from kentroid.rows.protocol import Rows

VERBOSITY = whole(0) | FLAG
# How scikit-learn converts input. The kernels notice NaN and infinity as they read the rows, which saves a pass.
CONVERSION = {"accept_sparse": "csr", "dtype": [np.float64, np.float32, np.float16], "ensure_all_finite": False}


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


class CenterEstimator(
    Serving, Exchange, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    _data_options: ClassVar[tuple[str, ...]]  # The parameters that `open_rows` takes, under the same names.
    # What a saved model holds beside the parameters, if the estimator has it. These names are part of the file format.
    _saved_state: ClassVar[tuple[str, ...]] = (
        "cluster_centers_", "labels_", "inertia_", "n_iter_", "n_clusters_", "n_features_in_", "feature_names_in_",
        "cluster_weights_", "_sklearn_output_config",
    )  # fmt: skip

    def predict(self, X: Any) -> Any:
        """The number of each row's nearest centre, the lowest on a tie. `X` may be of any kind that `fit` takes."""
        rows = self._open_to_search(X)
        if (labels := self._served_labels(rows)) is not None:
            return labels
        centers = self.cluster_centers_
        as_they_are = rows.takes_float32_centers and type(centers) is np.ndarray
        return rows.predict(centers if as_they_are else self._centers())

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre, as an array of shape (n_samples, n_clusters)."""
        return self._distances(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres, so that higher is better."""
        return -self._open_new(X, sample_weight).sse(self._centers())

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the distance from each row to each centre."""
        if not is_chunk_source(X):
            return self.fit(X, sample_weight=sample_weight).transform(X)
        rows, head = spool_with_head(unpacked(X))  # An iterator can be read only once.
        distances = self.fit(rows, sample_weight=sample_weight).transform(rows)
        validate_data(self, head, skip_check_array=True)
        return distances

    @property
    def _n_features_out(self) -> int:
        """`get_feature_names_out` reads it."""
        return len(self.cluster_centers_)

    def _state(self) -> dict[str, Any]:
        """What `kentroid.save` stores beside the parameters, and `_restore` takes back."""
        return {name: getattr(self, name) for name in self._saved_state if hasattr(self, name)}

    def _restore(self, state: dict[str, Any]) -> None:
        for name in state.keys() & self._saved_state:
            setattr(self, name, state[name])

    def _checked(self, X: Any, *, reset: bool) -> Any:
        X = X if type(X) is np.ndarray else unpacked(X)
        if type(X) is not np.ndarray and is_stored(X):
            X = read_stored(X, getattr(self, "memory_limit", None))
        # scikit-learn's conversions cost more than a small fit, and a plain numeric table needs none.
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

    def _open(self, X: Any, sample_weight: Any, k: int | None = None) -> Rows:
        return open_rows(X, sample_weight, k=k, **{name: getattr(self, name) for name in self._data_options})

    def _open_new(self, X: Any, sample_weight: Any = None) -> Rows:
        """Open rows for a fitted model."""
        if "cluster_centers_" not in vars(self):
            check_is_fitted(self, "cluster_centers_")
        centers = vars(self)["cluster_centers_"]  # Reading the attribute would break its seal.
        data, shape = self._open(self._checked(X, reset=False), sample_weight), np.shape(centers)
        if shape[1:] != (data.n_features,) or not shape[0]:  # The kernels check no bounds.
            raise ValueError(f"X has {data.n_features} features, but cluster_centers_ has shape {shape}.")
        return data

    def _with_plain_init(self, spec: FitSpec, X: Any) -> FitSpec:
        """`init` as a fit takes it: an array on the host, or a function of k alone."""
        init = spec.init
        if isinstance(init, str):
            return spec
        if callable(init):
            seed = spec.random_state
            state = check_random_state(seed.integers(2**32) if isinstance(seed, np.random.Generator) else seed)
            return replace(spec, init=lambda k: _dense(init(X, k, random_state=state)))
        if spec.n_init not in ("auto", 1):
            message = (
                f"Explicit initial center position passed: performing only one init instead of n_init={spec.n_init}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return replace(spec, init=_dense(init))

    def _keep_centers(self, centers: np.ndarray, dtype: np.dtype, labels: Any = None) -> None:
        self.cluster_centers_ = beside(labels, centers, dtype)
        self.n_clusters_ = len(centers)

    def _warn_of_duplicates(self, n_found: int, stacklevel: int) -> None:
        if n_found < self.n_clusters_:
            warnings.warn(
                f"Number of distinct clusters ({n_found}) found smaller than n_clusters ({self.n_clusters_}). "
                "Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=stacklevel + 1,
            )

    def _centers(self) -> np.ndarray:
        """`cluster_centers_` as `Rows` take them. Users do replace and edit it, so no copy is kept."""
        centers = np.ascontiguousarray(off_gpu(self.cluster_centers_), np.float64)
        return centers if centers.flags.writeable and centers.flags.aligned else centers.copy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
