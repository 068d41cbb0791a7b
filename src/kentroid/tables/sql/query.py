"""A table's model as one SELECT.

The table's other columns are unknown, and not every database can leave columns out of a `*`. So nothing gets a helper
column: each distance is written out where it is used.
"""

import re
from collections.abc import Sequence

from sqlglot import exp

from kentroid.messages import option
from kentroid.tables.features.places import EARTH_RADIUS
from kentroid.tables.model import TableModel
from kentroid.tables.sql.expressions import Value, argmin, call, case, multiply
from kentroid.tables.sql.row import Row

DIALECTS = {name: name for name in ("duckdb", "postgres", "sqlite", "bigquery", "snowflake", "spark")}
DIALECTS["postgresql"] = "postgres"
MAX_TERMS = 20_000  # Centres times features. Databases limit a statement's length too.
_TABLE_PART = re.compile(r'"(?:[^"]|"")+"|[^."]+')
_SOURCE, _LABELLED = "source_row", "labelled_row"


def to_sql(model: TableModel, dialect: str, table: str) -> str:
    """`table` is a name such as shop.orders. Its parts are taken as written, with or without quotes."""
    if dialect.lower() not in DIALECTS:
        raise ValueError(f"{option('sql')} must be one of {', '.join(DIALECTS)}, not {dialect!r}")
    if model.centers.size > MAX_TERMS:
        raise ValueError(
            f"SQL is limited to {MAX_TERMS:,} centres times features, and the model has {model.centers.size:,}"
        )
    dialect = DIALECTS[dialect.lower()]
    inner, outer, clusters = Row(model, dialect, _SOURCE), Row(model, dialect, _LABELLED), range(len(model.centers))
    added = {
        column: exp.to_identifier(model.added.get(column, column), quoted=True)
        for column in ("cluster", "distance", "group", "name")
    }

    def by_cluster(values: Sequence[exp.Expression]) -> exp.Case:
        return case(
            exp.column(added["cluster"].copy(), _LABELLED), [(exp.Literal.number(j), values[j]) for j in clusters]
        )

    nearest = argmin([inner.squared_distance(center) for center in model.centers], dialect)
    cluster = case(None, [(inner.is_empty(), exp.Null())], nearest)
    labelled = exp.Select(expressions=[_all_of(_SOURCE), exp.Alias(this=cluster, alias=added["cluster"])])
    labelled = labelled.from_(_table(table), copy=False)

    distance: Value = call(
        "SQRT", call("ABS", by_cluster([outer.squared_distance(center) for center in model.centers]))
    )
    if model.recipe.on_globe:
        distance = multiply(call("ASIN", multiply(distance, 0.5 - 1e-15)), 2 * EARTH_RADIUS)
    selected = [_all_of(_LABELLED), exp.Alias(this=distance, alias=added["distance"])]
    if model.groups:
        groups = [exp.Null() if group < 0 else exp.Literal.number(group) for group in model.groups]
        selected.append(exp.Alias(this=by_cluster(groups), alias=added["group"]))
    if model.named_by_user:
        selected.append(exp.Alias(this=by_cluster(list(map(exp.Literal.string, model.names))), alias=added["name"]))
    query = exp.Select(expressions=selected).from_(labelled.subquery(_LABELLED, copy=False), copy=False)
    return query.sql(dialect, copy=False)


def _all_of(alias: str) -> exp.Expression:
    return exp.Column(this=exp.Star(), table=exp.to_identifier(alias))


def _table(name: str) -> exp.Table:
    """A plain part stays plain, so that the database folds its case as it did when the table was made."""
    parts = _TABLE_PART.findall(name)
    if not 1 <= len(parts) <= 3 or ".".join(parts) != name:
        raise ValueError(f"{option('table')} must be a table's name, such as orders or shop.orders, not {name!r}")
    own, *above = (
        exp.to_identifier(part[1:-1].replace('""', '"'), quoted=True) if part[0] == '"' else exp.to_identifier(part)
        for part in reversed(parts)
    )
    return exp.Table(
        this=own,
        alias=exp.TableAlias(this=exp.to_identifier(_SOURCE)),
        **dict(zip(("db", "catalog"), above, strict=False)),
    )
