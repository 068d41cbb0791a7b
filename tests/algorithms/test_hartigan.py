"""Few rows of many features."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score

from kentroid import KMeans, choose_k
from kentroid.kernels.exact import as_bytes
from kentroid.kernels.hartigan import move_rows

R = np.random.default_rng
GROUPS = np.arange(150) % 4
NOISE = R(0).normal(size=(150, 900))
X = 0.2 * R(1).normal(size=(4, 900))[GROUPS] + NOISE


def partition_sse(rows, labels, weights):
    parts = [(rows[labels == j], weights[labels == j]) for j in set(labels)]
    return sum(w @ ((part - np.average(part, 0, w)) ** 2).sum(axis=1) for part, w in parts)


@given(st.integers(0, 2**32), st.integers(2, 11))
def test_each_row_makes_the_move_that_lowers_the_sse_most(seed, k):
    rng = R(seed)
    rows, weights, labels = rng.normal(size=(20, 5)), rng.uniform(0.2, 3, 20), np.arange(20, dtype=np.int32) % k
    offsets, sizes, _ = naive.stats(rows, np.zeros((k, 5)), labels, weights)
    moved = labels.copy()
    move_rows(as_bytes(naive.squared_distances(rows, offsets / sizes[:, None]) ** 0.5), weights, sizes, 0, 1.0, moved)
    for row in range(0, 20, 3):
        outcomes = [partition_sse(rows, np.where(np.arange(20) == row, j, labels), weights) for j in range(k)]
        assert outcomes[moved[row]] == pytest.approx(min(outcomes), rel=1e-5)


@pytest.mark.parametrize(
    ("rows", "options"),
    [(X, {}), (np.float32(X + 1e3), {}), (csr_array(X), {}), (X, {"metric": "cosine"}), (X, {"memory_limit": "1MB"})],
    ids=["dense", "float32", "sparse", "cosine", "streamed"],
)
def test_the_default_fit_finds_groups_that_lloyds_step_cannot(rows, options):
    model = KMeans(4, random_state=0, **options).fit(rows)
    assert adjusted_rand_score(GROUPS, model.labels_) > 0.95
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    assert adjusted_rand_score(GROUPS, KMeans(4, random_state=0, refine=False, **options).fit(rows).labels_) < 0.6


def test_weights_threads_and_watching_keep_their_rules():
    rows, weights = np.r_[X, NOISE[:20] + 5], np.r_[R(0).uniform(0.9, 1.1, 150), np.zeros(20)]
    model = KMeans(4, random_state=0, n_threads=1).fit(rows, sample_weight=weights)
    watched = KMeans(4, random_state=0, n_threads=3, record=True).fit(rows, sample_weight=weights)
    np.testing.assert_array_equal(model.cluster_centers_, watched.cluster_centers_)
    assert adjusted_rand_score(GROUPS, model.labels_[:150]) > 0.95
    assert model.inertia_ == pytest.approx(naive.sse(rows, model.cluster_centers_, weights))


def test_choose_k_finds_the_groups():
    choice = choose_k(X, random_state=0)
    assert (choice.k, choice.clustered) == (4, True)
    assert adjusted_rand_score(GROUPS, choice.model().labels_) > 0.95


@pytest.mark.parametrize(
    "cloud",
    [
        np.c_[3 * GROUPS, NOISE],
        NOISE,
        NOISE / np.arange(1, 901) ** 0.5,
        NOISE + 0.3 * R(2).normal(size=(150, 2)) @ R(3).normal(size=(2, 900)),
    ],
    ids=["one count", "noise", "falling spectrum", "two factors"],
)
def test_choose_k_finds_none_in_a_wide_cloud(cloud):
    assert not choose_k(cloud, random_state=0).clustered
