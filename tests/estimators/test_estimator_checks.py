from sklearn.utils.estimator_checks import parametrize_with_checks

from kentroid import KMeans, MiniBatchKMeans

# scikit-learn expects the same two of its own classes.
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Random starts differ between weighted and repeated rows."
    for kind in ("dense", "sparse")
}


@parametrize_with_checks([KMeans(), MiniBatchKMeans()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_checks(estimator, check):
    check(estimator)
