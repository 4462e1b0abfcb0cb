"""Every model's targets, worst first."""

from deploy.grafana.generator import targets
from deploy.grafana.generator.parts import board, choices, listing, number, once

CHOSEN = 'model=~"$model"'


def _count(series: str) -> str:
    """Zero where none match, but no data while no daemon is scraped: silence must not look healthy."""
    return f"count({series}) or 0 * count(ontarget_evaluations_total{{{CHOSEN}}})"


def build():
    fleet, rank = (
        board("fleet", "Fleet", choices("model", "ontarget_evaluations_total")),
        targets.rank(CHOSEN),
    )
    for place, (status, colour) in reversed(list(enumerate(targets.COLOURS.items()))):
        title = status.replace("_", " ").capitalize()
        fleet.with_panel(
            number(title, "Targets in this status.", _count(f"{rank} == {place}"), ("text", colour))
        )
    failing = _count(once(f"ontarget_evaluation_up{{{CHOSEN}}}", "model") + " == 0")
    starved = (
        once(f"ontarget_data_missing{{{CHOSEN}}} + ontarget_labels_stalled{{{CHOSEN}}}", "model")
        + " > 0"
    )
    alerts = once(
        f"ontarget_alert_firing{{{CHOSEN}}}",
        "model",
        "alert",
        "target",
        "severity",
        "segment_value",
    )
    firing = {"alerts": f"count without (segment_value) ({alerts})"}
    return (
        fleet.with_panel(
            number("Failing", "Models that no replica can evaluate.", failing, ("text", "red"))
        )
        .with_panel(
            number(
                "Short of data",
                "Models whose predictions or labels are overdue.",
                _count(starved),
                ("text", "orange"),
            )
        )
        .with_panel(targets.verdicts(CHOSEN, 24, 12))
        .with_panel(targets.linked(listing("Firing alerts", "", firing, 12, 10)).no_value("none"))
        .with_panel(
            targets.timeline(
                "Targets that were not met", "{{model}} {{target}}", f"{rank} > 0", 12, 10
            )
        )
    )
