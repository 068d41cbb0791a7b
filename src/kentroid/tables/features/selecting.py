"""Which columns are features, given their roles, and a line for each decision."""

from kentroid.messages import any_option, option
from kentroid.tables.features import roles
from kentroid.tables.features.categories import as_category
from kentroid.tables.features.columns import Column
from kentroid.tables.names import listing
from kentroid.tables.result import Decision

Roles = dict[Column, str | None]  # None for a measurement.


def choose_features(found: Roles, *, with_categories: bool | None) -> Roles:
    """The same roles, with None for every feature. Unless told, categories count where measurements are no majority."""
    vectors = [column for column, role in found.items() if role is None and column.kind == "vector"]
    measured = [column for column, role in found.items() if role is None and column.kind != "vector"]
    if vectors and (longest := max(vectors, key=lambda column: column.width)).width > len(measured):
        return {column: role or (None if column is longest else roles.BESIDE) for column, role in found.items()}
    found = found | dict.fromkeys(vectors, roles.LISTS)
    others = [column for column, role in found.items() if role in roles.INFORMATIVE]
    if with_categories or (with_categories is None and len(measured) <= len(others)):
        for column in others:
            if found[column] == roles.CODED and column.kind == "number":
                as_category(column)
        found = found | dict.fromkeys(others)
    for last_resort in () if None in found.values() else (roles.RARE, roles.MOSTLY_EMPTY):
        usable = [column for column, role in found.items() if role == last_resort and roles.varies(column)]
        if usable:
            return found | dict.fromkeys(usable)
    return found


def note_roles(before: Roles, after: Roles) -> list[Decision]:
    """From the roles before and after the features were chosen."""
    notes = []
    if taken := [column.name for column, role in after.items() if role is None and before[column] in roles.INFORMATIVE]:
        text = f"Used categories, flags and ratings too, each column counting as one: {listing(taken)}"
        notes.append(Decision(text, any_option("columns", "exclude", "describe")))
    for role in dict.fromkeys(filter(None, after.values())):
        own = [column for column in after if after[column] == role]
        text = f"Left out {role}, which only describe the clusters" if role in roles.DESCRIBING else f"Left out {role}"
        if role == roles.UNITS:
            notes += [Decision(f"Left out a column: {column.problem}", warning=True) for column in own]
            continue
        remedy = option("weight" if role == roles.WEIGHTS else "columns") + " to use" * (role not in roles.UNUSABLE)
        notes.append(Decision(f"{text}: {listing(column.name for column in own)}", remedy, role in roles.DOUBTFUL))
    numbers = [column for column, role in before.items() if role is None and after[column] is None]
    if coded := [column.name for column in roles.may_be_codes([c for c in numbers if c.kind == "number"])]:
        text = f"Used as numbers, though they may be categories or codes written as integers: {listing(coded)}"
        notes.append(Decision(text, option("exclude"), warning=True))
    return notes
