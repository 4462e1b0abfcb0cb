"""The status page: every target at `/`, and one model at `/model?name=NAME`. Links are relative, for proxies."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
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
        return (
            200,
            _HTML,
            render("fleet.html", models=models, log=history.log(limit=_LOG_LINES), **shared),
        )
    if path != "/model":
        return None
    name = query.get("name", "")
    if name not in snapshot.models:
        return 404, _HTML, render("no_model.html", name=name, **shared)
    model, log = _card(snapshot.models[name], now), history.log(name, _LOG_LINES)
    return (
        200,
        _HTML,
        render("model.html", model=model, log=log, history=history.series(name), **shared),
    )


def _card(view: ModelView, now: datetime) -> ModelCard:
    patience = max(3 * view.interval, timedelta(minutes=5))
    overdue = view.stale or (view.last_success is not None and now - view.last_success > patience)
    link = f"model?{urlencode({'name': view.name})}"
    return ModelCard(view.name, link, view.evaluation, view.error, view.alerts, overdue)


def _refresh_seconds(views: Iterable[ModelView]) -> float:
    return max(2, min([15, *(view.interval.total_seconds() for view in views)]))
