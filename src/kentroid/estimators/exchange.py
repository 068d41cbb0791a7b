"""Models from centres that were found elsewhere, and models for tools that know only scikit-learn."""

from typing import Any, Self

import numpy as np
import sklearn.cluster
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.validation import check_is_fitted

from kentroid.algorithms.minibatch import Memory
from kentroid.algorithms.spec import check_parameter, seed_of
from kentroid.data.arrays import checked_weights, dense_rows
from kentroid.data.columns import unpacked
from kentroid.data.devices import on_host
from kentroid.kernels.threads import usable_threads
from kentroid.rows.objective import OBJECTIVES
from kentroid.rows.rescaling import refuse_unusable


class Exchange:
    """The ways into and out of a `CenterEstimator`."""

    @classmethod
    def from_centers(cls, centers: Any, weights: Any = None, **parameters: Any) -> Self:
        """A fitted model with a copy of these centres, which are scaled to length 1 for the cosine metric.

        Parameters
        ----------
        centers : table of shape (n_clusters, n_features)
            The names of a data frame's columns become `feature_names_in_`.
        weights : array of shape (n_clusters,), or None
            The weight of the rows that each centre stands for, such as another model's `cluster_weights_`.
            `MiniBatchKMeans.partial_fit` goes on as if it had seen those rows.
        **parameters
            Any of the estimator's own but `n_clusters`.
        """
        centers = unpacked(centers)
        table = dense_rows(centers)
        refuse_unusable(table, "centers")
        if parameters.setdefault("n_clusters", len(table)) != len(table):
            raise ValueError(f"n_clusters is {parameters['n_clusters']!r}, but there are {len(table)} centres.")
        if weights is not None and on_host(weights).shape != (len(table),):
            raise ValueError(
                f"weights has shape {on_host(weights).shape}, expected one for each of {len(table)} centres."
            )
        for name, value in parameters.items():
            check_parameter(name, value)
        model: Any = cls(**parameters)
        model._checked(centers, reset=True)
        model._keep_centers(OBJECTIVES[model.metric].prepare_centers(table, table.dtype), table.dtype)
        if weights is not None:
            model.cluster_weights_ = checked_weights(weights, len(table))
        if "_memory" in model._saved_state:
            _remember(model, keep_all="reassignment_ratio" not in parameters)
        return model

    def to_sklearn(self: Any) -> Any:
        """A fitted `sklearn.cluster.KMeans` with these centres. For cosine, a pipeline that normalises first."""
        check_is_fitted(self, "cluster_centers_")
        centers = dense_rows(self.cluster_centers_).copy()
        model = sklearn.cluster.KMeans(len(centers))
        model.cluster_centers_, model.n_features_in_ = centers, centers.shape[1]
        # Its own `fit` sets these two, and its `predict` and `get_feature_names_out` read them.
        model._n_threads, model._n_features_out = usable_threads(self.n_threads), len(centers)
        if hasattr(self, "labels_"):
            model.labels_ = on_host(self.labels_).copy()
        for name in ("inertia_", "n_iter_"):
            if hasattr(self, name):
                setattr(model, name, getattr(self, name))
        first = Normalizer().fit(centers) if self.metric == "cosine" else model
        if hasattr(self, "feature_names_in_"):
            first.feature_names_in_ = self.feature_names_in_.copy()
        return model if first is model else make_pipeline(first, model)


def _remember(model: Any, *, keep_all: bool) -> None:
    """Give a mini-batch model what its steps would have left, had they found its centres."""
    weighted = hasattr(model, "cluster_weights_")
    counts = model.cluster_weights_.copy() if weighted else np.zeros(model.n_clusters_)
    model._memory, model.n_steps_ = vars(Memory(counts, counts / (counts.sum() or 1))), 0
    model._rng = np.random.default_rng(seed_of(model.random_state))
    if keep_all:  # A centre that was handed over should not be moved elsewhere just for being rare.
        model.reassignment_ratio = 0.0
