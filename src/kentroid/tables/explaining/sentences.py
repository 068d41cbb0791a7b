"""A sentence and a short name for each cluster, from the features that set it apart."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from kentroid.tables.explaining.profiles import Profiles
from kentroid.tables.features.recipe import Recipe, Step
from kentroid.tables.names import amount, shorten
from kentroid.tables.result import NOTABLE, CategoryShares

_STRIKING = 1.5  # Standard deviations from the overall mean.
_SAME_QUANTITY = 0.97  # A correlation.
_MOST_TRAITS = 3
_CANDIDATES = 30
_NAME_WIDTH = 28
_UNIT_IN_BRACKETS = re.compile(r"(?<=\S) ?\([^()]*\)$")


class Trait(NamedTuple):
    label: str  # For a name: high income.
    phrase: str  # For a sentence: high income at 81,000 against 52,000.


def find_traits(recipe: Recipe, profiles: Profiles, scaled_centers: np.ndarray) -> list[list[Trait]]:
    """For each cluster, the most telling first."""
    if recipe.by_rows:
        return [_shape_traits(recipe.features, center) for center in scaled_centers]
    if recipe.on_globe:
        return [[Trait(where, where)] for where in map(_position, profiles.centers)]
    steps = [(step, place) for step in recipe.steps for place in range(len(step.fill))]
    return [_cluster_traits(steps, profiles, cluster) for cluster in range(len(profiles.centers))]


def _position(center: np.ndarray) -> str:
    north, east = center
    return f"around {abs(north):.2f}°{'NS'[bool(north < 0)]}, {abs(east):.2f}°{'EW'[bool(east < 0)]}"


def _shape_traits(features: list[str], center: np.ndarray) -> list[Trait]:
    highest = f"highest at {shorten(features[center.argmax()], _NAME_WIDTH)}"
    lowest = f"lowest at {shorten(features[center.argmin()], _NAME_WIDTH)}"
    return [Trait(highest, highest), Trait(lowest, lowest)]


def _cluster_traits(steps: list[tuple[Step, int]], profiles: Profiles, cluster: int) -> list[Trait]:
    """`steps` holds each feature's step, and its place there. A cluster with nothing notable gets its two strongest."""

    def say_the_same(feature: int, other: int) -> bool:
        step = steps[feature][0]
        return (step.kind == "category" and step is steps[other][0]) or _are_one(profiles.sample, feature, other)

    contrast = profiles.contrasts[cluster]
    # A category is told by the level that a cluster has, not by those that it lacks.
    strength = np.where([step.kind == "category" for step, _ in steps], contrast, abs(contrast))
    candidates = np.argsort(-strength, kind="stable")[:_CANDIDATES]
    notable = [feature for feature in candidates if strength[feature] >= NOTABLE]
    chosen: list[int] = []
    for feature in notable or candidates:
        if len(chosen) < (_MOST_TRAITS if notable else 2) and not any(say_the_same(feature, own) for own in chosen):
            chosen.append(feature)
    return [_trait(*steps[feature], profiles, cluster, feature) for feature in chosen]


def _are_one(sample: np.ndarray, feature: int, other: int) -> bool:
    pair = sample[:: 1 + len(sample) // 2000, [feature, other]]
    with np.errstate(all="ignore"):
        return bool(len(pair) > 2 and abs(np.corrcoef((pair / abs(pair).max(axis=0)).T)[0, 1]) > _SAME_QUANTITY)


def _trait(step: Step, place: int, profiles: Profiles, cluster: int, feature: int) -> Trait:
    center, mean = profiles.centers[cluster, feature], profiles.means[feature]
    contrast = profiles.contrasts[cluster, feature]
    full = step.name if step.kind == "category" else step.features[place]
    name, short = shorten(full), shorten(_UNIT_IN_BRACKETS.sub("", full), _NAME_WIDTH)
    if step.kind == "category":
        level = shorten(step.levels[place], _NAME_WIDTH)
        return Trait(f"{short}: {level}", f"{center:.0%} {name} = {level}, against {mean:.0%}")
    if profiles.is_share[feature]:
        return Trait(f"{'with' if contrast > 0 else 'without'} {short}", f"{center:.0%} {name}, against {mean:.0%}")
    word, digits = "middling", 3
    if abs(contrast) >= NOTABLE:
        word = "very " * bool(abs(contrast) > _STRIKING) + ("high" if contrast > 0 else "low")
        while digits < 15 and amount(center, name, digits) == amount(mean, name, digits):
            digits += 1
    own = amount(center, name, digits)
    if step.kind == "ordinal":
        own += f" ({shorten(step.levels[round(center) - 1], _NAME_WIDTH)})"
    return Trait(f"{word} {short}", f"{word} {name} at {own} against {amount(mean, name, digits)}")


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def trait_phrases(traits: list[list[Trait]]) -> list[str]:
    def phrase(own: list[Trait]) -> str:
        between = "; " if any(", against" in trait.phrase for trait in own) else ", "
        return _capitalised(between.join(trait.phrase for trait in own)) + " overall" * (
            own[-1].phrase != own[-1].label
        )

    return list(map(phrase, traits))


def cluster_names(labels: list[list[str]]) -> list[str]:
    """From each cluster's first two labels, or from all where those leave two clusters alike."""
    names = [", ".join(own[:2] if len(", ".join(own[:2])) <= 2 * _NAME_WIDTH else own[:1]) for own in labels]
    counts = Counter(names)
    names = [", ".join(own) if counts[name] > 1 else name for name, own in zip(names, labels, strict=True)]
    counts = Counter(names)
    return [
        _capitalised(f"{name} ({cluster})" if counts[name] > 1 else name) if name else f"Cluster {cluster}"
        for cluster, name in enumerate(names)
    ]


def _category_phrase(categories: list[CategoryShares], cluster: int) -> str:
    best, phrase = 0.2, ""
    for category in categories:
        shares, overall = category.shares[cluster], category.counts.sum(axis=0) / category.counts.sum()
        level = int(np.argmax(shares - overall))
        if shares[level] >= 0.5 and shares[level] - overall[level] > best:
            best = shares[level] - overall[level]
            phrase = f"; {shares[level]:.0%} have {shorten(category.name)} = {shorten(category.levels[level])}"
    return phrase


def sentences(phrases: list[str], categories: list[CategoryShares]) -> list[str]:
    return [f"{phrase}{_category_phrase(categories, cluster)}." for cluster, phrase in enumerate(phrases)]
