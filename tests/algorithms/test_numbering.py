import itertools

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kentroid import KMeans

STARTS = [{}, {"refine": False}, {"init": "random"}]


@pytest.mark.parametrize("start", STARTS)
def test_two_pairs_have_one_numbering(start):
    for seed in range(10):
        assert KMeans(2, random_state=seed, **start).fit(naive.col(0, 1, 10, 11)).labels_.tolist() == [0, 0, 1, 1]


def test_rounding_does_not_break_ties():
    rng = np.random.default_rng(0)
    corners = 10 * np.indices((3, 3)).reshape(2, -1).T - 10.1
    X = (corners[:, None] + rng.normal(size=(30, 2)) * 0.3).reshape(-1, 2)
    weights = np.tile(rng.random(30), 9)
    for seed in range(10):
        order = rng.permutation(len(X))
        labels = KMeans(9, random_state=seed).fit(X[order], sample_weight=weights[order]).labels_
        np.testing.assert_array_equal(labels, order // 30)


@pytest.mark.filterwarnings("ignore:Number of distinct")
@pytest.mark.parametrize("start", STARTS)
@given(n=st.integers(6, 25), d=st.integers(1, 3), k=st.integers(1, 6), seed=st.integers(0, 2**31))
def test_sizes_fall_and_tied_rows_go_to_the_lowest_number(start, n, d, k, seed):
    X = np.random.default_rng(seed).integers(0, 5, (n, d)).astype(float)
    model = KMeans(k, random_state=seed, tol=0, record=True, **{"n_init": 1, **start}).fit(X)
    assert (np.diff(np.bincount(model.labels_, minlength=k)) <= 0).all()
    naive.assert_nearest(X, model.cluster_centers_, model.labels_)
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    np.testing.assert_array_equal(model.steps_[-1].centers, model.cluster_centers_)
    for label in set(model.labels_):
        np.testing.assert_allclose(model.cluster_centers_[label], X[model.labels_ == label].mean(axis=0), atol=1e-12)


def test_recorded_steps_use_the_final_numbers():
    X = naive.blobs(600, 2, 5)
    steps = KMeans(5, init="random", n_init=1, record=True, random_state=0).fit(X).steps_
    for before, after in itertools.pairwise(steps):
        np.testing.assert_allclose(naive.lloyd(X, before.centers, 1)[0], after.centers)


def test_given_centres_keep_their_numbers():
    X = naive.col(0, 10, 11, 12)
    assert KMeans(2, init=naive.col(0, 11)).fit(X).labels_.tolist() == [0, 1, 1, 1]
