"""How far to trust the clusters, and why there are k of them, in words for a reader who knows no statistics."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kentroid.messages import option
from kentroid.selection.verdict import ROWS_PER_CLUSTER
from kentroid.tables.names import counted, listing
from kentroid.tables.result import TableResult


@dataclass(frozen=True)
class Trust:
    level: str  # "stable", "uncertain" or "unstable", which colour it as they do a single cluster.
    advice: str
    reason: str  # Finishes the sentence that `advice` starts.


def trust(result: TableResult, verdicts: list[str]) -> Trust:
    """One sentence that answers both questions: whether gaps part the clusters, and whether they come back."""
    if result.k == 1:
        return Trust("uncertain", "There is nothing to compare", "all rows are in one cluster.")
    weak = [cluster for cluster, verdict in enumerate(verdicts) if verdict != "stable"]
    shape, natural = _shape(result)
    repeated = "when the analysis was repeated on random draws of the rows"
    if not weak:
        reason = f"{shape}, {'and' if natural else 'but'} the same {result.k} clusters came back {repeated}."
        if natural:
            return Trust("stable", "You can rely on these clusters", reason)
        return Trust("uncertain", "Use these clusters as handy segments", reason)

    if len(weak) == result.k:
        changed = "every cluster"
    elif len(weak) > 5:
        changed = f"{len(weak):,} of the {result.k:,} clusters"
    else:
        changed = f"cluster{'s' if len(weak) > 1 else ''} {' and '.join(listing(weak).rsplit(', ', 1))}"
    reason = f"{shape}, {'but' if natural else 'and'} {changed} changed {repeated}."
    if 2 * verdicts.count("unstable") >= result.k:
        return Trust("unstable", "Do not rely on these clusters", reason)
    return Trust("uncertain", "Use these clusters with care", reason)


def _shape(result: TableResult) -> tuple[str, bool]:
    """What is known of gaps between the clusters, and whether that makes them natural groups."""
    sweep = result.sweep
    if sweep is None:
        return "their number was given, so no natural groups were looked for", False
    if not sweep.clustered:
        if _too_few(result):
            return "there are too few rows to show natural groups", False
        return "the rows blend into each other with no natural groups", False
    if result.groups is not None:
        return f"the rows hold {sweep.verdict.groups:,} natural groups, some of them cut into several clusters", False
    if sweep.verdict.groups != result.k:
        return f"the rows hold {sweep.verdict.groups:,} natural groups and not {result.k:,}", False
    if _misses_groups(result):
        return "the rows hold natural groups, but of shapes that these clusters do not follow", False
    if _has_faint_borders(result):
        return "the rows hold natural groups, though with blurred borders", True
    return "the rows fall into natural groups", True


def why_k(result: TableResult) -> dict[str, Any]:
    """The reason for a chosen k, and the counts of groups to draw if the reason rests on them."""
    verdict, k = result.sweep.verdict, result.k
    groups = verdict.groups
    cutting = (
        "Kentroid cut the rows into pieces in several ways, and each time joined up the pieces that have no gap "
        "between them. What stays apart is a natural group."
    )
    counts = sorted(verdict.counts.items())
    if verdict.reason == "points":
        text, counts = f"The table holds only {counted(groups, 'different row')}, repeated many times.", []
    elif verdict.reason == "bend":
        text = (
            f"Each added cluster makes the clusters tighter. The curve shows a bend: once the {groups:,} groups each "
            "have a cluster, one more gains much less. The groups touch, so there is not a clear gap around every one."
        )
        counts = []
    elif groups > 1:
        text = f"{cutting} The most that stayed apart was {groups:,}."
    else:
        finding = f"{cutting} Every time, all the pieces joined into one, so there are no natural groups."
        if _too_few(result):
            finding, counts = "There are too few rows to show natural groups.", []
        text = f"{finding} {k:,} is a handy number of segments: past it, the curve shows that each one more gains less."

    if result.groups is not None:
        slices = (np.flatnonzero(result.groups == group) for group in range(groups))
        joined = "; ".join(f"clusters {listing(own)} are slices of one group" for own in slices if len(own) > 1)
        text += f" It takes {k:,} clusters to keep them apart" + f": {joined}" * bool(joined) + "."
    elif groups > 1 and groups != k:
        text += f" Of the numbers of clusters that were allowed, {k:,} is the nearest."
    elif _misses_groups(result):
        text += (
            f" That took {verdict.shown_at:,} pieces. With only {k:,}, some borders miss the gaps, so these clusters "
            f"are segments. To see the finer cut, use {option('k', verdict.shown_at)}."
        )
    elif _has_faint_borders(result):
        text += " Some of the gaps between these clusters are faint, so rows near a border could belong on either side."
    return {"text": text, "counts": counts}


def _too_few(result: TableResult) -> bool:
    return len(result.fitted) < 2 * ROWS_PER_CLUSTER


def _misses_groups(result: TableResult) -> bool:
    return result.sweep.verdict.reason == "valleys" and result.sweep.verdict.shown_at > result.k


def _has_faint_borders(result: TableResult) -> bool:
    verdict = result.sweep.verdict
    return verdict.reason == "valleys" and verdict.counts.get(result.k, verdict.groups) < verdict.groups
