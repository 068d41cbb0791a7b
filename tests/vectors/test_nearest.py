"""`nearest`, `representatives`, and serving from prepared centres."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError

import kentroid
from kentroid import KMeans
from kentroid.algorithms.nearest import nearest_centers
from kentroid.estimators import serving
from kentroid.rows import center_index


def assert_n_nearest(X, centers, distances, labels):
    truth = np.sqrt(naive.squared_distances(X, centers))
    least = np.sort(truth, axis=1)[:, : labels.shape[1]]
    np.testing.assert_allclose(np.take_along_axis(truth, labels, axis=1), least, rtol=1e-13)
    np.testing.assert_allclose(distances, least, rtol=4 * np.finfo(distances.dtype).eps + 1e-13)
    assert (np.diff(np.sort(labels, axis=1)) > 0).all()


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_nearest_agrees_with_the_reference(seed):
    rng = np.random.default_rng(seed)
    n_rows, d, k = (int(rng.choice(each)) for each in ([1, 7, 8, 67, 300], [1, 2, 5, 33, 130], [1, 5, 17, 100, 700]))
    points = naive.blobs(n_rows + k, d, 5, seed, spread=rng.choice([0, 10, 1e4])) + rng.choice([0, 1e4])
    points[rng.integers(len(points))] *= rng.choice([1, 1e3, 1e18])
    points *= rng.choice([1e-12, 1, 1e9])
    X, centers = (part.astype(rng.choice([np.float32, np.float64])) for part in np.split(points, [n_rows]))
    n = min(k, int(rng.choice([1, 3, 12, 13, 40, k])))
    distances, labels = KMeans.from_centers(centers, n_threads=int(rng.integers(1, 4))).nearest(X, n)
    assert (distances.dtype, labels.dtype, labels.shape) == (X.dtype, np.int32, (n_rows, n))
    assert_n_nearest(X, centers, distances, labels)


@pytest.mark.parametrize("n_rows", [1, 200])
def test_ties_go_to_the_lowest_numbers(n_rows):
    rng = np.random.default_rng(0)
    X, centers = rng.integers(0, 2, (n_rows, 6)), rng.integers(0, 2, (3000, 6))
    expected = naive.squared_distances(X, centers).argsort(axis=1, kind="stable")[:, :5]
    np.testing.assert_array_equal(nearest_centers(X, centers, 5, n_threads=3)[1], expected)


def test_rows_are_searched_in_pieces(monkeypatch):
    monkeypatch.setattr(center_index, "_PIECE_CELLS", 1)
    X = naive.blobs(1000, 9, 4)
    assert_n_nearest(X, X[:50], *nearest_centers(X, X[:50], 3))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ["list", "frame", "sparse", "chunks", "streamed", "dask"])
def test_every_kind_of_input(kind, metric):
    X = naive.blobs(30_000 if kind == "streamed" else 500, 12, 6)
    model = KMeans.from_centers(X[:40], metric=metric, memory_limit="2MB" if kind == "streamed" else None)
    convert = {
        "list": X.tolist,
        "frame": lambda: pd.DataFrame(X),
        "sparse": lambda: csr_array(X),
        "chunks": lambda: iter(np.array_split(X, 3)),
        "streamed": lambda: np.asfortranarray(X),
        "dask": lambda: pytest.importorskip("dask.array").from_array(X, (200, 12)),
    }[kind]
    seen = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    truth = np.sqrt(naive.squared_distances(seen, model.cluster_centers_))
    distances, labels = model.nearest(convert(), 3)
    np.testing.assert_array_equal(labels, truth.argsort(axis=1)[:, :3])
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, :3], atol=1e-12)
    np.testing.assert_array_equal(model.representatives(convert(), 1).ravel(), np.arange(40))


def test_representatives_are_members_and_short_clusters_are_filled_up():
    model = KMeans.from_centers(naive.col(0, 10, 100))
    found = model.representatives(naive.col(3, 9, -1, 1, 4.9, 12), 3)
    assert found.tolist() == [[2, 3, 0], [1, 5, -1], [-1, -1, -1]]


@pytest.mark.parametrize("k", [3, 2000])
def test_bad_input_is_refused(k):
    model = KMeans.from_centers(naive.blobs(k, 4, 3))
    for X, n, message in [
        (np.ones((2, 4)), 0, "whole number"),
        (np.ones((2, 4)), 1.5, "whole number"),
        (np.ones((2, 4)), k + 1, f"nearest of {k}"),
        (np.ones((2, 5)), 1, "features"),
        (np.full((2, 4), np.nan), 1, "NaN"),
        (np.full((2, 4), np.inf), 1, "infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.nearest(X, n)
    with pytest.raises(ValueError, match="whole number"):
        model.representatives(np.ones((2, 4)), 0)
    with pytest.raises(NotFittedError):
        KMeans().nearest(np.ones((2, 4)))


@pytest.fixture
def served():
    X = naive.blobs(20, 16, 3, seed=1)
    model = KMeans.from_centers(naive.blobs(300, 16, 3, seed=1))
    assert_serves(model, X)
    return model, X


def assert_serves(model, X):
    answers = [(model.predict(X), model.nearest(X, 2), model.transform(X[:3])) for _ in range(3)]
    centers = np.array(vars(model)["cluster_centers_"])
    for labels, nearest, distances in answers:
        naive.assert_nearest(X, centers, labels)
        assert_n_nearest(X, centers, *nearest)
        np.testing.assert_allclose(distances**2, naive.squared_distances(X[:3], centers))


def test_centres_are_prepared_once_and_not_compared_while_sealed(served, monkeypatch):
    model, X = served
    index = model._index()
    assert model.cluster_centers_.flags.writeable
    model.predict(X)
    monkeypatch.setattr(serving, "on_host", None)
    model.predict(X)
    assert model._index() is index


def test_replaced_and_edited_centres_are_noticed(served):
    model, X = served
    model.cluster_centers_[7] = X[0]
    assert_serves(model, X)
    model.cluster_centers_ = model.cluster_centers_[::-1] + 1
    assert_serves(model, X)
    vars(model)["cluster_centers_"] = X[:9].tolist()
    assert_serves(model, X)


@pytest.mark.parametrize(
    "hold", [lambda m: m.cluster_centers_, lambda m: m.cluster_centers_[5:], lambda m: copy.copy(m).cluster_centers_]
)
def test_an_edit_through_an_old_reference_is_noticed(served, hold):
    model, X = served
    held = hold(model)
    assert_serves(model, X)
    held[3] = X[0]
    del held
    assert_serves(model, X)


def test_a_served_model_saves_and_pickles(served, tmp_path):
    model, X = served
    unpickled = pickle.loads(pickle.dumps(model, protocol=5))
    unpickled.cluster_centers_[0] = X[0]
    assert_serves(unpickled, X)
    kentroid.save(model, tmp_path / "model.json")
    np.testing.assert_array_equal(kentroid.load(tmp_path / "model.json").nearest(X, 4), model.nearest(X, 4))


def test_threads_share_a_model(served):
    model, _ = served
    queries = [naive.blobs(30, 16, 3, seed) for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda X: model.nearest(X, 3), queries))
    for X, answer in zip(queries, answers, strict=True):
        assert_n_nearest(X, model.cluster_centers_, *answer)


def test_rows_on_dask_workers_are_searched_there():
    distributed, arrays = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    X = naive.blobs(600, 12, 6)
    with distributed.Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        found = KMeans.from_centers(X[:40]).nearest(arrays.from_array(X, (200, 12)), 3)
    assert_n_nearest(X, X[:40], *found)
