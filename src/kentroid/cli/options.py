"""The options that several commands share. Each is passed on under its name as a keyword of `cluster_table`."""

import inspect
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import Argument, Option

from kentroid.files import check_output, standard_stream, user_path

File = Annotated[
    str,
    Argument(
        metavar="FILE", help="CSV or other text, a workbook, Parquet, JSON, .npy and more, or - for standard input."
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of the summary.")]
Unusual = Annotated[bool, Option("--unusual", help="Flag rows that lie far from their centre, and say why.")]
Out = Annotated[
    Path | None,
    Option(
        "--out",
        "-o",
        metavar="FILE",
        help="Write every row with its cluster: .csv, .parquet, .xlsx, .jsonl, .npy, or -.",
    ),
]


def _option(kind: Any, flag: str, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, Option(flag, metavar=metavar, help=text, show_default=False)]


CHOICES = {
    "columns": _option(
        list[str], "--columns", "A,B", "Cluster on just these columns, by name, position, range or pattern; or on all."
    ),
    "exclude": _option(list[str], "--exclude", "A,B", "Never cluster on these columns."),
    "id": _option(list[str], "--id", "COLUMN", "A column that names the rows, and that the report may show."),
    "describe": _option(list[str], "--describe", "A,B", "Outcomes: no features, but shown for each cluster."),
    "weight": _option(str, "--weight", "COLUMN", "How much each row counts."),
    "geo": _option(list[str], "--geo", "LAT,LON", "Two columns that are a position on the globe, or none."),
    "order": _option(list[str], "--order", "COLUMN=a,b,c", "A column's levels, from the lowest up."),
    "importance": _option(list[str], "--importance", "COLUMN=2", "As how many columns a column counts."),
    "gaps": _option(Literal["skip", "median"], "--gaps", None, "Compare the measured cells only, or fill the gaps."),
    "log": _option(list[str], "--log", "A,B", "Take logs of these columns, or of none."),
    "missing": _option(list[str], "--missing", "VALUE", "A value that means missing, COLUMN=VALUE, or none."),
    "scale": _option(
        Literal["standard", "none", "rows"], "--scale", None, "Tables are standardised; rows compares shapes."
    ),
    "keep_outliers": _option(bool, "--keep-outliers", None, "Let lone outliers take part in the fit."),
}
READING = {
    "encoding": _option(str, "--encoding", "NAME", "The file's encoding, such as cp1252 or gbk."),
    "separator": _option(str, "--separator", "CHAR", "What separates cells: one character, tab or space."),
    "quote": _option(str, "--quote", "CHAR", "What quotes a cell: \", ' or none."),
    "decimal": _option(str, "--decimal", "MARK", "The decimal mark, . or , for numbers such as 1,234."),
    "header": _option(int, "--header", "ROW", "The row that names the columns, from 1; 0 for none."),
    "sheet": _option(str, "--sheet", "NAME", "The sheet of a workbook, or the array of an HDF5 or safetensors file."),
}
FITTING = {
    "seed": _option(int, "--seed", "N", "The random seed. The default is 0, so that a run repeats."),
    "max_k": _option(int, "--max-k", "N", "The largest k to try when choosing."),
    "metric": _option(Literal["euclidean", "cosine"], "--metric", None, "Cosine compares the rows' directions."),
    "size_min": _option(int, "--min-size", "N", "The fewest rows that a cluster may have."),
    "size_max": _option(int, "--max-size", "N", "The most rows that a cluster may have."),
    "init": _option(Literal["k-means++", "random"], "--init", None, "How to pick the starting centres."),
    "n_init": _option(int, "--n-init", "N", "How many starts to try."),
    "max_iter": _option(int, "--max-iter", "N", "The most iterations of one start."),
    "refine": _option(bool, "--refine/--no-refine", None, "Improve on plain Lloyd. The default after k-means++."),
    "effort": _option(str, "--effort", "LEVEL", "How hard a refined fit searches: quick, normal or thorough."),
    "checkpoint": _option(Path, "--checkpoint", "FILE", "Keep the fit's progress here, and resume from it."),
    "scheduler": _option(str, "--scheduler", "ADDRESS", "Fit on this Dask cluster, such as tcp://host:8786."),
}
RESOURCES = {
    "n_threads": _option(int, "--threads", "N", "How many cores to use. The default is all."),
    "memory_limit": _option(str, "--memory", "SIZE", "The most memory to use, such as 4GB. Larger data is streamed."),
    "device": _option(str, "--device", "NAME", "Where to run: cpu, which is the default, cuda, or cuda:N."),
}
_OTHER_FLAGS = {"k": "-k", "n_clusters": "-k", "random_state": "--seed", "from_model": "--from"}


def as_flag(name: str, value: object) -> str:
    """How a message spells a keyword of `cluster_table` here."""
    shared = CHOICES | READING | FITTING | RESOURCES
    usual = "--" + name.replace("_", "-")
    flag = get_args(shared[name])[1].default if name in shared else _OTHER_FLAGS.get(name, usual)
    if value is None or isinstance(value, bool):
        return flag.split("/")[-1 if value is False else 0]
    text = str(value)
    if re.search(r"[ ;=]", text) and not re.search(r'["$`!\\]', text):  # Double quotes work in every shell.
        return f'{flag} "{text}"'
    return f"{flag} {shlex.quote(text)}"


def with_options(*groups: dict[str, Any]) -> Callable[[Callable], Callable]:
    """Show Typer these options in place of the command's `**options`."""

    def decorate(command: Any) -> Callable:
        *own, _ = inspect.signature(command).parameters.values()
        shared = {name: annotation for group in groups for name, annotation in group.items()}
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in shared.items()]
        command.__signature__ = inspect.Signature([*own, *added])
        command.__annotations__ |= shared
        return command

    return decorate


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path]) -> None:
    """Refuse a bad destination before the work, not after it."""
    sources = [user_path("/dev/stdin" if source == "-" else source) for source in inputs]
    targets = [check_output(path, sources) for path in outputs if path is not None]
    for target in targets:
        if targets.count(target) > 1 and target != Path(os.devnull):
            raise ValueError(f"two outputs are both called {target.name}; give each its own name")


def summary_stream(outputs: Iterable[Path | None], *, as_json: bool = False) -> AbstractContextManager:
    """Within this, the summary goes to standard error if an output takes standard output."""
    if not any(path is not None and standard_stream(path) == 1 for path in outputs):
        return nullcontext()
    if as_json:
        raise ValueError("--json and an output cannot share standard output; write that output to a file")
    return redirect_stdout(sys.stderr)
