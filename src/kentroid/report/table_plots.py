"""Pictures for the tables that a plain scatter would misrepresent: places, and rows that are shapes."""

import numpy as np
from matplotlib.axes import Axes

from kentroid.report import canvas, plots
from kentroid.report.look import cluster_colours, one_line
from kentroid.tables.features.places import around
from kentroid.tables.names import counted
from kentroid.tables.result import TableResult

_MOST_TICKS = 12
_MOST_IN_LEGEND = 12


def places(result: TableResult, ax: Axes) -> Axes:
    """East to the right and north up, with a kilometre as long in both at the middle latitude."""
    north, east = result.means
    points, centers = result.values[:, ::-1].copy(), result.centers[:, ::-1].copy()
    points[:, 0], centers[:, 0] = around(points[:, 0], east), around(centers[:, 0], east)
    plots.clusters(points, result.fitted_labels, centers, names=result.features[::-1], ax=ax)
    ax.autoscale()
    ax.set_aspect(1 / max(np.cos(np.radians(north)), 0.1), adjustable="datalim")
    return ax


def shapes(result: TableResult, ax: Axes) -> Axes:
    """Each centre as a line across the features."""
    ax, width = canvas.dress(ax), len(result.features)
    for cluster, (center, colour) in enumerate(zip(result.scaled_centers, cluster_colours(result.k), strict=True)):
        ax.plot(center, color=colour, linewidth=2, label=f"{cluster}: {result.sizes[cluster]:,}")
    ticks = range(0, width, -(-width // _MOST_TICKS))
    ax.set_xticks(
        ticks, [one_line(result.features[tick], 14) for tick in ticks], parse_math=False, rotation=30, ha="right"
    )
    ax.set_ylabel("Standard deviations from the row's own mean")
    canvas.set_title(ax, f"{counted(result.k, 'shape')} of {counted(int(result.sizes.sum()), 'row')}")
    if result.k <= _MOST_IN_LEGEND:
        ax.legend(frameon=False)
    return ax
