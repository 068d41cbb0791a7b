"""The verdict in plain words."""

from kentroid.selection.search import LEAST_RANGE
from kentroid.selection.verdict import ROWS_PER_CLUSTER, SHARP, Verdict


def explain(verdict: Verdict, k: int, ks: list[int], n_rows: int) -> str:
    groups, at = verdict.groups, verdict.shown_at
    if groups == 1:
        return _without_groups(verdict, k, ks, n_rows)
    counted = f"at least {groups} groups" if groups > ks[-1] else f"{groups} groups"
    bend = verdict.bends.get(at, 0)
    falls = f"the SSE falls {bend:,.1f} times as fast on reaching k={at} as just after"
    if verdict.reason == "points":
        text = f"The rows are copies of only {groups} different points."
    elif verdict.reason == "bend":
        text = f"There are {counted}: {falls}, though not all have clear valleys of density around them."
    else:
        text = f"Clear valleys of density separate {counted}" + (f", and {falls}." if bend >= SHARP else ".")
    if verdict.projected:
        text += " This is along the principal directions that stand out from the noise."
    if k != groups:
        return f"{text} Of the k that were asked for, {k} is the nearest."
    if at != k:
        return f"{text} They show at k={at}; with fewer centres, k-means spends some on stray rows or wide groups."
    return text


def _without_groups(verdict: Verdict, k: int, ks: list[int], n_rows: int) -> str:
    if verdict.reason == "points":
        return "All rows are the same, so there are no clusters."
    if n_rows < 2 * ROWS_PER_CLUSTER:
        finding = "There are too few rows to show natural clusters"
    elif ks[-1] >= LEAST_RANGE:
        finding = "The rows form one continuous cloud, with no natural clusters"
    else:
        finding = f"With k up to {ks[-1]}, the rows look like one continuous cloud, with no natural clusters"
    return f"{finding}: k={k} is only the elbow of the SSE curve, a convenient number of segments."
