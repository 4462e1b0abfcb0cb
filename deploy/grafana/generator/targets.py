"""Panels about verdicts, for the fleet and for one model. Each takes the label matcher that picks its models."""

from grafana_foundation_sdk.builders import dashboard, statetimeline, table
from grafana_foundation_sdk.models import dashboard as models

from deploy.grafana.generator.parts import described, listing, once, queries, sorted_by, style

COLOURS = {
    "met": "green",
    "unknown": "purple",
    "at_risk": "orange",
    "breached": "red",
}  # by rising rank
_RANK_NAMES = models.ValueMap(
    {
        str(rank): models.ValueMappingResult(status.replace("_", " "), colour, index=rank)
        for rank, (status, colour) in enumerate(COLOURS.items())
    }
)
_MODEL_LINK = {
    "title": "Open the model",
    "url": "/d/ontarget-model?var-model=${__value.text:percentencode}&${datasource:queryparam}&${__url_time_range}",
}


def rank(chosen: str) -> str:
    """Each target's worst status, as its place in COLOURS. A segment with too few rows to judge is routine."""
    overall = {"unknown": ', segment=""'}
    ranks = [
        f'{place} * ontarget_target_status{{{chosen}, status="{status}"{overall.get(status, "")}}}'
        for place, status in enumerate(COLOURS)
    ]
    return once(" or ".join(ranks), "model", "target")


def budget_left(chosen: str) -> str:
    series = f'ontarget_error_budget_remaining_ratio{{{chosen}, segment=""}}'
    return once(series, "model", "target")


def share_of_time(chosen: str, status: str) -> str:
    """In which that was the target's worst status, within the dashboard's range."""
    place = list(COLOURS).index(status)
    return f"avg_over_time(({rank(chosen)} == bool {place})[$__range:$__interval])"


def verdicts(chosen: str, width: int, height: int) -> table.Panel:
    breached = once(
        f'ontarget_target_status{{{chosen}, status="breached", segment!=""}}',
        "model",
        "target",
        "segment_value",
    )
    limits = once(f"ontarget_target_limit{{{chosen}}}", "model", "target")
    columns = {
        "status": rank(chosen),
        "value": once(f'ontarget_target_value{{{chosen}, segment=""}}', "model", "target"),
        "limit": limits,
        "budget left": budget_left(chosen),
        "segments breached": f"count by (model, target) ({breached}) or 0 * {limits}",
    }
    panel = listing("Targets, worst first", "Ratios run from 0 to 1.", columns, width, height)
    status = style(mappings=[_RANK_NAMES], custom_cellOptions={"type": "color-background"})
    panel.override_by_name("status", status)
    panel.override_by_name("budget left", style(unit="percentunit"))
    return linked(sorted_by(panel, "status", descending=True))


def timeline(
    title: str, legend: str, expression: str, width: int, height: int
) -> statetimeline.Panel:
    panel = described(
        statetimeline.Panel(), title, "The worst status of each target.", width, height
    )
    by_mapping = dashboard.FieldColor().mode(
        models.FieldColorModeId.FIXED
    )  # thresholds would replace the names
    return (
        panel.targets(queries({legend: expression}))
        .mappings([_RANK_NAMES])
        .color_scheme(by_mapping)
    )


def linked(panel: table.Panel) -> table.Panel:
    return panel.override_by_name("model", style(links=[_MODEL_LINK]))
