"""Random awkward tables, saved by several writers, and what must hold for each.

The tests run a few seeds. For a long run with damaged files too: python tests/tables/awkward.py SECONDS [FIRST_SEED]
"""

import csv
import io
import json
import random
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import xlsxwriter
from python_calamine import CalamineWorkbook

from kentroid import cluster_table
from kentroid.tables.reading import body

PIECES = ["Delft", "'s-Hertogenbosch", "Cantu'", '5" pipe', '"', '""', "a,b", "a;b;c", "x|y", "1;2;3", "7,8,9", "\t"]
PIECES += [
    "\n",
    "\r\n",
    " ",
    "  ",
    "\\",
    '\\"',
    "#",
    "[1, 2]",
    "(",
    ")",
    "{",
    "é",
    "日本",
    "=1+1",
    "-",
    "NA",
    "12",
    "'",
]
NAMES = ["alpha", "beta (m)", "gamma, raw", "it's", 'the "delta"', "ε;ζ", "eta/theta", "iota%", "kappa|x", "lambda 2b"]
DRESSES = {
    "plain": lambda value: repr(value),
    "grouped": lambda value: f"{value:,.2f}",
    "comma": lambda value: f"{value:.2f}".replace(".", ","),
    "german": lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")),
    "dollars": lambda value: f"(${-value:,.2f})" if value < 0 else f"${value:,.2f}",
    "kilos": lambda value: f"{value:.2f} kg",
    "percent": lambda value: f"{value:.2f}%",
    "exponent": lambda value: f"{value:.8e}",
}


@dataclass
class Awkward:
    header: list
    rows: list  # Of text.
    values: dict  # The numbers of each measurement, by name.


def draw_table(rng):
    n_rows, names = rng.choice([12, 40, 330]), rng.sample(NAMES, rng.randint(2, 6))
    measured, columns, values = rng.sample(names, rng.randint(2, len(names))), [], {}
    for name in names:
        if name in measured:
            dress, size = DRESSES[rng.choice(list(DRESSES))], rng.choice([5, 300, 40_000])
            numbers = [round(rng.uniform(-size / 4, size), 2) for _ in range(n_rows)]
            gaps = rng.sample(range(n_rows), rng.choice([0, 2])) if name != measured[0] else []
            values[name] = np.array([np.nan if row in gaps else number for row, number in enumerate(numbers)])
            columns.append(
                [rng.choice(["", "NA"]) if np.isnan(value) else dress(float(value)) for value in values[name]]
            )
        else:
            pieces, share = rng.sample(PIECES, rng.randint(1, 5)), rng.choice([0.02, 0.3, 1])
            odd = ("".join(rng.choices([*pieces, "word"], k=rng.randint(0, 4))) for _ in range(n_rows))
            columns.append([cell if rng.random() < share else "word" for cell in odd])
    return Awkward(names, [list(row) for row in zip(*columns, strict=True)], values)


def save_with_csv(path, header, rows, separator, rng):
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    with path.open("w", encoding=rng.choice(["utf-8", "utf-8-sig", "utf-16"]), newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([header, *rows])


def save_with_pandas(path, header, rows, separator, rng):
    pd.DataFrame(rows, columns=header).to_csv(path, sep=separator, index=False, lineterminator="\r\n")


def save_with_polars(path, header, rows, separator, rng):
    pl.DataFrame(rows, header, orient="row").write_csv(path, separator=separator)


def save_as_workbook(path, header, rows, separator, rng):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([header, *rows]):
            for place, cell in enumerate(row):
                sheet.write_string(number, place, cell)


def save_as_parquet(path, header, rows, separator, rng):
    pl.DataFrame(rows, header, orient="row").write_parquet(path, row_group_size=rng.choice([7, 1000]))


def save_as_json(path, header, rows, separator, rng):
    objects = [dict(zip(header, row, strict=True)) for row in rows]
    path.write_text(rng.choice([json.dumps(objects, indent=1), "\n".join(map(json.dumps, objects))]))


def written_cells(result, folder, writer, separator):
    """Through the format that the table came in."""
    if writer is save_as_workbook:
        result.write(folder / "out.xlsx")
        return (
            CalamineWorkbook.from_path(folder / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
        )
    if writer is save_as_parquet:
        result.write(folder / "out.parquet")
        frame = pl.read_parquet(folder / "out.parquet")
        return [frame.columns, *map(list, frame.rows())]
    if writer is save_as_json:
        result.write(folder / "out.json")
        objects = json.loads((folder / "out.json").read_text())
        return [list(objects[0]), *(list(row.values()) for row in objects)]
    result.write(folder / "out.csv")
    data = (folder / "out.csv").read_bytes()
    text = data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True))


WRITERS = [save_with_csv, save_with_pandas, save_with_polars, save_as_workbook, save_as_parquet, save_as_json]


def check_round_trip(seed, folder):
    """Every cell is read and written unchanged, and the rows' order changes no value and no choice of features."""
    rng = random.Random(seed)
    table, separator, writer = draw_table(rng), rng.choice(",;\t|"), WRITERS[seed % len(WRITERS)]
    order, path, features = list(range(len(table.rows))), folder / "table", []
    for _ in range(2):
        rows = [table.rows[row] for row in order]
        writer(path, table.header, rows, separator, rng)
        text_options = {"encoding": "utf-8"} if writer in (save_with_pandas, save_with_polars) else {}
        with mock.patch.object(body, "batch_bytes", return_value=rng.choice([300, 1 << 22])):
            result = cluster_table(path, 2, log="none", gaps="median", keep_outliers=True, **text_options)
        assert result.cells(range(len(rows))) == rows
        assert [row[: len(table.header)] for row in written_cells(result, folder, writer, separator)] == [
            table.header,
            *rows,
        ]
        for name, values in table.values.items():
            expected = np.where(np.isnan(values), np.nanmedian(values), values)[order]
            np.testing.assert_allclose(result.values[:, result.features.index(name)], expected, atol=1e-6)
        features.append(result.features)
        rng.shuffle(order)
    assert features[0] == features[1]
    return path


def check_damage(seed, path):
    """A damaged file is read and written, or refused in one line. Returns which."""
    rng, data = random.Random(seed), bytearray(path.read_bytes())
    for _ in range(rng.choice([1, 1, 3, 20])):
        place = rng.randrange(len(data) + 1)
        new = rng.choice([b"", b'"', b",", b"\n", b"\0", b"\xff", b"'", b"[", b"9e999", rng.randbytes(2)])
        data[place : place + rng.choice([0, len(new), 1, 50, len(data) * (rng.random() < 0.1)])] = new
    damaged = path.with_name("damaged")
    damaged.write_bytes(data)
    try:
        result = cluster_table(damaged, 2)
        result.write(path.with_name(f"again.{rng.choice(['csv', 'json', 'parquet', 'xlsx'])}"))
    except ValueError as error:
        if type(error) is not ValueError or "\n" in str(error):  # A library's own error has slipped through.
            raise
        return "refused"
    return "read"


def main(seconds, seed=0):
    end, first, n_faults = time.monotonic() + seconds, seed, 0
    while time.monotonic() < end:
        with tempfile.TemporaryDirectory() as folder:
            try:
                path = check_round_trip(seed, Path(folder))
                for mutation in range(10):
                    check_damage(10 * seed + mutation, path)
            except Exception:
                n_faults += 1
                print(f"seed {seed}:", traceback.format_exc(-2)[-700:], flush=True)
        seed += 1
    print(f"{seed - first} tables, {n_faults} faults")
    sys.exit(n_faults > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
