"""What sets each cluster apart, in figures and in a sentence."""

import re
from itertools import pairwise

import numpy as np

from kentroid.messages import any_option, option
from kentroid.tables.features.columns import Column, sample_rows
from kentroid.tables.features.oddities import spread
from kentroid.tables.features.planning import Plan
from kentroid.tables.features.recipe import Recipe
from kentroid.tables.names import counted, listing, name_words, number_text, shorten
from kentroid.tables.result import CategoryShares, Decision
from kentroid.tables.scratch import blocks, count_labels
from kentroid.tables.table import Table

_NOTABLE = 0.4  # Standard deviations from the overall mean.
_TEXT_ROWS = 100
_PERSONAL = {"name", "surname", "firstname", "lastname", "username", "user", "author", "customer", "patient", "email"}
_PERSONAL |= {"mail", "phone", "mobile", "address", "street", "password", "token", "secret", "iban", "passport"}
# An address for mail, a list, a number with its dashes, or a run of letters and digits such as a key.
_is_handle = re.compile(r"\S+@\S+|[\[{].*|[\W\d]+|(?=(?:\D*\d){4})\S+", re.DOTALL).fullmatch


def centers_in_units(recipe: Recipe, scaled: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """A logged feature gets the plain mean of the cluster's rows, which is what a reader would check."""
    found = recipe.to_units(centers)
    if logged := list(recipe.logged):
        sums = np.zeros((len(logged), len(centers)))
        for rows in blocks(*scaled.shape):
            values = recipe.to_units(scaled[rows])
            sums += [np.bincount(labels[rows], values[:, feature], len(centers)) for feature in logged]
        sizes = count_labels(labels, len(centers))[:, None]
        found[:, logged] = np.where(sizes > 0, sums.T / np.maximum(sizes, 1), found[:, logged])
    # Undoing the scale leaves dust where a mean is exactly 0.
    return np.where(np.abs(found) < 1e-13 * np.abs(found).max(axis=0), 0.0, found)


def contrasts(scaled: np.ndarray, centers: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    sample = scaled[sample_rows(len(scaled), 1_000_000 // scaled.shape[1] + 100)]
    spreads = np.array([spread(values) or 1.0 for values in sample.T])
    return (centers - np.average(centers, axis=0, weights=sizes)) / spreads


def category_shares(column: Column, labels: np.ndarray, k: int) -> CategoryShares:
    codes = np.arange(len(column.levels)) if column.kind == "category" else column.summary.levels
    levels = [
        *(column.levels or (column.declared.labels.get(float(code), f"{code:.15g}") for code in codes)),
        "(missing)",
    ]
    counts = np.zeros(k * len(levels), int)
    for rows in blocks(len(labels)):
        values = column.values[rows]
        places = np.searchsorted(codes, values)
        places[codes[np.minimum(places, len(codes) - 1)] != values] = len(codes)
        counts += np.bincount((labels[rows] * len(levels) + places)[labels[rows] >= 0], minlength=len(counts))
    table = counts.reshape(k, -1)
    order = [place for place in np.argsort(-table.sum(axis=0), kind="stable") if table[:, place].any()]
    return CategoryShares(column.name, [levels[place] for place in order], table[:, order])


def _category_phrase(categories: list[CategoryShares], cluster: int) -> str:
    best, phrase = 0.2, ""
    for category in categories:
        shares, overall = category.shares[cluster], category.counts.sum(axis=0) / category.counts.sum()
        level = int(np.argmax(shares - overall))
        if shares[level] >= 0.5 and shares[level] - overall[level] > best:
            best = shares[level] - overall[level]
            phrase = f"; {shares[level]:.0%} have {shorten(category.name)} = {shorten(category.levels[level])}"
    return phrase


def _feature_phrase(features: list[str], contrast: np.ndarray, center: np.ndarray, means: np.ndarray) -> str:
    notable = [place for place in np.argsort(-np.abs(contrast), kind="stable")[:3] if abs(contrast[place]) >= _NOTABLE]
    parts = [
        f"{'very ' if abs(contrast[place]) > 1.5 else ''}{'high' if contrast[place] > 0 else 'low'} "
        f"{shorten(features[place])} at {number_text(center[place], 3)} against {number_text(means[place], 3)}"
        for place in notable
    ]
    text = ", ".join(parts) + " overall" if parts else "near the overall mean in every feature"
    return text[0].upper() + text[1:]


def telling_text(plan: Plan) -> str | None:
    """The column whose text says best what a row of an embedding is about. Nothing that names a person is taken."""
    rows = sample_rows(plan.table.n_rows, _TEXT_ROWS).tolist()
    lengths = {}
    for name in (column.name for column in plan.texts if not _PERSONAL & set(name_words(column.name))):
        cells = {cell for (cell,) in plan.table.text(rows, [name]) if cell}
        if 10 * sum(bool(_is_handle(cell)) for cell in cells) < len(cells):
            lengths[name] = sum(map(len, cells))
    return max(lengths, key=lambda name: lengths[name], default=next(iter(plan.ids), None))


def typical_phrases(table: Table, name: str | None, labels: np.ndarray, distances: np.ndarray, k: int) -> list[str]:
    """Coordinates of an embedding say nothing, so quote the rows nearest to each centre."""
    rows = sample_rows(len(labels), 1_000_000)
    rows = rows[np.lexsort((distances[rows], labels[rows]))]
    bounds = np.searchsorted(labels[rows], np.arange(k + 1))
    nearest = [rows[start : min(start + 3, stop)] for start, stop in pairwise(bounds)]
    if name is None:
        return [f"Typical rows: {listing(group + 1)}" for group in nearest]
    texts = (f"“{shorten(cell, 80)}”" for (cell,) in table.text(np.concatenate(nearest).tolist(), [name]))
    return ["Typical: " + ", ".join(next(texts) for _ in group) for group in nearest]


def feature_phrases(features: list[str], contrast: np.ndarray, centers: np.ndarray, means: np.ndarray) -> list[str]:
    return [_feature_phrase(features, row, center, means) for row, center in zip(contrast, centers, strict=True)]


def sentences(phrases: list[str], categories: list[CategoryShares]) -> list[str]:
    return [f"{phrase}{_category_phrase(categories, cluster)}." for cluster, phrase in enumerate(phrases)]


def note_rows(labels: np.ndarray, filled: np.ndarray, n_totals: int) -> list[Decision]:
    notes = []
    if n_filled := int(np.count_nonzero(filled)):
        text = f"Filled gaps in {counted(n_filled, 'row')} with the column's typical value, and flagged them as filled"
        notes.append(Decision(text, f"{option('exclude')} a column with many gaps"))
    if n_empty := sum(int(np.count_nonzero(labels[rows] < 0)) for rows in blocks(len(labels))) - n_totals:
        notes.append(Decision(f"Kept {counted(n_empty, 'row')} with no measurements, unlabelled"))
    return notes


def note_clusters(sizes: np.ndarray, converged: bool) -> list[Decision]:
    notes = [] if converged else [Decision("Stopped before the centres had settled", option("max_iter"), warning=True)]
    if empty := np.count_nonzero(sizes == 0):
        text = f"There are too few distinct rows, which leaves {counted(int(empty), 'cluster')} empty"
        notes.append(Decision(text, f"a smaller {option('k')}", warning=True))
    least = min(sizes.mean() / 5, max(3, sizes.sum() / 100))
    if tiny := [
        f"cluster {cluster} has {counted(size, 'row')}" for cluster, size in enumerate(sizes) if 0 < size < least
    ]:
        text = f"Tiny clusters may be outliers or errors: {listing(tiny, 8)}"
        notes.append(Decision(text, any_option("log", "missing", "exclude", "k"), warning=True))
    return notes
