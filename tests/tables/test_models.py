"""Saved models: of tables and of estimators."""

import json

import numpy as np
import pandas as pd
import pytest

import kentroid
from kentroid import cluster_table, predict_table

# Written by version 0.1.0. Every later version must read it.
FIRST_VERSION = """
{"format": "kentroid-model", "version": 1, "written_by": "0.1.0", "sha256":
"dbc5432ac278b55701011bc9d8d5eb75a2425d07c5c59ac5171aca3d1c624e06", "model": {"kind": "table", "steps": [{"name":
"x", "kind": "number", "fill": [6.0], "offset": [6.0], "scale": [5.0990195135927845], "decimal": ".", "missing": [],
"log_shift": null, "log_floor": 0.0, "levels": [], "middle": 6.0, "deviation": 5.0}], "gaps": [], "single": false,
"centers": [[-0.9805806756909202], [0.9805806756909202]], "engine": {}}}
"""


@pytest.fixture
def frame(penguins):
    return pd.read_csv(penguins)


@pytest.fixture
def model(frame, tmp_path):
    cluster_table(frame, 3).save_model(tmp_path / "model.json")
    return tmp_path / "model.json"


def warnings_of(prediction):
    return [decision.text for decision in prediction.decisions if decision.warning]


def test_all_preprocessing_is_saved(frame, tmp_path):
    frame.loc[::9, "Flipper Length (mm)"] = -999
    frame.loc[5, "Culmen Depth (mm)"] = 5000
    frame.loc[6, "Culmen Length (mm)"] = -np.inf
    result = cluster_table(frame, 4, columns="10,11,12,13,Sex", log="13", missing="inf")
    kentroid.save(result, tmp_path / "model")
    prediction = predict_table(kentroid.load(tmp_path / "model"), frame[::-1].iloc[:, ::-1])
    np.testing.assert_array_equal(prediction.labels[::-1], result.labels)
    np.testing.assert_array_equal(prediction.distances[::-1], result.distances)


def test_one_row_or_one_species_is_a_fair_input(frame, model):
    labels = predict_table(model, frame).labels
    for part in [frame[1:2], frame[200:203], *(rows for _, rows in frame.groupby("Species"))]:
        prediction = predict_table(model, part)
        assert prediction.labels.tolist() == labels[part.index].tolist()
        assert not warnings_of(prediction)


@pytest.mark.parametrize("factor", [1e-3, 1 / 2.2, 2.2, 1e3])
def test_a_change_of_units_is_noticed(frame, model, factor):
    frame["Body Mass (g)"] *= factor
    (warning,) = warnings_of(predict_table(model, frame))
    assert "Body Mass (g) has shifted" in warning


def test_a_missing_or_wordy_column_is_refused(frame, model):
    with pytest.raises(ValueError, match=r"lacks .* Body Mass \(g\)"):
        predict_table(model, frame.drop(columns="Body Mass (g)"))
    with pytest.raises(ValueError, match=r"needs numbers under Body Mass"):
        predict_table(model, frame.assign(**{"Body Mass (g)": "heavy"}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace("4050", "4051"), "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: '{"format": "kentroid-model"}', "damaged"),
        (lambda text: "a,b\n1,2\n", "not a Kentroid model"),
        (lambda text: json.dumps(json.loads(text) | {"version": 3}), "newer"),
    ],
)
def test_a_bad_model_is_refused(command, penguins, model, change, message):
    model.write_text(change(model.read_text()))
    status, _, error = command("predict", model, penguins)
    assert (status, error.count("\n")) == (1, 1)
    assert message in error


def test_a_model_of_the_first_version_opens(save):
    prediction = predict_table(save(FIRST_VERSION, "model.json"), save("x\n0\n12\n"))
    assert prediction.labels.tolist() == [0, 1]
    np.testing.assert_allclose(prediction.distances, np.array([1, 1]) / np.sqrt(26))


@pytest.mark.parametrize("random_state", [0, np.random.RandomState(0), np.random.default_rng(0)])
def test_an_estimator_comes_back_whole(frame, tmp_path, random_state):
    X = frame.iloc[:, 9:13].dropna().astype("f4")
    fitted = kentroid.KMeans(3, random_state=random_state, record=True).set_output(transform="pandas").fit(X)
    kentroid.save(fitted, tmp_path / "model")
    loaded = kentroid.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.transform(X), fitted.transform(X))
    np.testing.assert_array_equal(loaded.labels_, fitted.labels_)
    assert (loaded.inertia_, loaded.steps_[-1].sse) == (fitted.inertia_, fitted.steps_[-1].sse)
    assert loaded.fit(X).inertia_ == fitted.fit(X).inertia_


def test_a_function_is_not_saved(tmp_path):
    with pytest.warns(UserWarning, match="callback"):
        kentroid.save(kentroid.KMeans(2, callback=print), tmp_path / "model")
    assert kentroid.load(tmp_path / "model").get_params() == kentroid.KMeans(2).get_params()


def test_the_nearest_centres_are_ranked_by_the_measured_cells(command, frame, penguins, model, tmp_path):
    assert command("predict", model, penguins, "--nearest", 3, "--out", tmp_path / "out.csv")[0] == 0
    saved, written = kentroid.load(model), pd.read_csv(tmp_path / "out.csv").dropna(subset="cluster")
    scaled = [(written[step.name] - step.offset[0]) / step.scale[0] for step in saved.recipe.steps]
    distances = np.sqrt(np.nansum((np.transpose(scaled)[:, None] - saved.centers) ** 2, axis=2))
    np.testing.assert_array_equal(written[["cluster", "nearest_2", "nearest_3"]], distances.argsort(axis=1))
    np.testing.assert_allclose(written[["distance", "nearest_2_distance", "nearest_3_distance"]], np.sort(distances))
    assert "from 1 to the model's 3" in command("predict", model, penguins, "--nearest", 4)[2]
