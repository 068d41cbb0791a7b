"""A file as people save it gives the clean file's result, or a message that names the cause."""

import csv
import gzip
import json
import re
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from kentroid import cluster_table
from kentroid.tables.reading import body


def numbers(rows):
    return np.array([row[1:] for row in rows[1:]], float)


def dressed(rows, dress):
    return [rows[0], *([row[0], *(dress(float(cell)) for cell in row[1:])] for row in rows[1:])]


def lines(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def aligned(rows):
    return "".join(f"{name:<12}{sales:>10}{visits:>12}\n" for name, sales, visits in rows)


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def totals(rows):
    return [f"{total:.2f}" for total in numbers(rows).sum(axis=0)]


VARIANTS = {
    "semicolons": lambda rows: lines(rows, ";"),
    "tabs": lambda rows: lines(rows, "\t"),
    "pipes": lambda rows: lines(rows, "|"),
    "spaces after commas": lambda rows: lines([[f'"{cell}"' for cell in row] for row in rows], ", "),
    "doubled tabs": lambda rows: lines(rows[:9], "\t") + lines(rows[9:20], "\t\t") + lines(rows[20:], "\t"),
    "aligned": aligned,
    "aligned under a title": lambda rows: "Sales in 2024 by shop\n\n" + aligned(rows),
    "aligned with decimal commas": lambda rows: aligned(rows).replace(".", ","),
    "single spaces and quotes": lambda rows: lines([[f'"{row[0]}"', *row[1:]] for row in rows], " "),
    "row names from R": lambda rows: lines([rows[0][1:], *rows[1:]]),
    "numpy.savetxt": lambda rows: "# " + lines([row[1:] for row in rows], " "),
    "mixed line ends": lambda rows: lines(rows[:30]).replace("\n", "\r\n") + lines(rows[30:]),
    "old Mac line ends": lambda rows: lines(rows).replace("\n", "\r"),
    "title": lambda rows: "Sales, all shops\nYear,2024\n\n" + lines(rows),
    "padded title": lambda rows: "Sales,,\n,,\n" + lines(rows),
    "Excel's sep line": lambda rows: "sep=;\n" + lines(rows, ";"),
    "comments": lambda rows: "# made today\n" + lines(rows[:9]) + "# then, after lunch, 2, more\n" + lines(rows[9:]),
    "units row": lambda rows: [rows[0], ["", "EUR", "people"], *rows[1:]],
    "group row": lambda rows: [["", "Results", ""], *rows],
    "no header": lambda rows: rows[1:],
    "no header and decimal commas": lambda rows: lines([row[1:] for row in rows[1:]], ";").replace(".", ","),
    "years": lambda rows: [["name", "2023", "2024"], *dressed(rows, str)[1:]],
    "repeated header": lambda rows: [*rows[:30], rows[0], *rows[30:]],
    "repeated names": lambda rows: [["a", "a", "A"], *rows[1:]],
    "empty rows and columns": lambda rows: [["", *row, ""] for row in [*rows[:9], ["", "", ""], *rows[9:]]],
    "separator after data rows only": lambda rows: [rows[0], *([*row, ""] for row in rows[1:])],
    "short rows": lambda rows: [[*rows[0], "note"], [*rows[1], "new"], *rows[2:]],
    "totals": lambda rows: [*rows, ["Total", *totals(rows)]],
    "bare totals": lambda rows: [*rows, [], ["", *totals(rows)], ["Source: the tills"]],
    "totals first": lambda rows: [rows[0], ["All", *totals(rows)], *rows[1:]],
    "subtotals": lambda rows: [*rows[:21], ["North total", *totals(rows[:21])], *rows[21:], ["Total", *totals(rows)]],
    "a shop called Total": lambda rows: [*rows[:-1], ["Total", *rows[-1][1:]]],
    "quoted decimal commas": lambda rows: dressed(rows, lambda value: str(value).replace(".", ",")),
    "thousands commas": lambda rows: dressed(rows, lambda value: f"{value:,.2f}".removesuffix(".00")),
    "thousands points": lambda rows: lines(dressed(rows, lambda value: german(value).removesuffix(",00")), ";"),
    "thousands spaces": lambda rows: dressed(rows, lambda value: f"{value:,.2f}".replace(",", "\u202f")),
    "dollars": lambda rows: dressed(rows, lambda value: f" ${value:,.2f} "),
    "euros": lambda rows: lines(dressed(rows, lambda value: f"{german(value)} €"), ";"),
    "percent": lambda rows: dressed(rows, lambda value: f"{value}%"),
    "units": lambda rows: dressed(rows, lambda value: f"{value} kg"),
    "line breaks in cells": lambda rows: [[f'{row[0]}\n"x", y', *row[1:]] for row in rows],
    "loose quotes in a TSV": lambda rows: lines([[f'"{row[0]}" Ltd', *row[1:]] for row in rows], "\t"),
    "nested JSON": lambda rows: json.dumps([{"n": a, "m": {"s": float(b), "v": c}} for a, b, c in rows[1:]], indent=1),
    "fenced JSON": lambda rows: "```json\n// shops\n" + json.dumps(numbers(rows).tolist()) + "\n```\n",
    "wrapped JSON": lambda rows: json.dumps({"page": 1, "data": [{"s": b, "v": c} for _, b, c in rows[1:]]}),
    "JSON by columns": lambda rows: pd.DataFrame(numbers(rows)).add_prefix("m").to_json(),
    "split JSON": lambda rows: pd.DataFrame(numbers(rows)).add_prefix("m").to_json(orient="split"),
    "JSON arrays": lambda rows: "\n".join(json.dumps(row) for row in numbers(rows).tolist()),
    "vectors as NumPy prints them": lambda rows: [["v", "n"], *([f"[ {b}  {c} ]", a] for a, b, c in rows[1:])],
    "gzip": lambda rows: gzip.compress(lines(rows).encode()),
    "JSON Lines": lambda rows: "\n".join(json.dumps({"n": a, "s": float(b), "v": int(c)}) for a, b, c in rows[1:]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_numbers(shop, save, variant):
    result = cluster_table(save(VARIANTS[variant](shop)), 3)
    np.testing.assert_allclose(result.values, numbers(shop))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_is_written_alike_whatever_reads_its_blocks(shop, save, tmp_path, monkeypatch, variant):
    source, written = save(VARIANTS[variant](shop)), []
    for patch in (
        [],
        ["delimited.HEAD_ROWS", 25],
        ["body.batch_bytes", lambda _: 90],
        ["body.Body._read_quickly", lambda *_: None],
    ):
        if patch:
            monkeypatch.setattr(f"kentroid.tables.reading.{patch[0]}", patch[1])
        result = cluster_table(source, 3)
        result.write(tmp_path / "out.csv")
        text = (tmp_path / "out.csv").read_text("utf-8")
        written.append(list(csv.reader(text.splitlines(), delimiter=re.search("(.)cluster", text)[1])))
    assert written[1:] == written[:-1]


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("utf-8-sig", ["név", "Größe", "访问"]),
        ("utf-16", ["név", "Größe", "访问"]),
        ("cp1252", ["Geschäft", "Umsatz in €", "Größe"]),
        ("cp1252", ["Société", "Température (°C)", "Fréquentation"]),
        ("gbk", ["商店名称", "销售金额", "访问人数"]),
        ("cp1251", ["Магазин", "Продажи за год", "Посетители"]),
    ],
)
def test_an_encoding_is_guessed_and_kept(shop, save, tmp_path, encoding, header):
    source = save([header, *shop[1:]], encoding=encoding, separator=";", newline="\r\n")
    result = cluster_table(source, 3)
    assert result.features == header[1:]
    assert "encoding=" in repr(result)
    result.write(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith((";".join(header) + ";cluster;distance\r\n").encode(encoding))


def test_a_late_decimal_is_not_rounded_and_a_late_word_is_announced(save):
    rng = np.random.default_rng(0)
    body = "".join(f"{a},{b}\n" for a, b in rng.integers(1000, size=(150_000, 2)))
    result = cluster_table(save(f'a,b\n{body}2.6,7\n"1,001",oops\n'), 2)
    np.testing.assert_allclose(result.values[-2:, 0], [2.6, 1001])
    assert "'oops' in row 150002" in repr(result)


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("block", [90, 1 << 20])
@pytest.mark.parametrize(
    ("row", "message"), [('"Shop,1,2\nShop,3,4\n', "line 62 .* quote"), ("Shop, Ltd,1,2\n", "line 62 .* 4 cells")]
)
def test_a_broken_row_is_named(shop, save, monkeypatch, row, message, block, n_threads):
    monkeypatch.setattr(body, "batch_bytes", lambda _: block)
    with pytest.raises(ValueError, match=message):
        cluster_table(save(lines(shop) + row), 3, n_threads=n_threads)


def test_a_footnote_with_a_number_in_it_is_no_row(save):
    values = np.random.default_rng(0).normal(size=(30, 3))
    result = cluster_table(save([list("abc"), *values.tolist(), ["Source: census", "2021"]]), 2)
    np.testing.assert_allclose(result.values, values)
    assert result.labels[-1] == -1


def test_a_wide_table_is_read_like_a_narrow_one(save):
    values = np.random.default_rng(0).normal(5000, 100, size=(20, 60)).round(2)
    rows = [[f"{value:,}" if column % 2 else value for column, value in enumerate(row)] for row in values]
    rows[3][7], values[3, 7] = "oops", np.median(np.delete(values[:, 7], 3))
    result = cluster_table(
        save([[f"gene{column}" for column in range(60)], *rows]), 2, keep_outliers=True, gaps="median"
    )
    np.testing.assert_allclose(result.values, values)


def test_a_comma_that_could_be_either_mark_needs_the_option(save):
    source = save({"pay": [f"{20 + row},{row}00" for row in range(10)], "age": [30, 52, 41, 33, 60] * 2})
    with pytest.raises(ValueError, match=r"20,000 under pay.*decimal="):
        cluster_table(source, 2)
    assert cluster_table(source, 2, decimal=".").values[1, 0] == pytest.approx(21_100)
    assert cluster_table(source, 2, decimal=",").values[1, 0] == pytest.approx(21.1)


def test_one_column_of_decimal_commas_needs_the_option(save):
    source = save("weight\n1,5\n2,25\n9,5\n")
    with pytest.raises(ValueError, match="separator="):
        cluster_table(source, 2)
    np.testing.assert_allclose(cluster_table(source, 2, separator=";").values, [[1.5], [2.25], [9.5]])


def test_blank_cells_of_aligned_text_stay_under_their_heading(shop, save):
    shop[7][1] = ""
    result = cluster_table(save(aligned([[row[0].replace(" ", "_"), *row[1:]] for row in shop])), 3)
    assert np.flatnonzero(result.filled).tolist() == [6]
    np.testing.assert_allclose(result.values[:, 1], [float(row[2]) for row in shop[1:]])


@pytest.mark.parametrize("header", [None, [0, 1, 2]])
def test_a_first_row_of_numbers_is_a_header_only_if_it_counts(save, header):
    values = np.random.default_rng(0).normal(size=(30, 3))
    np.testing.assert_allclose(cluster_table(save([header] * bool(header) + values.tolist()), 2).values, values)


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "#N/A", "NULL", "None", "NaN", "-", "?", ".", " ", "#DIV/0!", "\\N"])
def test_a_spelling_of_missing_is_a_gap_and_no_word(shop, save, gap):
    shop[1][1] = gap
    result = cluster_table(save(shop), 3)
    assert np.flatnonzero(result.filled).tolist() == [0]
    assert "word" not in repr(result)


