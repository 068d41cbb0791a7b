"""Text files as tables: their first lines settle the dialect and the header."""

import re
from itertools import islice
from typing import IO

import pyarrow as pa

from kentroid.data.scratch import Scratch
from kentroid.messages import any_option, option
from kentroid.tables.names import name_by_position
from kentroid.tables.options import Reading
from kentroid.tables.reading.body import Body
from kentroid.tables.reading.dialect import find_dialect, usual_width
from kentroid.tables.reading.header import HEAD_ROWS, split_head
from kentroid.tables.reading.splitting import Dialect
from kentroid.tables.reading.text import MAX_LINE_BYTES, line_blocks
from kentroid.tables.result import Decision
from kentroid.tables.table import Table, TextStyle, check_width, text_schema

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
_HEAD_BYTES = 1 << 18


def open_delimited(file: IO[bytes], name: str, encoding: str, reading: Reading, scratch: Scratch) -> Table:
    start, text = file.tell(), _head(file, name)
    if not text.strip():
        raise ValueError(f"{name} is empty")
    quote = {None: '"', "none": ""}.get(reading.quote, reading.quote or "")
    dialect = find_dialect(text, reading.separator, quote)
    rows = list(islice(dialect.rows(text, more_follows=bool(file.read(1))), HEAD_ROWS)) or [next(dialect.rows(text))]
    check_width(max(len(row.cells) for row in rows), name)
    head = split_head([row.cells for row in rows], name, reading.header)
    body = [row.cells for row in rows[head.n_rows :]]
    notes: list[Decision] = []
    if head.header is None:
        header = [name_by_position(position) for position in range(usual_width(body))]
    else:
        header, notes = _fit_header(list(head.header), body, dialect, name, trusted=bool(reading.separator))
    file.seek(start + len(text[: rows[head.n_rows - 1].end if head.n_rows else 0].encode()))
    reader = Body(file, name, dialect, len(header), scratch)
    cells = pa.Table.from_batches(reader.batches(), text_schema(len(header)))
    newline = re.search("\r\n|\r|\n", text[max(rows[0].end - 2, 0) :])
    several = len(header) > 1
    separator = dialect.separator if several or reading.separator else ","
    return Table(
        name,
        scratch,
        header,
        cells,
        kind=f"text separated by {_SEPARATORS.get(separator, separator)}" if several else "text",
        notes=head.notes + notes + reader.notes(),
        style=TextStyle(separator, newline[0] if newline else "\n", "utf-8" if encoding == "ascii" else encoding),
        preamble=head.preamble,
        n_subheaders=head.n_subheaders,
    )


def _head(file: IO[bytes], name: str) -> str:
    """The first lines: a few at least, however long they are. The file is left at their end."""
    start, lines = file.tell(), []
    for block in line_blocks(file, name, _HEAD_BYTES):
        lines += block.splitlines(keepends=True)
        if len(lines) >= 20 or sum(map(len, lines)) > 2 * MAX_LINE_BYTES:
            break
    head = b"".join(lines[:HEAD_ROWS])
    file.seek(start + len(head))
    return head.decode()


def _fit_header(
    header: list[str], body: list[list[str]], dialect: Dialect, name: str, *, trusted: bool
) -> tuple[list[str], list[Decision]]:
    """One heading for each column."""
    width = usual_width(body)
    rows = [row for row in body if len(row) == width]
    if dialect.aligned and len(header) == width + 1 and header[0] == "#":  # As numpy.savetxt writes it.
        return header[1:], []
    if dialect.aligned and len(header) > width > 0:
        raise ValueError(
            f"the header of {name} has {len(header)} words for {width} columns; "
            f"put quotes round names that hold spaces, or set {option('separator')}"
        )
    filled = header + [""] * (width - len(header))
    if not any(cell.strip() for row in rows for cell in row[len(header) :]):
        return filled, []
    halves = width == 2 * len(header) and all(cell.lstrip("-").isdigit() for row in rows for cell in row)
    if halves and dialect.separator == "," and not trusted:
        raise ValueError(
            f"{name} has each heading over two cells; set {option('separator', ';')} for one column with decimal "
            f"commas, or {option('separator', ',')} if the commas part the cells"
        )
    if len(header) == width - 1 and len({row[0] for row in rows}) == len(rows):
        return ["", *header], [Decision("The header is one short, so took the first column for row names, as in R")]
    text = f"The header names only {len(header)} of {width} columns; check that no cell holds a separator"
    return filled, [Decision(text, any_option("separator", "quote"), warning=True)]
