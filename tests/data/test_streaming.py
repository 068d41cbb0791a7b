import errno
import os
import resource
import tracemalloc

import naive
import numpy as np
import pandas as pd
import pytest

import kentroid
from kentroid import KMeans
from kentroid.containers import container_headroom
from kentroid.data import streamed
from kentroid.data.memory import parse_size
from kentroid.data.opening import open_rows
from kentroid.data.store import Store
from kentroid.data.streamed import Streamed, is_mapped

LIMIT = 1 << 20


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    return folder


@pytest.fixture(params=["blocks stay open", "blocks are reopened"])
def _either_way(request, monkeypatch):
    if request.param == "blocks are reopened":
        monkeypatch.setattr(streamed, "available_memory", lambda: LIMIT)


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "float64": lambda X: X,
    "bytes": lambda X: (X * 2 + 128).astype(np.uint8),
    "Fortran": np.asfortranarray,
    "big-endian": lambda X: X.astype(">f4"),
}


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("form", "d", "k"), list(zip(FORMS, [40, 2, 130, 8, 3], [70, 20, 9, 5, 40], strict=True)))
def test_a_streamed_fit_gives_the_in_memory_result(form, d, k, metric, tmp_path):
    X = FORMS[form](naive.blobs(400_000 // (d + 16), d, 12))
    weights = np.r_[np.zeros(len(X) // 2), np.random.default_rng(0).random(len(X) - len(X) // 2)]
    options = {"init": X[-k:] + np.random.default_rng(1).random((k, d)), "max_iter": 12, "metric": metric}
    expected = KMeans(k, **options).fit(X, sample_weight=weights)
    file = mapped(X, tmp_path)
    assert len(open_rows(file, memory_limit=LIMIT).blocks) > 3
    found = KMeans(k, memory_limit=LIMIT, **options).fit(file, sample_weight=weights)
    np.testing.assert_array_equal(found.labels_, expected.labels_)
    np.testing.assert_array_equal(found.predict(file), expected.labels_)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(found.transform(file), expected.transform(X), rtol=1e-4, atol=1e-4)
    assert (found.n_iter_, found.inertia_) == (expected.n_iter_, pytest.approx(expected.inertia_))
    assert found.score(file) == pytest.approx(expected.score(X))


@pytest.mark.usefixtures("_either_way")
def test_the_default_fit_finds_every_cluster_and_a_rare_group(tmp_path):
    means = 20.0 * np.indices((7, 7)).reshape(2, -1).T
    X = np.r_[np.repeat(means, 1500, 0), np.full((3, 2), 2000)] + np.random.default_rng(0).normal(size=(73_503, 2))
    model = KMeans(50, random_state=0, memory_limit=LIMIT).fit(mapped(X, tmp_path))
    assert sorted(np.bincount(model.labels_)) == [3] + [1500] * 49


def test_choose_k_streams(tmp_path):
    X = naive.blobs(40_000, 8, 4)
    choice = kentroid.choose_k(mapped(X, tmp_path), random_state=0, memory_limit=LIMIT)
    assert choice.k == 4
    model = choice.model()
    naive.assert_nearest(X, model.cluster_centers_, model.labels_)


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize(("d", "k", "metric"), [(2, 50, "euclidean"), (8, 4, "cosine"), (32, 64, "euclidean")])
def test_private_memory_stays_under_the_limit(d, k, metric, tmp_path, scratch):
    X, limit = mapped(naive.blobs(12_000_000 // (d + 8), d, 20, dtype=np.float32), tmp_path), 8_000_000
    model = KMeans(k, init=X[:k], max_iter=3, metric=metric, memory_limit=limit)
    model.fit(X[:30_000])  # Loads the kernels.
    tracemalloc.start()
    try:
        model.fit(X, sample_weight=2).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < limit * 0.75
    assert not os.listdir(scratch)


def test_streaming_starts_by_itself(monkeypatch):
    X = np.zeros((3_000_000, 2))
    assert open_rows(X, memory_limit=None).in_memory() is not None
    monkeypatch.setattr(streamed, "available_memory", lambda: 30_000_000)
    assert isinstance(open_rows(X, memory_limit=None), Streamed)


def test_more_rows_than_a_kernel_can_number_are_split():
    data = open_rows(np.broadcast_to(np.float32(1), (2**31 + 5, 1)), memory_limit="1000TB")
    assert data.n_rows == 2**31 + 5
    assert max(block.n_rows for block in data.blocks) < 2**30


def test_a_bad_value_in_a_late_block_is_refused():
    X = naive.blobs(50_000, 3, 4)
    X[-7, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        KMeans(4, memory_limit=LIMIT).fit(X)


def test_a_full_disk_gets_a_clear_error(scratch):
    X, before = naive.blobs(50_000, 3, 4), resource.getrlimit(resource.RLIMIT_FSIZE)
    KMeans(4).fit(X)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        for source in (X, iter([X])):
            with pytest.raises(OSError, match=r"No room for scratch files in .*set TMPDIR") as caught:
                KMeans(4, memory_limit=LIMIT).fit(source)
            assert caught.value.errno == errno.ENOSPC
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not os.listdir(scratch)


def test_stored_arrays_are_separate_zeros_that_outlive_their_store():
    store = Store(10_000)
    arrays = [store.zeros((size,), np.int32) for size in (0, 5, 2000, 3001, 700_000, 3001, 900_000)]
    del store
    for number, array in enumerate(arrays):
        assert not array.any()
        array[:] = number
    assert all((array == number).all() for number, array in enumerate(arrays))
    assert [is_mapped(array) for array in arrays] == [False] * 3 + [True] * 4


def test_chunks_fit_like_their_concatenation():
    X = naive.blobs(900, 3, 4)
    chunks = [X[:5].astype(np.int8), X[:0], X[5:300].astype(np.float32), np.asfortranarray(X[300:])]
    whole = np.concatenate(chunks)
    found, expected = KMeans(4, random_state=0).fit(iter(chunks)), KMeans(4, random_state=0).fit(whole)
    np.testing.assert_array_equal(found.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(found.predict(iter(chunks)), expected.labels_)
    np.testing.assert_array_equal(found.fit_transform(iter(chunks)), expected.transform(whole))
    assert kentroid.choose_k(iter(chunks), random_state=0).k == kentroid.choose_k(whole, random_state=0).k


def test_chunks_of_a_data_frame_keep_their_names(tmp_path):
    frame = pd.DataFrame({"a": [0, 1, 10, 11.5], "b": [True, True, False, False]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    with pd.read_csv(tmp_path / "t.csv", chunksize=3) as chunks:
        model = KMeans(2, init=[[0, 1], [10, 0]]).fit(chunks)
    assert (model.feature_names_in_.tolist(), model.labels_.tolist()) == (["a", "b"], [0, 0, 1, 1])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(iter([frame[["b", "a"]]]))


@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        ([], "no rows"),
        ([np.ones(3)], "Chunk 1 has shape"),
        ([np.ones((2, 2)), np.ones((2, 3))], "Chunk 2 has 3 columns"),
        ([pd.DataFrame({"a": [1], "b": [2]}), pd.DataFrame({"b": [1], "a": [2]})], "other columns"),
        ([pd.DataFrame({"a": [1], "b": ["x"]})], "other than numbers"),
    ],
)
def test_bad_chunks_are_refused(chunks, message):
    with pytest.raises(ValueError, match=message):
        KMeans(1).fit(iter(chunks))


def test_sizes():
    assert [parse_size(size) for size in ("1GB", " 1.5 gib ", "500M", 2e9)] == [10**9, 3 << 29, 5 * 10**8, 2 * 10**9]
    for size in ("4", 4, "lots", "-1GB", "1GB2", float("nan")):
        with pytest.raises(ValueError, match="such as 500MB"):
            parse_size(size)


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/", "memory.max": "900", "memory.stat": "anon 100\nfile 700"},
        {
            "proc/self/cgroup": "0::/job/step",
            "job/step/memory.max": "max",
            "job/memory.max": "900",
            "job/memory.stat": "anon 60\nshmem 40",
        },
        {
            "proc/self/cgroup": "5:cpu:/a\n4:memory:/docker/unseen",
            "memory/memory.limit_in_bytes": "900",
            "memory/memory.stat": "total_rss 100\ntotal_cache 700",
        },
    ],
)
def test_container_limits_are_found(files, tmp_path):
    for name, text in files.items():
        path = tmp_path / ("" if name.startswith("proc") else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert list(container_headroom(tmp_path)) == [800]


def test_the_thread_count_changes_no_bit_and_the_limit_no_label():
    X = naive.blobs(80_000, 6, 30, spread=2)
    one, four = (KMeans(9, random_state=0, n_threads=n, memory_limit="8MB").fit(X) for n in (1, 4))
    np.testing.assert_array_equal(one.cluster_centers_, four.cluster_centers_)
    np.testing.assert_array_equal(one.labels_, KMeans(9, random_state=0).fit(X).labels_)
