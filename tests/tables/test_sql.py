"""Exported SQL gives predict's labels in real databases."""

import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

from kentroid import cluster_table, predict_table

AWKWARD = ['we"ird', "it's; DROP TABLE t; --", "a.b", "select", "größe %s", "back\\slash `x`"]
TABLE = 'my "odd" table'


@pytest.fixture(scope="session")
def postgres():
    import psycopg

    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/pg_ctl"))
    if not (pg_ctl := found[-1] if found else shutil.which("pg_ctl")):
        pytest.skip("PostgreSQL is not installed")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            subprocess.run([pg_ctl, "-s", "-D", f"{folder}/data", *arguments], check=True, user=user, cwd=folder)

        control("initdb", "-o", "-U tester -A trust -E UTF8 --no-locale --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            with psycopg.connect(host="127.0.0.1", port=port, user="tester", dbname="postgres", autocommit=True) as own:
                yield own
        finally:
            control("stop", "-m", "immediate")


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def run(request):
    """Loads a frame, and returns what the model's SQL makes of it."""
    dialect = request.param

    def quoted(name):
        return '"' + name.replace('"', '""') + '"'

    def kind(series):
        if series.map(lambda cell: isinstance(cell, list)).any():
            return "TEXT" if dialect == "sqlite" else "DOUBLE PRECISION[]"
        return {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN"}.get(series.dtype.kind, "TEXT")

    def query(connection, model, frame):
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        rows = [[str(cell) if dialect == "sqlite" and isinstance(cell, list) else cell for cell in row] for row in rows]
        cursor, marks = connection.cursor(), ", ".join(["%s" if dialect == "postgres" else "?"] * frame.shape[1])
        cursor.execute(f"DROP TABLE IF EXISTS {quoted(TABLE)}")
        cursor.execute(f"CREATE TABLE {quoted(TABLE)} ({', '.join(f'{quoted(c)} {kind(frame[c])}' for c in frame)})")
        cursor.executemany(f"INSERT INTO {quoted(TABLE)} VALUES ({marks})", rows)
        cursor.execute(model.to_sql(dialect, quoted(TABLE)))
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])

    if dialect == "postgres":
        connection = request.getfixturevalue("postgres")
        yield lambda model, frame: query(connection, model, frame)
        return
    with closing(duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")) as connection:
        yield lambda model, frame: query(connection, model, frame)


def awkward_frame(seed):
    rng = np.random.default_rng(seed)
    columns = [
        rng.normal(0, 3, 120),
        np.where(rng.random(120) < 0.1, 0, rng.lognormal(3, 1, 120)),
        np.where(rng.random(120) < 0.1, -999, rng.normal(50, 5, 120)),
        rng.choice(["it's", 'a "b"', "back\\", "É%", "NA"], 120),
        rng.choice(["low", "medium", "high"], 120),
        rng.choice([7.0, 9.0, 11.0], 120),
    ]
    frame = pd.DataFrame(dict(zip(AWKWARD, columns, strict=True)))
    frame = frame.assign(lat=rng.uniform(-60, 60, 120), lon=rng.uniform(-180, 180, 120)).mask(
        rng.random((120, 8)) < 0.1
    )
    frame.iloc[5] = None
    return frame.assign(name="own", member=rng.random(120) < 0.5, vector=rng.normal(size=(120, 3)).tolist())


NUMBERS = AWKWARD[:3]
OPTIONS = {
    "default": {},
    "everything": {"columns": [*AWKWARD, "lat", "lon", "member"], "log": AWKWARD[1], "importance": {"lat": 3}},
    "filled": {"columns": [*AWKWARD, "lat", "lon"], "gaps": "median", "order": {AWKWARD[5]: [9, 7, 11]}},
    "places": {"columns": "lat,lon"},
    "cosine": {"columns": AWKWARD[:4], "metric": "cosine"},
    "shapes": {"columns": [*NUMBERS, "lat"], "scale": "rows"},
    "vectors": {"columns": "vector"},
}


@pytest.mark.parametrize("options", OPTIONS)
def test_sql_gives_the_labels_of_predict(run, options):
    model = cluster_table(awkward_frame(0), names=["it's", 'a "b"', "c\\", "--"], **OPTIONS[options]).model
    frame = awkward_frame(1)
    frame.loc[0, NUMBERS[1]], frame.loc[1, AWKWARD[3]], frame.loc[2, AWKWARD[4]] = -50, "new", " HIGH "
    expected, found = predict_table(model, frame), run(model, frame)
    assert list(found) == [*frame, "cluster", "distance", "name_2"]
    assert found["cluster"].fillna(-1).tolist() == expected.labels.tolist()
    np.testing.assert_allclose(found["distance"].astype(float), expected.distances, rtol=1e-6, atol=1e-6)
    assert found["name_2"].fillna("").tolist() == [[*model.names, ""][label] for label in expected.labels]


@pytest.mark.parametrize("k", [1, 2, 130])
def test_the_penguins_are_labelled_for_any_k(run, penguins, k):
    result = cluster_table(penguins, k, columns="10-12")
    assert run(result.model, pd.read_csv(penguins))["cluster"].fillna(-1).tolist() == result.labels.tolist()


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "spark"])
def test_the_other_dialects_parse_with_their_names_intact(dialect):
    model = cluster_table(awkward_frame(0), 3, **OPTIONS["everything"]).model
    (query,) = sqlglot.parse(model.to_sql(dialect, "shop.orders"), dialect)
    assert {column.name for column in query.find_all(sqlglot.exp.Column)} >= set(AWKWARD) - {
        "a.b"
    }  # Not a name in BigQuery.
    assert {"it's", "back\\"} <= {literal.name for literal in query.find_all(sqlglot.exp.Literal)}


def test_export_prints_the_query_or_one_line(command, penguins, tmp_path):
    result = cluster_table(penguins, 3)
    result.save_model(model := tmp_path / "model.json")
    printed = command("export", model, "--sql", "PostgreSQL", "--table", "birds; DROP TABLE x")[1]
    assert printed == result.to_sql("postgres", '"birds; DROP TABLE x"') + "\n"
    assert "--sql must be one of" in command("export", model, "--sql", "cobol", "--table", "birds")[2]
