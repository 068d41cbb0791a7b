"""Why a k was chosen: the SSE curve, its bends, and the groups that valleys separate."""

import textwrap
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, ScalarFormatter

from kentroid.report import canvas, plots
from kentroid.report.look import INK, MUTED, UNLABELLED, cluster_colours
from kentroid.selection.sweep import Sweep
from kentroid.selection.verdict import SHARP

SIZE = (7.6, 7.6)


def evidence(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """Draw three panels in the place of `ax`. It becomes the top one, the SSE curve, and is returned."""
    if ax is None:
        ax = canvas.off_screen_axes()
        cast(Figure, ax.figure).set_size_inches(SIZE)
    plots.sse_curve(sweep, ax)
    figure, place = ax.figure, ax.get_subplotspec()
    if place is None:  # Axes that were placed by hand have no cell to share.
        return ax
    grid = place.subgridspec(3, 1, height_ratios=(5, 2, 2))
    ax.set_subplotspec(grid[0])
    bends, groups = (canvas.dress(figure.add_subplot(cell, sharex=ax)) for cell in (grid[1], grid[2]))
    _bends(bends, sweep)
    _groups(groups, sweep)
    groups.set_xlabel(ax.get_xlabel(), color=INK, labelpad=7)
    ax.set_xlabel("")
    if sweep.estimated:
        ax.yaxis.label.set_text("Estimated sum of squared errors (SSE)")

    canvas.set_title(ax, f"{sweep.k} clusters" if sweep.clustered else "No natural clusters")
    lines = textwrap.wrap(sweep.explanation, 100)
    ax.set_title(ax.get_title("left"), loc="left", color=INK, fontsize=13, fontweight="bold", pad=14 + 12 * len(lines))
    ax.annotate("\n".join(lines), (0, 1), (0, 8), "axes fraction", "offset points", color=MUTED, fontsize=8.5)
    return ax


def _bends(ax: Axes, sweep: Sweep) -> None:
    heights = np.nan_to_num(sweep.bends)
    ax.bar(sweep.ks, heights, 0.6, color=_colours(sweep, sweep.ks))
    ax.axhline(SHARP, color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
    ax.set_ylim(0, 1.15 * max(heights.max(), SHARP))
    if heights.max() > 10 * SHARP:
        ax.set_yscale("log")
        ax.set_ylim(0.5, 1.5 * heights.max())
        ax.yaxis.set_major_formatter(ScalarFormatter())
        ax.yaxis.set_minor_formatter(NullFormatter())
    _finish(ax, "Bend: the relative fall in SSE on reaching k, over the largest just after. Above the line is sharp")


def _groups(ax: Axes, sweep: Sweep) -> None:
    ks = [k for k in sweep.ks if k in sweep.verdict.counts]
    counts = [sweep.verdict.counts[k] for k in ks]
    ax.bar(ks, counts, 0.6, color=_colours(sweep, ks))
    ax.set_ylim(0, 1.15 * max([2, *counts]))
    ax.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    _finish(ax, "Groups that clear valleys of density separate. A k without a bar was not examined")


def _colours(sweep: Sweep, ks: "np.ndarray | list[int]") -> list[str]:
    return [cluster_colours(3)[2] if sweep.clustered and k == sweep.verdict.shown_at else UNLABELLED for k in ks]


def _finish(ax: Axes, title: str) -> None:
    ax.set_title(title, loc="left", color=INK, fontsize=9, pad=5)
    ax.grid(visible=False, axis="x")
