"""The alert log and each overall target's past, as the status page shows them."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine, Row, Select, select
from sqlalchemy.exc import SQLAlchemyError

from monitor.alerts.records import Transition
from monitor.core.times import micros
from monitor.state import mapping, tables
from monitor.state.changes import Changes
from monitor.state.snapshot import Point

_PRUNED_AT_ONCE = 20_000  # a long transaction would hold up pages
_POINTS_SHOWN = 2000  # more than a chart is wide in pixels
_NEWEST_FIRST = select(tables.log.c.transition).order_by(tables.log.c.position.desc())


def append(connection: Connection, changes: Changes) -> None:
    log = [
        {
            "at": micros(transition.at),
            "model": transition.alert.model,
            "transition": mapping.dump_log_line(transition),
        }
        for transition in changes.log
    ]
    if log:
        connection.execute(tables.log.insert(), log)
    points = [
        mapping.dump_point(point) | {"model": model, "target": target}
        for model, target, point in changes.points
    ]
    if points:
        connection.execute(tables.points.insert(), points)


def check_version(connection: Connection) -> None:
    """Raises NewerState if a later release wrote the log's last line."""
    for line in connection.scalars(_NEWEST_FIRST.limit(1)).all():
        mapping.load_log_line(line)


def prune(connection: Connection, before: datetime) -> None:
    for table in (tables.log, tables.points):
        old = select(table.c.position).where(table.c.at < micros(before)).limit(_PRUNED_AT_ONCE)
        connection.execute(table.delete().where(table.c.position.in_(old)))


class StoredHistory:
    """The `History` in the state database."""

    def __init__(self, engine: Engine, reachable: Callable[[], bool]) -> None:
        self._engine = engine
        self._reachable = reachable

    def log(self, model: str | None = None, limit: int = 50) -> Sequence[Transition]:
        query = _NEWEST_FIRST.limit(limit)
        if model is not None:
            query = query.where(tables.log.c.model == model)
        return [mapping.load_log_line(row.transition) for row in self._rows(query)]

    def series(self, model: str) -> Mapping[str, Sequence[Point]]:
        query = select(tables.points).where(tables.points.c.model == model).order_by("at")
        by_target = defaultdict(list)
        for row in self._rows(query):
            by_target[row.target].append(mapping.load_point(row))
        return {target: _thinned(points) for target, points in by_target.items()}

    def _rows(self, query: Select[Any]) -> Sequence[Row[Any]]:
        if not self._reachable():
            return ()
        try:
            with self._engine.connect() as connection:
                return connection.execute(query).all()
        except SQLAlchemyError:  # the synchroniser reports what is wrong
            return ()


def _thinned(points: list[Point]) -> list[Point]:
    """Evenly spaced points that end with the latest, and every change of status."""
    stride = math.ceil(len(points) / _POINTS_SHOWN)
    last = len(points) - 1
    return [
        point
        for i, point in enumerate(points)
        if (last - i) % stride == 0 or point.status != points[i - 1].status
    ]
