"""Every dense method against the naive reference. test_targets.py runs this file again for other CPUs."""

from unittest import mock

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid.rows import dense
from kentroid.rows.dense import DenseRows
from kentroid.rows.objective import means
from kentroid.rows.small import SmallRows

KINDS = {
    "blobs": lambda rng, n, d: naive.blobs(n, d, 12, rng.integers(1000), 3.0),
    "noise": lambda rng, n, d: rng.normal(size=(n, d)),
    "ties": lambda rng, n, d: rng.integers(0, 3, (n, d)) * 1.0,
    "far": lambda rng, n, d: rng.normal(size=(n, d)) + 1e5 * rng.choice([-1, 1], (n, 1)),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    "uneven columns": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-6, 6, d),
    "sentinels": lambda rng, n, d: np.where(rng.random((n, 1)) < 0.004, 1e36, rng.normal(size=(n, d))),
    "huge": lambda rng, n, d: rng.normal(size=(n, d)) * 1e30,
    "tiny": lambda rng, n, d: rng.normal(size=(n, d)) * 1e-30,
}


@st.composite
def problems(draw, features):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, d = int(rng.choice([1, 7, 64, 65, 300, 1100, 2500])), int(rng.choice(features))
    k = int(rng.choice([1, 2, 5, 16, 17, 32, 33, 49, 70, 200]))
    X = KINDS[rng.choice(list(KINDS))](rng, n, d).astype(rng.choice([np.float32, np.float64]))
    weights = rng.integers(0, 4, n) * 10.0 ** rng.integers(-2, 2, n) if rng.random() < 0.4 else None
    return X, weights, X[rng.integers(0, n, k)].astype(np.float64), rng


def assert_stats(stats, X, centers, labels, weights):
    offsets, sizes, errors = naive.stats(X, centers, labels, weights)
    np.testing.assert_allclose(stats.weights, sizes, rtol=1e-9)
    np.testing.assert_allclose(stats.errors, errors, rtol=1e-8)
    assert (np.abs(stats.offsets - offsets) <= 1e-9 * np.sqrt(errors * sizes)[:, None]).all()


@pytest.mark.parametrize(
    ("method", "features"),
    [
        ("direct", [1, 9, 40]),
        ("narrow", [1, 2, 3, 9, 40]),
        ("small", [1, 2, 5, 8, 40]),
        ("sorted", [1, 2, 3, 4, 5]),
        ("wide", [1, 3, 8, 17, 33]),
        ("wide", [96, 99, 130]),
    ],
)
@given(st.data())
@settings(max_examples=40)
def test_each_assignment_matches_the_reference(method, features, data):
    X, weights, centers, rng = data.draw(problems(features))
    rows, last = (SmallRows if method == "small" else DenseRows)(X, weights, 2), np.full(len(X), -1)
    assignment = rows.assignment()
    with mock.patch.object(dense, "choose_method", return_value=method.replace("small", "narrow")):
        for step in range(6):
            stats, labels = assignment.assign(centers), assignment.labels(centers)
            naive.assert_nearest(X, centers, labels)
            assert_stats(stats, X, centers, labels, weights)
            assert stats.changed == np.count_nonzero((labels != last) & (True if weights is None else weights > 0))
            last, used, (centers, _) = labels, centers, means(rows, centers, stats.offsets, stats.weights)
            if step == 2:  # A jump, as after a repair.
                centers[rng.integers(len(centers))] = X[rng.integers(len(X))]
            if step == 3:
                order = rng.permutation(len(centers))
                assignment.renumber(order)
                centers, last = centers[order], np.argsort(order)[last]
        np.testing.assert_array_equal(rows.predict(used), labels)


@given(problems([1, 2, 7, 16, 70]))
@settings(max_examples=40)
def test_distances_match_the_reference(problem):
    X, weights, centers, _ = problem
    rows, expected = DenseRows(X, weights, 2), naive.squared_distances(X, centers)
    np.testing.assert_allclose(rows.transform(centers), np.sqrt(expected), rtol=20 * np.finfo(X.dtype).eps)
    np.testing.assert_allclose(rows.nearest(centers)[1], expected.min(axis=1), rtol=1e-13)
    assert rows.sse(centers) == pytest.approx(naive.sse(X, centers, weights), rel=1e-12)


@pytest.mark.parametrize("kind", [DenseRows, SmallRows])
@given(problems([1, 2, 7, 16, 70, 130]))
@settings(max_examples=40)
def test_seeding_keeps_exact_distances(kind, problem):
    X, weights, _, rng = problem
    state, seeds = kind(X, weights, 2).seeding(), []
    for size in (1, state.pool_size, 7):
        pool = rng.integers(0, len(X), size)
        state.offer(pool)
        for slot in range(0, size, 4):
            state.accept(slot)
            seeds.append(pool[slot])
            expected = naive.squared_distances(X, X[seeds]).min(axis=1)
            np.testing.assert_allclose(state.distances(np.arange(len(X))), expected, rtol=1e-13)


@pytest.mark.parametrize("d", [2, 20, 200])
def test_seeding_gains_and_draws_follow_the_distances(d):
    X, rng = naive.blobs(3000, d, 12, spread=2.0), np.random.default_rng(0)
    weights, pool = rng.integers(0, 3, len(X)) * 1.0, np.arange(1, 33)
    state = DenseRows(X, weights, 2).seeding()
    state.offer(np.array([0]))
    state.accept(0)
    state.offer(pool)
    state.accept(5)
    closest = naive.squared_distances(X, X[[0, 6]]).min(axis=1)
    gains = weights @ np.maximum(closest[:, None] - naive.squared_distances(X, X[pool]), 0)
    found = np.array([state.gain(slot) for slot in range(len(pool))])
    np.testing.assert_allclose(found / found.max(), gains / gains.max(), atol=0.02)
    uniforms, cumulative = rng.random(200), np.cumsum(weights * closest)
    np.testing.assert_array_equal(state.draw(uniforms), np.searchsorted(cumulative, uniforms * cumulative[-1], "right"))
