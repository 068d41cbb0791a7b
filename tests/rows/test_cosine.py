import naive
import numpy as np
import pytest

from kentroid import KMeans, choose_k


def unit(X):
    X = np.asarray(X, np.float64)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def rays(n, d, groups, dtype=np.float64):
    """Groups that differ in direction, with lengths that hide them from the Euclidean metric."""
    return (naive.blobs(n, d, groups) * np.random.default_rng(1).lognormal(0, 2, (n, 1))).astype(dtype)


@pytest.mark.parametrize(("n", "d", "k"), [(300, 3, 4), (2000, 130, 40)])
def test_iterations_match_naive_spherical_lloyd(n, d, k):
    X, weights = rays(n, d, 7), np.random.default_rng(0).uniform(0.5, 2, n)
    centers = unit(X[:k])
    for _ in range(3):
        centers = unit(naive.lloyd(unit(X), centers, 1, weights)[0])
    model = KMeans(k, init=X[:k], max_iter=3, tol=0, metric="cosine").fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    np.testing.assert_array_equal(model.labels_, (X @ centers.T).argmax(axis=1))
    assert model.inertia_ == pytest.approx(naive.sse(unit(X), centers, weights))


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f4", 1e-25), ("f4", 1e20), ("f8", 1), ("f8", 1e-200)])
def test_lengths_do_not_matter(dtype, scale):
    X = rays(500, 6, 4, dtype)
    before, model = X.copy(), KMeans(4, metric="cosine", random_state=0).fit(X)
    np.testing.assert_array_equal(X, before)
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, rtol=1e-6)
    np.testing.assert_array_equal(model.predict(X * scale), model.labels_)
    np.testing.assert_allclose(1 - model.transform(X * scale) ** 2 / 2, unit(X) @ model.cluster_centers_.T, atol=1e-5)
    assert model.score(X * scale) == pytest.approx(-model.inertia_, rel=1e-5)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_zero_rows_get_one_label_and_no_say(init):
    X = rays(200, 5, 3)
    padded = np.r_[np.zeros((400, 5)), X]
    model = KMeans(3, init=init, metric="cosine", random_state=0).fit(padded)
    assert model.inertia_ == pytest.approx(KMeans(3, metric="cosine", random_state=0).fit(X).inertia_)
    assert set(model.labels_[:400]) == set(model.predict(padded[:1]))
    np.testing.assert_allclose(model.transform(padded[:1]), 1)


def test_rows_that_cancel_leave_a_unit_centre():
    model = KMeans(1, metric="cosine", random_state=0).fit([[2.0, 0], [-3, 0]])
    assert np.abs(model.cluster_centers_).tolist() == [[1, 0]]
    assert model.inertia_ == 4


@pytest.mark.parametrize(("value", "cause"), [(0, "not all zeros"), (np.nan, "NaN"), (np.inf, "infinity")])
def test_rows_without_a_direction_are_refused(value, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(2, metric="cosine").fit(np.full((5, 2), value))


def test_choose_k_counts_directions():
    choice = choose_k(rays(600, 20, 4), metric="cosine", random_state=0)
    assert choice.k == 4
    np.testing.assert_allclose(np.linalg.norm(choice.model().cluster_centers_, axis=1), 1)


def test_streamed_rows_give_the_same_clusters():
    X = rays(150_000, 40, 5, np.float32)
    X[3] = 0
    whole, streamed = (
        KMeans(5, init=X[4:9], max_iter=3, metric="cosine", memory_limit=m).fit(X) for m in (None, "16MB")
    )
    np.testing.assert_allclose(streamed.cluster_centers_, whole.cluster_centers_, atol=1e-6)
    assert streamed.inertia_ == pytest.approx(whole.inertia_)
