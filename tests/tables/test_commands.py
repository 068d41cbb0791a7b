"""fit, elbow and predict, as a user runs them."""

import csv
import datetime
import gzip
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from kentroid import KMeans, cluster_table
from kentroid.data.streamed import is_mapped

HOSTILE = ["<script>alert(1)</script>", "'); DROP TABLE cells; --", '[bold red]"x"[/]', "$\\frac$ {0}", "=1+1"]


def read(path, separator=","):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize(
    ("flags", "options"),
    [(["--no-refine"], {"refine": False}), (["--init", "random", "--refine"], {"init": "random", "refine": True})],
)
def test_refinement_can_be_switched(command, tmp_path, flags, options):
    np.save(path := tmp_path / "rows.npy", X := np.random.default_rng(0).normal(size=(400, 3)))
    switched, usual = (json.loads(command("fit", path, "-k", 20, "--json", *f)[1])["sse"] for f in (flags, flags[:-1]))
    assert switched == pytest.approx(KMeans(20, n_init=1, random_state=0, **options).fit(X).inertia_)
    assert (switched < usual) == options["refine"]


def test_fit_keeps_every_cell_and_predict_repeats_it(command, penguins, tmp_path):
    out, again, model = (tmp_path / name for name in ("out.csv", "again.csv", "model.json"))
    status, printed, _ = command("fit", penguins, "-k", 3, "--out", out, "--model", model, "--json")
    summary, rows = json.loads(printed), read(out)
    assert status == 0
    assert [row[:-3] for row in rows] == read(penguins)
    assert (rows[0][-3:], rows[4][-3:]) == (["cluster", "distance", "filled"], ["", "", "0"])
    assert summary["sizes"] == [sum(row[-3] == str(cluster) for row in rows) for cluster in range(3)]
    assert summary["sse"] == pytest.approx(sum(float(row[-2] or 0) ** 2 for row in rows[1:]))
    mass = pd.read_csv(out).groupby("cluster")["Body Mass (g)"].mean()
    np.testing.assert_allclose([center[3] for center in summary["centers"]], mass)
    assert command("predict", model, penguins, "--out", again)[::2] == (0, "")
    assert again.read_bytes() == out.read_bytes()
    assert command("fit", penguins, "-k", 3, "--json")[1] == printed


def test_pictures_and_the_report_are_written(command, shop, save, tmp_path):
    names = {"--plot": "a.png", "--report": "a.html", "--animate": "a.gif", "--frames": "frames"}
    status, printed, _ = command("fit", save(shop), *(x for flag in names for x in (flag, tmp_path / names[flag])))
    assert status == 0
    assert "Chose k = 3" in printed
    assert [(tmp_path / name).read_bytes()[1:4] for name in ("a.png", "a.gif", "frames/iteration-000.png")] == [
        b"PNG",
        b"IF8",
        b"PNG",
    ]
    assert "sales" in (tmp_path / "a.html").read_text("utf-8")


def test_elbow_prints_the_sse_of_each_k(command, shop, save, tmp_path):
    summary = json.loads(command("elbow", save(shop), "--max-k", 6, "--json", "--plot", tmp_path / "sse.svg")[1])
    assert (summary["k"], summary["ks"]) == (3, [1, 2, 3, 4, 5, 6])
    assert summary["sse"][0] == pytest.approx(2 * 60)
    assert "<svg" in (tmp_path / "sse.svg").read_text("utf-8")
    assert "chosen" in command("elbow", save(shop))[1]


