"""Fills the templates. A page is one file: its policy allows just its own style and script."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from monitor.core import times
from monitor.core.metric_specs import METRICS
from monitor.views import figures, words
from monitor.views.html import cards, overview, plots, threshold_plots
from monitor.views.html.explorer import explorer

_TEMPLATES = files("monitor.views.html") / "templates"
# In this order, since a later file builds on those before it.
_STYLES = ("base", "overview", "service", "verdicts", "findings", "explorer", "charts", "print")
_SCRIPTS = ("base", "command", "explorer", "print", "refresh")


def _joined(paths: Iterable[str]) -> str:
    return "\n".join((_TEMPLATES / path).read_text("utf-8") for path in paths)


_STYLE = _joined(f"styles/{name}.css" for name in _STYLES)
_SCRIPT = _joined(f"scripts/{name}.js" for name in _SCRIPTS)


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


POLICY = (
    f"default-src 'none'; style-src {_allowed(_STYLE)}; script-src {_allowed(_SCRIPT)}; "
    "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"
)

_environment = Environment(
    loader=PackageLoader("monitor.views.html"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters["whole"] = "{:,.0f}".format
_environment.globals.update(
    METRICS=METRICS,
    cards=cards,
    explorer=explorer,
    figures=figures,
    overview=overview,
    plots=plots,
    threshold_plots=threshold_plots,
    times=times,
    words=words,
)


def render(template: str, **context: Any) -> bytes:
    page = _environment.get_template(template)
    html = page.render(context, policy=POLICY, style=Markup(_STYLE), script=Markup(_SCRIPT))
    return html.encode(errors="replace")
