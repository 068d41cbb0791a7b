import naive
import numpy as np
import pytest

import kentroid
from kentroid.selection.elbow import elbow


def test_the_classroom_curve_bends_at_four():
    assert elbow(range(1, 10), [171203, 107785, 69427, 39536, 30706, 26203, 19238, 19305, 14450]) == 4


def test_models_agree_with_the_curve():
    X = naive.blobs(300, 3, 4)
    choice = kentroid.choose_k(X, range(1, 9), random_state=0)
    for k, sse in zip(choice.ks, choice.sse, strict=True):
        model = choice.model(k)
        assert model.n_clusters == len(model.cluster_centers_) == k
        assert model.inertia_ == pytest.approx(sse) == naive.sse(X, model.cluster_centers_)
        np.testing.assert_array_equal(model.labels_, model.predict(X))
    assert choice.model().n_clusters == choice.k
    assert choice.plot().has_data()
