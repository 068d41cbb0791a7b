"""What the user should know about the rows and the clusters."""

import numpy as np

from kentroid.data.scratch import blocks
from kentroid.messages import any_option, option
from kentroid.tables.names import counted, listing
from kentroid.tables.result import Decision
from kentroid.tables.table import Table
from kentroid.tables.writing.labelled import Labelled


def note_size(table: Table) -> Decision:
    text = f"Read {counted(table.n_rows, 'row')} and {counted(len(table.names), 'column')} of {table.kind}"
    return Decision(text, option("separator") if table.style else "")


def note_rows(labelled: Labelled, n_totals: int, *, skips_gaps: bool) -> list[Decision]:
    notes, labels = [], labelled.labels
    if n_filled := int(np.count_nonzero(labelled.filled)):
        rows = counted(n_filled, "row")
        if skips_gaps:
            text = f"Compared {rows} with gaps by their measured cells only, and flagged them as filled"
            notes.append(Decision(text, option("gaps", "median")))
        else:
            text = f"Filled gaps in {rows} with the column's typical value, and flagged them as filled"
            notes.append(Decision(text, f"{option('exclude')} a column with many gaps"))
    if n_empty := sum(int(np.count_nonzero(labels[rows] < 0)) for rows in blocks(len(labels))) - n_totals:
        notes.append(Decision(f"Kept {counted(n_empty, 'row')} with no measurements, unlabelled"))
    if labelled.unusual is not None:
        examples = listing((f"{name} in row {row + 1}" for row, name in labelled.unusual.items()), 6)
        notes.append(
            Decision(f"Flagged {counted(len(labelled.unusual), 'unusual row')}" + f": {examples}" * bool(examples))
        )
    return notes


def note_clusters(sizes: np.ndarray, converged: bool) -> list[Decision]:
    notes = [] if converged else [Decision("Stopped before the centres had settled", option("max_iter"), warning=True)]
    if empty := np.count_nonzero(sizes == 0):
        text = f"There are too few distinct rows, which leaves {counted(int(empty), 'cluster')} empty"
        notes.append(Decision(text, f"a smaller {option('k')}", warning=True))
    least = min(sizes.mean() / 5, max(3, sizes.sum() / 100))
    if tiny := [
        f"cluster {cluster} has {counted(size, 'row')}" for cluster, size in enumerate(sizes) if 0 < size < least
    ]:
        text = f"Tiny clusters may be outliers or errors: {listing(tiny, 8)}"
        notes.append(Decision(text, any_option("log", "missing", "exclude", "k"), warning=True))
    return notes
