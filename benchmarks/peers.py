"""A fair call of each contender: 20 Lloyd iterations on all rows, then the labels.

Each function returns the centres, the labels, and a function that labels other rows.
"""

import functools
import importlib

import numpy as np

ITERATIONS = 20


def _estimator(module, X, start):
    model = importlib.import_module(module).KMeans(len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0).fit(X)
    return model.cluster_centers_, model.labels_, model.predict


def _single(X):
    return np.ascontiguousarray(X, np.float32)


def _faiss(X, start):
    import faiss

    X, (k, d) = _single(X), start.shape
    model = faiss.Kmeans(d, k, niter=ITERATIONS, max_points_per_centroid=len(X), min_points_per_centroid=1)
    model.train(X, init_centroids=_single(start))
    return model.centroids, model.assign(X)[1], lambda rows: model.assign(_single(rows))[1]


def _superkmeans(X, start):
    """It is approximate, and takes no starting centres."""
    from superkmeans import SuperKMeans

    X, (k, d) = _single(X), start.shape
    model = SuperKMeans(
        k, d, hierarchical=False, iters=ITERATIONS, sampling_fraction=1.0, max_points_per_cluster=len(X),
        early_termination=False,
    )  # fmt: skip
    centers = model.train(X)
    return centers, model.assign_training_points(X, centers), lambda rows: model.assign(_single(rows), centers)


CONTENDERS = {
    "Kentroid": functools.partial(_estimator, "kentroid"),
    "scikit-learn": functools.partial(_estimator, "sklearn.cluster"),
    "sklearnex": functools.partial(_estimator, "sklearnex.cluster"),
    "faiss": _faiss,
    "SuperKMeans": _superkmeans,
}
