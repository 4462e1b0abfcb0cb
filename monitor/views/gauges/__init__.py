"""The Prometheus series. docs/gauges.md lists them, and a test keeps the two in step."""

from collections.abc import Iterable

from prometheus_client import Metric

from monitor.core.results import Evaluation
from monitor.state.snapshot import ModelView, Snapshot
from monitor.views.gauges.builder import Builder
from monitor.views.gauges.health import add_model_health, add_service_health
from monitor.views.gauges.quality import add_evaluation


def families(evaluations: Iterable[Evaluation], *, timestamps: bool = False) -> list[Metric]:
    """With `timestamps` each sample carries its evaluation's time, for a backfill."""
    built: dict[str, Metric] = {}
    for evaluation in evaluations:
        time = evaluation.at.timestamp() if timestamps else None
        add_evaluation(Builder(built, {"model": evaluation.model}, time), evaluation)
    if timestamps:  # OpenMetrics keeps the samples of a series together
        for family in built.values():
            family.samples.sort(key=lambda sample: tuple(sample.labels.values()))
    return list(built.values())


def model_families(view: ModelView) -> list[Metric]:
    """Every series that has a `model` label. They change only when a cycle ends."""
    built: dict[str, Metric] = {}
    add_model_health(Builder(built, {"model": view.name}), view)
    return [*built.values(), *families([view.evaluation] if view.evaluation else [])]


def service_families(snapshot: Snapshot) -> list[Metric]:
    built: dict[str, Metric] = {}
    add_service_health(Builder(built, {}), snapshot)
    return list(built.values())
