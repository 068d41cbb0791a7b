"""KMeans(missing="skip"), against distances and means over the measured cells."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score

import kentroid
from kentroid import KMeans, choose_k


def blobs_with_gaps(seed=0, n_rows=300, k=3, width=5, share=0.3):
    rng = np.random.default_rng(seed)
    groups = np.arange(n_rows) % k
    X = 8 * (groups[:, None] + np.arange(width)) % (8 * k) + rng.normal(size=(n_rows, width))
    return np.where(rng.random(X.shape) < share, np.nan, X), groups


def check_against_naive(model, X, labels, weights=None):
    squares = np.nansum((X[:, None].astype(float) - model.cluster_centers_) ** 2, axis=2)
    weights = np.ones(len(X)) if weights is None else weights
    assert np.asarray(labels).tolist() == np.where(np.isnan(X).all(axis=1), -1, squares.argmin(axis=1)).tolist()
    assert model.inertia_ == pytest.approx(weights @ squares.min(axis=1))
    for cluster, center in enumerate(model.cluster_centers_):
        own = np.asarray(labels) == cluster
        np.testing.assert_allclose(np.ma.average(np.ma.masked_invalid(X[own]), 0, weights[own]), center, atol=0.05)
    return squares


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 8), st.sampled_from([0, 0.1, 0.4]), st.sampled_from("fd"))
def test_a_fit_is_a_fixed_point_of_the_naive_rule(seed, k, width, share, dtype):
    X = blobs_with_gaps(seed, 300, k, width, share)[0].astype(dtype)
    before, weights = X.copy(), np.random.default_rng(seed).integers(1, 4, 300).astype(float)
    model = KMeans(k, missing="skip", random_state=seed).fit(X, sample_weight=weights)
    squares = check_against_naive(model, X, model.labels_, weights)
    assert model.predict(X).tolist() == model.labels_.tolist()
    np.testing.assert_allclose(model.transform(X), np.sqrt(squares), rtol=1e-5)
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_)
    np.testing.assert_array_equal(X, before)


def test_k_is_chosen_and_any_model_of_the_sweep_is_settled():
    X, groups = blobs_with_gaps()
    choice = choose_k(X, missing="skip", random_state=0)
    assert (choice.k, choice.clustered) == (3, True)
    for k in (2, 3, 2):
        check_against_naive(model := choice.model(k), X, model.labels_)
    assert adjusted_rand_score(groups, KMeans("auto", missing="skip", random_state=0).fit_predict(X)) > 0.98


def test_gaps_in_one_cloud_make_no_clusters():
    X = blobs_with_gaps(n_rows=3000, k=1, width=3)[0]
    assert not choose_k(X, missing="skip", random_state=0).clustered


def test_a_file_is_streamed(tmp_path):
    X = blobs_with_gaps(n_rows=60_000)[0]
    np.save(tmp_path / "rows.npy", X)
    model = KMeans(3, missing="skip", memory_limit="2MB", random_state=0).fit(np.load(tmp_path / "rows.npy", "r"))
    check_against_naive(model, X, model.labels_)


def test_dask_chunks_are_filled_on_the_workers():
    X = blobs_with_gaps()[0]
    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None):
        chunks = da.from_array(X, ((100, 0, 200), 5))
        model = KMeans(3, missing="skip", random_state=0).fit(chunks)
        squares = check_against_naive(model, X, model.labels_.compute())
        np.testing.assert_allclose(model.transform(chunks).compute(), np.sqrt(squares))


def test_a_model_of_a_frame_is_saved(tmp_path):
    frame = pd.DataFrame(blobs_with_gaps()[0]).add_prefix("m")
    model = KMeans(3, missing="skip", random_state=0).set_output(transform="pandas").fit(frame)
    kentroid.save(model, tmp_path / "model.json")
    pd.testing.assert_frame_equal(kentroid.load(tmp_path / "model.json").transform(frame), model.transform(frame))


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, np.asarray, "NaN"),
        ({"missing": "drop"}, np.asarray, "missing"),
        ({"missing": "skip", "metric": "cosine"}, np.asarray, "cosine"),
        ({"missing": "skip", "size_max": 200}, np.asarray, "size limits"),
        ({"missing": "skip"}, csr_array, "dense"),
        ({"missing": "skip"}, lambda X: np.r_[X, np.full((1, 5), np.inf)], "infinity"),
    ],
)
def test_what_cannot_be_skipped_is_refused(options, change, message):
    with pytest.raises(ValueError, match=message):
        KMeans(3, **options).fit(change(blobs_with_gaps()[0]))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 20))
def test_any_number_of_centres_is_compared_by_measured_cells(seed, k, width):
    X = blobs_with_gaps(seed, 50, 3, width)[0]
    centers = np.random.default_rng(seed).uniform(0, 24, (k, width))
    model = KMeans.from_centers(centers, missing="skip")
    squares = np.nansum((X[:, None] - centers) ** 2, axis=2)
    np.testing.assert_allclose(model.transform(X), np.sqrt(squares))
    assert model.predict(X).tolist() == np.where(np.isnan(X).all(axis=1), -1, squares.argmin(axis=1)).tolist()
