"""BisectingKMeans: scikit-learn's own installed tests, and the reference."""

import importlib
from unittest import mock

import naive
import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import kentroid
from kentroid import BisectingKMeans

with mock.patch.object(sklearn.cluster, "BisectingKMeans", BisectingKMeans):
    suite = importlib.import_module("sklearn.cluster.tests.test_bisect_k_means")
globals().update({name: test for name, test in vars(suite).items() if name.startswith("test_")})


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


def test_the_suite_runs_on_kentroid():
    assert suite.BisectingKMeans is BisectingKMeans


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    results = check_estimator(BisectingKMeans(2), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    # A weighted row and its copies draw different random numbers, as in scikit-learn.
    assert failed <= {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from(["biggest_inertia", "largest_cluster"]))
def test_splits_agree_with_the_reference(seed, strategy):
    X, weights = naive.blobs(300, 3, 6, seed), np.random.default_rng(seed).uniform(1, 2, 300)
    leaves = [(np.arange(300), None)]
    while len(leaves) < 5:
        by_error = strategy == "biggest_inertia" and len(leaves) > 1
        at = np.argmax([naive.sse(X[own], [center], weights[own]) if by_error else len(own) for own, center in leaves])
        own = leaves[at][0]
        centers, labels = naive.lloyd(X[own], X[own[:2]], 100, weights[own])
        leaves[at : at + 1] = [(own[labels == side], centers[side]) for side in (0, 1)]
    model = BisectingKMeans(5, init=lambda X, k, random_state: X[:k], tol=0, bisecting_strategy=strategy)
    model.fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, [center for _, center in leaves])
    naive.assert_nearest(X, model.cluster_centers_, model.labels_)
    assert model.inertia_ == pytest.approx(naive.sse(X, model.cluster_centers_, weights))


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
def test_repeated_rows_are_split_last(strategy):
    X = naive.col(*[0] * 20, 5, 6, 9)
    assert BisectingKMeans(4, bisecting_strategy=strategy, random_state=0).fit(X).inertia_ == 0
    with pytest.warns(ConvergenceWarning, match="distinct"):
        assert BisectingKMeans(23, bisecting_strategy=strategy, random_state=0).fit(X).inertia_ == 0


def test_it_saves_and_refuses_bad_input(tmp_path):
    X = naive.blobs(100, 2, 3)
    kentroid.save(model := BisectingKMeans(3).fit(X), tmp_path / "model.json")
    np.testing.assert_array_equal(kentroid.load(tmp_path / "model.json").predict(X), model.labels_)
    for options, message in [
        ({"n_clusters": 101}, "101"),
        ({"init": X[:8]}, "init"),
        ({"bisecting_strategy": 1}, "big"),
    ]:
        with pytest.raises(ValueError, match=message):
            BisectingKMeans(**options).fit(X)
    with pytest.raises(ValueError, match="NaN"):
        BisectingKMeans().fit(X * np.nan)
