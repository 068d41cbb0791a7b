"""Cells come back as they were, beside their own labels, and nothing else is touched."""

import csv
import datetime
import gc
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from kentroid import cluster_table, predict_table

KENTROID = [sys.executable, "-m", "kentroid"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or resource limits")


def sheet_rows(path):
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    return sheet.to_python(preserve_errors=True, empty_as_none=False)


def csv_rows(path):
    return list(csv.reader(path.read_text("utf-8").splitlines()))


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_csv, None])
def test_labels_stay_with_the_rows_that_were_clustered(blobs, tmp_path, write):
    frame, path = blobs.copy(), tmp_path / "table"
    if write:
        write(frame, path, index=False)
    result = cluster_table(path if write else frame, 2)
    frame.iloc[:] = frame.to_numpy()[::-1]
    if write:
        write(frame[:150], path, index=False)
    result.write(tmp_path / "out.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv")[["a", "b"]], blobs)


def test_a_mapped_array_that_has_changed_is_refused(blobs, tmp_path):
    np.save(tmp_path / "rows.npy", blobs.to_numpy())
    result = cluster_table(tmp_path / "rows.npy", 2)
    np.save(tmp_path / "rows.npy", blobs.to_numpy()[:100])
    for save in (result.write, result.save_report):
        with pytest.raises(ValueError, match="has changed"):
            save(tmp_path / "out")


def test_no_output_replaces_an_input(blobs, command, tmp_path):
    (source := tmp_path / "iteration-000.png").write_text(text := blobs.to_csv(index=False))
    assert "never overwritten" in command("fit", source, "-k", 2, "--frames", tmp_path)[2]
    assert source.read_text() == text
    cluster_table(blobs, 2).save_model(tmp_path / "model.json")
    with pytest.raises(ValueError, match="never overwritten"):
        predict_table(tmp_path / "model.json", blobs).write(tmp_path / "model.json")


@posix_only
@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_is_a_stream_of_rows_alone(blobs, save, name):
    source, log = save(blobs.to_csv(index=False)), save("earlier\n", "log.txt")
    with log.open("ab") as appended:
        done = subprocess.run(
            [*KENTROID, "fit", source, "-k", "2", "--out", name], stdout=appended, stderr=subprocess.PIPE
        )
    lines = log.read_text().splitlines()
    assert (done.returncode, lines[:2], len(lines)) == (0, ["earlier", "a,b,cluster,distance"], 202)
    assert b"2 clusters" in done.stderr


def test_json_and_rows_cannot_share_standard_output(command, shop, save):
    assert "cannot share" in command("fit", save(shop), "--out", "-", "--json")[2]


@pytest.fixture
def typed():
    columns = {
        "a": [0.1 + 0.2, 1.5, 9.5],
        "odd": [np.nan, np.inf, None],
        "big": [2**63 - 1] * 3,
        "exact": [Decimal("0.12345678901234567890")] * 3,
        "zoned": pa.array([1_700_000_000_123_456_789] * 3, pa.timestamp("ns", "Asia/Kolkata")),
        "old": [datetime.date(1850, 3, 1)] * 3,
        "day": [datetime.date(2024, 2, 29)] * 3,
        "took": [datetime.timedelta(hours=36, seconds=0.25)] * 3,
        "nested": [{"list": [1.5, np.nan], "text": 'a"\\\n'}] * 3,
    }
    return pa.table(columns)


def test_typed_cells_come_back_in_every_format(typed, tmp_path):
    result = cluster_table(typed, 2, columns="a")
    for suffix in ("csv", "jsonl", "xlsx", "parquet"):
        result.write(tmp_path / f"out.{suffix}")
    exact, zoned = "0.12345678901234567890", "2023-11-15 03:43:20.123456789+0530"
    nested = '{"list": [1.5, null], "text": "a\\"\\\\\\n"}'
    texts = [
        "0.30000000000000004",
        "nan",
        str(2**63 - 1),
        exact,
        zoned,
        "1850-03-01",
        "2024-02-29",
        "36:00:00.25",
        nested,
    ]
    assert csv_rows(tmp_path / "out.csv")[1][:9] == texts
    held = [datetime.date(2024, 2, 29), datetime.timedelta(hours=36, seconds=0.25)]
    assert sheet_rows(tmp_path / "out.xlsx")[1][:9] == [0.1 + 0.2, "", *texts[2:6], *held, nested]
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    rows = [json.loads(line, parse_float=str, parse_int=str, parse_constant=pytest.fail) for line in lines]
    assert list(rows[0].values())[:8] == [texts[0], None, *texts[2:8]]
    assert rows[1]["odd"] == "inf"
    written = pq.read_table(tmp_path / "out.parquet").select(typed.column_names)
    assert written.drop_columns(["odd", "nested"]) == typed.drop_columns(["odd", "nested"])


