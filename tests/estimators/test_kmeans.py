"""Whole fits: the textbook algorithm, scikit-learn's stopping rule, and inputs that other tools get wrong."""

import naive
import numpy as np
import pytest
from naive import col
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning

from kentroid import KMeans, kmeans_plusplus

B = col(0, 1, 10, 11)
WIDTHS = [1, 2, 3000]  # Each takes another path. The added features are zero.


def widened(X, d):
    return np.pad(X, [(0, 0), (0, d - X.shape[1])])


def groups(labels):
    return sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))


@pytest.mark.parametrize(("n", "d", "k"), [(300, 2, 4), (9000, 3, 60), (3000, 20, 5), (2000, 40, 90), (900, 200, 12)])
@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
def test_a_fit_moves_repairs_and_stops_like_scikit_learn(n, d, k, tol):
    X = naive.blobs(n, d, 7, spread=1.0)
    model, theirs = (module(k, init=X[:k], tol=tol).fit(X) for module in (KMeans, cluster.KMeans))
    centers, labels = theirs.cluster_centers_, naive.squared_distances(X, theirs.cluster_centers_).argmin(axis=1)
    assert model.n_iter_ == theirs.n_iter_
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_array_equal(model.predict(X), labels)
    assert model.inertia_ == pytest.approx(naive.sse(X, centers), rel=1e-10) == -model.score(X)


@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize(
    ("X", "sse"),
    [
        (np.float32(B + 1e5), 1),
        (B + 1.7e9, 1),
        (np.float32(np.r_[B - 1e5, B + 1e5]), 2),
        (np.float32(B * 1e19), 1e38),
        (np.float32(B * 1e-25), 1e-50),
        (np.float32((B - 5.5) * 6e37), 3.6e75),
        (B * 1e130, 1e260),
        (B * 1e-130, 1e-260),
    ],
)
def test_pairs_are_found_at_any_place_and_scale(X, sse, d):
    X = widened(X, d)
    model = KMeans(len(X) // 2, random_state=0).fit(X)
    assert groups(model.labels_) == np.arange(len(X)).reshape(-1, 2).tolist()
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.inertia_ == pytest.approx(sse, rel=1e-5, abs=0)


@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize(
    ("X", "cause"),
    [(B * 1e160, "too large"), (B * 1e-170, "vanishes"), (col(0, 1, np.nan), "NaN"), (col(0, -np.inf, 2), "infinity")],
)
def test_values_that_cannot_be_clustered_are_refused(X, cause, d):
    with pytest.raises(ValueError, match=cause):
        KMeans(2).fit(widened(X, d))


@pytest.mark.parametrize(("d", "k"), [(1, 3), (2, 50), (9, 3), (40, 100), (130, 5)])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (1e200, "too large")])
def test_one_bad_value_among_many_rows_is_found(d, k, value, cause):
    X = naive.blobs(60_000, d, 5)
    model = KMeans(k, init=X[:k], max_iter=1).fit(X)
    X[54_321, -1] = value
    for job in (model.predict, model.score, model.transform, model.fit, KMeans(k).fit, KMeans(k, init="random").fit):
        with pytest.raises(ValueError, match=cause):
            job(X)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_long_sums_do_not_drift(init):
    model = KMeans(2, init=init, random_state=0).fit(np.float32(np.tile(col(0, 0.2, 10, 10.2), (250_000, 1))))
    np.testing.assert_allclose(np.sort(model.cluster_centers_.ravel()), [0.1, 10.1], rtol=1e-7)
    assert model.inertia_ == pytest.approx(10_000, rel=1e-5)


@pytest.mark.parametrize("d", WIDTHS)
def test_a_huge_row_leaves_no_residue_in_the_cluster_that_it_leaves(d):
    X = widened(np.r_[naive.blobs(500, 1, 1), col(1e18, 1.2e18)], d)
    model = KMeans(2, init=widened(col(0, 2.1e18), d), tol=0).fit(X)
    assert model.cluster_centers_[0, 0] == pytest.approx(X[:500, 0].mean(), rel=1e-12)


