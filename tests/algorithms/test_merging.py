import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kentroid.algorithms.split_merge import cheapest_merge, merge
from kentroid.data.opening import open_rows


def merge_costs(X, weights):
    return naive.squared_distances(X, X) / np.add.outer(1 / weights, 1 / weights) + np.diag([np.inf] * len(X))


def check_merges(X, weights, k):
    data = open_rows(X, weights)
    assert cheapest_merge(data, X, weights) == pytest.approx(merge_costs(X, weights).min(), rel=1e-12)
    found = merge(data, X, weights, k)
    while len(X) > k:
        costs = merge_costs(X, weights)
        pair = list(np.unravel_index(costs.argmin(), costs.shape))
        X = np.r_[np.delete(X, pair, 0), [np.average(X[pair], 0, weights[pair])]]
        weights = np.r_[np.delete(weights, pair), weights[pair].sum()]
    np.testing.assert_allclose(np.sort(found, axis=0), np.sort(X, axis=0))


@given(n=st.integers(2, 40), d=st.integers(1, 20), share=st.floats(0, 1), seed=st.integers(0, 2**31))
def test_merges_are_wards(n, d, share, seed):
    rng = np.random.default_rng(seed)
    check_merges(rng.lognormal(size=(n, d)), rng.lognormal(size=n), max(1, round(n * share)))


def test_merges_are_wards_when_many_want_the_same_partner():
    rng = np.random.default_rng(0)
    check_merges(rng.normal(size=(150, 100)), rng.lognormal(0, 2, 150), 70)


def test_equal_costs_still_merge_neighbours():
    data = open_rows(X := np.arange(64.0)[:, None])
    assert sorted(merge(data, X, np.ones(64), 32)[:, 0]) == list(np.arange(0.5, 64, 2))


def test_empty_clusters_go_first():
    data = open_rows(X := naive.col(0, 1, 10, 11))
    centers, weights = np.r_[[[50.0]], X, [[60.0]], [[70.0]]], np.array([0.0, 1, 1, 1, 1, 0, 0])
    assert cheapest_merge(data, centers, weights) == 0
    assert sorted(merge(data, centers, weights, 4)[:, 0]) == [0, 1, 10, 11]


def test_threads_change_no_merge():
    X = np.random.default_rng(0).normal(size=(1000, 40))
    one, three = (open_rows(X, n_threads=count) for count in (1, 3))
    np.testing.assert_array_equal(merge(one, X, np.ones(1000), 400), merge(three, X, np.ones(1000), 400))


@given(n=st.integers(2, 50), scale=st.sampled_from([1e-140, 1, 1e139]), seed=st.integers(0, 2**31))
def test_merging_ends_when_costs_overflow_or_vanish(n, scale, seed):
    rng = np.random.default_rng(seed)
    X, weights, k = rng.normal(size=(n, 2)).round() * scale, 10 ** rng.uniform(-300, 300, n), int(rng.integers(1, n))
    found = merge(open_rows(X), X, weights, k)
    assert found.shape == (k, 2)
    assert np.abs(found).max() <= np.abs(X).max() * (1 + 1e-12)
