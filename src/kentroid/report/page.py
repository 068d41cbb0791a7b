"""The HTML report: one page that holds its own styles, script and data, and asks nothing of the network."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

import kentroid
from kentroid.report import charts, look, sections, stability
from kentroid.tables.names import counted, number_text
from kentroid.tables.result import TableResult


def render(result: TableResult) -> str:
    """The whole report. Write it as UTF-8."""
    detailed = sections.detailed_clusters(result)
    script = _asset("page.js")
    return (
        _templates()
        .get_template("page.html")
        .render(
            result=result,
            colours=look.cluster_colours(result.k),
            detailed=detailed,
            explained=sections.explained_share(result),
            map=charts.cluster_map(result),
            curve=None if result.sweep is None else charts.sse_chart(result.sweep),
            profiles=None if result.embedding else sections.profiles(result, detailed),
            categories=sections.category_bars(result, detailed),
            typical=sections.typical_rows(result, detailed),
            unusual=sections.unusual_rows(result),
            stability=stability.stability(result.scaled, result.fitted_labels, result.k) if result.k > 1 else None,
            style=_asset("page.css"),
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


@cache
def _templates() -> Environment:
    """Everything that a template prints is escaped, unless the template says `safe`."""
    environment = Environment(
        loader=PackageLoader("kentroid.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(number=look.number, one_line=look.one_line, counted=counted, percent=look.percent)
    environment.filters.update(value=number_text)  # As in the sentences and on the terminal.
    environment.globals.update(version=kentroid.__version__, STABLE=stability.STABLE, UNSTABLE=stability.UNSTABLE)
    return environment
