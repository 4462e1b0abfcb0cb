"""One self-contained HTML file, drawn with the status page's templates."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from monitor.config.model import Model
from monitor.core.results import Evaluation
from monitor.evaluation.compliance import Compliance
from monitor.views.figures import model_urgency
from monitor.views.html.overview import ModelCard
from monitor.views.html.render import render

_NONE: Mapping[str, Any] = {}


def report_html(
    at: datetime,
    evaluations: Sequence[Evaluation],
    errors: Mapping[str, str],
    configs: Mapping[str, Model] = _NONE,
    compliance: Mapping[str, Compliance | str] = _NONE,
) -> bytes:
    """`compliance` is by model: how its targets fared, or why that is not known."""
    outcomes: list[tuple[str, Evaluation | None]] = [(name, None) for name in errors]
    outcomes += [(each.model, each) for each in sorted(evaluations, key=model_urgency)]
    models = [
        ModelCard(name, f"#model-{number}", evaluation, errors.get(name), config=configs.get(name))
        for number, (name, evaluation) in enumerate(outcomes, 1)
    ]
    return render("report.html", models=models, compliance=compliance, now=at, refresh=None)
