import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from kentroid import KMeans, choose_k
from kentroid.data.opening import open_rows
from kentroid.rows import limited
from kentroid.rows.limited import LimitedAssignment


def least_cost(costs, least, most):
    """By a general solver: each cluster offers `most` seats, and idle rows may take all but `least` of them."""
    n, k = costs.shape
    idle = np.tile(np.where(np.arange(most) < least, np.inf, 0), (k * most - n, k))
    seats = np.r_[np.repeat(costs, most, axis=1), idle]
    return seats[linear_sum_assignment(seats)].sum()


def uneven(sizes, d=2):
    rng = np.random.default_rng(0)
    return np.repeat(30 * rng.normal(size=(len(sizes), d)), sizes, axis=0) + rng.normal(size=(sum(sizes), d))


@settings(max_examples=150)
@given(
    st.integers(1, 12), st.integers(0, 120), st.integers(0, 9), st.integers(0, 9), st.booleans(), st.booleans(),
    st.sampled_from([1, 8, 10**6]), st.integers(0, 2**32),
)  # fmt: skip
def test_each_assignment_is_the_cheapest_within_the_limits(k, extra, below, above, ties, weighted, offered, seed):
    rng, n = np.random.default_rng(seed), k + extra
    least, most = max(0, n // k - below), -(-n // k) + above
    X = naive.blobs(n, 2, 3, seed, spread=3).round(0 if ties else 12)
    weights = rng.uniform(0.1, 3, n) if weighted else np.ones(n)
    data, centers = LimitedAssignment(open_rows(X, weights), k, least, most), X[rng.integers(0, n, k)]
    with pytest.MonkeyPatch.context() as patch:  # Offering few rows at once makes many rounds.
        patch.setattr(limited, "_MOST_OFFERED_CELLS", offered * k)
        for step in (0, 0.05, 0.05, 3):
            centers = centers + step * rng.normal(size=centers.shape)
            sse, costs = data.assign(centers).errors.sum(), naive.squared_distances(X, centers) * weights[:, None]
            sizes = np.bincount(data.labels(centers), minlength=k)
            assert least <= sizes.min() <= sizes.max() <= most
            assert sse == pytest.approx(costs[np.arange(n), data.labels(centers)].sum())
            assert sse == pytest.approx(least_cost(costs, least, most), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    "options",
    [{}, {"init": "random", "n_init": 3}, {"max_iter": 1}, {"metric": "cosine"}, {"callback": lambda *_: True}],
)
@pytest.mark.parametrize("pack", [np.float64, np.float32, sparse.csr_array])
@pytest.mark.parametrize(("least", "most"), [(100, 100), (60, None), (None, 130), (90, 120)])
def test_limits_hold_in_labels(least, most, pack, options):
    X = uneven([280, 80, 30, 10])
    model = KMeans(4, size_min=least, size_max=most, random_state=0, **options).fit(pack(X))
    sizes = np.bincount(model.labels_, minlength=4)
    assert (least or 0) <= sizes.min() <= sizes.max() <= (most or len(X))
    rows = X / np.linalg.norm(X, axis=1, keepdims=True) if "metric" in options else X
    assert model.inertia_ == pytest.approx(np.square(rows - model.cluster_centers_[model.labels_]).sum(), rel=1e-5)
    np.testing.assert_array_equal(model.predict(X), naive.squared_distances(rows, model.cluster_centers_).argmin(1))


def test_limits_that_do_not_bind_change_nothing():
    X = uneven([280, 80, 30, 10])
    free, held = KMeans(4, random_state=0).fit(X), KMeans(4, size_min=10, size_max=280, random_state=0).fit(X)
    np.testing.assert_array_equal(held.labels_, free.labels_)
    np.testing.assert_allclose(held.cluster_centers_, free.cluster_centers_)


def test_identical_rows_are_shared_out():
    model = KMeans(5, size_min=4000, size_max=4000, random_state=0).fit(np.repeat(naive.col(1, 5), [12_000, 8000], 0))
    assert (np.bincount(model.labels_).tolist(), model.inertia_) == ([4000] * 5, 0)


def test_rows_without_weight_count_toward_sizes():
    model = KMeans(2, size_max=3, random_state=0).fit(naive.col(0, 1, 2, 3, 10, 11), sample_weight=[1, 1, 0, 0, 1, 1])
    assert (model.labels_.tolist(), model.inertia_) == ([0, 0, 0, 1, 1, 1], 1)


def test_thread_count_changes_no_bit():
    X = naive.blobs(30_000, 8, 5, spread=1)
    one, two = (KMeans(10, size_max=3100, max_iter=4, random_state=0, n_threads=n).fit(X) for n in (1, 2))
    assert one.cluster_centers_.tobytes() == two.cluster_centers_.tobytes()


@pytest.mark.parametrize(
    ("k", "least", "most", "cause"),
    [
        (3, 4, None, "need 12 rows"), (3, None, 3, "hold 9 rows"), (2, 5, 4, "above the maximum"),
        ("auto", 11, None, "above the 10 rows"), ("auto", 4, 4, "No number of clusters"), (2, 0.5, None, "size_min"),
    ],
)  # fmt: skip
def test_impossible_limits_are_refused_before_any_work(k, least, most, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(k, size_min=least, size_max=most).fit(np.full((10, 2), np.nan))


def test_a_chosen_k_moves_to_the_nearest_that_fits():
    X = uneven([100, 100, 100])
    assert KMeans("auto", size_min=80, random_state=0).fit(X).n_clusters_ == 3
    assert np.bincount(KMeans("auto", size_max=60, random_state=0).fit(X).labels_).tolist() == [60] * 5
    assert np.bincount(choose_k(X, size_min=150, random_state=0).model().labels_).tolist() == [150] * 2


def test_limits_hold_with_a_checkpoint_and_after_it(tmp_path):
    model = KMeans(4, size_max=100, checkpoint=tmp_path / "progress")
    first, resumed = (model.fit(uneven([280, 80, 30, 10])).labels_ for _ in range(2))
    assert (np.bincount(first).tolist(), first.tolist()) == ([100] * 4, resumed.tolist())


def test_streamed_rows_are_refused():
    with pytest.raises(ValueError, match="memory"):
        KMeans(2, size_min=2, memory_limit="16MB").fit(np.zeros((1_000_000, 8), np.uint8))
