"""From a finished fit of a table to all that is said about it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kentroid.data.scratch import blocks, count_labels
from kentroid.messages import any_option
from kentroid.tables.explaining import notes, sentences, typical
from kentroid.tables.explaining.profiles import Members, category_shares, find_outcomes, find_profiles
from kentroid.tables.features.planning import Plan
from kentroid.tables.features.recipe import Recipe
from kentroid.tables.model import TableModel
from kentroid.tables.names import counted, listing, unused_name
from kentroid.tables.result import Decision
from kentroid.tables.unusual import find_thresholds
from kentroid.workflow import labelling
from kentroid.workflow.clustered import ClusteredTable
from kentroid.workflow.engine import Engine
from kentroid.workflow.table_fit import TableFit

_NAMED_FEATURES = 32  # An array that is wider than this is shown like an embedding.


def explained(
    plan: Plan,
    recipe: Recipe,
    fit: TableFit,
    engine: Engine,
    decided: list[Decision],
    *,
    names: Sequence[str | None],
    named_by_user: bool,
    unusual: bool,
) -> ClusteredTable:
    """A cluster whose name is None gets one from what sets it apart."""
    table, prepared, k, features = plan.table, fit.prepared, len(fit.centers), recipe.features
    model = TableModel(recipe, fit.centers, engine.saved)
    explained_share = _variance_explained(fit, plan.weights)
    labelled = labelling.labelled(table, plan.features, model, prepared, fit.nearest)
    members = Members(labelled.labels, plan.weights, k)
    profiles = find_profiles(plan, recipe, prepared.scaled, fit.centers, members)
    sse = sum(np.nansum(labelled.distances[rows] ** 2 * members.weights_of(rows)) for rows in blocks(table.n_rows))
    if fit.aside:  # From here on they count like any other row.
        few, gaps = labelling.prepare(table, labelling.rows_of(plan.features, fit.aside), recipe)
        own = labelling.nearest(few, gaps, fit.centers, engine)
        labelled.labels[fit.aside], labelled.distances[fit.aside] = (
            own.labels,
            recipe.to_distances(own.squared_distances),
        )
    sizes, totals = count_labels(labelled.labels, k), members.totals()

    vectors = [column for column in plan.features if column.kind == "vector"]
    embedding = bool(vectors) and (table.array is None or len(features) > _NAMED_FEATURES)
    text_column = typical.telling_text(plan) if embedding else None
    if embedding:
        traits = [[own] for own in typical.typical_traits(table, text_column, labelled.labels, labelled.distances, k)]
        phrases = [own.phrase for (own,) in traits]
        used = f"Used {counted(len(features), 'dimension')}" + (f" of {vectors[0].name}" if table.array is None else "")
    else:
        traits = sentences.find_traits(recipe, profiles, fit.centers)
        phrases = sentences.trait_phrases(traits)
        sources = features if vectors else [step.name for step in recipe.steps]
        used = f"Used {counted(len(sources), 'feature')}: {listing(sources, 30)}"
    found_names = sentences.cluster_names([[trait.label for trait in own] for own in traits])

    model = replace(
        model,
        names=[given or found for given, found in zip(names or found_names, found_names, strict=True)],
        named_by_user=named_by_user,
        shares=(totals / totals.sum()).tolist(),
        thresholds=find_thresholds(labelled.labels, labelled.distances, sizes),
        groups=[] if fit.groups is None else fit.groups.tolist(),
        added={column: unused_name(column, table.names) for column in ("cluster", "distance", "group", "name")},
    )
    labelled = labelling.with_extras(labelled, plan.features, model, engine, unusual=unusual)
    categories = [category_shares(column, members) for column in plan.describing]
    shown = [column.name for column in plan.features + plan.describing + plan.outcomes if column.kind != "vector"]
    return ClusteredTable(
        source=table.name,
        decisions=[
            notes.note_size(table),
            *table.notes,
            Decision(used, any_option("columns", "exclude")),
            *plan.decisions,
            *decided,
            *notes.note_rows(labelled, len(plan.totals), skips_gaps=recipe.skips_gaps),
            *profiles.notes,
            *notes.note_clusters(sizes, fit.converged),
        ],
        columns=table.names,
        features=features,
        is_share=profiles.is_share,
        scaled_names=recipe.scaled_names,
        embedding=embedding,
        places=recipe.on_globe,
        by_rows=recipe.by_rows,
        labels=labelled.labels,
        distances=labelled.distances,
        filled=labelled.filled,
        fitted=prepared.rows,
        scaled=prepared.scaled,
        spec=engine.spec(len(model.centers)),
        resampled=fit.donor_filled or prepared.scaled,
        to_units=recipe.to_units,
        names=model.names,
        groups=fit.groups,
        centers=profiles.centers,
        scaled_centers=fit.centers,
        means=profiles.means,
        contrasts=profiles.contrasts,
        sizes=sizes,
        shares=np.array(model.shares),
        sse=float(sse),
        variance_explained=explained_share,
        n_iter=fit.outcome.clustering.n_iter,
        converged=fit.converged,
        sentences=sentences.sentences(phrases, categories),
        categories=categories,
        outcomes=[outcome for column in plan.outcomes for outcome in find_outcomes(column, members)],
        cells=table.text,
        id_columns=plan.ids,
        shown_columns=list(dict.fromkeys(plan.ids + (features if vectors and not embedding else shown))),
        text_column=text_column,
        sweep=fit.outcome.sweep,
        steps=fit.outcome.clustering.steps or None,
        model=model,
        labelled=labelled,
    )


def _variance_explained(fit: TableFit, weights: np.ndarray | None) -> float:
    """The share of the scaled rows' variance that lies between the clusters and not within them."""
    members = Members(fit.nearest.labels, weights if weights is None else weights[fit.prepared.rows], len(fit.centers))
    totals, squares = members.totals(), fit.nearest.squared_distances
    within = sum(squares[rows] @ members.weights_of(rows) for rows in blocks(len(squares)))
    between = totals @ np.square(fit.centers - totals @ fit.centers / totals.sum()).sum(axis=1)
    return float(between / (between + within)) if between else 0.0
