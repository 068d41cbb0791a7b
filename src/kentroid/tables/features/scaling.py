"""Learning a recipe from the features: what to log, what to fill gaps with, how to scale, and what to set aside."""

from dataclasses import replace

import numpy as np

from kentroid.messages import any_option, option
from kentroid.tables.features.columns import MAX_LEVELS, Column
from kentroid.tables.features.oddities import find_outliers, is_very_skewed, log_shift, logs_help, lone_limit, spread
from kentroid.tables.features.planning import Plan
from kentroid.tables.features.recipe import Recipe, Step, infinity_error
from kentroid.tables.names import counted, listing, number_text, resolve
from kentroid.tables.options import Choices
from kentroid.tables.result import Decision
from kentroid.tables.scratch import blocks

_FLAG_SCALE = 0.5  # The largest standard deviation that a flag can have.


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
    numbers = [column for column in plan.features if column.kind == "number"]
    named = resolve([item for item in choices.log if item != "none"], plan.table.names, "log")
    for name in set(named) - {column.name for column in numbers}:
        raise ValueError(f"cannot take logs of {name}, which is no numeric feature; add it with {option('columns')}")
    logged = [column for column in numbers if column.name in named]
    for column in logged:
        if (low := column.summary.low) < 0:
            raise ValueError(f"cannot take logs of {column.name}, which has negative values such as {number_text(low)}")
    skewed = [column for column in numbers if column not in logged and is_very_skewed(column.sample)]
    notes = [Decision(f"Took logs of {listing(named)}", option("log"))] if named else []
    # Whoever names the columns or keeps their units gets them as they are.
    if standardise and not choices.log and not choices.columns:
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
    width = len(column.levels) or column.width
    step = Step(column.name, column.kind, [0.0] * width, [0.0] * width, [1.0] * width, column.decimal, column.unit)
    step.levels, step.missing = column.levels, plan.codes[column]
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
    low, high = np.log(np.array([summary.low, summary.high]) + step.log_shift)
    values = np.add(column.values, step.log_shift, out=column.scratch.temporary(len(column.values)))
    return find_outliers(np.log(values, out=values), np.log(summary.sample + step.log_shift), summary.count, low, high)


def _set_aside(plan: Plan, steps: list[Step], keep: bool) -> tuple[list[int], list[Decision]]:
    lone: dict[int, str] = {}
    far: dict[int, str] = {}
    numbers = [(step, column) for step, column in zip(steps, plan.features, strict=True) if column.kind == "number"]
    for (_, column), found in zip(
        numbers, plan.table.scratch.each_column(lambda pair: _outliers(*pair), numbers, plan.table.n_rows), strict=True
    ):
        for named, rows in zip((lone, far), found, strict=True):
            named |= {int(row): f"{column.name} = {number_text(column.values[row])} in row {row + 1}" for row in rows}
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


def _moments(step: Step, column: Column, aside: list[int], rough: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and standard deviation over all known values. `rough` is a sample, to keep sums small."""
    start = np.array(step.fill)
    unit = np.array([spread(values[np.isfinite(values)]) or 1.0 for values in rough.T])
    count, total, squares = np.zeros((3, len(start)))
    for rows in blocks(len(column.values), len(start)):
        block = (step.encode(column, rows) - start) / unit
        block[[row - rows.start for row in aside if rows.start <= row < rows.stop]] = np.nan
        known = np.isfinite(block)
        whole = known.all()
        block = block if whole else np.where(known, block, 0)
        count += len(block) if whole else known.sum(axis=0)
        total += block.sum(axis=0)
        squares += np.einsum("ij,ij->j", block, block)
    mean = total / np.maximum(count, 1)
    return start + unit * mean, unit * np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))


def _lone_values(column: Column) -> list[float]:
    """The few values at each end that are as rare as an outlier is."""
    most = lone_limit(column.summary.count)
    return [value for value, count in (column.summary.lowest | column.summary.highest).items() if count <= most]


def _finish_step(step: Step, column: Column, aside: list[int], standardise: bool) -> bool:
    """Set the fill and the scale. Returns whether the column is a rare flag."""
    sample = column.sample
    if step.kind == "number" and aside:
        sample = sample[~np.isin(sample, np.intersect1d(column.values[aside], _lone_values(column)))]
    rough = step.encode(replace(column, values=sample), slice(None)).astype(float)
    known = [values[np.isfinite(values)] for values in rough.T]
    average = np.median if step.kind == "number" else np.mean
    step.fill = [float(average(values)) if len(values) else 0.0 for values in known]
    if not standardise or step.kind == "category":
        return False
    mean, sd = _moments(step, column, aside, rough)
    rare = step.kind == "number" and 0 < min(mean[0], 1 - mean[0]) < 0.05 and set(np.unique(known[0])) <= {0, 1}
    step.offset, step.scale = mean.tolist(), [_FLAG_SCALE] if rare else np.where(sd > 0, sd, 1.0).tolist()
    return bool(rare)


def learn_recipe(plan: Plan, choices: Choices) -> tuple[Recipe, list[int], list[Decision]]:
    """The recipe, the lone outliers to keep out of the fit, and the decisions."""
    for column in plan.features:
        if column.kind == "number" and np.isinf([column.summary.low, column.summary.high]).any():
            raise infinity_error(column.name, int(np.flatnonzero(np.isinf(column.values))[0]))
    standardise = choices.scale == "standard" or (choices.scale is None and plan.table.array is None)
    logged, notes = _choose_logs(plan, choices, standardise)
    steps = [_begin_step(column, plan, column in logged) for column in plan.features]
    aside, outlier_notes = _set_aside(plan, steps, choices.keep_outliers or plan.table.array is not None)

    def finish(position: int) -> bool:
        step, column = steps[position], plan.features[position]
        return _finish_step(step, column, aside, choices.scale == "standard" if step.kind == "vector" else standardise)

    are_rare = plan.table.scratch.each_column(finish, range(len(steps)), plan.table.n_rows)
    if rare := [step.name for step, is_rare in zip(steps, are_rare, strict=True) if is_rare]:
        notes.append(
            Decision(f"Scaled rare flags like common ones, lest they decide alone: {listing(rare)}", option("exclude"))
        )
    if named := [step.name for step in steps if step.kind == "category"]:
        notes.append(Decision(f"Gave each level a 0/1 feature in {listing(named)}", option("exclude")))
    if any(any(step.offset) or set(step.scale) != {1} for step in steps):
        notes.append(Decision("Standardised the features, so that their units do not matter", option("scale", "none")))
    else:
        notes.append(Decision("Left the features unscaled", option("scale", "standard")))
    single = all(
        column.kind == "vector" and column.values.dtype.str[1:] in ("f2", "f4", "u1", "i1", "b1")
        for column in plan.features
    )
    return Recipe(steps, plan.gaps, single), aside, notes + outlier_notes
