"""What was assumed in reading the features' cells."""

import numpy as np

from kentroid.messages import any_option, option
from kentroid.tables.cells import read_number
from kentroid.tables.features.columns import Column
from kentroid.tables.names import counted, listing, shorten
from kentroid.tables.result import Decision
from kentroid.tables.table import Table

_MOST_EXAMPLES = 10


def note_numbers(table: Table, features: list[Column], totals: np.ndarray) -> list[Decision]:
    notes = _note_marks(table, features)
    if with_units := [f"{column.unit} in {column.name}" for column in features if column.unit]:
        notes.append(Decision(f"Read numbers without their units: {listing(with_units)}", option("exclude")))
    if described := [f"{c.name} is “{c.declared.description}”" for c in features if c.declared.description]:
        notes.append(Decision(f"By the file's labels, {listing(described)}"))
    wordy = [column for column in features if len(column.words)]
    for column in wordy[:_MOST_EXAMPLES]:
        row = int(column.words[0])
        example = f"{shorten(table.text([row], [column.name])[0][0], 30)!r} in row {row + 1}"
        text = f"{column.name} has {counted(len(column.words), 'word')} among its numbers, such as {example}"
        notes.append(Decision(f"{text}; took words for gaps", any_option("missing", "exclude"), warning=True))
    if rest := wordy[_MOST_EXAMPLES:]:
        notes.append(Decision(f"Took words for gaps in {listing(column.name for column in rest)} too", warning=True))
    if len(totals):
        notes.append(Decision(f"Left totals and footnotes unlabelled: row {listing(totals + 1)}"))
    return notes


def _note_marks(table: Table, features: list[Column]) -> list[Decision]:
    notes = []
    for column in features:
        if column.decimal is None and "," in column.marks.either_examples:
            raise ValueError(
                f"the comma in {column.marks.either_examples[',']} under {column.name} may group thousands or mark "
                f"decimals; set {option('decimal', '.')} for thousands, or {option('decimal', ',')} for decimals"
            )
    commas = (
        column.marks.comma_example or column.marks.either_examples.get(",")
        for column in features
        if column.has_decimal_commas
    )
    if example := next(filter(None, commas), None):
        notes.append(Decision(f"Read decimal commas, as in {shorten(example)}", option("decimal", ".")))
    grouped = [(c, mark) for c in features for mark in c.marks.either_examples if mark != (c.decimal or ".")]
    for column, mark in grouped[:1]:
        example = column.marks.either_examples[mark]
        number = read_number(example)
        assert number
        text = f"Read {example} in {column.name} as {number.plain.replace('.', '')}"
        notes.append(Decision(text, option("decimal", mark)))
    # Semicolons mostly come from places where the point groups thousands.
    guessed = [column for column in features if column.decimal is None and "." in column.marks.either_examples]
    if guessed and table.style and table.style.separator == ";":
        text = f"Took the point in {guessed[0].marks.either_examples['.']} under {guessed[0].name} for a decimal mark"
        notes.append(Decision(f"{text}, though it may group thousands", option("decimal", ","), warning=True))
    return notes
