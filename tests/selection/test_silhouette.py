import tracemalloc

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

from kentroid import silhouette_samples, silhouette_score
from kentroid.data.opening import open_rows
from kentroid.selection import silhouette

B = naive.col(0, 1, 10, 11)


@settings(max_examples=40)
@given(
    n=st.integers(3, 70),
    d=st.integers(1, 20),
    k=st.integers(2, 40),
    block=st.sampled_from([1, 7, 16, 512]),
    weighted=st.booleans(),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_silhouettes_match_the_reference_however_blocks_cut_the_clusters(n, d, k, block, weighted, dtype):
    rng = np.random.default_rng([n, d, k])
    X = naive.blobs(n, d, 3, dtype=dtype).round()
    labels = np.unique(np.r_[0, 1, rng.integers(0, k, n - 2)], return_inverse=True)[1]
    weights = rng.uniform(0.1, 3, n) if weighted else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(silhouette, "_BLOCK", block)
        found = silhouette.silhouettes(open_rows(X, weights), np.arange(n), labels)
    np.testing.assert_allclose(found, naive.silhouettes(X, labels, weights), atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_scikit_learn_agrees_and_threads_change_no_bit(metric):
    X, labels = naive.blobs(1500, 5, 4), np.random.default_rng(0).choice(["a", "b", "c"], 1500)
    found = silhouette_samples(X, labels, metric=metric, n_threads=1)
    np.testing.assert_allclose(found, metrics.silhouette_samples(X, labels, metric=metric), atol=1e-8)
    np.testing.assert_array_equal(found, silhouette_samples(X, labels, metric=metric, n_threads=3))
    assert silhouette_score(X, labels, metric=metric) == pytest.approx(found.mean())


@pytest.mark.parametrize("X", [np.float32(B + 1e5), B + 1.7e9, np.float32(B * 1e19), np.float32(B * 1e-25), B.tolist()])
def test_position_and_scale_do_not_matter(X):
    assert silhouette_score(X, [0, 0, 1, 1]) == pytest.approx(0.8997, abs=1e-4)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows_give_the_same(metric):
    X, labels = np.maximum(naive.blobs(700, 30, 3), 0), np.arange(700) % 3
    found = silhouette_samples(sparse.csr_array(X), labels, metric=metric)
    np.testing.assert_allclose(found, silhouette_samples(X, labels, metric=metric), atol=1e-7)


def test_a_sample_keeps_a_small_cluster_without_overrating_it():
    X = np.random.default_rng(0).normal(size=(2000, 1))
    X[-5:] = 50
    labels = np.arange(2000) >= 1995
    for seed in range(20):
        sampled = silhouette_score(X, labels, sample_size=100, random_state=seed)
        assert sampled == pytest.approx(silhouette_score(X, labels), abs=0.01)
    assert silhouette_score(X, labels, sample_size=1, random_state=np.random.RandomState(0)) > 0.9


def test_memory_stays_far_below_the_table_of_distances():
    X, labels = naive.blobs(6000, 2, 3), np.arange(6000) // 2
    tracemalloc.start()
    silhouette_samples(X, labels, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2


@pytest.mark.parametrize(
    ("X", "labels", "options", "cause"),
    [
        (B, [0, 0, 0, 0], {}, "Number of labels is 1"),
        (B, [0, 1, 2, 3], {}, "Number of labels is 4"),
        (B, [0, 1], {}, "one label for each"),
        (naive.col(0, 1, np.nan, 3), [0, 0, 1, 1], {}, "NaN"),
        (B, [0, 0, 1, 1], {"metric": "precomputed"}, "metric must be"),
        (B, [0, 0, 1, 1], {"metric": "cosine"}, "row of zeros"),
        (B, [0, 0, 1, 1], {"sample_size": 0}, "sample_size"),
    ],
)
def test_bad_input_is_named(X, labels, options, cause):
    with pytest.raises(ValueError, match=cause):
        silhouette_score(X, labels, **options)
