"""Learning a recipe from the features: what to log, what to fill gaps with, how to scale, and what to set aside."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kentroid.data.scratch import blocks
from kentroid.messages import any_option, option
from kentroid.tables.features.columns import MAX_LEVELS, Column
from kentroid.tables.features.oddities import find_outliers, is_very_skewed, log_shift, logs_help, lone_limit, spread
from kentroid.tables.features.places import to_degrees, to_sphere
from kentroid.tables.features.planning import Plan
from kentroid.tables.features.recipe import Recipe, Step, infinity_error
from kentroid.tables.names import amount, counted, listing, number_text, resolve
from kentroid.tables.options import Choices
from kentroid.tables.result import Decision

_FLAG_SCALE = 0.5  # The largest standard deviation that a flag can have.
_RARE = 0.05


def typical(sample: np.ndarray) -> tuple[float, float]:
    """The median, and the mean distance from it without the farthest few. Vectors are judged by their size."""
    values = np.abs(sample.astype(float)).mean(axis=1) if sample.ndim == 2 else sample
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 0.0
    middle = float(np.median(values))
    distances = np.sort(np.abs(values - middle))
    return middle, float(distances[: len(distances) - len(distances) // 50].mean())


def _choose_logs(plan: Plan, choices: Choices, standardise: bool) -> tuple[list[Column], list[Decision]]:
    numbers = [column for column in plan.features[: -2 if plan.has_place else None] if column.kind == "number"]
    named = resolve([item for item in choices.log if item != "none"], plan.table.names, "log")
    for name in set(named) - {column.name for column in numbers}:
        raise ValueError(f"cannot take logs of {name}, which is no numeric feature; add it with {option('columns')}")
    logged = [column for column in numbers if column.name in named]
    for column in logged:
        if (low := column.summary.low) < 0:
            raise ValueError(f"cannot take logs of {column.name}, which has negative values such as {number_text(low)}")
    skewed = [
        column for column in numbers if column not in logged and not column.is_flag and is_very_skewed(column.sample)
    ]
    notes = [Decision(f"Took logs of {listing(named)}", option("log"))] if named else []
    # Whoever names the columns or keeps their units gets them as they are.
    if standardise and not choices.log and not choices.names_columns:
        leaning = [column for column in numbers if logs_help(column.sample, column.summary.low)]
        if set(leaning) & set(skewed):  # Columns of one kind are treated alike.
            logged, names = leaning, listing(column.name for column in leaning)
            notes.append(
                Decision(f"Took logs of very skewed columns: {names}", f"{option('log', 'none')}, or name columns")
            )
    if left := [column.name for column in skewed if column not in logged]:
        notes.append(
            Decision(f"Very skewed, so a few rows weigh heavily: {listing(left)}", option("log"), warning=True)
        )
    return logged, notes


def _begin_step(column: Column, plan: Plan, logged: bool) -> Step:
    if column.kind == "category" and len(column.levels) > MAX_LEVELS:
        raise ValueError(f"{column.name} is text with more than the limit of {MAX_LEVELS} different values")
    width, kind = (1, "ordinal") if column.order else (len(column.levels) or column.width, column.kind)
    step = Step(column.name, kind, [0.0] * width, [0.0] * width, [1.0] * width, column.decimal, column.unit)
    step.levels, step.missing = column.order or column.levels, plan.codes[column]
    if column.kind != "category":
        step.middle, step.deviation = typical(column.sample)
    if logged:
        step.log_floor = column.summary.low
        step.log_shift = log_shift(column.sample, step.log_floor)
    return step


def _outliers(step: Step, column: Column) -> tuple[np.ndarray, np.ndarray]:
    summary = column.summary
    if step.log_shift is None:
        return find_outliers(column.values, summary.sample, summary.count, summary.low, summary.high)
    values = column.scratch.temporary(len(column.values))
    for rows in blocks(len(values)):
        values[rows] = step.logged(column.values[rows])
    low, high = step.logged(np.array([summary.low, summary.high]))
    return find_outliers(values, np.sort(step.logged(summary.sample)), summary.count, low, high)


def _described(column: Column, rows: np.ndarray) -> dict[int, str]:
    return {row: f"{column.name} = {amount(column.values[row], column.name)} in row {row + 1}" for row in rows.tolist()}


def set_aside(plan: Plan, recipe: Recipe, *, keep: bool) -> tuple[list[int], list[Decision]]:
    """The lone outliers to keep out of the fit. A far place is no error, and a shape has no scale."""
    steps = [] if recipe.by_rows else recipe.flat_steps
    keep = keep or plan.table.array is not None
    lone: dict[int, str] = {}
    far: dict[int, str] = {}
    numbers = [(step, column) for step, column in zip(steps, plan.features, strict=False) if column.kind == "number"]
    found = plan.table.scratch.each_column(lambda pair: _outliers(*pair), numbers, plan.table.n_rows)
    for (_, column), (lone_rows, far_rows) in zip(numbers, found, strict=True):
        lone |= _described(column, lone_rows)
        far |= _described(column, far_rows)
    if keep or len(lone) > max(2, len(plan.features[0].values) // 50):  # So many are the data's nature.
        lone, far = {}, far | lone
    notes = []
    if lone:
        text = f"Kept {counted(len(lone), 'outlier')} out of the fit, and labelled by the nearest centre"
        notes.append(Decision(f"{text}: {listing(lone.values(), 6)}", option("keep_outliers", True), warning=True))
    if rest := [text for row, text in far.items() if row not in lone]:
        notes.append(
            Decision(f"Outliers that stay in the fit: {listing(rest, 6)}", any_option("missing", "log"), warning=True)
        )
    return sorted(lone), notes


def _moments(
    values_of: Callable[[slice], np.ndarray], plan: Plan, aside: list[int], start: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and standard deviation over its known values. `start` and `unit` keep the sums small."""
    count, total, squares = np.zeros((3, len(start)))
    for rows in blocks(plan.table.n_rows, len(start)):
        block = (values_of(rows) - start) / unit
        block[[row - rows.start for row in aside if rows.start <= row < rows.stop]] = np.nan
        known = np.isfinite(block)
        block = block if known.all() else np.where(known, block, 0)
        weights = None if plan.weights is None else plan.weights[rows, None]
        weighted = block if weights is None else block * weights
        count += np.count_nonzero(known, axis=0) if weights is None else (known * weights).sum(axis=0)
        total += weighted.sum(axis=0)
        squares += np.einsum("ij,ij->j", weighted, block)
    count[count == 0] = 1
    mean = total / count
    return start + unit * mean, unit * np.sqrt(np.maximum(squares / count - mean**2, 0))


