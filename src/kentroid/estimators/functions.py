"""scikit-learn's two k-means functions."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils._param_validation import validate_params

from kentroid.algorithms.coreset import coreset_for
from kentroid.algorithms.seeding import plusplus_indices
from kentroid.data.devices import beside, on_gpu, on_host
from kentroid.data.opening import open_rows
from kentroid.estimators.base import CONVERSION, COUNT, RANDOM_STATE, convertible, generator
from kentroid.estimators.kmeans import KMeans


def k_means(
    X: Any,
    n_clusters: int | str,
    *,
    sample_weight: Any = None,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    verbose: int = False,
    tol: float = 1e-4,
    random_state: Any = None,
    copy_x: bool = True,
    algorithm: str = "lloyd",
    return_n_iter: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    """Fit `KMeans`, and return its centres, labels and inertia, and its iterations if `return_n_iter`.

    `options` are further parameters of `KMeans`, such as `metric`.
    """
    model = KMeans(
        n_clusters, init=init, n_init=n_init, max_iter=max_iter, verbose=verbose, tol=tol,
        random_state=random_state, copy_x=copy_x, algorithm=algorithm, **options,
    ).fit(X, sample_weight=sample_weight)  # fmt: skip
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result


@validate_params(
    {"n_clusters": [COUNT], "random_state": RANDOM_STATE, "n_local_trials": [COUNT, None]},
    prefer_skip_nested_validation=True,
)
def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Any, Any]:
    """Choose starting centres by greedy k-means++, and return them with their row numbers.

    Each is the best of `n_local_trials` candidates: by default 2 + log(n_clusters), and 1 is plain k-means++.
    On large data they come from a weighted coreset of the rows. `x_squared_norms` is accepted for compatibility.
    """
    data = open_rows(X if on_gpu(X) else check_array(convertible(X), **CONVERSION), sample_weight).in_memory()
    assert data is not None
    if n_clusters > data.n_rows:
        raise ValueError(f"n_samples={data.n_rows} should be >= n_clusters={n_clusters}.")
    if x_squared_norms is not None and len(x_squared_norms) != data.n_rows:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length of n_samples "
            f"{data.n_rows}."
        )
    rng = generator(random_state)
    coreset = coreset_for(data, n_clusters, rng, seeds_only=True)
    indices = plusplus_indices(coreset, n_clusters, rng, n_local_trials)
    if coreset is not data:
        indices = on_host(coreset.source_rows)[indices]
    return beside(data.X, data.take(indices), data.dtype), beside(data.X, indices, np.dtype(np.intp))
