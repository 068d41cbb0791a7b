import os
import signal
import subprocess
import sys

import naive
import numpy as np
import pytest

import kentroid
from kentroid import KMeans
from kentroid.data.placement import PlacedAssignment
from kentroid.rows.dense import DenseAssignment

X = naive.blobs(60_000, 4, 30, spread=2)
OPTIONS = {"n_clusters": 12, "tol": 0, "max_iter": 25}
KILLED_FIT = f"""
import os, signal, sys, numpy, kentroid
def kill(iteration, centers, sse):
    if iteration == 15:
        os.kill(os.getpid(), signal.SIGKILL)
options = dict(random_state=3, memory_limit="2MB", checkpoint=sys.argv[2], callback=kill, **{OPTIONS})
kentroid.KMeans(**options).fit(numpy.load(sys.argv[1], mmap_mode="r"))
"""


def count_passes(monkeypatch, owner):
    passes, assign = [], owner.assign
    monkeypatch.setattr(owner, "assign", lambda self, centers: passes.append(self.rows.n_rows) or assign(self, centers))
    return passes


def assert_same(found, expected):
    np.testing.assert_array_equal(found.labels_, expected.labels_)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-10)
    assert (found.n_iter_, found.inertia_) == (expected.n_iter_, pytest.approx(expected.inertia_, rel=1e-12))


def test_a_killed_fit_resumes_to_the_same_result(tmp_path, monkeypatch):
    np.save(tmp_path / "X.npy", X)
    path, scratch = tmp_path / "fit.checkpoint", tmp_path / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-c", KILLED_FIT, tmp_path / "X.npy", path]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}).returncode == -signal.SIGKILL
    assert not os.listdir(scratch)
    passes = count_passes(monkeypatch, PlacedAssignment)
    expected = KMeans(random_state=3, memory_limit="2MB", **OPTIONS).fit(X)
    whole_fit = len(passes)
    assert_same(KMeans(random_state=3, memory_limit="2MB", checkpoint=path, **OPTIONS).fit(X), expected)
    assert len(passes) - whole_fit <= whole_fit - 14


@pytest.mark.parametrize(
    "options", [{}, {"init": "random", "n_init": 3}, {"metric": "cosine"}, {"n_clusters": "auto"}, {"size_max": 180}]
)
def test_a_checkpoint_cut_anywhere_resumes_to_the_same_result(options, tmp_path):
    rows, path = X[:2000], tmp_path / "c"
    options = OPTIONS | {"random_state": 0} | options
    expected = KMeans(**options).fit(rows)
    assert_same(KMeans(checkpoint=path, **options).fit(rows), expected)
    whole = path.read_bytes()
    for length in (0, whole.index(b"\n") + 9, len(whole) // 3, len(whole) * 9 // 10, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert_same(KMeans(checkpoint=path, **options).fit(rows), expected)
    path.write_bytes(whole[:900] + bytes([whole[900] ^ 1]) + whole[901:])
    assert_same(KMeans(checkpoint=path, **options).fit(rows), expected)


def test_without_a_seed_the_checkpoint_supplies_one(tmp_path, monkeypatch):
    model = KMeans(init="random", n_init=1, checkpoint=tmp_path / "c", **OPTIONS)
    labels = model.fit(X).labels_
    passes = count_passes(monkeypatch, DenseAssignment)
    np.testing.assert_array_equal(model.fit(X).labels_, labels)
    assert len(passes) <= 2


def test_other_options_get_their_own_result(tmp_path):
    KMeans(random_state=0, checkpoint=tmp_path / "c", **OPTIONS).fit(X)
    for other in ({"max_iter": 40}, {"n_clusters": 5}, {"random_state": 1}):
        options = OPTIONS | {"random_state": 0} | other
        assert_same(KMeans(checkpoint=tmp_path / "c", **options).fit(X), KMeans(**options).fit(X))


def test_a_checkpoint_from_other_data_is_refused(tmp_path):
    path = tmp_path / "c"
    KMeans(3, checkpoint=path).fit(X)
    KMeans(3, checkpoint=path, memory_limit="2MB").fit(X)  # The same rows in other blocks.
    kept, edited = path.read_bytes(), X.copy()
    edited[41_234, 2] += 1e-9
    others = [(edited, None), (X[:-1], None), (X[::-1], None), (X[:, ::-1], None), (-X, None), (X, 2)]
    for rows, weights in others:
        with pytest.raises(ValueError, match="from other data"):
            KMeans(3, checkpoint=path).fit(rows, sample_weight=weights)
    with pytest.raises(ValueError, match="from other data"):
        kentroid.choose_k(X, checkpoint=path, metric="cosine")
    assert path.read_bytes() == kept


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,2\n", "not a Kentroid checkpoint"),
        (b"\x93NUMPY\xff", "not a Kentroid checkpoint"),
        (b'{"format": "kentroid-model", "version": 1}\n', "not a Kentroid checkpoint"),
        (b'{"format": "kentroid-checkpoint", "version": 3}\n', "newer Kentroid"),
    ],
)
def test_another_file_is_never_overwritten(content, message, tmp_path):
    (tmp_path / "c").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        KMeans(3, checkpoint=tmp_path / "c").fit(X)
    assert (tmp_path / "c").read_bytes() == content
