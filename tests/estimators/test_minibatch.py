import pickle

import naive
import numpy as np
import pytest
import sklearn.cluster
from scipy import sparse

import kentroid
from kentroid import MiniBatchKMeans
from kentroid.algorithms.coreset import coreset_of_size
from kentroid.data.opening import open_rows
from kentroid.kernels.randomness import stream_from


@pytest.mark.parametrize("pack", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("d", "k"), [(3, 5), (131, 40)])
def test_each_centre_is_the_mean_of_the_rows_it_won(d, k, pack):
    X, weights = naive.blobs(1500, d, 8), np.random.default_rng(0).integers(0, 4, 1500)
    model, centers, counts = MiniBatchKMeans(k, init=X[:k], reassignment_ratio=0), X[:k].copy(), np.zeros(k)
    for rows in np.split(np.arange(1500), [500, 1000, 1001]):
        labels = naive.squared_distances(X[rows], centers).argmin(axis=1)
        offsets, sizes, _ = naive.stats(X[rows], centers, labels, weights[rows] + (len(rows) == 1))
        counts += sizes
        centers += offsets / np.maximum(counts, 1)[:, None]
        model.partial_fit(pack(X[rows]), sample_weight=weights[rows] + (len(rows) == 1))
        np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-11)
    naive.assert_nearest(X[rows], centers, model.labels_)
    assert (model.inertia_, model.n_steps_) == (pytest.approx(naive.sse(X[rows], centers, weights[rows])), 4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_rare_group_keeps_its_centre(method, noise, seed):
    X = np.repeat(naive.col(1, 5), [9999, 1], 0) + noise * np.random.default_rng(0).normal(size=(10_000, 1))
    model = getattr(MiniBatchKMeans(2, random_state=seed), method)(X)
    for _ in range(10):
        model.partial_fit(X[:1000])
    np.testing.assert_allclose(np.sort(model.cluster_centers_, axis=0), naive.col(1, 5), atol=5 * noise)


def test_a_coreset_keeps_a_rare_group_that_its_rough_centres_found():
    data = open_rows(np.repeat(naive.col(1, 5), [999, 1], 0))
    assert all(coreset_of_size(data.assignment(), 2, stream_from(seed), 300).X.max() == 5 for seed in range(200))


def test_a_centre_that_wins_nothing_is_moved():
    X = naive.blobs(3000, 2, 3)
    model = MiniBatchKMeans(3, init=[X[0], X[1], [1e6, 1e6]], random_state=0).fit(X)
    assert np.abs(model.cluster_centers_).max() < 100


def test_rows_without_weight_have_no_say():
    X = np.r_[np.arange(100.0), 1e6][:, None]
    model = MiniBatchKMeans(2, random_state=0).fit(X, sample_weight=np.arange(101) < 100)
    assert model.inertia_ == pytest.approx(20_825, rel=0.02)


def test_mean_sse_is_no_higher_than_scikit_learns():
    X = naive.blobs(5000, 8, 25, spread=2)
    ours, theirs = (
        np.mean([estimator(12, random_state=seed).fit(X).inertia_ for seed in range(4)])
        for estimator in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
    )
    assert ours <= theirs


def test_a_lucky_first_batch_does_not_end_the_fit():
    X = naive.blobs(20_000, 4, 3)
    steps = [MiniBatchKMeans(3, batch_size=100, random_state=seed).fit(X).n_steps_ for seed in range(20)]
    assert np.median(steps) > 100


def test_labels_are_of_the_batch_as_it_was():
    X = naive.blobs(200, 4, 3)
    buffer = X.copy()
    model = MiniBatchKMeans(3, random_state=0).partial_fit(buffer)
    centers = model.cluster_centers_.copy()
    buffer[:], model.cluster_centers_[:] = 0, 0
    naive.assert_nearest(X, centers, model.labels_)


def test_without_labels_inertia_is_an_estimate():
    X = naive.blobs(5000, 4, 3)
    model = MiniBatchKMeans(3, random_state=0).fit(X).set_params(compute_labels=False).fit(X)
    assert not hasattr(model, "labels_")
    assert model.inertia_ == pytest.approx(-model.score(X), rel=0.1)


@pytest.mark.parametrize("way", ["pickle", "save"])
def test_a_stored_model_holds_no_rows_and_carries_on_alike(way, tmp_path):
    X = naive.blobs(4000, 20, 30)
    model = MiniBatchKMeans(5, random_state=0, reassignment_ratio=0.9).partial_fit(X[:2000])
    if way == "save":
        kentroid.save(model, tmp_path / "model")
    stored = pickle.dumps(model) if way == "pickle" else (tmp_path / "model").read_bytes()
    assert len(stored) < X[:2000].nbytes / 10
    copy = pickle.loads(stored) if way == "pickle" else kentroid.load(tmp_path / "model")
    np.testing.assert_array_equal(copy.labels_, model.labels_)
    np.testing.assert_array_equal(*(m.partial_fit(X[2000:]).cluster_centers_ for m in (copy, model)))


def test_batches_may_differ_in_type():
    X = naive.blobs(300, 4, 3)
    model = MiniBatchKMeans(3, random_state=0).partial_fit(np.float32(X)).partial_fit(X).partial_fit(X.astype(int))
    assert model.cluster_centers_.dtype == np.float32
    naive.assert_nearest(X.astype(int), model.cluster_centers_, model.labels_)


def test_a_bad_batch_is_refused_and_changes_nothing():
    X = naive.blobs(300, 4, 3)
    model, other = (MiniBatchKMeans(3, random_state=0).partial_fit(X) for _ in range(2))
    for bad, cause in ((X[:, :3], "4 features"), (np.r_[X, np.full((1, 4), np.nan)], "NaN")):
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(bad)
    np.testing.assert_array_equal(model.partial_fit(X).cluster_centers_, other.partial_fit(X).cluster_centers_)
