"""SPSS, Stata and SAS files, with their labels and their declared missing values."""

import re
from collections import Counter
from importlib.util import find_spec
from typing import IO, Any

from kentroid.data.scratch import Scratch
from kentroid.tables.options import Reading
from kentroid.tables.reading.frames import column_of, table_of
from kentroid.tables.table import Declared, Table

_PROGRAMS = {
    rb"\$FL[23]": ("SPSS", "read_sav"),
    rb".{0,200}ASCII SPSS PORT FILE": ("SPSS", "read_por"),
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0": ("Stata", "read_dta"),
    rb"\0{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("SAS", "read_xport"),
}


def program_of(start: bytes) -> tuple[str, str] | None:
    """The program that wrote a file with these first bytes, and pyreadstat's function for it."""
    return next((program for magic, program in _PROGRAMS.items() if re.match(magic, start, re.DOTALL)), None)


def open_statistical(file: IO[bytes], name: str, program: tuple[str, str], reading: Reading, scratch: Scratch) -> Table:
    kind, function = program
    if not find_spec("pyreadstat"):
        raise ValueError(f"{name} is from {kind}; to read it, pip install 'kentroid[stats]'")
    import pyreadstat

    # SPSS's missing values are ordinary numbers, which the output keeps. Those of Stata and SAS are not.
    options: dict[str, Any] = {"user_missing": True} if function == "read_sav" else {}
    options |= {"encoding": reading.encoding} if reading.encoding and function != "read_por" else {}
    try:
        columns, about = getattr(pyreadstat, function)(file, output_format="dict", **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise ValueError(f"cannot read {name} as {kind} data: {error}") from error
    table = table_of(list(columns), list(map(column_of, columns.values())), name, f"{kind} data", scratch)
    missing = {variable: _missing_ranges(about, variable) for variable in columns}
    labels = {
        variable: _answers(about.variable_value_labels.get(variable, {}), missing[variable]) for variable in columns
    }
    n_sharing = Counter(tuple(own.items()) for own in labels.values())
    for position, (variable, values) in enumerate(columns.items()):
        own = labels[variable]
        # Ratings have labels too, but a survey repeats their scale. Amounts have labels for a few codes at most.
        is_rating = about.variable_measure.get(variable) == "ordinal" or n_sharing[tuple(own.items())] > 1
        all_labelled = bool(own) and _answers(dict.fromkeys(values, ""), missing[variable]).keys() <= own.keys()
        table.declared[position] = Declared(
            nominal=all_labelled and not is_rating,
            missing=missing[variable],
            labels=own,
            description=about.column_names_to_labels.get(variable) or "",
        )
    return table


def _missing_ranges(about: Any, variable: str) -> list[tuple[float, float]]:
    spans = about.missing_ranges.get(variable, ())
    return [(span["lo"], span["hi"]) for span in spans if not isinstance(span["lo"], str)]


def _answers(labels: dict[Any, str], missing: list[tuple[float, float]]) -> dict[float, str]:
    """The labels of the numbers that are no gaps."""
    numbers = {float(code): label for code, label in labels.items() if isinstance(code, int | float) and code == code}
    return {code: label for code, label in numbers.items() if not any(low <= code <= high for low, high in missing)}
