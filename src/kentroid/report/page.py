"""The HTML report: one page that holds its own styles, script and data, and asks nothing of the network."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import kentroid
from kentroid.messages import option
from kentroid.report import charts, comparison, legibility, look, lookup, reasons, rules, sections, stability
from kentroid.tables.names import counted
from kentroid.tables.result import TableResult


def render(result: TableResult) -> str:
    """The whole report. Write it as UTF-8."""
    detailed = sections.detailed_clusters(result)
    drawn = charts.cluster_map(result)
    repeats = (
        stability.stability(result.resampled, result.fitted_labels, result.k, result.spec) if result.k > 1 else None
    )
    outcomes = comparison.outcomes(result, detailed)
    shapes = result.by_rows
    has_rules = result.k > 1 and not result.embedding and not shapes
    script = _asset("page.js")
    return (
        _templates()
        .get_template("page.html")
        .render(
            result=result,
            detailed=detailed,
            names=look.distinct(result.names),
            colours=legibility.map_colours(drawn.dots, result.labels[drawn.rows], result.k),
            trust=reasons.trust(result, repeats.verdicts if repeats else []),
            outcomes=outcomes,
            first_outcomes=comparison.headline(outcomes),
            map=drawn,
            marks=charts.map_marks(result, drawn, detailed),
            details=lookup.dot_details(result, drawn),
            index=lookup.search_index(result, drawn),
            features=None if result.embedding else comparison.features(result, detailed),
            categories=comparison.categories(result, detailed),
            shapes=shapes,
            rules=rules.simple_rules(result, detailed) if has_rules else None,
            typical=sections.typical_rows(result, detailed),
            unusual=sections.unusual_rows(result),
            why=None if result.sweep is None else reasons.why_k(result),
            curve=None if result.sweep is None else charts.sse_chart(result.sweep),
            stability=repeats,
            style=_asset("page.css") + _asset("print.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def notebook(result: TableResult) -> str:
    """A plain table of the clusters, which every notebook viewer shows, and the report in a frame of its own."""
    template = _templates().get_template("notebook.html")
    return template.render(result=result, detailed=sections.detailed_clusters(result), page=render(result))


def _asset(name: str) -> str:
    return (files("kentroid.report") / "templates" / name).read_text(encoding="utf-8")


def _breakable(name: str) -> Markup:
    """A long name may wrap between its words, as in Num|Store|Purchases or year_|of_|birth. The pieces are escaped."""
    return Markup("<wbr>").join(re.split(r"(?<=[a-z])(?=[A-Z])|(?<=[_=])(?=[^\W_])", name))


@cache
def _templates() -> Environment:
    """Everything that a template prints is escaped, unless the template says `safe`."""
    environment = Environment(
        loader=PackageLoader("kentroid.report"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,  # But not trim_blocks, which would take the space from between two optional sentences.
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(number=look.number, one_line=look.one_line, counted=counted, percent=look.percent)
    environment.filters.update(breakable=_breakable)
    environment.globals.update(option=option, SHADES=comparison.SHADES)
    environment.globals.update(version=kentroid.__version__, STABLE=stability.STABLE, UNSTABLE=stability.UNSTABLE)
    return environment
