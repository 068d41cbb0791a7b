"""An embedding's coordinates say nothing, so its clusters are told by the text of their typical rows."""

import re
from itertools import pairwise

import numpy as np

from kentroid.data.scratch import sample_rows
from kentroid.tables.explaining.sentences import Trait
from kentroid.tables.features.planning import Plan
from kentroid.tables.names import listing, name_words, shorten
from kentroid.tables.table import Table

_TEXT_ROWS = 100
_PERSONAL = {"name", "surname", "firstname", "lastname", "username", "user", "author", "customer", "patient", "email"}
_PERSONAL |= {"mail", "phone", "mobile", "address", "street", "password", "token", "secret", "iban", "passport"}
# An address for mail, a list, a number with its dashes, or a run of letters and digits such as a key.
_is_handle = re.compile(r"\S+@\S+|[\[{].*|[\W\d]+|(?=(?:\D*\d){4})\S+", re.DOTALL).fullmatch


def telling_text(plan: Plan) -> str | None:
    """The column whose text says best what a row of an embedding is about. Nothing that names a person is taken."""
    rows = sample_rows(plan.table.n_rows, _TEXT_ROWS).tolist()
    lengths = {}
    for name in (column.name for column in plan.texts if not _PERSONAL & set(name_words(column.name))):
        cells = {cell for (cell,) in plan.table.text(rows, [name]) if cell}
        if 10 * sum(bool(_is_handle(cell)) for cell in cells) < len(cells):
            lengths[name] = sum(map(len, cells))
    return max(lengths, key=lambda name: lengths[name], default=next(iter(plan.ids), None))


def typical_traits(table: Table, name: str | None, labels: np.ndarray, distances: np.ndarray, k: int) -> list[Trait]:
    """From the rows nearest to each centre, and their text under the column `name` if there is one."""
    rows = sample_rows(len(labels), 1_000_000)
    rows = rows[np.lexsort((distances[rows], labels[rows]))]
    bounds = np.searchsorted(labels[rows], np.arange(k + 1))
    nearest = [rows[start : min(start + 3, stop)] for start, stop in pairwise(bounds)]
    if name is None:
        return [Trait("", f"Typical rows: {listing(group + 1)}") for group in nearest]
    cells = (" ".join(cell.split()) for (cell,) in table.text(np.concatenate(nearest).tolist(), [name]))
    texts = [[next(cells) for _ in group] for group in nearest]
    return [
        Trait(
            f"like “{shorten(own[0], 30)}”" if own else "",
            "Typical: " + ", ".join(f"“{shorten(text, 80)}”" for text in own),
        )
        for own in texts
    ]
