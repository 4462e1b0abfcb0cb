"""One model in depth."""

from grafana_foundation_sdk.builders import dashboard, text
from grafana_foundation_sdk.models.dashboard import VariableOption

from deploy.grafana.generator import targets
from deploy.grafana.generator.parts import (
    SOURCE,
    board,
    choice,
    colour,
    described,
    graph,
    listing,
    once,
    sorted_by,
    style,
)

MODEL = 'model="$model"'
WINDOW = f'{MODEL}, window="$window"'
HEADLINE = ("precision", "recall", "accuracy", "coverage")
_REGRESSION = {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}
_DASHED = {"fill": "dash", "dash": [8, 6]}


def build():
    metric = dashboard.CustomVariable("metric").label("Segment metric").values(",".join(HEADLINE))
    model = board(
        "model",
        "Model",
        choice("model", "ontarget_evaluations_total"),
        choice("window", f"ontarget_denominator_rows{{{MODEL}}}"),
        metric.current(VariableOption(text=HEADLINE[0], value=HEADLINE[0])),
    )
    model.annotations(_annotations())
    model.with_panel(targets.verdicts(MODEL, 12, 6))
    model.with_panel(targets.timeline("Status", "{{target}}", targets.rank(MODEL), 12, 6))
    model.with_panel(_rows_command())
    rows = {
        "Error budget": _budgets(),
        "Quality over $window": map(_quality, HEADLINE),
        "Decisions": _decisions(),
        "Labels": _labels(),
        "Segments": _segments(),
        "Versions": _versions(),
        "Amounts and costs": _amounts(),
        "Regression": _regression(),
    }
    for title, panels in rows.items():
        model.with_row(dashboard.Row(title))
        for panel in panels:
            model.with_panel(panel)
    return model


def _annotations():
    now, before = (
        once(f"ontarget_threshold{{{MODEL}}}{offset}") for offset in ("", " offset $__interval")
    )
    firing = once(f"ontarget_alert_firing{{{MODEL}}}", "alert", "target", "severity")
    marks = [
        ("Alerts", "red", firing, "{{alert}}", "{{target}} ({{severity}})"),
        (
            "Threshold changes",
            "blue",
            f'count_values("to", {now} != {before})',
            "Threshold changed",
            "to {{to}}",
        ),
    ]
    return [
        dashboard.AnnotationQuery()
        .name(name)
        .datasource(SOURCE)
        .enable(True)
        .icon_color(ink)
        .expr(expression)
        .title_format(title)
        .text_format(text)
        for name, ink, expression, title, text in marks
    ]


def _figure(series: str, *labels: str) -> str:
    return once(f"ontarget_{series}{{{WINDOW}}}", *labels)


def _against_targets(title: str, description: str, metric: str, suffix: str, more: dict[str, str]):
    """A figure with its 95% interval as a band, and a dashed line for each target on it."""
    lines = {
        "target {{target}}": once(
            f'ontarget_target_limit{{{WINDOW}, metric="{metric}"}}', "target"
        ),
        "value": _figure(metric + suffix),
        "lower": _figure(f"{metric}_lower{suffix}"),
        "upper": _figure(f"{metric}_upper{suffix}"),
    }
    hidden = {"legend": True, "tooltip": False, "viz": False}
    edge = style(color=colour("blue"), custom_lineWidth=0, custom_hideFrom=hidden)
    return (
        graph(title, description, "percentunit" if suffix else "short", lines | more)
        .override_by_query("A", style(color=colour("red"), custom_lineStyle=_DASHED))
        .override_by_name("value", style(color=colour("blue")))
        .override_by_name("lower", edge)
        .override_by_name("upper", edge + style(custom_fillBelowTo="lower", custom_fillOpacity=15))
    )


def _rows_command():
    command = "ontarget rows '$model' --outcome wrong --window $window --settled"
    panel = described(text.Panel(), "The mistakes behind these figures", "", 24, 3)
    return panel.content(f"```sh\n{command}\n```")


def _budgets():
    left = targets.budget_left(MODEL)
    description = (
        "Of the errors that each target allows in the latest month of settled rows."
        " Below zero, the budget is overspent."
    )
    yield graph("Error budget left", description, "percentunit", {"{{target}}": left})
    columns = {
        "budget left": left,
        "time breached": targets.share_of_time(MODEL, "breached"),
        "time unknown": targets.share_of_time(MODEL, "unknown"),
    }
    description = (
        "Times are shares of the chosen range in which a daemon was scraped."
        " `ontarget compliance` works them out from the rows instead."
    )
    yield listing("Compliance", description, columns, 12).unit("percentunit")


