"""A backtest's pages, as JSON and for a terminal."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from rich.console import Console

from monitor.core.times import rfc3339, spoken_duration, spoken_time
from monitor.evaluation.backtest import Backtest, PastAlert, PastPage
from monitor.views.documents.check import Json, measurement_json
from monitor.views.terminal import blocks
from monitor.views.words import counted


def _by_time(results: Sequence[Backtest]) -> list[PastPage]:
    pages = [page for result in results for page in result.pages]
    return sorted(pages, key=lambda page: page.opened_at)


def _fired_at(past: PastAlert) -> datetime:
    return past.alert.fired_at or past.alert.pending_since


def backtest_json(results: Sequence[Backtest]) -> Json:
    series = []
    for evaluation in (evaluation for result in results for evaluation in result.evaluations):
        at = {"at": rfc3339(evaluation.at)}
        series += [
            at | measurement_json(evaluation.model, each) for each in evaluation.measurements
        ]
    alerts = sorted((past for result in results for past in result.alerts), key=_fired_at)
    return {
        "pages": [_page_json(page) for page in _by_time(results) if page.sent],
        "alerts": [_alert_json(past) for past in alerts],
        "assumptions": [
            {"model": result.model, "text": text}
            for result in results
            for text in result.assumptions
        ],
        "series": series,
    }


def _page_json(page: PastPage) -> Json:
    return {
        "model": page.first.model,
        "name": page.first.key.name,
        "severity": page.first.severity,
        "opened_at": rfc3339(page.opened_at),
        "closed_at": page.closed_at and rfc3339(page.closed_at),
        "receivers": page.receivers,
        "alerts": [_alert_json(past) for past in page.alerts],
    }


def _alert_json(past: PastAlert) -> Json:
    alert = past.alert
    return {
        "model": alert.model,
        **alert.key._asdict(),
        "severity": alert.severity,
        "fired_at": alert.fired_at and rfc3339(alert.fired_at),
        "resolved_at": past.resolved_at and rfc3339(past.resolved_at),
        "description": alert.description,
    }


def print_backtest(results: Sequence[Backtest], times: Sequence[datetime]) -> None:
    console = blocks.console()
    pages = _by_time(results)
    severities = Counter(page.first.severity for page in pages if page.sent)
    period = f"From {spoken_time(times[0])} to {spoken_time(times[-1])}"
    sent = counted(severities["critical"], "page")
    sent += f" and {counted(severities['warning'], 'warning')}"
    console.print(blocks.text(f"{period} the policy would have sent {sent}.", "bold"))
    for result in results:
        for note in result.notes:
            console.print(blocks.text(f"{result.model}: {note}", "yellow"))
    for page in pages:
        console.print()
        _print_page(console, page)
    for result in results:
        for assumption in result.assumptions:
            console.print()
            console.print(blocks.text(f"Assumed for {result.model}: {assumption}", "dim"))


def _print_page(console: Console, page: PastPage) -> None:
    first = page.first
    subject = " ".join(filter(None, (first.model, first.key.target, first.key.segment_value)))
    heading = f"{spoken_time(page.opened_at)}  {first.key.name} ({first.severity})  {subject}"
    heading += f": {_outcome(page.opened_at, page.closed_at)}"
    if page.receivers:
        heading += f"; sent to {', '.join(page.receivers)}"
    if not page.sent:
        heading += "; no receiver takes it"
    console.print(blocks.text(heading, "red" if first.severity == "critical" else "yellow"))
    lines = [first.description]
    for past in page.alerts[1:]:
        fired_at = _fired_at(past)
        outcome = _outcome(fired_at, past.resolved_at)
        lines.append(f"Also, from {spoken_time(fired_at)}, {past.alert.summary}: {outcome}")
    console.print(blocks.labelled([(blocks.text(""), blocks.text(line)) for line in lines]))


def _outcome(began: datetime, ended: datetime | None) -> str:
    return f"resolved after {spoken_duration(ended - began)}" if ended else "still firing"
