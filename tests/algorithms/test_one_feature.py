import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid import KMeans
from kentroid.algorithms.optimal_1d import optimal_centers
from kentroid.data.opening import open_rows

VALUES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "even": lambda rng, n: rng.permutation(n) * 1.0,
    "repeats": lambda rng, n: rng.integers(0, 12, n) * 1.0,
    "far": lambda rng, n: 1.7e9 + rng.normal(size=n),
    "far apart": lambda rng, n: rng.choice([-1e10, 0, 1e10], n) + rng.normal(size=n),
    "outlier": lambda rng, n: np.r_[rng.normal(size=n - 1), -1e100],
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-100,
    "groups": lambda rng, n: rng.integers(0, 9, n) ** 2 + rng.normal(size=n) * 0.01,
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "counts": lambda rng, n: np.r_[1.0, rng.integers(0, 4, n - 1)],
    "wild": lambda rng, n: 10 ** rng.uniform(-5, 5, n),
}


def least_sse(x, k, weights=None):
    """The textbook table of the best SSE of each prefix."""
    order = np.argsort(x)
    x, w = x[order], np.ones(len(x)) if weights is None else weights[order]
    x, w = x[w > 0], w[w > 0]
    errors = np.full((len(x) + 1, len(x) + 1), np.inf)
    for start in range(len(x)):
        gaps, masses = x[start:] - x[start], np.cumsum(w[start:])
        means = np.cumsum(w[start:] * gaps) / masses
        errors[start, start] = errors[start, start + 1] = 0
        errors[start, start + 2 :] = np.cumsum((gaps[1:] - means[:-1]) ** 2 * w[start + 1 :] * masses[:-1] / masses[1:])
    best = errors[0]
    for _ in range(k - 1):
        best = np.minimum(best, (best[:, None] + errors).min(axis=0))
    return best[-1]


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("kind", VALUES)
@settings(max_examples=25)
@given(n=st.integers(1, 150), k=st.integers(1, 30), seed=st.integers(0, 2**32))
def test_centres_are_the_best(kind, weighting, n, k, seed):
    rng = np.random.default_rng(seed)
    x, weights = VALUES[kind](rng, n), WEIGHTS[weighting](rng, n)
    centers = optimal_centers(open_rows(x[:, None], weights), k)
    assert centers.shape == (k, 1)
    rounding = 1e-11 * (n if weights is None else weights.sum()) if kind.startswith("far") else 0
    assert naive.sse(x[:, None], centers, weights) <= least_sse(x, k, weights) * (1 + 1e-9) + rounding


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("k", [2, 3])
def test_default_fit_is_the_best_on_enough_rows_to_bin(kind, k):
    x = VALUES[kind](np.random.default_rng(k), 1600)
    assert KMeans(k).fit(x[:, None]).inertia_ == pytest.approx(least_sse(x, k), rel=1e-9, abs=0)


def test_weights_count_as_repeats():
    rng = np.random.default_rng(0)
    X, counts = rng.lognormal(size=(5000, 1)), rng.integers(0, 5, 5000)
    weighted, repeated = KMeans(9).fit(X, sample_weight=counts), KMeans(9, n_init=3).fit(X.repeat(counts, axis=0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, rtol=1e-12)


def test_more_clusters_than_values():
    with pytest.warns(UserWarning, match="distinct clusters"):
        model = KMeans(3).fit(naive.col(1, 5).repeat([10, 11], axis=0))
    assert model.inertia_ == 0
    assert model.labels_.tolist() == [1] * 10 + [0] * 11


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_unusable_values_are_refused(bad):
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        KMeans(2).fit(naive.col(0, 1, bad, 3))
