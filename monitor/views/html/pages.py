"""The status page: `/` for all targets and `/model?name=NAME`. Relative links suit proxies."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from urllib.parse import urlencode

from monitor.state.snapshot import History, ModelView, Snapshot
from monitor.views.html.overview import ModelCard
from monitor.views.html.render import POLICY, render

HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_HTML = "text/html; charset=utf-8"
_LOG_LINES = 20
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
    shared = {
        "snapshot": snapshot,
        "now": now,
        "refresh": _refresh_seconds(snapshot.models.values()),
    }
    if path == "/":
        models = [_card(view, now) for view in snapshot.models.values()]
        log = history.log(limit=_LOG_LINES)
        return HTTPStatus.OK, _HTML, render("fleet.html", models=models, log=log, **shared)
    if path != "/model":
        return None
    name = query.get("name", "")
    if name not in snapshot.models:
        return HTTPStatus.NOT_FOUND, _HTML, render("no_model.html", name=name, **shared)
    model = _card(snapshot.models[name], now)
    log = history.log(name, _LOG_LINES)
    page = render("model.html", model=model, log=log, history=history.series(name), **shared)
    return HTTPStatus.OK, _HTML, page


def _card(view: ModelView, now: datetime) -> ModelCard:
    max_age = max(_OVERDUE_INTERVALS * view.interval, _OVERDUE_AGE)
    overdue = view.stale or (view.last_success is not None and now - view.last_success > max_age)
    link = f"model?{urlencode({'name': view.name})}"
    return ModelCard(view.name, link, view.evaluation, view.error, view.alerts, overdue)


def _refresh_seconds(views: Iterable[ModelView]) -> float:
    shortest = min([_SLOWEST_REFRESH_SECONDS, *(view.interval.total_seconds() for view in views)])
    return max(_FASTEST_REFRESH_SECONDS, shortest)
