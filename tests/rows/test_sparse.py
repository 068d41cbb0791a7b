import tracemalloc

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from kentroid import KMeans, MiniBatchKMeans, choose_k, kmeans_plusplus
from kentroid.data.opening import open_rows

B = naive.col(0, 1, 10, 11)


def thinned(n, d, groups, seed=0, dtype=np.float64):
    X = naive.blobs(n, d, groups, seed)
    return np.where(X > 3, X, 0).astype(dtype)


@settings(max_examples=120)
@given(
    st.integers(1, 150), st.integers(1, 90), st.integers(1, 70), st.sampled_from(["f4", "f8"]),
    st.sampled_from([1, 1e-25, 1e19]), st.sampled_from([0, 0, 1e5, 1.7e9]), st.booleans(), st.integers(0, 2**32),
)  # fmt: skip
def test_each_operation_matches_naive(n, d, k, dtype, scale, offset, weighted, seed):
    rng = np.random.default_rng(seed)
    X = thinned(n, d, 4, seed).round(rng.integers(3))
    X[:, : 1 + d // 8] += offset
    X = (X * scale).astype(dtype)
    weights = rng.integers(0, 3, n) + np.eye(1, n)[0] / 3 if weighted else None
    data = open_rows(sparse.csr_array(X), weights)
    assignment = data.assignment()
    for share in (0, 0.3):
        first, second = X[rng.integers(0, n, (2, k))].astype(np.float64)
        centers = (first + share * (second - first)).astype(dtype).astype(np.float64)
        stats, labels = assignment.assign(centers), assignment.labels(centers)
        distances, noise = naive.squared_distances(X, centers), 1e-25 * (np.abs(centers).max() * d) ** 2
        np.testing.assert_allclose(distances[np.arange(n), labels], distances.min(axis=1), rtol=1e-12, atol=noise)
        offsets, sizes, errors = naive.stats(X, centers, labels, weights)
        np.testing.assert_allclose(stats.offsets, offsets, rtol=1e-9, atol=1e-10 * scale)
        np.testing.assert_allclose(stats.weights, sizes)
        np.testing.assert_allclose(stats.errors, errors, rtol=1e-11, atol=noise * n)
        np.testing.assert_allclose(data.nearest(centers)[1], distances.min(axis=1), rtol=1e-11, atol=noise)
        np.testing.assert_allclose(data.transform(centers), distances**0.5, rtol=1e-6, atol=noise**0.5)
    assert assignment.assign(centers).changed == 0


def with_indices(X, dtype):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(dtype), X.indptr.astype(dtype)
    return X


def unsorted_with_repeats(X):
    halves = sparse.csr_array(np.c_[X, X[:, ::-1]] / 2)
    columns = np.minimum(halves.indices, 2 * X.shape[1] - 1 - halves.indices)
    return sparse.csr_array((halves.data, columns, halves.indptr), X.shape)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize(
    "pack",
    [
        sparse.csc_matrix, sparse.coo_array, sparse.lil_array, unsorted_with_repeats,
        lambda X: with_indices(X, np.int32), lambda X: with_indices(X, np.int64),
    ],
)  # fmt: skip
def test_every_format_gives_the_dense_result_and_stays_untouched(pack, estimator, metric):
    X = thinned(200, 12, 5) * np.random.default_rng(0).uniform(0.9, 1.1, (200, 1))
    X[7] = 0
    packed = pack(X)
    before = {name: np.copy(part) for name, part in vars(packed).items() if isinstance(part, np.ndarray)}
    dense, model = (estimator(5, metric=metric, random_state=0).fit(rows) for rows in (X, packed))
    np.testing.assert_allclose(model.cluster_centers_, dense.cluster_centers_, atol=1e-12)
    np.testing.assert_array_equal(np.delete(model.labels_, 7), np.delete(dense.labels_, 7))
    np.testing.assert_array_equal(model.predict(packed), model.labels_)
    assert model.inertia_ == pytest.approx(dense.inertia_)
    for name, part in before.items():
        np.testing.assert_array_equal(getattr(packed, name), part)


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_rows_are_never_made_dense(estimator):
    X = sparse.random_array((5000, 20_000), density=3e-4, format="csr", rng=0)
    estimator(2).fit(X[:50])  # Loads the kernels.
    tracemalloc.start()
    estimator(3, metric="cosine", random_state=0, max_iter=5).fit(X).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1] * 8 / 20


def test_empty_clusters_are_repaired():
    model = KMeans(3, init=naive.col(38, -5, 12)).fit(sparse.csr_array(naive.col(10, 20, 30)))
    assert (sorted(model.labels_), model.inertia_) == ([0, 1, 2], 0)


@pytest.mark.parametrize("X", [np.float32(B + 1e5), B + 1.7e9, np.float32(B * 1e19), np.float32(B * 1e-25)])
def test_far_or_extreme_rows_make_two_pairs(X):
    rows = sparse.csr_array(np.c_[X, X * 0])
    model = KMeans(2, random_state=0).fit(rows)
    assert model.labels_.tolist() == model.predict(rows).tolist() == [0, 0, 1, 1]
    assert model.inertia_ == pytest.approx(float(X[1, 0] - X[0, 0]) ** 2, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("factor", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (1e160, "large"), (1e-170, "small")]
)
def test_unusable_values_are_refused(factor, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(2).fit(sparse.csr_array(np.c_[B + 1, B + 2] * factor))


def test_a_column_out_of_range_is_refused():
    X = sparse.csr_array(np.eye(3))
    X.indices[1] = 3
    with pytest.raises(ValueError, match="indices"):
        KMeans(2).fit(X)


def test_thread_count_changes_no_bit():
    X = sparse.csr_array(thinned(6000, 60, 50, dtype=np.float32))
    one, two = (KMeans(40, random_state=0, n_threads=n, max_iter=8).fit(X) for n in (1, 2))
    assert (one.cluster_centers_.tobytes(), one.inertia_) == (two.cluster_centers_.tobytes(), two.inertia_)


def test_seeds_skip_rows_without_weight():
    weights = np.arange(100) % 2
    assert weights[kmeans_plusplus(sparse.csr_array(thinned(100, 30, 5)), 20, sample_weight=weights)[1]].all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_choose_k(metric):
    assert choose_k(sparse.csr_array(thinned(400, 40, 4)), metric=metric, random_state=0).k == 4


def test_a_centre_is_exactly_zero_where_its_rows_are():
    X = sparse.random_array((600, 300), density=0.02, format="csr", rng=0)
    model = KMeans(12, random_state=0, tol=0).fit(X)
    used = np.array([X[model.labels_ == j].sum(axis=0) > 0 for j in range(12)])
    np.testing.assert_array_equal(model.cluster_centers_ != 0, used)


def test_centres_that_dwarf_the_rows_are_not_merged(monkeypatch):
    monkeypatch.delattr("kentroid.algorithms.breathing.cheapest_merge")
    X = sparse.random_array((400, 60_000), density=1e-3, format="csr", rng=0)
    assert len(set(KMeans(20, random_state=0).fit(X).labels_)) == 20