@pytest.mark.parametrize("name", ["a[1].csv", "a*.csv", "it's.csv", "a=b.csv.gz", "http:.csv", "~$book.csv"])
def test_a_file_name_is_only_a_name(shop, save, name):
    save("x,y,z\n1,2,3\n", "a1.csv")
    np.testing.assert_allclose(cluster_table(save(shop, name), 3).values, numbers(shop))


def test_typed_tables_give_the_same_numbers(shop, tmp_path):
    frame = pd.DataFrame(shop[1:], columns=shop[0]).astype({"sales": float, "visits": "Int64"})
    frame.to_parquet(tmp_path / "a[1].parquet")
    (tmp_path / "parts").mkdir()
    for part in range(12):
        frame[part * 5 : part * 5 + 5].to_parquet(tmp_path / "parts" / f"part.{part}.parquet")
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Notes")
        sheet = book.add_worksheet("Data")
        for row, values in enumerate([["Title"], shop[0], *frame.to_numpy().tolist()]):
            sheet.write_row(row + 1, 1, values)
    np.save(tmp_path / "array.npy", np.asfortranarray(numbers(shop)).astype(">f8"))
    files = [tmp_path / name for name in ("a[1].parquet", "parts", "book.xlsx", "array.npy")]
    for source in [*files, frame, frame.set_axis([0, 1, 1], axis=1), pl.from_pandas(frame), numbers(shop)]:
        np.testing.assert_allclose(cluster_table(source, 3).values, numbers(shop))