def test_standard_input_is_read_without_scikit_learn_and_leaves_no_scratch(penguins, tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kentroid", "fit", "-", "-k", "3", "--json"],
        input=penguins.read_bytes(),
        capture_output=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        check=True,
    )
    assert sum(json.loads(done.stdout)["sizes"]) == 342
    assert not any(f" {name}\n".encode() in done.stderr for name in ("sklearn", "matplotlib", "pandas"))
    assert not list(tmp_path.glob("kentroid-*"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, [], "no file"),
        ("", [], "empty"),
        ("\n \n", [], "empty"),
        ("a,b\n", [], "no rows"),
        ("a,b\nx,y\nz,w\nu,v\n", [], "no numeric column"),
        ("a,b\n1.5,2\n3,7\n", ["-k", 3], "only 2 usable rows"),
        ("a,b\n1.5,2\n3,7\n", ["-k", 0], "at least 1"),
        ("a,b\n1.5,2\n3,-inf\n4,5\n", ["-k", 2], "b is infinite in row 2"),
        ("a,b\n1.5,2\n3,7\n", ["--columns", "c"], "no column 'c'"),
        ("a,b\n1.5,2\n3,7\n", ["--encoding", "klingon"], "--encoding"),
        ("a,b\n1.5,2\n3,7\n", ["--plot", "plot.doc"], ".png"),
        ("a,b\n1.5,2\n3,7\n", ["--report", "nowhere/a.html"], "does not exist"),
        ("a,b\n1.5,2\n3,7\n", ["--model", "table.csv"], "never overwritten"),
        ("a,b\n1.5,2\n3,7\n", ["--model", "out.csv"], "two outputs"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(command, save, tmp_path, monkeypatch, content, options, message):
    monkeypatch.chdir(tmp_path)
    before = [] if content is None else [save(content)]
    status, printed, error = command("fit", "table.csv", "--out", "out.csv", *options)
    assert (status, printed, error.count("\n")) == (1, "", 1)
    assert message in error
    assert list(tmp_path.iterdir()) == before


def test_an_earlier_result_is_neither_overwritten_nor_clustered_on(shop, save, tmp_path):
    cluster_table(save(shop), 3).write(tmp_path / "once.csv")
    result = cluster_table(tmp_path / "once.csv", 2)
    result.write(tmp_path / "twice.csv")
    assert result.features == ["sales", "visits"]
    assert [row[:-2] for row in read(tmp_path / "twice.csv")] == read(tmp_path / "once.csv")
    assert read(tmp_path / "twice.csv")[0][-2:] == ["cluster_2", "distance_2"]


def test_a_title_and_decimal_commas_are_kept(save, tmp_path):
    source = save("Weights\r\n\r\ncode;kg\r\n00501;1,50\r\n00502;2,50\r\n00777;9,0\r\n")
    cluster_table(source, 2, scale="none").write(tmp_path / "out.csv")
    title, blank, header, first, *_ = (tmp_path / "out.csv").read_bytes().decode().split("\r\n")
    assert (title, blank, header, first) == ("Weights", "", "code;kg;cluster;distance", "00501;1,50;0;0,5")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "jsonl", "json", "xlsx"])
def test_hostile_text_stays_text(command, save, tmp_path, suffix):
    values = np.random.default_rng(0).normal(size=(40, 4)).round(3).astype(str).tolist()
    rows = [HOSTILE, *([*row, [*HOSTILE, "00501", "\x1b[2J"][number % 7]] for number, row in enumerate(values))]
    out = tmp_path / f"out.{suffix}"
    status, printed, _ = command("fit", save(rows), "-k", 2, "--out", out, "--columns", "1,2,3,4,5")
    assert status == 0
    assert all(text in printed for text in HOSTILE)
    assert "\x1b" not in printed
    again = cluster_table(out, 2)
    assert again.columns == [*HOSTILE, "cluster", "distance"]
    assert [cells[4] for cells in again.cells(range(7))] == [row[4] for row in rows[1:8]]


def test_a_workbook_keeps_its_types(shop, tmp_path):
    day = datetime.date(2024, 2, 1)
    rows = [["code", "day", "sales", "visits"], *(["123", day, float(row[1]), int(row[2])] for row in shop[1:])]
    with xlsxwriter.Workbook(tmp_path / "in.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    result = cluster_table(tmp_path / "in.xlsx", 3)
    result.write(tmp_path / "out.xlsx")
    result.write(tmp_path / "out.csv")
    written = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert [row[:4] for row in written.to_python()] == rows
    assert [row[3] for row in read(tmp_path / "out.csv")] == [row[2] for row in shop]


def test_json_objects_keep_their_own_text(save, tmp_path):
    objects = [
        f'{{"x": {x}0, "when": "2024-01-0{row + 1}T00:00:00Z", "more": {{"a": [1]}}}}'
        for row, x in enumerate([1.5, 2.5, 9.5])
    ]
    cluster_table(save("\n".join(objects)), 2, scale="none").write(tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text().splitlines()[0] == objects[0][:-1] + ', "cluster": 0, "distance": 0.5}'


def test_an_array_is_not_scaled_and_not_copied(command, tmp_path):
    values = np.random.default_rng(0).normal(size=(50, 3)).astype("f4") * np.float32([1, 10, 100])
    np.save(tmp_path / "x.npy", values)
    result = cluster_table(tmp_path / "x.npy", 2)
    assert isinstance(result.scaled, np.memmap)
    result.write(tmp_path / "out.csv.gz")
    result.write(tmp_path / "labels.npy")
    written = np.loadtxt(gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).splitlines()[1:], "f4", delimiter=",")
    np.testing.assert_array_equal(written[:, :4], np.c_[values, np.load(tmp_path / "labels.npy")])
    np.testing.assert_allclose(cluster_table(values, 2, scale="standard").scaled.std(axis=0), 1, rtol=1e-5)
    assert cluster_table(values, 2, columns="1,3").features == ["column1", "column3"]


def test_a_table_past_the_memory_budget_goes_to_disk_with_the_same_result():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(140_000, 2)), columns=["a", "b"])
    expected = cluster_table(frame, 2)
    result = cluster_table(frame, 2, memory_limit="20MB")
    assert is_mapped(result.scaled)
    np.testing.assert_array_equal(result.labels, expected.labels)
