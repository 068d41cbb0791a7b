"""Names, outcomes, unusual rows, profiles and refits."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from kentroid import cluster_table, predict_table

RELEASED = Path(__file__).parents[1] / "released"


def customers(sizes, seed=0):
    rng, groups = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    income, age = np.array([[3e4, 25], [9e4, 40], [4e4, 65], [15e4, 70]])[groups].T
    return pd.DataFrame({"income": rng.normal(income, 4000).round(), "age": rng.normal(age, 3).round(1)}), groups


def test_each_cluster_is_named_by_what_sets_it_apart():
    frame, _ = customers([300, 200, 100])
    result = cluster_table(frame, 3)
    assert result.names == ["Low age, low income", "High income", "Very high age, low income"]
    assert "High income" in repr(result)


def test_the_users_names_are_saved_and_written(command, save, tmp_path):
    source, model = save(customers([300, 200, 100])[0].to_csv(index=False)), tmp_path / "model.json"
    assert command("fit", source, "--names", "Young,=Rich,Old", "--model", model, "--out", tmp_path / "a.csv")[0] == 0
    assert "Cluster 1: =Rich" in command("predict", model, source, "--out", tmp_path / "b.csv")[1]
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert pd.read_csv(tmp_path / "a.csv")["name"][[0, 300, 599]].tolist() == ["Young", "'=Rich", "Old"]
    assert "--names has 2 names for 3" in command("fit", source, "-k", 3, "--names", "A,B")[2]


def test_outcomes_are_shown_and_are_no_features(command, save, tmp_path):
    frame, groups = customers([300, 200, 100])
    frame = frame.assign(left=np.where(np.arange(600) % (2 + groups) == 0, "Yes", "No"), sales=groups * 10.0 + 0.5)
    frame.loc[groups == 2, "sales"] = np.nan
    arguments = "fit", save(frame.to_csv(index=False)), "-k", 3, "--describe", "left,sales"
    summary = json.loads(command(*arguments, "--json", "--profile", tmp_path / "p.xlsx")[1], parse_constant=pytest.fail)
    assert summary["columns"] == ["income", "age"]
    assert summary["outcomes"]["sales"] == {"clusters": [0.5, 10.5, None], "overall": 4.5}
    assert summary["outcomes"]["left=Yes"]["clusters"] == pytest.approx([1 / 2, 1 / 3, 1 / 4], abs=0.01)
    assert (summary["shares"], summary["stability"]) == (pytest.approx([3 / 6, 2 / 6, 1 / 6]), [1, 1, 1])
    assert summary["variance_explained"] == pytest.approx(1 - summary["sse"] / (2 * 600))
    assert "left=Yes (outcome)" in command(*arguments)[1]
    sheet = CalamineWorkbook.from_path(tmp_path / "p.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    rows = {row[0]: row[1:] for row in sheet.to_python()}
    assert (rows["Rows"], rows["sales"]) == ([300, 200, 100, 600], [0.5, 10.5, "", 4.5])
    assert rows["income"][:3] == pytest.approx([center[0] for center in summary["centers"]])


@pytest.mark.parametrize("options", [{}, {"keep_outliers": True}, {"log": "income"}])
def test_an_absurd_income_is_flagged_and_blamed(tmp_path, options):
    frame, _ = customers([300, 200, 100])
    model = cluster_table(frame, 3).model
    frame.loc[7, "income"] = 9e7
    for result in (cluster_table(frame, 3, unusual=True, **options), predict_table(model, frame, unusual=True)):
        assert result.unusual.get(7) in ("income", *["age"] * ("keep_outliers" in options))
        assert len(result.unusual) < 6
        result.write(tmp_path / "out.csv")
        written = pd.read_csv(tmp_path / "out.csv")
        assert written["unusual_feature"].dropna().to_dict() == result.unusual
        assert np.flatnonzero(written["unusual"]).tolist() == list(result.unusual)


@pytest.mark.parametrize("seed", range(8))
def test_a_refit_keeps_numbers_and_names_though_the_sizes_turn_round(seed):
    old = cluster_table(customers([400, 300, 200, 100])[0], names="A,B,C,D")
    frame, groups = customers([60, 150, 300, 500], seed + 1)
    new = cluster_table(frame.assign(income=frame["income"] * 1.04), from_model=old.model)
    assert (new.labels.tolist(), new.names) == (groups.tolist(), list("ABCD"))
    assert new.model.recipe == old.model.recipe
    assert np.diagonal(new.changes.pairs).tolist() == [60, 150, 300, 500]
    np.testing.assert_allclose(new.changes.old_shares, [0.4, 0.3, 0.2, 0.1])


def test_a_refit_says_when_a_cluster_is_gone(command, save, tmp_path):
    cluster_table(customers([400, 300, 200, 100])[0], names="A,B,C,D").save_model(tmp_path / "old.json")
    source = save(customers([300, 300, 0, 300], 1)[0].to_csv(index=False))
    status, printed, _ = command("fit", source, "--from", tmp_path / "old.json")
    assert status == 0
    assert "! Cluster 2 (C) has lost its identity" in printed
    assert all(line in printed for line in ("Cluster 0: A\n", "Cluster 1: B\n", "Cluster 3: D\n", "Old 3", "10.0% to"))
    assert "Cluster 2: C\n" not in printed
    assert "leave out --log" in command("fit", source, "--from", tmp_path / "old.json", "--log", "age")[2]
    assert (
        "never overwritten"
        in command("fit", source, "--from", tmp_path / "old.json", "--model", tmp_path / "old.json")[2]
    )


def test_a_model_of_the_first_format_is_refitted():
    model, source = RELEASED / "0.1.0" / "table-categories.json", RELEASED / "shops.csv"
    assert cluster_table(source, from_model=model).labels.tolist() == predict_table(model, source).labels.tolist()
    with pytest.raises(ValueError, match="fit it again"):
        predict_table(model, source, unusual=True)


def test_names_go_to_the_clusters_of_a_run_without_them(penguins):
    plain = cluster_table(penguins)
    named = cluster_table(penguins, names=list("ABCDEFGH"[: plain.k]))
    assert named.labels.tolist() == plain.labels.tolist()
    assert named.sweep.explanation == plain.sweep.explanation
    assert cluster_table(penguins, names="A,B,C,D,E").k == 5


def test_gaps_do_not_make_a_cloud_look_stable():
    X = np.random.default_rng(0).normal(size=(1500, 6))
    whole = cluster_table(X, 8).to_dict()["stability"]
    X[np.random.default_rng(1).random(X.shape) < 0.4] = np.nan
    assert np.mean(cluster_table(X, 8).to_dict()["stability"]) < np.mean(whole) + 0.1


def test_the_manuals_example_runs_from_a_raw_table_to_sql(command, penguins, tmp_path, monkeypatch):
    manual = (penguins.parents[1] / "docs" / "teams.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    for line in manual.split("```sh\n")[1].split("```")[0].splitlines():
        status, printed, _ = command(
            *(penguins if word.endswith("/penguins.csv") else word for word in line.split()[1:])
        )
        assert status == 0
    with closing(sqlite3.connect(":memory:")) as database:
        pd.read_csv(penguins).to_sql("penguins", database)
        found = pd.read_sql(printed, database)
    assert found["name"].fillna("").tolist() == pd.read_csv("labelled.csv")["name"].fillna("").tolist()
    assert found.groupby("name")["Species"].agg(lambda own: own.mode()[0][:4]).to_dict() == {
        "Small": "Adel",
        "Large": "Gent",
        "Long-billed": "Chin",
    }
