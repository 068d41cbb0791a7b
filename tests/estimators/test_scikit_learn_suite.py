"""scikit-learn's own installed k-means tests, run on Kentroid's classes and functions."""

import importlib
from unittest import mock

import numpy as np
import pytest
import sklearn.cluster

import kentroid

NAMES = ["KMeans", "MiniBatchKMeans", "k_means", "kmeans_plusplus"]
PRIVATE = {  # These call scikit-learn's private helpers, so they say nothing about a replacement.
    "test_euclidean_distance": "_euclidean_dense_dense_wrapper",
    "test_inertia": "_inertia_dense",
    "test_is_same_clustering": "_is_same_clustering",
    "test_minibatch_reassign": "_mini_batch_step",
    "test_minibatch_update_consistency": "_mini_batch_step",
    "test_relocate_empty_clusters": "_relocate_empty_clusters_dense",
    "test_sample_weight_init": "_init_centroids",
    "test_sample_weight_zero": "_init_centroids",
}
SINCE_1_10 = {
    "test_kmeans_blas_limited_in_openmp_loop",  # Spies on scikit-learn's own loop.
    "test_kmeans_plusplus_sparse_int64_indices",  # Expects a refusal of input that Kentroid accepts.
    "test_kmeans_tol_scaled_by_mean_feature_variance",  # Reads the private `_tol`.
}
LEFT_OUT = PRIVATE.keys() | SINCE_1_10

with mock.patch.multiple(sklearn.cluster, **{name: getattr(kentroid, name) for name in NAMES}):
    suite = importlib.import_module("sklearn.cluster.tests.test_k_means")
globals().update({name: vars(suite)[name] for name in dir(suite) if name.startswith("test_") and name not in LEFT_OUT})


@pytest.fixture
def global_random_seed():
    return 42  # scikit-learn's default.


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


@pytest.fixture(autouse=True)
def seeded_global_stream():
    np.random.seed(0)  # noqa: NPY002


def test_the_suite_runs_on_kentroid_and_skips_only_private_helpers():
    assert all(getattr(suite, name) is getattr(kentroid, name) for name in NAMES)
    assert all(helper in getattr(suite, name).__code__.co_names for name, helper in PRIVATE.items())
