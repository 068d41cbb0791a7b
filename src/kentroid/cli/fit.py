"""`kentroid fit`, `kentroid elbow`, `kentroid predict` and `kentroid export`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kentroid.cli.options import (
    CHOICES,
    FITTING,
    READING,
    RESOURCES,
    File,
    Json,
    Out,
    Unusual,
    check_outputs,
    summary_stream,
    with_options,
)
from kentroid.cli.terminal import complain, printable, progress


def _check_names(
    out: Path | None = None, plot: Path | None = None, animate: Path | None = None, profile: Path | None = None
) -> None:
    from kentroid.tables.writing.labelled import check_format
    from kentroid.workflow.clustered import check_picture, check_profile

    if out:
        check_format(out)
    if plot:
        check_picture(plot)
    if profile:
        check_profile(profile)
    if animate:
        from kentroid.report.frames import check_animation  # It loads Matplotlib.

        check_animation(animate)


def _write(outputs: list[tuple[Path | None, Callable[[Path], None]]], stage: Callable[[str], None]) -> list[Path]:
    written = []
    for path, write in outputs:
        if path is not None:
            stage(f"Writing {path}")
            write(path)
            written.append(path)
    return written


def _finish(summary: dict[str, Any] | None, decisions: list, written: list[Path]) -> None:
    """With --json, standard output holds the one object and warnings go to standard error."""
    if summary is not None:
        for decision in decisions:
            if decision.warning:
                complain(f"Warning: {decision}")
        print(json.dumps(summary))
    elif written:
        print("\n" + printable(f"Wrote {', '.join(map(str, written))}"))


@with_options(CHOICES, READING, FITTING, RESOURCES)
def fit(
    file: File,
    k: Annotated[int | None, Option("-k", "--k", metavar="N", help="The number of clusters. Chosen if absent.")] = None,
    out: Out = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained HTML report.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the clusters: .png, .svg or .pdf.")] = None,
    frames: Annotated[Path | None, Option(metavar="DIR", help="Draw one picture for each iteration.")] = None,
    animate: Annotated[Path | None, Option(metavar="FILE", help="Draw the iterations as a GIF.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Save the model, for kentroid predict.")] = None,
    profile: Annotated[
        Path | None, Option(metavar="FILE", help="Write the clusters' profiles as an .xlsx sheet.")
    ] = None,
    names: Annotated[str | None, Option(metavar="A,B,C", help="Your own names for the clusters.")] = None,
    old: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Refit a model, and keep its numbers and names.")
    ] = None,
    unusual: Unusual = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Cluster a table, say what was decided, and explain each cluster."""
    check_outputs([out, report, plot, animate, model, profile, options["checkpoint"]], [file, *([old] if old else [])])
    printing = summary_stream([out, report, plot, animate, model, profile], as_json=as_json)
    if frames and frames.exists() and not frames.is_dir():
        raise ValueError(f"--frames needs a folder, and {frames} is a file")
    from kentroid.cli.summary import print_fit
    from kentroid.workflow.table import cluster_table

    _check_names(out, plot, animate, profile)
    with progress() as stage:
        result = cluster_table(
            file,
            k,
            names=names,
            unusual=unusual,
            from_model=old,
            record=bool(frames or animate),
            progress=stage,
            **options,
        )
        files = [
            (out, result.write),
            (model, result.save_model),
            (report, result.save_report),
            (profile, result.save_profile),
        ]
        pictures = [(plot, result.save_plot), (animate, result.save_animation), (frames, result.save_frames)]
        written = _write([*files, *pictures], stage)
    with printing:
        if not as_json:
            print_fit(result)
        _finish(result.to_dict() if as_json else None, result.decisions, written)


@with_options(CHOICES, READING, FITTING, RESOURCES)
def elbow(
    file: File,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the SSE curve: .png, .svg or .pdf.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Print the SSE for each k, and the k that is chosen."""
    check_outputs([plot, options["checkpoint"]], [file])
    from kentroid.cli.summary import print_sweep
    from kentroid.workflow.table import cluster_table

    _check_names(plot=plot)
    with progress() as stage:
        result = cluster_table(file, progress=stage, **options)
        written = _write([(plot, result.save_curve)], stage)
    if not as_json:
        print_sweep(result)
    summary = result.choice_to_dict() | {"columns": result.features, "decisions": list(map(str, result.decisions))}
    _finish(summary if as_json else None, result.decisions, written)


@with_options(READING, RESOURCES)
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from kentroid fit --model.")],
    file: File,
    out: Out = None,
    nearest: Annotated[int | None, Option(metavar="N", help="Also write the next nearest centres, N in all.")] = None,
    unusual: Unusual = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Label a table with a saved model. Columns are matched by name."""
    check_outputs([out], [file, model])
    printing = summary_stream([out], as_json=as_json)
    from kentroid.cli.summary import print_prediction
    from kentroid.workflow.table import predict_table

    _check_names(out)
    with progress() as stage:
        result = predict_table(model, file, nearest=nearest, unusual=unusual, progress=stage, **options)
        written = _write([(out, result.write)], stage)
    summary = {
        "k": len(result.sizes),
        "names": result.names,
        "sizes": result.sizes.tolist(),
        "rows": len(result.labels),
        "unlabelled": len(result.labels) - int(result.sizes.sum()),
        "decisions": [str(decision) for decision in result.decisions],
    } | ({} if result.unusual is None else {"unusual": len(result.unusual)})
    with printing:
        if not as_json:
            print_prediction(result)
        _finish(summary if as_json else None, result.decisions, written)


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from kentroid fit --model.")],
    sql: Annotated[str, Option(metavar="DIALECT", help="duckdb, postgres, sqlite, bigquery, snowflake or spark.")],
    table: Annotated[str, Option(metavar="NAME", help="The database's table, such as shop.orders.")],
) -> None:
    """Print one SELECT that labels a database's table as predict would."""
    from kentroid.tables.model import TableModel

    query = TableModel.load(model).to_sql(sql, table)
    if sys.stdout.isatty():
        print(printable(query))
    else:  # A file or a database needs the names exactly.
        sys.stdout.buffer.write(query.encode() + b"\n")
