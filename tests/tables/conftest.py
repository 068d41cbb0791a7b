import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kentroid.cli.main import main


@pytest.fixture(scope="session")
def penguins():
    return Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture
def shop():
    """A header and 60 rows of text cells, in three plain groups."""
    rng = np.random.default_rng(0)
    rows = [
        [
            f"Shop {row}",
            f"{900 + row % 3 * 2000 + rng.normal(0, 150):.2f}",
            str(400 + row % 3 * 900 + rng.integers(500)),
        ]
        for row in range(60)
    ]
    return [["name", "sales", "visits"], *rows]


@pytest.fixture
def save(tmp_path):
    """Save rows, text or bytes as a file."""

    def save(content, name="table.csv", *, separator=",", encoding="utf-8", newline="\n", **csv_options):
        if isinstance(content, dict):
            content = [list(content), *zip(*content.values(), strict=True)]
        if isinstance(content, list):
            text = io.StringIO()
            csv.writer(text, delimiter=separator, lineterminator=newline, **csv_options).writerows(content)
            content = text.getvalue()
        path = tmp_path / name
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def command(capsys):
    """Run the command line in this process; returns the status, standard output and standard error."""

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return command


@pytest.fixture
def blobs():
    """200 rows in two plain groups, which alternate."""
    values = np.random.default_rng(0).normal(9 * (np.arange(200) % 2)[:, None], 1, (200, 2))
    return pd.DataFrame(values.round(2), columns=["a", "b"])
