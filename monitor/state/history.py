"""The alert log and each overall target's past, as the status page shows them."""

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
_POINTS_SHOWN = 2000


def append(connection: Connection, changes: Changes) -> None:
    log = [
        {
            "at": micros(change.at),
            "model": change.alert.model,
            "transition": mapping.dump_log_line(change),
        }
        for change in changes.log
    ]
    points = [
        mapping.dump_point(point) | {"model": model, "target": target}
        for model, target, point in changes.points
    ]
    for table, rows in ((tables.log, log), (tables.points, points)):
        if rows:
            connection.execute(table.insert(), rows)


def prune(connection: Connection, before: datetime) -> None:
    for table in (tables.log, tables.points):
        old = select(table.c.position).where(table.c.at < micros(before)).limit(_PRUNED_AT_ONCE)
        connection.execute(table.delete().where(table.c.position.in_(old)))


class StoredHistory:
    def __init__(self, engine: Engine, reachable: Callable[[], bool]) -> None:
        self._engine = engine
        self._reachable = reachable

    def log(self, model: str | None = None, limit: int = 50) -> Sequence[Transition]:
        query = select(tables.log).order_by(tables.log.c.position.desc()).limit(limit)
        rows = self._rows(query if model is None else query.where(tables.log.c.model == model))
        return [mapping.load_log_line(row.transition) for row in rows]

    def series(self, model: str) -> Mapping[str, Sequence[Point]]:
        found = defaultdict(list)
        for row in self._rows(
            select(tables.points).where(tables.points.c.model == model).order_by("at")
        ):
            found[row.target].append(mapping.load_point(row))
        return {target: _thinned(points) for target, points in found.items()}

    def _rows(self, query: Select[Any]) -> Sequence[Row[Any]]:
        if not self._reachable():
            return ()
        try:
            with self._engine.connect() as connection:
                return connection.execute(query).all()
        except SQLAlchemyError:  # the keeper reports what is wrong
            return ()


def _thinned(points: list[Point]) -> list[Point]:
    stride = -(-len(points) // _POINTS_SHOWN)
    last = len(points) - 1
    return [
        p
        for i, p in enumerate(points)
        if (last - i) % stride == 0 or p.status != points[i - 1].status
    ]
