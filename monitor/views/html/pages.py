"""The status page: `/` for all targets and `/model?name=NAME`. Relative links suit proxies."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from monitor.state.snapshot import History, ModelView, Snapshot
from monitor.views.html import past
from monitor.views.html.overview import ModelCard, link
from monitor.views.html.render import POLICY, render
from monitor.views.html.target_card import silence_command

HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_HTML = "text/html; charset=utf-8"
_PAGE_NUMBER = re.compile("[1-9][0-9]{0,5}")
# Figures are out of date once they are older than both of these: one slow cycle is not enough.
_OVERDUE_INTERVALS = 3
_OVERDUE_AGE = timedelta(minutes=5)
# A page reloads once in each interval, within these limits.
_FASTEST_REFRESH_SECONDS = 2
_SLOWEST_REFRESH_SECONDS = 15


def respond(
    path: str,
    query: Mapping[str, str],
    snapshot: Snapshot,
    history: History,
    now: datetime | None = None,
) -> tuple[int, str, bytes] | None:
    """The status, content type and body, or None for a path that is not a page."""
    now = now or datetime.now(UTC)
    shared: dict[str, object] = {
        "snapshot": snapshot,
        "now": now,
        "refresh": _refresh_seconds(snapshot.models.values()),
    }
    if path == "/":
        models = [_card(view, now) for view in snapshot.models.values()]
        shared |= _service(snapshot, history, None, query)
        return HTTPStatus.OK, _HTML, render("fleet.html", models=models, **shared)
    if path != "/model":
        return None
    name = query.get("name", "")
    if name not in snapshot.models:
        return HTTPStatus.NOT_FOUND, _HTML, render("no_model.html", name=name, **shared)
    model = _card(snapshot.models[name], now)
    model = replace(model, chosen_target=query.get("target"), chosen_segment=query.get("segment"))
    shared |= _service(snapshot, history, name, query)
    page = render("model.html", model=model, past=past.of_targets(history, model, now), **shared)
    return HTTPStatus.OK, _HTML, page


def _service(
    snapshot: Snapshot, history: History, model: str | None, query: Mapping[str, str]
) -> dict[str, object]:
    """What both pages show of the daemon's own doings, for one model or for all."""
    number = query.get("page", "")
    if not _PAGE_NUMBER.fullmatch(number):
        number = "1"
    return {
        "log": past.log_page(history, model, int(number)),
        "last_deliveries": past.last_deliveries(history, snapshot),
        "silence_command": silence_command(model or "NAME"),
        "silences": [each for each in snapshot.silences if model in (None, each.model)],
    }


def _card(view: ModelView, now: datetime) -> ModelCard:
    max_age = max(_OVERDUE_INTERVALS * view.interval, _OVERDUE_AGE)
    overdue = view.stale or (view.last_success is not None and now - view.last_success > max_age)
    return ModelCard(
        view.name, link(view.name), view.evaluation, view.error, view.alerts, overdue, view.config
    )


def _refresh_seconds(views: Iterable[ModelView]) -> float:
    shortest = min([_SLOWEST_REFRESH_SECONDS, *(view.interval.total_seconds() for view in views)])
    return max(_FASTEST_REFRESH_SECONDS, shortest)
