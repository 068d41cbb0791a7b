"""One pass over a table's text, which leaves each column as numbers."""

import re

import numpy as np

from kentroid.tables.cells import WORD, gap_sql, number_sql
from kentroid.tables.columns import ARRAY, MAX_LEVELS, Column, Hints, judge_columns
from kentroid.tables.opening import VECTOR_TYPE
from kentroid.tables.scratch import blocks, literal, plain_errors
from kentroid.tables.table import Table
from kentroid.tables.totals import TOTAL_LABEL, find_totals

_FETCHED_CELLS = 1 << 21


def _expression(column: Column, table: Table, hints: Hints) -> str:
    cell, sql_type = f"c{column.position}", table.types[column.position]
    if column.kind == "vector":
        typed = re.fullmatch(VECTOR_TYPE, sql_type) and sql_type.startswith("FLOAT")
        return f"try_cast({cell} AS {'FLOAT' if typed else 'DOUBLE'}[])"
    if column.kind == "category":
        return f"{cell}::VARCHAR"
    if sql_type != "VARCHAR" and not sql_type.startswith("ENUM"):
        return f"coalesce({cell}::DOUBLE, 'nan'::DOUBLE)"
    # Planning the patterns for thousands of columns would take longer than reading them.
    plain = len(table.types) > 200 and all(re.fullmatch(r"[-+.\deE]+", text) for text in column.seen)
    return number_sql(f"{cell}::VARCHAR", column.decimal, column.unit, hints.gaps, plain=plain)


def _find_levels(column: Column, table: Table, hints: Hints) -> str:
    """Set the levels, the commonest first, and return SQL for each row's index among them."""
    cell = f"c{column.position}"
    counts = f"SELECT trim({cell}) AS level, count(*) AS n FROM parsed GROUP BY 1"
    query = (
        f"SELECT level FROM ({counts}) WHERE NOT {gap_sql('level', hints.gaps)} OR lower(level) IN ('none', 'unknown')"
    )
    found = table.fetch(f"{query} ORDER BY n DESC, level LIMIT {MAX_LEVELS + 1}")
    column.levels = [level for (level,) in found]
    index = f"list_position([{', '.join(map(literal, column.levels))}]::VARCHAR[], trim({cell})) - 1"
    return f"coalesce(({index})::FLOAT, 'nan'::FLOAT)"


def _fetch_vectors(column: Column, table: Table, n_rows: int) -> None:
    cell, width = f"c{column.position}", column.width
    if odd := table.fetch(f"SELECT rowid, len({cell}) FROM parsed WHERE len({cell}) NOT IN (0, {width}) LIMIT 1"):
        row, length = odd[0]
        raise ValueError(f"{column.name} holds {length} numbers in row {row + 1}, but {width} in other rows")
    single = table.types[column.position].startswith("FLOAT")
    column.values = table.scratch.array((n_rows, width), np.float32 if single else np.float64)
    for rows in blocks(n_rows, width, _FETCHED_CELLS):
        flat = f"SELECT unnest(if(len({cell}) > 0, {cell}, list_resize([NULL::FLOAT], {width}))) AS x {_among(rows)}"
        found = table.scratch.sql.execute(f"SELECT coalesce(x, 'nan'::FLOAT) AS x FROM ({flat})").fetchnumpy()
        column.values[rows] = np.asarray(found["x"]).reshape(-1, width)


def _among(rows: slice) -> str:
    return f"FROM parsed WHERE rowid >= {rows.start} AND rowid < {rows.stop}"


def _fetch(columns: list[Column], table: Table, hints: Hints, n_rows: int) -> None:
    selected = []
    for column in columns:
        category = column.kind == "category"
        selected.append(_find_levels(column, table, hints) if category else f"c{column.position}")
        column.values = table.scratch.array((n_rows,), np.float32 if category else np.float64)
    words: list[list[np.ndarray]] = [[] for _ in columns]
    for rows in blocks(n_rows, len(columns), _FETCHED_CELLS) if columns else ():
        listed = ", ".join(f"{sql} AS v{order}" for order, sql in enumerate(selected))
        found = table.scratch.sql.execute(f"SELECT {listed} {_among(rows)}").fetchnumpy()
        for column, values, rows_of_words in zip(columns, found.values(), words, strict=True):
            column.values[rows] = values
            if column.kind == "number":
                rows_of_words.append(np.flatnonzero(values == WORD) + rows.start)
    for column, rows_of_words in zip(columns, words, strict=True):
        if rows_of_words:
            column.words = np.concatenate(rows_of_words)
            column.blank(column.words)


def _label_sql(columns: list[Column]) -> str:
    """Whether a row calls itself a total. The comparison spares most numbers the pattern."""
    leading = [column for column in columns[:6] if column.kind in ("text", "category", "date", "mixed")]
    cells = {f"c{column.position}::VARCHAR" for column in [columns[0], *leading[:3]] if column.kind != "vector"}
    tests = [f"if({cell} >= 'A', regexp_matches({cell}, {literal(TOTAL_LABEL)}), false)" for cell in sorted(cells)]
    return " OR ".join(tests) or "false"


def parse_columns(table: Table, hints: Hints) -> tuple[list[Column], np.ndarray]:
    """Every column, with values for numbers, categories and vectors; and the totals rows, which are blanked."""
    if table.array is not None and not hints.split_array:
        return [Column(ARRAY, 0, "vector", table.array, width=table.array.shape[1])], np.empty(0, int)
    columns = judge_columns(table, hints)
    kept = [column for column in columns if column.kind in ("number", "category", "vector")]
    selected = [f"{_expression(column, table, hints)} AS c{column.position}" for column in kept]
    selected.append(f"{_label_sql(columns) if 'VARCHAR' in table.types else 'false'} AS total")
    n_rows = table.fetch(f"CREATE OR REPLACE TEMP TABLE parsed AS SELECT {', '.join(selected)} FROM cells")[0][0]
    with plain_errors(f"read {table.name}"):
        _fetch([column for column in kept if column.kind != "vector"], table, hints, n_rows)
        for column in kept:
            if column.kind == "vector":
                _fetch_vectors(column, table, n_rows)
    labelled = [row for (row,) in table.fetch("SELECT rowid FROM parsed WHERE total ORDER BY rowid LIMIT 1000")]
    table.run("DROP TABLE parsed")
    numbers = [column.values for column in kept if column.kind == "number"]
    totals = find_totals(numbers, labelled) if table.array is None else np.empty(0, int)
    for column in kept if len(totals) else ():
        column.blank(totals)
    return columns, totals
