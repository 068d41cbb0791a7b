"""Every interface describes a fit, and runs it, in the same way."""

import naive
import numpy as np
import pytest

from kentroid import KMeans, choose_k, cluster_table, k_means
from kentroid.algorithms.spec import FitSpec
from kentroid.fitting import fit
from kentroid.report.stability import stability

X = naive.blobs(300, 3, 4)
INTERFACES = {
    "KMeans": lambda **options: KMeans(4, **options).fit(X),
    "k_means": lambda **options: k_means(X, 4, **options),
    "choose_k": lambda **options: choose_k(X, **options),
    "cluster_table": lambda **options: cluster_table(X, 4, **options),
}


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize(
    ("name", "value"),
    [("refine", "banana"), ("tol", -1), ("max_iter", 2.5), ("n_init", 0), ("metric", "l1"), ("effort", "some")],
)
def test_a_wrong_option_is_refused_by_its_keyword(interface, name, value):
    with pytest.raises(ValueError, match=f"^{name}= must be"):
        INTERFACES[interface](**{name: value})


@pytest.mark.parametrize("options", [{}, {"tol": 0.5, "init": "random", "n_init": 1}, {"size_max": 80}])
def test_a_table_and_an_estimator_get_the_same_fit(options):
    table = cluster_table(X, 6, scale="none", seed=3, **options)
    np.testing.assert_array_equal(table.labels, KMeans(6, random_state=3, **options).fit(X).labels_)


def test_stability_refits_within_the_size_limits():
    rows = np.r_[np.linspace(0, 10, 360), np.linspace(40, 41, 40)][:, None] * [1, 1]
    found = fit(rows, FitSpec(2, size_max=200, random_state=0))
    assert stability(rows, found.labels(), 2, found.spec).scores.min() > 0.85
    assert stability(rows, found.labels(), 2).scores.min() < 0.6
