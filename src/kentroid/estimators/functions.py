"""scikit-learn's two k-means functions."""

from typing import Any, TypedDict, Unpack

import numpy as np
from sklearn.utils import check_array

from kentroid.algorithms.coreset import coreset_for
from kentroid.algorithms.lloyd import Callback
from kentroid.algorithms.seeding import plusplus_indices
from kentroid.algorithms.spec import NONE, check_parameter, seed_of, whole
from kentroid.algorithms.starts import check_fittable
from kentroid.data.devices import beside, on_gpu, on_host
from kentroid.data.opening import open_rows
from kentroid.estimators.base import CONVERSION, convertible
from kentroid.estimators.kmeans import KMeans
from kentroid.files import PathLike
from kentroid.kernels.randomness import stream_from


class FitOptions(TypedDict, total=False):
    """The parameters that `KMeans` adds to scikit-learn's."""

    metric: str
    missing: str
    size_min: int | None
    size_max: int | None
    refine: bool | str
    effort: str
    n_threads: int | None
    memory_limit: float | str | None
    device: Any
    checkpoint: PathLike | None
    callback: Callback | None
    record: bool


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
    **options: Unpack[FitOptions],
) -> tuple[Any, ...]:
    """Fit `KMeans`, and return its centres, labels and inertia, and its iterations if `return_n_iter`.

    All other parameters are those of `KMeans`, and `sample_weight` is that of its `fit`.

    Examples
    --------
    >>> centers, labels, inertia = k_means([[0], [2], [9], [10], [11]], 2)
    >>> centers.tolist(), labels.tolist(), inertia
    ([[10.0], [1.0]], [1, 1, 0, 0, 0], 4.0)
    """
    model = KMeans(
        n_clusters, init=init, n_init=n_init, max_iter=max_iter, verbose=verbose, tol=tol,
        random_state=random_state, copy_x=copy_x, algorithm=algorithm, **options,
    ).fit(X, sample_weight=sample_weight)  # fmt: skip
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result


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
    check_parameter("n_clusters", n_clusters, {"n_clusters": whole(1)})
    check_parameter("n_local_trials", n_local_trials, {"n_local_trials": whole(1) | NONE})
    check_parameter("random_state", random_state)
    data = open_rows(X if on_gpu(X) else check_array(convertible(X), **CONVERSION), sample_weight).in_memory()
    assert data is not None
    check_fittable(data, n_clusters)
    if x_squared_norms is not None and len(x_squared_norms) != data.n_rows:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length of n_samples "
            f"{data.n_rows}."
        )
    stream = stream_from(seed_of(random_state))
    coreset = coreset_for(data.assignment(), n_clusters, stream, seeds_only=True)
    indices = plusplus_indices(coreset, coreset.seeding(), n_clusters, n_local_trials or 0, stream)
    if coreset is not data:
        indices = on_host(coreset.source_rows)[indices]
    return beside(data.X, data.take(indices), data.dtype), beside(data.X, indices, np.dtype(np.intp))