def test_a_row_without_weight_is_as_if_absent():
    X, weights = np.r_[np.arange(100.0), 1e6][:, None], np.r_[np.ones(100), 0]
    assert KMeans(2, init=col(0, 1)).fit(X, sample_weight=weights).inertia_ == pytest.approx(20_825)


@pytest.mark.parametrize("weights", [[0, 0, 0, 0], [1, -1, 1, 1], [1, np.nan, 1, 1], [1, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        KMeans(2).fit(B, sample_weight=weights)


@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize("start", [col(38, -5, 12), col(0, 0, 0), col(1e9, 2e9, 3e9), col(1e25, 1e26, 15)])
def test_empty_clusters_are_repaired(start, d):
    model = KMeans(3, init=widened(start, d)).fit(widened(col(10, 20, 30), d))
    assert (groups(model.labels_), model.inertia_) == ([[0], [1], [2]], 0)


@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_too_few_distinct_rows_stop_with_a_warning(init, d):
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = KMeans(3, init=init, random_state=0).fit(widened(np.repeat(col(0.1, 0.7), 10, 0), d))
    assert (model.inertia_, set(model.cluster_centers_[:, 0])) == (0, {0.1, 0.7})
    assert model.n_iter_ < 10


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


@pytest.mark.parametrize("d", [3, 21])
@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        unaligned,
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
        lambda X: X.astype(">f8"),
        lambda X: X.astype(np.uint8),
        lambda X: X.tolist(),
    ],
)
def test_any_ordinary_array_gives_the_result_of_a_plain_one(form, d):
    X = np.random.default_rng(0).integers(0, 200, (701, d)).astype(np.float64)
    given = form(X)
    model, plain = (KMeans(5, random_state=0).fit(rows) for rows in (given, X.copy()))
    np.testing.assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    np.testing.assert_array_equal(given, X)
    np.testing.assert_array_equal(plain.predict(np.asfortranarray(X, np.float32)), plain.labels_)


@pytest.mark.parametrize("form", [np.float32, np.asfortranarray, unaligned, lambda centers: centers.astype(int)])
def test_one_row_gets_the_label_that_it_has_among_many(form):
    X = naive.blobs(3000, 40, 9, dtype=np.float32)
    model = KMeans(50, init=X[:50], max_iter=2).fit(X)
    model.cluster_centers_ = form(model.cluster_centers_)
    labels = model.predict(X)
    naive.assert_nearest(X, model.cluster_centers_, labels)
    assert [model.predict(row[None])[0] for row in X[:100]] == labels[:100].tolist()


def test_the_callback_sees_each_iteration_and_can_stop_the_fit():
    X, seen = naive.blobs(500, 2, 1), []
    model = KMeans(6, init=X[:6], record=True, callback=lambda *step: seen.append(step) or step[0] == 3).fit(X)
    assert ([step[0] for step in seen], model.n_iter_) == ([1, 2, 3], 3)
    for iteration, step in enumerate(model.steps_):
        np.testing.assert_allclose(step.centers, naive.lloyd(X, X[:6], iteration)[0])
        assert (step.iteration, step.sse) == (iteration, pytest.approx(naive.sse(X, step.centers)))
    assert model.inertia_ == seen[-1][2] == model.steps_[-1].sse


@pytest.mark.parametrize("trials", [1, 2, 40])
def test_seeds_have_the_distribution_of_greedy_k_means_plus_plus(trials):
    X, runs = np.c_[[0.0, 1, 3, 7, 8, 20], np.zeros(6)], 1200
    ours, theirs = (
        np.bincount([seed(X, 4, random_state=run, n_local_trials=trials)[1][-1] for run in range(runs)], minlength=6)
        for seed in (kmeans_plusplus, cluster.kmeans_plusplus)
    )
    # Pairs of rows tie for the best gain, so each pair counts as one.
    ours, theirs = (np.add.reduceat(counts, [0, 2, 3, 5]) for counts in (ours, theirs))
    assert (np.abs(ours - theirs) <= 4 * np.sqrt(ours + theirs)).all()
