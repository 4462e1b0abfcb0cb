"""A backtest's pages, as JSON and for a terminal."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from monitor.backtest.replaying import Backtest, Page
from monitor.output import terminal
from monitor.output.as_json import Json, measurement_json
from monitor.output.words import counted
from monitor.times import rfc3339, spoken_duration, spoken_time


def _by_time(results: Sequence[Backtest]) -> list[Page]:
    pages = [page for result in results for page in result.pages]
    return sorted(pages, key=lambda page: page.alert.fired_at or page.alert.pending_since)


def backtest_json(results: Sequence[Backtest]) -> Json:
    series = []
    for evaluation in (evaluation for result in results for evaluation in result.evaluations):
        at = {"at": rfc3339(evaluation.at)}
        series += [at | measurement_json(evaluation.model, each) for each in evaluation.measurements]
    return {
        "alerts": [_page_json(page) for page in _by_time(results)],
        "assumptions": [{"model": result.model, "text": text} for result in results for text in result.assumptions],
        "series": series,
    }


def _page_json(page: Page) -> Json:
    alert = page.alert
    return {
        "model": alert.model,
        **alert.key._asdict(),
        "severity": alert.severity,
        "fired_at": alert.fired_at and rfc3339(alert.fired_at),
        "resolved_at": page.resolved_at and rfc3339(page.resolved_at),
        "description": alert.description,
    }


def print_backtest(results: Sequence[Backtest], times: Sequence[datetime]) -> None:
    console, pages = terminal.console(), _by_time(results)
    severities = Counter(page.alert.severity for page in pages)
    console.print(
        terminal.text(
            f"From {spoken_time(times[0])} to {spoken_time(times[-1])} the policy would have sent"
            f" {counted(severities['critical'], 'page')} and {counted(severities['warning'], 'warning')}.",
            "bold",
        )
    )
    for result in results:
        for note in result.notes:
            console.print(terminal.text(f"{result.model}: {note}", "yellow"))
    for page in pages:
        alert, fired_at = page.alert, page.alert.fired_at or page.alert.pending_since
        lasted = (
            f"resolved after {spoken_duration(page.resolved_at - fired_at)}" if page.resolved_at else "still firing"
        )
        subject = " ".join(filter(None, (alert.model, alert.key.target, alert.key.segment_value)))
        heading = f"{spoken_time(fired_at)}  {alert.key.name} ({alert.severity})  {subject}: {lasted}"
        console.print()
        console.print(terminal.text(heading, "red" if alert.severity == "critical" else "yellow"))
        console.print(terminal.labelled([(terminal.text(""), terminal.text(alert.description))]))
    for result in results:
        for assumption in result.assumptions:
            console.print()
            console.print(terminal.text(f"Assumed for {result.model}: {assumption}", "dim"))
