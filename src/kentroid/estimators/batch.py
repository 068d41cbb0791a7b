"""BatchKMeans: many independent problems in one call."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from kentroid.algorithms.spec import DEFAULT, FitSpec, check_parameter, whole
from kentroid.data.arrays import dense_rows
from kentroid.data.problems import Problems, open_problems
from kentroid.estimators.batch_fit import fit_batch, label_batch
from kentroid.kernels.threads import usable_threads
from kentroid.rows.rescaling import refuse_unusable

_OWN_CONSTRAINTS = {"n_clusters": whole(1)}
# These names are part of the file format.
_SAVED_STATE = ("cluster_centers_", "labels_", "inertia_", "n_iter_", "groups_", "n_features_in_")


class BatchKMeans(BaseEstimator):
    """K-means for many independent problems, threaded across them.

    Each problem gets the fit that `KMeans` with the same parameters gives it, whatever else is in the batch. So one
    feature is solved exactly, unless `refine` is False.

    Parameters
    ----------
    n_clusters : int, default=8
        For each problem.
    max_iter, tol, random_state, refine, effort, n_threads
        As in `KMeans`.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_problems, n_clusters, n_features)
    labels_ : int32 array, or a list of them
        Arranged as the rows were: (n_problems, n_samples), one array for each problem, or (n_samples,).
    inertia_, n_iter_ : arrays of shape (n_problems,)
    groups_ : array of shape (n_problems,)
        The sorted keys, if the fit had `groups`.
    n_features_in_ : int

    Examples
    --------
    >>> model = BatchKMeans(2).fit([[[0], [2], [9]], [[1], [5], [6], [7]]])
    >>> model.cluster_centers_.tolist()
    [[[1.0], [9.0]], [[6.0], [1.0]]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        max_iter: int = DEFAULT.max_iter,
        tol: float = DEFAULT.tol,
        random_state: Any = None,
        refine: bool | str = "auto",
        effort: str = "normal",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.refine = refine
        self.effort = effort
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Cluster each problem, and return the model.

        Parameters
        ----------
        X : array of shape (n_problems, n_samples, n_features), list of tables, or one table with `groups`
        y
            Ignored.
        sample_weight : a weight for each row, arranged as the rows are, or None
        groups : array of shape (n_samples,), or None
            Rows with the same key make one problem.
        """
        check_parameter("n_clusters", self.n_clusters, _OWN_CONSTRAINTS)
        spec = FitSpec(**self.get_params())
        problems = open_problems(X, groups, usable_threads(self.n_threads))
        fits = fit_batch(problems, problems.checked_weights(sample_weight), spec)
        self.cluster_centers_ = fits.centers.astype(problems.X.dtype, copy=False)
        self.labels_ = problems.as_given(fits.labels)
        self.inertia_, self.n_iter_, self.n_features_in_ = fits.sse, fits.n_iter, problems.X.shape[1]
        self.__dict__.pop("groups_", None)
        if problems.groups is not None:
            self.groups_ = problems.groups
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight, groups=groups).labels_

    def predict(self, X: Any, *, groups: Any = None) -> Any:
        """Each row's nearest among its own problem's centres, arranged as the rows are.

        `X` holds all problems in their order, or comes with `groups`, which may name any of `groups_`.
        """
        check_is_fitted(self, "cluster_centers_")
        n_threads = usable_threads(self.n_threads)
        problems = open_problems(X, groups, n_threads)
        return problems.as_given(label_batch(problems, self._centers_of(problems), n_threads))

    def _centers_of(self, problems: Problems) -> np.ndarray:
        centers = np.asarray(self.cluster_centers_)
        if problems.groups is not None:
            # Without `groups_`, a problem's key is its number.
            known = getattr(self, "groups_", np.arange(len(centers)))
            places = {key: place for place, key in enumerate(_keys(known))}
            wanted = [places.get(key, -1) for key in _keys(problems.groups)]
            if -1 in wanted:
                raise ValueError(f"The model was not fitted on {problems.name(wanted.index(-1))}.")
            centers = centers[wanted]
        count, d = len(problems.starts) - 1, problems.X.shape[1]
        if centers.ndim != 3 or centers.shape[::2] != (count, d):  # The kernels check no bounds.
            raise ValueError(f"X has {count} problems of {d} features, but cluster_centers_ has shape {centers.shape}.")
        table = dense_rows(centers.reshape(-1, d))
        refuse_unusable(table, "cluster_centers_")
        return table.reshape(centers.shape)

    def _state(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in _SAVED_STATE if hasattr(self, name)}
        if "groups_" in state and self.groups_.dtype.kind in "mM":  # A saved model holds only numbers and text.
            state |= {"groups_": self.groups_.view(np.int64), "groups_type": self.groups_.dtype.str}
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        for name in state.keys() & _SAVED_STATE:
            setattr(self, name, state[name])
        if "groups_type" in state:
            self.groups_ = self.groups_.view(state["groups_type"])


def _keys(groups: np.ndarray) -> list[Any]:
    """Python's own values, except for times, whose Python type would depend on their unit."""
    return list(groups) if groups.dtype.kind in "mM" else groups.tolist()
