import json

import naive
import numpy as np
import pandas as pd
import pytest

from kentroid.cli.main import main


@pytest.fixture
def run(capsys):
    """The command's JSON, or its complaint."""

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        return printed.err if end.value.code else json.loads(printed.out)

    return run


def saved(X, path):
    pd.DataFrame(X).add_prefix("feature_").to_csv(path, index=False)
    return path


def test_a_cosine_model_remembers_its_metric(run, tmp_path):
    X = naive.blobs(300, 6, 3) * np.random.default_rng(0).lognormal(0, 2, (300, 1))
    model, first, second = tmp_path / "model.json", tmp_path / "first.csv", tmp_path / "second.csv"
    coreset = run("fit", saved(X, tmp_path / "rays.csv"), "--metric", "cosine", "--model", model, "-o", first)
    assert coreset["k"] == 3
    np.testing.assert_allclose(np.linalg.norm(coreset["centers"], axis=1), 1)
    run("predict", model, saved(X * 50, tmp_path / "longer.csv"), "-o", second)
    first, second = pd.read_csv(first), pd.read_csv(second)
    np.testing.assert_array_equal(first.cluster, (X @ np.transpose(coreset["centers"])).argmax(axis=1))
    np.testing.assert_allclose(second[["cluster", "distance"]], first[["cluster", "distance"]], rtol=1e-4)


def test_size_limits_hold_in_the_output_with_an_outlier_too(run, tmp_path):
    X = naive.blobs(120, 2, 2)
    X[5] = 1e4
    table, out = saved(X, tmp_path / "rows.csv"), tmp_path / "out.csv"
    coreset = run("fit", table, "-k", 3, "--min-size", 40, "--max-size", 40, "-o", out)
    assert coreset["sizes"] == np.bincount(pd.read_csv(out).cluster).tolist() == [40] * 3
    assert np.square(pd.read_csv(out).distance).sum() == pytest.approx(coreset["sse"], rel=1e-4)
    assert max(run("fit", table, "--max-size", 20)["sizes"]) <= 20
    assert "need 150 rows" in run("fit", table, "-k", 3, "--min-size", 50)
