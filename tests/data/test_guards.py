"""Input that must be read exactly or refused, and results that other threads and processes must not disturb."""

import os
import pickle
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import naive
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from kentroid import KMeans, MiniBatchKMeans, choose_k, kmeans_plusplus, silhouette_score
from kentroid.data.store import Store
from kentroid.kernels.threads import Mutex

R = np.random.default_rng
forking = pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork here.")


def in_child(job):
    """Whether `job` returned something true in a forked process."""
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if not child:
        try:
            os._exit(0 if job() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("far", [1.7e9, 1.7e15, 1e40])
@pytest.mark.parametrize("far_share", [1, 0.7])
def test_sparse_rows_far_from_the_origin_are_exact(far, far_share):
    rng = R(0)
    X = np.c_[far * (rng.random(400) < far_share), rng.normal(0, 10, (400, 5)) * (rng.random((400, 5)) < 0.4)]
    model = KMeans(8, random_state=0).fit(sparse.csr_array(X))
    naive.assert_nearest(X, model.cluster_centers_, model.labels_)
    assert model.inertia_ == pytest.approx(naive.sse(X, model.cluster_centers_), rel=1e-9)
    assert model.inertia_ < 1e5
    expected = naive.squared_distances(X, model.cluster_centers_) ** 0.5
    np.testing.assert_allclose(model.transform(sparse.csr_array(X)), expected, rtol=1e-9)


@pytest.mark.parametrize("index", [10**8, -1])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr"])
def test_malformed_sparse_indices_are_refused(form, index):
    X = sparse.csr_array(np.eye(4)).asformat(form)
    (X.coords[1] if form == "coo" else X.indices)[-1] = index
    fitted = KMeans(2).fit(np.eye(4))
    for job in (KMeans(2).fit, MiniBatchKMeans(2).fit, fitted.predict, lambda X: kmeans_plusplus(X, 2), choose_k):
        with pytest.raises(ValueError, match="malformed"):
            job(X)


def test_a_checkpoint_sees_a_change_beside_a_huge_column(tmp_path):
    X = np.c_[np.full(500, 1.7e12), R(0).normal(size=(500, 2))]
    model = KMeans(5, init=X[:5], checkpoint=tmp_path / "c").fit(X)
    model.fit(sparse.csr_array(X))  # The same rows, stored otherwise.
    with pytest.raises(ValueError, match="from other data"):
        model.fit(X + np.outer(np.arange(500) >= 100, [0, 50, 50]))


def test_masked_values_are_refused_and_an_empty_mask_is_not():
    X = naive.col(0, 1, 10, 11, -9999)
    masked, fitted = np.ma.masked_equal(X, -9999), KMeans(2).fit(np.ma.masked_array(X, False))
    jobs = [
        lambda: KMeans(2).fit(masked),
        lambda: KMeans(2).fit(iter([masked])),
        lambda: KMeans(2).fit(X, sample_weight=np.ma.masked_equal([1, 1, 1, 1, 9], 9)),
        lambda: KMeans(2, init=masked[3:]).fit(X),
        lambda: MiniBatchKMeans(2).partial_fit(masked),
        lambda: fitted.predict(masked),
        lambda: silhouette_score(masked, [0, 0, 1, 1, 1]),
    ]
    for job in jobs:
        with pytest.raises(ValueError, match="masked"):
            job()


class Stored:
    """Like an HDF5 or Zarr array."""

    def __init__(self, X):
        self._X, self.shape, self.dtype = X, X.shape, X.dtype

    def __getitem__(self, rows):
        return self._X[rows].copy()


def test_a_stored_array_is_read_within_the_memory_limit():
    X = naive.blobs(200_000, 16, 3)
    model = KMeans(3, init=X[:3], max_iter=2, memory_limit="4MB")
    expected = model.fit(X).labels_.copy()
    tracemalloc.start()
    labels = model.fit(Stored(X)).labels_, model.predict(Stored(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6
    np.testing.assert_array_equal(labels, [expected, expected])


@forking
def test_a_child_and_its_parent_do_not_share_scratch_arrays():
    store = Store(0)
    array = store.zeros((100_000,), np.int32)
    array[:] = 1

    def overwrite():
        intact = (array == 1).all()
        array[:] = store.zeros((100_000,), np.int32)[:] = 2
        return intact

    assert in_child(overwrite)
    assert (array == 1).all()
    assert not store.zeros((100_000,), np.int32).any()


def test_threads_get_scratch_arrays_of_their_own():
    store = Store(0)
    with ThreadPoolExecutor(4) as pool:
        arrays = list(pool.map(lambda _: store.zeros((5000,), np.int64), range(200)))
    for number, array in enumerate(arrays):
        array[:] = number
    assert all((array == number).all() for number, array in enumerate(arrays))


@pytest.mark.parametrize("n", [600, 20_000])
def test_a_choice_gives_models_to_several_threads(n):
    X = naive.blobs(n, 12, 5)
    choice = choose_k(X, range(2, 9), random_state=0)
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(choice.model, [*range(2, 9)] * 4):
            naive.assert_nearest(X, model.cluster_centers_, model.labels_)
    assert pickle.loads(pickle.dumps(choice)).model().n_clusters_ == choice.k


@forking
def test_a_lock_that_another_thread_holds_is_open_in_a_child():
    mutex, held, done = Mutex(), threading.Event(), threading.Event()

    def hold():
        with mutex:
            held.set()
            done.wait()

    threading.Thread(target=hold).start()
    held.wait()
    try:
        assert in_child(lambda: mutex.__enter__() is None)
    finally:
        done.set()


def test_labels_become_a_column_of_a_dask_frame(tmp_path):
    frame = pd.DataFrame(R(0).normal(size=(2000, 4)), columns=list("abcd"))
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path, columns=["a", "b"])
    model = KMeans(8, random_state=0).fit(table)
    table["cluster"] = model.labels_
    np.testing.assert_array_equal(table.compute().cluster, model.predict(frame[["a", "b"]]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("compute_labels", [True, False])
def test_mini_batches_warn_of_too_few_distinct_rows_and_only_then(form, compute_labels):
    X = np.r_[np.tile([[0.0, 1], [2, 0]], (40_000, 1)), [[5, 5]]]
    model = MiniBatchKMeans(3, random_state=0, compute_labels=compute_labels, init="random")
    with warnings.catch_warnings(action="error"):
        model.fit(form(X))
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        model.fit(form(X), sample_weight=X[:, 0] < 5)
