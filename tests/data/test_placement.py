import pickle
from functools import partial
from itertools import pairwise

import naive
import numpy as np
import pytest
from driving import lloyd
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid.data.block import Block, Turn
from kentroid.data.placement import Layout, Split
from kentroid.rows.dense import DenseRows
from kentroid.rows.objective import EUCLIDEAN


class Closing(Split):
    def visit(self, question):
        for block in self.blocks:
            yield question(block)
            block.close()


class Forgetful(Split):
    """Every block is copied for each pass, as when Dask moves or spills it."""

    def visit(self, question):
        return (question(pickle.loads(pickle.dumps(block))) for block in self.blocks)


class Repeating(Split):
    """Every question is put twice, as when a task is retried."""

    def visit(self, question):
        return ([question(block), question(block)][1] for block in self.blocks)


KINDS = [Split, Closing, Forgetful, Repeating]


def split(X, cuts, weights=None, kind=Split):
    blocks = [
        Block(a, b - a, partial(DenseRows, X[a:b], None if weights is None else weights[a:b], 1))
        for a, b in pairwise(sorted({0, *cuts, len(X)}))
    ]
    return kind(blocks, Layout(X.shape[1], X.dtype, 1, EUCLIDEAN, DenseRows))


@settings(max_examples=60)
@given(
    st.sampled_from(KINDS),
    st.lists(st.integers(0, 400), max_size=5),
    st.sampled_from([1, 3, 20, 130]),
    st.integers(1, 40),
    st.booleans(),
)
def test_any_split_statistics_like_the_reference(kind, cuts, d, k, weighted):
    X, rng = naive.blobs(400, d, 5), np.random.default_rng(k)
    weights = rng.integers(0, 3, 400).astype(float) if weighted else None
    data, centers, before = split(X, cuts, weights, kind).assignment(), X[:k].copy(), np.full(400, -1)
    for step in range(4):
        if step == 2:
            order = rng.permutation(k)
            data.renumber(order)
            centers, before = centers[order], np.argsort(order)[before]
        centers = centers + rng.normal(size=centers.shape) * 0.3
        stats, labels = data.assign(centers), data.labels(centers)
        naive.assert_nearest(X, centers, labels)
        for found, expected in zip(stats, naive.stats(X, centers, labels, weights), strict=False):
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-8)
        assert stats.changed == np.count_nonzero((labels != before) * (1 if weights is None else weights))
        before = labels


@pytest.mark.parametrize("kind", KINDS)
def test_a_split_answers_like_one_block(kind):
    X = naive.blobs(500, 4, 6)
    weights = np.r_[np.zeros(100), np.random.default_rng(0).random(400)]
    start = np.r_[X[100:104], np.full((2, 4), 1e3)]  # Two clusters begin empty.
    whole, data = DenseRows(X, weights, 1), split(X, [1, 100, 333], weights, kind)
    (expected, expected_labels), (found, labels) = lloyd(whole, start, 100, 0), lloyd(data, start, 100, 0)
    assert found.n_iter == expected.n_iter
    np.testing.assert_array_equal(labels, expected_labels)
    np.testing.assert_allclose(found.centers, expected.centers)
    np.testing.assert_array_equal(*(rows.assignment().farthest(found.centers, 7).rows for rows in (data, whole)))
    np.testing.assert_array_equal(data.predict(start), whole.predict(start))
    np.testing.assert_array_equal(data.nearest(start), whole.nearest(start))
    np.testing.assert_array_equal(data.transform(start), whole.transform(start))
    assert data.sse(start) == pytest.approx(naive.sse(X, start, weights))
    assert data.total_weight() == pytest.approx(weights.sum())


def test_the_order_of_the_blocks_changes_no_bit():
    X = naive.blobs(3000, 8, 5)
    forward, backward = split(X, range(0, 3000, 100)), split(X, range(0, 3000, 100))
    backward.blocks.reverse()
    np.testing.assert_equal(forward.assignment().assign(X[:5]), backward.assignment().assign(X[:5]))
    np.testing.assert_equal(forward.draw(9, 0), backward.draw(9, 0))
    np.testing.assert_equal(*(rows.assignment().sample(X[:5], 0.1, 1e-4, 0).rows.X for rows in (forward, backward)))


def test_any_blocks_sample_as_one_block():
    X = naive.blobs(150_000, 1, 3)
    found, expected = split(X, [7, 81_000]).sample(0.01, 5), DenseRows(X, None, 1).sample(0.01, 5)
    np.testing.assert_array_equal(found.X, expected.X)
    np.testing.assert_array_equal(found.weights, expected.weights)


def test_draws_favour_no_block():
    data = split(np.arange(100.0)[:, None], [10])
    drawn = np.concatenate([data.draw(5, seed * 1000).rows[:, 0] for seed in range(400)])
    assert 0.08 < np.mean(drawn < 10) < 0.12


def test_a_closed_block_gives_its_labels_without_opening():
    X = naive.col(0, 1, 10, 11)
    block, turn = Block(0, 4, partial(DenseRows, X, None, 1)), Turn(1, naive.col(0, 10))
    block.assign(turn)
    block.close()
    assert block.labels(turn).tolist() == [0, 0, 1, 1]
    assert not block.is_open


@pytest.mark.parametrize("cuts", [None, [], [100, 333]])
def test_labels_are_never_stale(cuts):
    X = naive.blobs(500, 4, 6)
    rows = DenseRows(X, None, 1) if cuts is None else split(X, cuts)
    one, other = rows.assignment(), rows.assignment()
    one.assign(X[:5])
    other.assign(X[5:10])
    for data, centers in [(one, X[:5]), (other, X[5:10]), (one, X[10:13]), (one, X[:5])]:
        naive.assert_nearest(X, centers, data.labels(centers))
        assert data.assign(centers).changed == 0
