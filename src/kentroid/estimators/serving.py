"""Searching a fitted model's centres, which are prepared once and watched for changes.

Users do replace and edit `cluster_centers_`, and comparing it with a copy would take longer than a search. But an edit
needs a reference to the array. So while the model holds the only one, the array is *sealed* and known to be unchanged.
Reading the attribute breaks the seal, and each search then compares the centres until they can be sealed again.
"""

import functools
import sys
import weakref
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from kentroid.data.devices import on_host
from kentroid.kernels.threads import Mutex, usable_threads
from kentroid.rows.dense import DenseRows
from kentroid.rows.distances import all_distances
from kentroid.rows.objective import OBJECTIVES
from kentroid.rows.protocol import Rows
from kentroid.rows.rescaling import refuse_unusable

if TYPE_CHECKING:
    from kentroid.rows.center_index import CenterIndex

_NAME = "cluster_centers_"
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)
_MOST_SERVED_ROWS = 256  # More repay preparing the centres for them alone, and `predict` has faster ways for them.
_MOST_SWAPPED_ROWS = 16
_CALLS_BEFORE_PREPARING = 8  # Of `predict`. A job that labels a few rows once need not wait for more kernels.


@functools.cache
def _searches() -> Any:
    """Imported on first use, so that its kernel compiles only for those who need it."""
    return import_module("kentroid.algorithms.nearest")


def _references(attributes: dict[str, Any]) -> int:
    """To the centres. A view counts, since it refers to the array that owns the memory."""
    return sys.getrefcount(attributes[_NAME]) + weakref.getweakrefcount(attributes[_NAME])


_SOLE_REFERENCE = _references({_NAME: np.empty(0)})


class _Served:
    """What one model keeps between searches."""

    def __init__(self) -> None:
        self.index: CenterIndex | None = None
        self.n_threads: int | None = None  # The parameter, when the index was made.
        self.n_calls = 0  # Since the centres changed.
        self.sealed: weakref.ref[np.ndarray] | None = None
        self.lock = Mutex()

    def unseal(self) -> None:
        if self.sealed is not None and (centers := self.sealed()) is not None:
            centers.flags.writeable = True
        self.sealed = None

    def check(self, attributes: dict[str, Any]) -> None:
        """Drop the index unless it still has the model's centres."""
        if self.index is None or (self.sealed is not None and self.sealed() is attributes[_NAME]):
            return
        with self.lock:
            self.unseal()
            # Whoever holds a reference could edit the array after the comparison, so that is asked first.
            alone = _references(attributes) == _SOLE_REFERENCE
            centers = attributes[_NAME]
            if self.index is None or not np.array_equal(on_host(centers), self.index.centers):
                self.index, self.n_calls = None, 0
            elif alone and type(centers) is np.ndarray and centers.flags.owndata and centers.flags.writeable:
                centers.flags.writeable = False  # An edit that goes around the attribute fails, and is never missed.
                self.sealed = weakref.ref(centers)


# Kept beside the models, so that using a model changes nothing in it, and copies and pickles hold none of this.
_served: weakref.WeakKeyDictionary[Any, _Served] = weakref.WeakKeyDictionary()


class _WatchedCenters:
    """The attribute `cluster_centers_`. Its value lies in the model's `__dict__`, like any other's."""

    def __get__(self, model: Any, owner: Any = None) -> Any:
        if model is None or _NAME not in model.__dict__:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {_NAME!r}")
        if (served := _served.get(model)) is None:
            return model.__dict__[_NAME]
        with served.lock:
            served.unseal()
            return model.__dict__[_NAME]

    def __set__(self, model: Any, centers: Any) -> None:
        model.__dict__[_NAME] = centers
        _served.pop(model, None)

    def __delete__(self, model: Any) -> None:
        self.__get__(model, type(model))
        del model.__dict__[_NAME]
        _served.pop(model, None)


class Serving:
    """The searches of a `CenterEstimator`."""

    cluster_centers_: Any = _WatchedCenters()

    def nearest(self: Any, X: Any, n: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `n` nearest centres, exactly, nearest first and the lowest number on a tie.

        Returns
        -------
        distances : NumPy array of shape (n_samples, n)
            Euclidean, as those of `transform` are.
        labels : int32 NumPy array of shape (n_samples, n)
        """
        rows = self._open_to_search(X)
        return _searches().search_rows(rows, self._index(), n)

    def representatives(self: Any, X: Any, n: int = 1) -> np.ndarray:
        """For each cluster, the numbers of its `n` rows of `X` that lie nearest to its centre, nearest first.

        The shape is (n_clusters, n). A cluster with fewer than `n` rows is filled up with -1.
        """
        return _searches().representatives(self._open_new(X), self._centers(), n)

    def _open_to_search(self: Any, X: Any) -> Rows:
        """`_open_new`, which takes longer than a search, is skipped for a few rows that are ready for the kernels."""
        served, attributes = _served.get(self), self.__dict__
        index = served.index if served else None
        if (
            index is not None
            and type(X) is np.ndarray
            and X.shape[1:] == index.centers.shape[1:] == getattr(attributes.get(_NAME), "shape", ())[1:]
            and 0 < len(X) <= _MOST_SERVED_ROWS
            and X.dtype in _FLOATS
            and X.flags.carray
            and self.metric in OBJECTIVES
            and attributes.get("device") is None
            and "feature_names_in_" not in attributes
        ):
            return OBJECTIVES[self.metric].prepare(DenseRows(X, None, index.n_threads))
        return self._open_new(X)

    def _index(self: Any, patience: int = 0) -> "CenterIndex | None":
        """The prepared centres, or None for the first `patience` calls after they changed."""
        served = _served.get(self) or _served.setdefault(self, _Served())
        served.check(self.__dict__)
        index = served.index
        if index is None or served.n_threads != self.n_threads:
            served.n_calls += 1
            if served.n_calls <= patience:
                return None
            index = _searches().CenterIndex(on_host(self.cluster_centers_), usable_threads(self.n_threads))
            served.index, served.n_threads = index, self.n_threads
        return index

    def _served_labels(self, rows: Rows) -> np.ndarray | None:
        """`predict` for a few dense rows, if the model is asked often enough to prepare for that."""
        few = _few_dense(rows, _MOST_SERVED_ROWS)
        index = None if few is None else self._index(_CALLS_BEFORE_PREPARING)
        return None if few is None or index is None else index.search(few, 1)[1].ravel()

    def _distances(self: Any, X: Any) -> Any:
        """`transform`. A few dense rows swap roles with the centres, which are then read where they lie."""
        rows = self._open_new(X)
        few, centers = _few_dense(rows, _MOST_SWAPPED_ROWS), self.__dict__[_NAME]
        if few is None or type(centers) is not np.ndarray or centers.dtype != few.dtype or len(centers) <= len(few):
            return rows.transform(self._centers())
        refuse_unusable(few)
        return all_distances(np.require(centers, None, ["C", "A"]), few, rows.n_threads).T.copy()

    def __getstate__(self) -> dict[str, Any]:
        getattr(self, _NAME, None)  # A shallow copy shares the array, so the seal must go.
        return super().__getstate__()  # type: ignore[return-value]


def _few_dense(rows: Rows, most: int) -> np.ndarray | None:
    return rows.X if type(rows) is DenseRows and rows.n_rows <= most else None