def test_json_keeps_its_digits_and_loses_its_bare_nan(save, tmp_path):
    source = save(
        "".join(f'{{"a": {a}, "id": 123456789012345678901, "x": NaN, "t": "NaN"}}\n' for a in ("1.50", "2.5", "9"))
    )
    result = cluster_table(source, 2)
    result.write(tmp_path / "out.json")
    result.write(tmp_path / "out.csv")
    first = json.loads((tmp_path / "out.json").read_text(), parse_constant=pytest.fail)[0]
    assert (first["x"], first["t"]) == (None, "NaN")
    assert csv_rows(tmp_path / "out.csv")[1][:2] == ["1.50", "123456789012345678901"]


def test_a_workbook_keeps_its_errors(blobs, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["a", "b"], *blobs.to_numpy().tolist()]):
            sheet.write_row(number, 0, row)
        sheet.write_formula(1, 0, "=NA()", None, "#N/A")
    result = cluster_table(tmp_path / "in.xlsx", 2)
    result.write(tmp_path / "out.xlsx")
    result.write(tmp_path / "out.csv")
    assert sheet_rows(tmp_path / "out.xlsx")[1][0].value == csv_rows(tmp_path / "out.csv")[1][0] == "#N/A"


@pytest.mark.parametrize("form", ["frame", "parquet", "json", "xlsx", "csv"])
def test_typed_text_does_not_become_a_formula(blobs, tmp_path, form):
    formulas, harmless = ["=1+1", "@SUM(A1)", "+cmd|x", "-1+A1", " =2"], ["-1.5", "-", "a=b"]
    frame, path = blobs.assign(**{"=note": (formulas + harmless) * 25}), tmp_path / f"in.{form}"
    {
        "frame": lambda: None,
        "parquet": lambda: frame.to_parquet(path),
        "json": lambda: frame.to_json(path, orient="records"),
        "xlsx": lambda: cluster_table(frame, 2).write(path),
        "csv": lambda: frame.to_csv(path, index=False),
    }[form]()
    cluster_table(frame if form == "frame" else path, 2).write(tmp_path / "out.csv")
    guard = "" if form == "csv" else "'"
    notes = [row[2] for row in csv_rows(tmp_path / "out.csv")[:9]]
    assert notes == [guard + cell for cell in ["=note", *formulas]] + harmless


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_result_is_shared_by_threads_and_a_child(blobs, save, tmp_path):
    result = cluster_table(save(blobs.to_csv(index=False)), 2)
    paths = [tmp_path / f"{number}.csv" for number in range(6)]
    if not (child := os.fork()):
        try:
            signal.alarm(20)
            result.write(paths[0])
            del result
            gc.collect()
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(result.write, paths[1:]))
    assert len({path.read_bytes() for path in paths}) == 1


@posix_only
def test_a_hangup_leaves_no_draft(shop, save, tmp_path):
    hang_up = "lambda *_: os.kill(os.getpid(), signal.SIGHUP)"
    script = f"import os, signal; from kentroid.tables.writing import delimited; delimited.write = {hang_up}\n"
    script += "signal.signal(signal.SIGHUP, signal.SIG_DFL); from kentroid.cli.main import main; main()"
    source = save(shop)
    done = subprocess.run([sys.executable, "-c", script, "fit", source, "-k", "3", "--out", tmp_path / "out.csv"])
    assert (done.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGHUP, [source])


@posix_only
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "json"])
def test_a_file_that_cannot_grow_gets_one_line(blobs, command, save, tmp_path, suffix):
    import resource

    arguments = "fit", save(blobs.to_csv(index=False)), "-k", 2, "--out"
    command(*arguments, tmp_path / f"warm.{suffix}")  # Compiling writes files too.
    before, usual = set(tmp_path.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, usual[1]))
    try:
        status, _, error = command(*arguments, tmp_path / f"out.{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (status, error.count("\n"), set(tmp_path.iterdir())) == (1, 1, before)


def test_a_wide_file_fits_a_memory_limit(save):
    values = np.random.default_rng(0).normal(size=(30, 2000)).round(3)
    source = save([[f"g{column}" for column in range(2000)], *values.tolist()])
    np.testing.assert_allclose(
        cluster_table(source, 2, memory_limit="100MB", keep_outliers=True).values, values, atol=1e-12
    )