def test_input_past_a_limit_is_refused(save, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1), sheet.write("XFD1048576", 1)
    wide, long = save("1," * 30_000 + "1\n", "wide.csv"), save(b"1" * (9 << 20), "long.csv")
    bomb = save(gzip.compress(b"0,0\n" * (17 << 20), 6), "bomb.csv.gz")
    keys = save("".join(f'{{"key{row}": 1}}\n' for row in range(26_000)), "keys.jsonl")
    for source in (tmp_path / "far.xlsx", keys, wide, long, bomb):
        with pytest.raises(ValueError, match="limit"):
            cluster_table(source, 2)


def test_damaged_and_foreign_files_are_named(shop, save, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("a.csv", "1")
        archive.writestr("b.csv", "2")
    damaged = [b"PAR1\x15\x04 cut", b"PK\x03\x04 cut", gzip.compress(lines(shop).encode())[:-20], b"\x93NUMPY\x01\x00"]
    damaged += [b'{"a": 1}\n{"a": 2', np.random.default_rng(0).bytes(4000)]
    for source in [
        tmp_path / "objects.npy",
        tmp_path / "archive.zip",
        *(save(d, f"{i}.bin") for i, d in enumerate(damaged)),
    ]:
        with pytest.raises(ValueError, match=source.name) as error:
            cluster_table(source, 2)
        assert "\n" not in str(error.value)
