"""The compiled fit, against the same source run by Python."""

from unittest import mock

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid import KMeans
from kentroid.algorithms import solver
from kentroid.kernels import arena

KINDS = [
    lambda rng, n, d: naive.blobs(n, d, 6, rng.integers(1000), 3.0),
    lambda rng, n, d: rng.normal(size=(n, d)),
    lambda rng, n, d: rng.integers(0, 3, (n, d)) * 1.0,
    lambda rng, n, d: rng.normal(size=(n, d)) + 1e6 * rng.choice([-1, 1], (n, 1)),
    lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    lambda rng, n, d: np.where(rng.random((n, 1)) < 0.02, 1e36, rng.normal(size=(n, d))),
    lambda rng, n, d: rng.normal(size=(n, d)) * 1e-30,
]


def results(model):
    return model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_, model.n_iter_


@pytest.mark.filterwarnings("error", "ignore:Number of distinct")
@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_watching_changes_no_bit_and_labels_are_exact(seed):
    rng = np.random.default_rng(seed)
    n, d = int(rng.choice([1, 3, 17, 64, 65, 300])), int(rng.choice([1, 2, 3, 4, 7, 16, 33, 70]))
    k = int(rng.integers(1, min(n, 20) + 1))
    X = KINDS[rng.integers(len(KINDS))](rng, n, d).astype(rng.choice([np.float32, np.float64]))
    weights = np.r_[1, rng.integers(0, 4, n - 1)] * 10.0 ** rng.integers(-2, 2, n) if rng.random() < 0.4 else None
    starts = [{}, {}, {"refine": False}, {"init": "random", "n_init": 2}, {"init": X[rng.integers(0, n, k)] * 2}]
    options = starts[rng.integers(len(starts))] | {"max_iter": rng.choice([2, 300]), "tol": rng.choice([0, 1e-4])}
    cosine = rng.random() < 0.2 and X[0].any()
    options |= {"metric": "cosine" if cosine else "euclidean", "random_state": seed}

    with mock.patch.object(solver, "follow_plan", side_effect=AssertionError("Python ran the fit")):
        compiled = KMeans(k, **options).fit(X, sample_weight=weights)
    assert results(compiled) == results(KMeans(k, record=True, **options).fit(X, sample_weight=weights))
    np.testing.assert_array_equal(compiled.predict(X), compiled.labels_)
    if not cosine:
        naive.assert_nearest(X, compiled.cluster_centers_, compiled.labels_)
        assert compiled.inertia_ == pytest.approx(naive.sse(X, compiled.cluster_centers_, weights), rel=1e-12, abs=0)


@pytest.mark.parametrize("d", [1, 5])
def test_python_takes_over_when_the_arena_is_full(d, monkeypatch):
    X = naive.blobs(500, d, 1)
    expected = results(KMeans(9, random_state=0, n_init=2).fit(X))
    for size in (16, 3000, 20_000):
        monkeypatch.setattr(arena._arenas, "words", np.empty(size, np.int64))
        assert results(KMeans(9, random_state=0, n_init=2).fit(X)) == expected
