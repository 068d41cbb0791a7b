"""What a release saved opens, whole, in this one."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from freeze import HERE, estimators, rows

import kentroid

FIRST = HERE / "0.1.0"
EXPECTED = json.loads((FIRST / "expected.json").read_text())
X = rows()


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else kentroid.load(path)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "path", sorted([*FIRST.glob("kmeans*"), *FIRST.glob("minibatch*")]), ids=lambda path: path.name
)
def test_an_estimator_has_its_parameters_and_results(path, tmp_path):
    parameters = estimators(X)[path.stem].get_params()
    kentroid.save(opened(path), tmp_path / "again")
    for model in (opened(path), kentroid.load(tmp_path / "again")):
        for name in parameters.keys() - {"random_state"}:
            np.testing.assert_equal(getattr(model, name), parameters[name])
        for name, value in EXPECTED[path.stem].items():
            assert np.asarray(getattr(model, name)).tolist() == value
        if path.stem in ("kmeans", "kmeans-frame", "kmeans-cosine", "minibatch"):
            assert model.predict(X).tolist() == EXPECTED[path.stem]["labels_"]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("suffix", ["json", "pickle"])
def test_steps_and_the_form_of_output_are_kept(suffix):
    model = opened(FIRST / f"kmeans-frame.{suffix}")
    assert model.steps_[-1].sse == pytest.approx(model.inertia_)
    assert list(model.transform(X).columns) == ["kmeans0", "kmeans1", "kmeans2"]


@pytest.mark.parametrize("suffix", ["json", "pickle"])
def test_a_partly_fitted_model_goes_on_as_it_would_have(suffix):
    model = opened(FIRST / f"minibatch-partly.{suffix}").partial_fit(X[40:])
    np.testing.assert_allclose(model.cluster_centers_, EXPECTED["minibatch-continued"], rtol=1e-13)
    assert model.n_steps_ == 3


@pytest.mark.parametrize("name", ["table", "table-categories", "table-vectors", "table-array"])
def test_a_tables_model_gives_the_same_labels(name):
    prediction = kentroid.predict_table(FIRST / f"{name}.json", X if name == "table-array" else HERE / "shops.csv")
    assert prediction.labels.tolist() == EXPECTED[name]["labels"]
    np.testing.assert_allclose(prediction.distances, EXPECTED[name]["distances"], rtol=1e-12)


def test_a_checkpoint_is_resumed_from(tmp_path):
    path = Path(shutil.copy(FIRST / "fit.checkpoint", tmp_path))
    assert kentroid.KMeans(4, init=X[:4], tol=0, checkpoint=path).fit(X).labels_.tolist() == EXPECTED["checkpoint"]
    assert path.read_bytes() == (FIRST / "fit.checkpoint").read_bytes()  # Every pass was answered from it.
    with pytest.raises(ValueError, match="from other data"):
        kentroid.KMeans(4, checkpoint=path).fit(X + 1)