def _lone_values(column: Column) -> list[float]:
    """The few values at each end that are as rare as an outlier is."""
    most = lone_limit(column.summary.count)
    return [value for value, count in (column.summary.lowest | column.summary.highest).items() if count <= most]


def _finish_category(step: Step, column: Column, plan: Plan, standardise: bool) -> bool:
    """Its levels together get the variance of one column. Returns whether nearly all rows have one level."""
    totals = np.zeros(len(step.levels) + 1)
    for rows in blocks(plan.table.n_rows):
        places = np.nan_to_num(column.values[rows], nan=len(step.levels)).astype(int)
        totals += np.bincount(places, None if plan.weights is None else plan.weights[rows], len(totals))
    shares = totals[:-1] / (totals[:-1].sum() or 1)
    rare = standardise and bool(shares.max() > 1 - _RARE)
    scale = np.sqrt(2) * _FLAG_SCALE if rare else np.sqrt(1 - shares @ shares) if standardise else 1.0
    step.fill, step.scale = shares.tolist(), [float(scale / np.sqrt(column.importance))] * len(shares)
    return rare


def _finish_step(step: Step, column: Column, plan: Plan, aside: list[int], standardise: bool) -> bool:
    """Set the fill and the scale. Returns whether the column is a rare flag, or a category of nearly one level."""
    if step.kind == "category":
        return _finish_category(step, column, plan, standardise)
    sample = column.sample
    if step.kind == "number" and aside:
        sample = sample[~np.isin(sample, np.intersect1d(column.values[aside], _lone_values(column)))]
    encoded = step.encode(replace(column, values=sample), slice(None)).astype(float)
    known = [values[np.isfinite(values)] for values in encoded.T]
    average = np.mean if step.kind == "vector" else np.median
    step.fill = [float(average(values)) if len(values) else 0.0 for values in known]
    scale, rare = np.ones(len(known)), False
    if standardise:
        unit = np.array([spread(values) or 1.0 for values in known])
        mean, sd = _moments(lambda rows: step.encode(column, rows), plan, aside, np.array(step.fill), unit)
        rare = column.is_flag and bool(0 < min(mean[0], 1 - mean[0]) < _RARE)
        step.offset, scale[:] = mean.tolist(), _FLAG_SCALE if rare else sd
    step.scale = (np.where(scale > 0, scale, 1.0) / np.sqrt(column.importance)).tolist()
    return rare


