"""A comparison of two versions, as a table and a closing sentence."""

from rich.console import RenderableType

from monitor.analysis.comparison.conclusion import Difference
from monitor.core.metric_specs import METRICS, MetricSpec
from monitor.core.times import spoken_time
from monitor.evaluation.compare import Comparison
from monitor.views.terminal.blocks import show, table, text

_UNDEFINED = "undefined"


def print_comparison(comparison: Comparison) -> None:
    title = (
        f"{comparison.model}: {comparison.b} against {comparison.a}, in the settled"
        f" {comparison.window} up to {spoken_time(comparison.window_end)}"
    )
    headings = ["Metric", comparison.a, comparison.b, "Difference", "95% interval"]
    blocks: list[RenderableType] = [
        text(title, "bold"),
        text(comparison.method),
        table(headings, map(_cells, comparison.metrics)),
    ]
    reasons = dict.fromkeys(each.reason for each in comparison.metrics if each.reason)
    blocks += [text(each) for each in reasons if each not in comparison.conclusion.sentence]
    show([*blocks, text(comparison.conclusion.sentence, "bold")])


def _cells(row: Difference) -> list[str]:
    spec = METRICS[row.metric]
    figures = [_UNDEFINED if value is None else spec.spell(value) for value in (row.a, row.b)]
    if row.difference is None or row.lower is None or row.upper is None:
        return [row.metric, *figures, "", ""]
    interval = f"{_signed(spec, row.lower)} to {_signed(spec, row.upper)}"
    return [row.metric, *figures, _signed(spec, row.difference), interval]


def _signed(spec: MetricSpec, difference: float) -> str:
    sign = "-" if difference < 0 else "+"
    return sign + spec.spell(abs(difference))
