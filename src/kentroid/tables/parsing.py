"""One pass over a table's text, which leaves each column as numbers."""

from collections import defaultdict

import numpy as np

from kentroid.tables.cells import WORD, gap_sql, number_sql
from kentroid.tables.columns import ARRAY, MAX_LEVELS, Column, Hints, judge_columns
from kentroid.tables.scratch import blocks, find_rows, literal, plain_errors
from kentroid.tables.table import Table
from kentroid.tables.totals import TOTAL_LABEL, find_footnotes, find_totals

_FETCHED_CELLS = 1 << 19
_MOST_EXPRESSIONS = 24


def _is_text(column: Column, table: Table) -> bool:
    return table.types[column.position].startswith(("VARCHAR", "ENUM")) and table.types[column.position][-1] != "]"


def _expression(column: Column, table: Table) -> str:
    """For a column of categories or vectors."""
    cell = f"c{column.position}"
    if column.kind == "category":
        return f"{cell}::VARCHAR"
    if _is_text(column, table):  # NumPy prints vectors without commas.
        cell = f"if(contains({cell}, ','), {cell}, regexp_replace({cell}, '([^\\s[])\\s+([^\\s\\]])', '\\1,\\2', 'g'))"
    return f"try_cast({cell} AS {'FLOAT' if table.types[column.position].startswith('FLOAT') else 'DOUBLE'}[])"


def _bundles(columns: list[Column], table: Table) -> list[list[Column]]:
    """Numeric columns in the groups that one expression each will convert.

    DuckDB takes milliseconds to plan an expression's patterns, so a wide table's columns go through it as lists.
    """
    if len(columns) <= _MOST_EXPRESSIONS:
        return [[column] for column in columns]
    alike = defaultdict(list)
    for column in columns:
        alike[_is_text(column, table), column.decimal, column.unit].append(column)
    return list(alike.values())


def _bundle_sql(bundle: list[Column], table: Table, hints: Hints) -> str:
    first, text = bundle[0], _is_text(bundle[0], table)
    cells = [f"c{column.position}::{'VARCHAR' if text else 'DOUBLE'}" for column in bundle]
    cell = "cell" if len(bundle) > 1 else cells[0]
    value = number_sql(cell, first.decimal, first.unit, hints.gaps) if text else f"coalesce({cell}, 'nan'::DOUBLE)"
    return f"list_transform([{', '.join(cells)}], lambda cell: {value})" if len(bundle) > 1 else value


def _find_levels(column: Column, table: Table, hints: Hints) -> str:
    """Set the levels, the commonest first, and return SQL for each row's index among them."""
    cell = f"c{column.position}"
    counts = f"SELECT trim({cell}) AS level, count(*) AS n FROM parsed GROUP BY 1"
    query = (
        f"SELECT level FROM ({counts}) WHERE NOT {gap_sql('level', hints.gaps)} OR lower(level) IN ('none', 'unknown')"
    )
    found = table.run(f"{query} ORDER BY n DESC, level LIMIT {MAX_LEVELS + 1}")
    column.levels = [level for (level,) in found]
    index = f"list_position([{', '.join(map(literal, column.levels))}]::VARCHAR[], trim({cell})) - 1"
    return f"coalesce(({index})::FLOAT, 'nan'::FLOAT)"


def _fetch_vectors(column: Column, table: Table, n_rows: int) -> None:
    cell, width = f"c{column.position}", column.width
    if odd := table.run(f"SELECT rowid, len({cell}) FROM parsed WHERE len({cell}) NOT IN (0, {width}) LIMIT 1"):
        row, length = odd[0]
        raise ValueError(f"{column.name} holds {length} numbers in row {row + 1}, but {width} in other rows")
    single = table.types[column.position].startswith("FLOAT")
    column.values = table.scratch.array((n_rows, width), np.float32 if single else np.float64)
    whole = f"if(len({cell}) > 0, {cell}, list_resize([NULL::FLOAT], {width}))"
    _copy_out(f"unnest({whole})", column.values, table)


def _copy_out(sql: str, target: np.ndarray, table: Table) -> None:
    """Fill the rows of `target` from an expression of the parsed table that gives their numbers in order."""

    def copy(rows: slice) -> None:
        query = f"SELECT {sql} AS x FROM parsed WHERE rowid >= {rows.start} AND rowid < {rows.stop}"
        with table.scratch.sql.cursor() as cursor:
            target[rows] = np.ma.filled(cursor.execute(query).fetchnumpy()["x"], np.nan).reshape(-1, target.shape[1])

    table.scratch.each(copy, list(blocks(len(target), target.shape[1], _FETCHED_CELLS)))


def _fetch(sql: str, bundle: list[Column], table: Table, n_rows: int) -> None:
    """Fill the values of the columns that this expression of the parsed table holds."""
    values = table.scratch.array((len(bundle), n_rows), np.float32 if bundle[0].kind == "category" else np.float64)
    _copy_out(f"unnest({sql})" if len(bundle) > 1 else sql, values.T, table)
    for column, own in zip(bundle, values, strict=True):
        column.values = own
        if column.kind == "number":
            column.words = find_rows(own, lambda block: block == WORD)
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
    bundles = _bundles([column for column in kept if column.kind == "number"], table)
    others = [column for column in kept if column.kind != "number"]
    selected = [
        *(f"{_bundle_sql(bundle, table, hints)} AS n{number}" for number, bundle in enumerate(bundles)),
        *(f"{_expression(column, table)} AS c{column.position}" for column in others),
        f"{_label_sql(columns) if 'VARCHAR' in table.types else 'false'} AS total",
    ]
    n_rows = table.store("parsed", ", ".join(selected))
    with plain_errors(f"read {table.name}"):
        for number, bundle in enumerate(bundles):
            _fetch(f"n{number}", bundle, table, n_rows)
        for column in others:
            if column.kind == "vector":
                _fetch_vectors(column, table, n_rows)
            else:
                _fetch(_find_levels(column, table, hints), [column], table, n_rows)
    labelled = [row for (row,) in table.run("SELECT rowid FROM parsed WHERE total ORDER BY rowid LIMIT 1000")]
    table.run("DROP TABLE parsed")
    numbers = [column.values for column in kept if column.kind == "number"]
    totals = find_totals(numbers, labelled) if table.array is None else np.empty(0, int)
    totals = np.union1d(totals, find_footnotes([column for column in kept if column.kind == "number"]))
    for column in kept if len(totals) else ():
        column.blank(totals)
        column.words = np.setdiff1d(column.words, totals)
    return columns, totals