def _quality(metric: str):
    description = (
        "The value is for the latest window whose labels have settled, with its 95% interval. "
        "Provisional counts the labels in so far, and is biased while they are still arriving."
    )
    early = {"provisional": _figure(f"provisional_{metric}_ratio")}
    if metric != "coverage":
        description += (
            " The estimate comes from scores alone, and misses a drop that leaves them unchanged."
        )
        early["estimate"] = _figure(f"estimated_{metric}_ratio")
    return (
        _against_targets(metric.capitalize(), description, metric, "_ratio", early)
        .override_by_name("provisional", style(color=colour("text"), custom_lineWidth=1))
        .override_by_name(
            "estimate", style(color=colour("purple"), custom_lineWidth=1, custom_lineStyle=_DASHED)
        )
    )


def _decisions():
    capacity = "Positive decisions per day. A target on flagged_per_day draws the review capacity."
    yield _against_targets("Flagged volume", capacity, "flagged_per_day", "", {})
    cells = {"said {{decision}}, truly {{label}}": _figure("confusion_rows", "decision", "label")}
    yield graph("Confusion counts", "Weighted rows of the settled window.", "short", cells)
    cuts = {
        "live": once(f"ontarget_threshold{{{MODEL}}}"),
        "recommended": once(f"ontarget_recommended_threshold{{{MODEL}}}"),
    }
    yield graph("Threshold", "None is recommended while none would meet the targets.", "none", cuts)
    drift = {"drift": _figure("score_drift_ratio")}
    yield graph(
        "Score drift",
        "How far the scores differ from the settled period's, from 0 to 1.",
        "none",
        drift,
    ).min(0)


def _labels():
    delays = {
        "wait for {{decision}} decisions": once(
            f"ontarget_label_wait_seconds{{{MODEL}}}", "decision"
        ),
        "said {{decision}}, truly {{label}}": once(
            f"ontarget_label_delay_seconds{{{MODEL}}}", "decision", "label"
        ),
    }
    yield graph(
        "Label delay",
        "The wait until labels settle, and the 99th percentiles behind it.",
        "s",
        delays,
    ).min(0)
    shares = {
        "labelled so far": _figure("labelled_share_ratio"),
        "in the end, of {{decision}} decisions": once(
            f"ontarget_label_expected_share_ratio{{{MODEL}}}", "decision"
        ),
    }
    yield (
        graph("Labelled share", "The share of rows that have a label.", "percentunit", shares)
        .min(0)
        .max(1)
    )
    heaviest = once(f"ontarget_largest_label_weight{{{MODEL}}}", "decision")
    description = "The most rows that one labelled row stands for, in the longest settled window."
    yield graph("Label weights", description, "short", {"{{decision}} decisions": heaviest}).min(0)


def _segments():
    labels = ("segment", "segment_value")
    value = _figure("segment_${metric}_ratio", *labels)
    weakest = {"{{segment}} = {{segment_value}}": f"bottomk(8, {value})"}
    yield graph(
        "Weakest segments by $metric", "The lowest eight at each time.", "percentunit", weakest
    )
    counts = {"hits": "numerator", "rows": "denominator"}
    columns = {"value": value} | {
        name: once(f'ontarget_segment_{part}_rows{{{WINDOW}, metric="$metric"}}', *labels)
        for name, part in counts.items()
    }
    panel = listing("Every segment by $metric", "Counts are unweighted.", columns, 12)
    yield sorted_by(panel, "value", descending=False).override_by_name(
        "value", style(unit="percentunit")
    )


def _of_versions(series: str) -> str:
    is_version = f"ontarget_version_segment_info{{{MODEL}}}"
    return once(
        f"ontarget_segment_{series}{{{WINDOW}}} and on (segment) {is_version}", "segment_value"
    )


def _versions():
    description = "Each on its own rows. `ontarget compare` pairs two on the ids that both scored."
    lines = {"{{segment_value}}": _of_versions("${metric}_ratio")}
    yield graph("Versions by $metric", description, "percentunit", lines)
    columns = {metric: _of_versions(f"{metric}_ratio") for metric in HEADLINE}
    yield listing("Versions side by side", description, columns, 12).unit("percentunit")


def _amounts():
    description = "For a model with `amount`, with its 95% interval."
    yield _against_targets("Amount precision", description, "amount_precision", "_ratio", {})
    yield _against_targets("Amount recall", description, "amount_recall", "_ratio", {})
    yield _against_targets("Missed amount per day", description, "missed_amount_per_day", "", {})
    description = "Gains less costs, for a model with `costs`."
    yield _against_targets("Value per day", description, "value_per_day", "", {})


def _regression():
    description = "With its 95% interval. Provisional counts the labels in so far."
    for metric, title in _REGRESSION.items():
        early = {"provisional": _figure(f"provisional_{metric}")}
        yield _against_targets(title, description, metric, "", early)
    columns = {
        title: _figure(f"segment_{metric}", "segment", "segment_value")
        for metric, title in _REGRESSION.items()
    }
    panel = listing("Errors by segment and version", "", columns, 12)
    yield sorted_by(panel, "RMSE", descending=True)
