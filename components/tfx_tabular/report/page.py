"""Render the report's data as one HTML file."""

from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup

from tfx_tabular.errors import plural
from tfx_tabular.report import charts, words
from tfx_tabular.report.contents import optional
from tfx_tabular.version import __version__

# Each has a template of its name.
SECTIONS = ("pipeline", "features", "vocabularies", "audit", "slices", "training", "lineage")


def render(contents: Mapping[str, Any]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfx_tabular", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (words.label, words.moment, words.number, words.percent, words.score, words.seconds, words.css, plural)
    environment.filters.update({it.__name__: it for it in filters})
    sections, failed = dict.fromkeys(SECTIONS, Markup()), dict(contents["failed"])
    for name in (name for name in SECTIONS if name not in failed):
        with optional(name, failed):
            sections[name] = Markup(environment.get_template(f"{name}.html").render(contents, charts=charts))
    page = environment.get_template("report.html").render(
        contents, sections=sections, failed=failed, version=__version__
    )
    # A path that is not UTF-8 reaches Python with lone surrogates.
    return page.encode(errors="backslashreplace")
