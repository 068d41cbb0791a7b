"""What every writer is given."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from kentroid.tables.table import Table


class Batch(NamedTuple):
    rows: slice
    own: list[pa.Array]  # The table's columns.
    added: list[pa.Array]  # The cluster, the distance, and any others that Kentroid adds.


class Rows(NamedTuple):
    table: Table
    added: list[str]  # The names of the new columns.
    batches: Iterator[Batch]

    @property
    def header(self) -> list[str]:
        """As the table had it."""
        return [*self.table.header, *self.added]

    @property
    def distinct_names(self) -> list[str]:
        """For formats that find a column by its name."""
        header = self.table.header
        return [*(header if len(set(header) - {""}) == len(header) else self.table.names), *self.added]
