"""What the table commands print."""

from collections.abc import Iterable, Sequence

import numpy as np
from rich.cells import cell_len

from kentroid.cli.terminal import complain, console, printable
from kentroid.tables.names import counted, number_text, shorten
from kentroid.tables.result import Decision, TableResult
from kentroid.workflow.clustered import ClusteredTable
from kentroid.workflow.refit import Changes
from kentroid.workflow.table import Prediction

_MOST_CLUSTERS = 100
_MOST_FEATURES = 40


def _say(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style)


def _print_decisions(decisions: Iterable[Decision]) -> None:
    screen = console()
    for decision in decisions:
        mark, style = ("!", "yellow") if decision.warning else ("-", None)
        screen.print(printable(f"{mark} {decision.text}"), style=style, end="")
        screen.print(printable(f" ({decision.option})" if decision.option else ""), style="dim")


def _print_grid(rows: Sequence[Sequence[str]]) -> None:
    """The first row heads the columns. Columns that do not fit the terminal go on below, and no cell is cut."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    screen = console()
    per_block = max(1, (screen.width - widths[0]) // (max(widths[1:]) + 2))
    for start in range(1, len(widths), per_block):
        screen.print()
        for number, row in enumerate(rows):
            cells = [" " * (widths[at] - cell_len(row[at])) + row[at] for at in range(start, len(row))[:per_block]]
            line = "  ".join([row[0] + " " * (widths[0] - cell_len(row[0])), *cells])
            screen.print(line.rstrip(), style=None if number else "bold")


def _size_rows(sizes: np.ndarray, shares: np.ndarray, shown: Sequence[int]) -> list[list[str]]:
    return [
        ["Cluster", *map(str, shown)],
        ["Rows", *(f"{sizes[cluster]:,}" for cluster in shown)],
        ["Share", *(f"{shares[cluster]:.1%}" for cluster in shown)],
    ]


def _print_choice(result: TableResult) -> None:
    _say(f"Chose k = {result.k}. {result.sweep.explanation} (-k or --max-k)")


def print_fit(result: ClusteredTable) -> None:
    _print_decisions(result.decisions)
    _say()
    if result.sweep is not None:
        _print_choice(result)
    _say(f"{counted(result.k, 'cluster')}, SSE {number_text(result.sse, 6)}", "bold")
    shown = range(min(result.k, _MOST_CLUSTERS))
    rows = _size_rows(result.sizes, result.shares, shown)
    if result.outcomes or not result.embedding:
        rows = [[*row, cell] for row, cell in zip(rows, ["All", f"{result.sizes.sum():,}", "100%"], strict=True)]
    telling = np.sort(np.argsort(-np.abs(result.contrasts).max(axis=0), kind="stable")[:_MOST_FEATURES])
    for feature in () if result.embedding else telling:
        values = [*result.centers[shown, feature], result.means[feature]]
        rows.append([shorten(result.features[feature], 40), *_alike(values, result.is_share[feature])])
    for outcome in result.outcomes[:_MOST_FEATURES]:
        cells = _alike([*outcome.means[shown], outcome.overall], outcome.is_share)
        rows.append([f"{shorten(outcome.name, 30)} (outcome)", *cells])
    _print_grid(rows)
    _say()
    for cluster in shown:
        _say(f"Cluster {cluster}: {result.names[cluster]}", "bold")
        _say(f"  {result.sentences[cluster]}")
    if result.changes is not None:
        _print_changes(result, result.changes, shown)
    if result.k > len(shown) or (len(telling) < len(result.features) and not result.embedding):
        _say("Not all clusters and features are shown; --json has them all.")


def _print_changes(result: TableResult, changes: Changes, shown: range) -> None:
    _say()
    _say("Since the old model", "bold")
    for cluster in shown:
        shares = f"{changes.old_shares[cluster]:.1%} to {result.shares[cluster]:.1%} of the rows"
        moved = (
            f"the centre moved by {number_text(changes.moves[cluster], 2)}, most in {changes.largest_moves[cluster]}"
        )
        _say(f"Cluster {cluster}: {shares}; {moved}")
    pairs = [[f"Old {old}", *(f"{changes.pairs[old, new]:,}" for new in shown)] for old in shown]
    _print_grid([["Rows", *(f"New {new}" for new in shown)], *pairs])


def _alike(values: Sequence[float], is_share: bool) -> list[str]:
    """One feature's centres with the same decimals, and enough of them to tell the centres apart."""
    if is_share:
        return ["-" if np.isnan(value) else f"{value:.0%}" for value in values]
    if np.isnan(values).any():
        known = iter(_alike([value for value in values if not np.isnan(value)] or [0.0], is_share))
        return ["-" if np.isnan(value) else next(known) for value in values]
    peak, span = max(map(abs, values)), max(values) - min(values)
    if not 1e-4 < peak < 1e15:
        return [number_text(value) for value in values]
    decimals = max(3 - np.floor(np.log10(peak)), 1 - np.floor(np.log10(span)) if span > 1e-9 * peak else 0, 0)
    return [f"{round(value, int(decimals)) + 0.0:.{int(decimals)}f}" for value in values]


def print_sweep(result: TableResult) -> None:
    _print_decisions(result.decisions)
    sweep = result.sweep
    _say()
    _say(f"{'k':>4}  {'SSE':>12}", "bold")
    for k, sse in zip(sweep.ks, sweep.sse, strict=True):
        marks = ", ".join(name for name, marked in (("elbow", sweep.elbow), ("chosen", sweep.k)) if marked == k)
        bar = "#" * round(30 * sse / (max(sweep.sse) or 1))
        _say(f"{k:>4}  {number_text(sse, 6):>12}  {bar}  {marks}".rstrip(), "bold" if k == sweep.k else None)
    if sweep.estimated:
        _say("These are estimates from quick fits. A finished fit's SSE can differ by several percent.")
    _say()
    _print_choice(result)


def print_prediction(result: Prediction) -> None:
    """Warnings go to standard error, where a scheduled job's owner sees them."""
    _print_decisions(decision for decision in result.decisions if not decision.warning)
    for decision in result.decisions:
        if decision.warning:
            complain(f"Warning: {decision}")
    shown = range(min(len(result.sizes), _MOST_CLUSTERS))
    _print_grid(_size_rows(result.sizes, result.sizes / result.sizes.sum(), shown))
    for cluster, name in zip(shown, result.names, strict=False):
        _say(f"Cluster {cluster}: {name}")
