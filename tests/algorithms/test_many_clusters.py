"""The search for many clusters, and effort."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid import KMeans
from kentroid.algorithms import many_clusters, starts
from kentroid.data.opening import open_rows

R = np.random.default_rng


@pytest.fixture
def searched(monkeypatch):
    """Small jobs count as large. The list gets an entry for each search."""
    calls, search = [], many_clusters.search_many
    monkeypatch.setattr(starts, "_MANY_WORK", 0)
    monkeypatch.setattr(starts, "_LARGE_WORK", 0)
    monkeypatch.setattr(many_clusters, "search_many", lambda *given: calls.append(1) or search(*given))
    return calls


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([3, 16, 37]), st.sampled_from([np.float32, np.float64]), st.booleans())
def test_a_step_among_all_neighbours_follows_hartigans_rule(seed, d, dtype, weighted):
    rng, k = R(seed), 32
    X = (rng.normal(size=(300, d)) + 1e3).astype(dtype)
    weights = rng.uniform(0.5, 2, 300) if weighted else np.ones(300)
    labels = rng.permutation(300).astype(np.int32) % k
    centers = X[:k].astype(float)
    search = many_clusters._LocalSearch(open_rows(X, weights if weighted else None), centers, labels)
    offsets, sizes, _ = naive.stats(X, centers, labels, weights)
    np.testing.assert_allclose(offsets, 0, atol=1e-9)

    signs = np.where(labels[:, None] == np.arange(k), -1, 1)
    costs = naive.squared_distances(X, centers) * sizes / (sizes + signs * weights[:, None])
    search.step(k, None)
    np.testing.assert_allclose(costs[np.arange(300), labels], costs.min(axis=1), rtol=1e-4)


@pytest.mark.parametrize("effort", ["quick", "normal", "thorough"])
@pytest.mark.parametrize(("offset", "scale", "dtype"), [(0, 1, "f4"), (1.7e9, 1, "f8"), (0, 1e-25, "f4")])
def test_labels_are_exact_and_threads_change_no_bit(searched, effort, offset, scale, dtype):
    X = ((naive.blobs(4000, 20, 100, spread=2) + offset) * scale).astype(dtype)
    weights = R(0).integers(0, 3, len(X))
    one, three = (KMeans(256, random_state=0, effort=effort, n_threads=n).fit(X, sample_weight=weights) for n in (1, 3))
    assert len(searched) == 2
    np.testing.assert_array_equal(one.cluster_centers_, three.cluster_centers_)
    naive.assert_nearest(X, one.cluster_centers_, one.labels_)
    assert one.inertia_ == pytest.approx(naive.sse(X, one.cluster_centers_, weights), rel=1e-9, abs=0)
    assert len(set(one.labels_[weights > 0])) == 256


@pytest.mark.parametrize("k", [300, 3000])
def test_plain_groups_each_get_a_centre(searched, k):
    groups = np.arange(8 * k) % k
    X = R(0).normal(size=(k, 16))[groups] * 30 + R(1).normal(size=(8 * k, 16))
    assert len(set(zip(groups, KMeans(k, random_state=0).fit(X).labels_, strict=True))) == k
    assert KMeans(k, random_state=0).fit(X).inertia_ < 8 * k * 16
    assert searched


@pytest.mark.filterwarnings("error", "ignore:Number of distinct")
@pytest.mark.parametrize("kind", ["copies", "sentinels", "few with weight", "cosine"])
def test_awkward_rows_end_at_a_fixed_point_without_a_tolerance(searched, kind):
    X, weights = naive.blobs(1500, 16, 20), np.ones(1500)
    if kind == "copies":
        X = X[np.arange(1500) % 100]
    X[:3] *= 1e100 if kind == "sentinels" else 1
    weights[40:] = kind != "few with weight"
    metric = "cosine" if kind == "cosine" else "euclidean"
    model = KMeans(256, random_state=0, tol=0, metric=metric).fit(X, sample_weight=weights)
    again = KMeans(256, init=model.cluster_centers_, max_iter=1, metric=metric).fit(X, sample_weight=weights)
    assert again.inertia_ == pytest.approx(model.inertia_, rel=1e-9, abs=1e-20)
    assert searched


def test_a_bad_value_is_named(searched):
    X = naive.blobs(30_000, 16, 20)
    X[12_345, 3] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        KMeans(256).fit(X)


@pytest.mark.parametrize(("n", "d", "k"), [(1500, 3, 30), (6000, 24, 256)])
def test_more_effort_gives_a_lower_sse(searched, n, d, k):
    X = R(0).normal(size=(n, d))
    sse = [
        np.mean([KMeans(k, random_state=seed, effort=effort).fit(X).inertia_ for seed in range(3)])
        for effort in ("quick", "normal", "thorough")
    ]
    assert sse[0] > sse[1] > sse[2]