def _place_scale(steps: list[Step], plan: Plan, aside: list[int], standardise: bool) -> float:
    """Set the fill of a position. Returns the radius of a sphere on which it varies as one column does."""
    north, east = plan.features[-2:]

    def positions(rows: slice) -> np.ndarray:
        return to_sphere(np.c_[north.values[rows], east.values[rows]])

    start = to_sphere(np.array([steps[0].middle, steps[1].middle]))
    mean, sd = _moments(positions, plan, aside, start, np.ones(3))
    for step, degrees in zip(steps, to_degrees(mean), strict=True):
        step.fill, step.deviation = [float(degrees)], 0.0  # Rows from elsewhere are no change of units.
    importance = max(north.importance, east.importance, key=lambda own: own != 1)
    return float(np.sqrt(importance / (sd @ sd or 1.0))) if standardise else 1.0


def learn_recipe(plan: Plan, choices: Choices) -> tuple[Recipe, list[int], list[Decision], list[Decision]]:
    """The recipe, the lone outliers to keep out of the fit, the decisions, and those about outliers."""
    for column in plan.features:
        if column.kind == "number" and np.isinf([column.summary.low, column.summary.high]).any():
            raise infinity_error(column.name, int(np.flatnonzero(np.isinf(column.values))[0]))
    by_rows = choices.scale == "rows"
    if by_rows and (
        plan.has_place or any(column.levels for column in plan.features) or sum(c.width for c in plan.features) < 3
    ):
        raise ValueError(f"{option('scale', 'rows')} needs three or more features, all of them measurements")
    standardise = choices.scale == "standard" or (choices.scale is None and plan.table.array is None)
    logged, notes = _choose_logs(plan, choices, standardise)
    steps = [_begin_step(column, plan, column in logged) for column in plan.features]
    small = ("f2", "f4", "u1", "i1", "b1")
    recipe = Recipe(
        steps,
        plan.gaps,
        single=all(column.kind == "vector" and column.values.dtype.str[1:] in small for column in plan.features),
        skips_gaps=choices.gaps != "median",
        by_rows=by_rows,
        place_scale=1.0 if plan.has_place else None,
        on_globe=plan.has_place and len(steps) == 2,
    )
    aside, outlier_notes = set_aside(plan, recipe, keep=choices.keep_outliers)

    def finish(position: int) -> bool:
        step, column = steps[position], plan.features[position]
        return _finish_step(
            step, column, plan, aside, choices.scale == "standard" if step.kind == "vector" else standardise
        )

    are_rare = plan.table.scratch.each_column(finish, range(len(recipe.flat_steps)), plan.table.n_rows)
    if plan.has_place:
        recipe = replace(recipe, place_scale=_place_scale(steps[-2:], plan, aside, not recipe.on_globe))
    rare = [step.name for step, is_rare in zip(steps, are_rare, strict=False) if is_rare]
    return recipe, aside, notes + _note_scaling(recipe, rare, standardise), outlier_notes


def _note_scaling(recipe: Recipe, rare: list[str], standardise: bool) -> list[Decision]:
    notes = []
    if rare:
        notes.append(
            Decision(f"Scaled rare flags like common ones, lest they decide alone: {listing(rare)}", option("exclude"))
        )
    if named := [step.name for step in recipe.steps if step.kind == "category"]:
        notes.append(Decision(f"Gave each level a 0/1 feature in {listing(named)}", option("order")))
    by_order: dict[str, list[str]] = {}
    for step in recipe.steps:
        if step.kind == "ordinal":
            by_order.setdefault(" < ".join(step.levels), []).append(step.name)
    notes += [Decision(f"Ranked {order} in {listing(names)}", option("order")) for order, names in by_order.items()]
    if recipe.place_scale:
        text = f"Took {recipe.steps[-2].name} and {recipe.steps[-1].name} for one position on the globe"
        notes.append(Decision(text + ", so distances are in kilometres" * recipe.on_globe, option("geo", "none")))
    if recipe.by_rows:
        notes.append(Decision("Standardised each row by itself, so that only its shape counts", option("scale")))
    elif any(any(step.offset) or (standardise and step.levels) for step in recipe.steps):
        notes.append(Decision("Standardised the features, so that their units do not matter", option("scale", "none")))
    elif not recipe.on_globe:
        notes.append(Decision("Left the features unscaled", option("scale", "standard")))
    return notes
