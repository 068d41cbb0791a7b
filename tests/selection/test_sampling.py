import numpy as np
import pytest

from kentroid.selection import sampling


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_keeps_small_clusters_however_the_labels_are_split(seed, monkeypatch):
    labels = np.random.default_rng(seed).permutation(np.repeat([0, 1, 3], [9000, 995, 5]))
    whole = sampling.sample_by_cluster(labels, 200, np.random.default_rng(seed))
    assert np.bincount(labels[whole]).tolist() == [180, 19, 0, 5]
    assert (np.diff(whole) > 0).all()
    monkeypatch.setattr(sampling, "_BLOCK", 777)
    np.testing.assert_array_equal(sampling.sample_by_cluster(labels, 200, np.random.default_rng(seed)), whole)
