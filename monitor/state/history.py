"""The alert log, its deliveries and each target's past, as the status page shows them."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, Engine, Row, Select, func, select
from sqlalchemy.exc import SQLAlchemyError

from monitor.alerts.deliveries import Delivery, outcomes
from monitor.alerts.records import Transition
from monitor.core.results import Subject
from monitor.core.times import micros, moment
from monitor.state import mapping, tables
from monitor.state.changes import Changes
from monitor.state.snapshot import Point

_PRUNED_AT_ONCE = 20_000  # a long transaction would hold up pages
_POINTS_SHOWN = 200  # one for every two or three pixels of a chart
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
    deliveries = [
        {
            "at": micros(delivery.at),
            "event": delivery.event,
            "receiver": delivery.receiver,
            "status": delivery.status,
            "delivery": mapping.dump_delivery(delivery),
        }
        for delivery in changes.deliveries
    ]
    if deliveries:
        connection.execute(tables.deliveries.insert(), deliveries)
    points = [
        mapping.dump_point(point)
        | {"model": model, "target": subject.target, "segment": mapping.dump_segment(subject)}
        for model, subject, point in changes.points
    ]
    if points:
        connection.execute(tables.points.insert(), points)


def check_version(connection: Connection) -> None:
    """Raises NewerState if a later release wrote the log's last line."""
    for line in connection.scalars(_NEWEST_FIRST.limit(1)).all():
        mapping.load_log_line(line)


def prune(connection: Connection, before: datetime) -> None:
    for table in (tables.log, tables.deliveries, tables.points):
        old = select(table.c.position).where(table.c.at < micros(before)).limit(_PRUNED_AT_ONCE)
        connection.execute(table.delete().where(table.c.position.in_(old)))


class StoredHistory:
    """The `History` in the state database."""

    def __init__(self, engine: Engine, reachable: Callable[[], bool]) -> None:
        self._engine = engine
        self._reachable = reachable

    def log(self, model: str | None = None, limit: int = 50, skip: int = 0) -> Sequence[Transition]:
        query = _NEWEST_FIRST.limit(limit).offset(skip)
        if model is not None:
            query = query.where(tables.log.c.model == model)
        return [mapping.load_log_line(row.transition) for row in self._rows(query)]

    def deliveries(self, events: Collection[str]) -> Mapping[str, Sequence[Delivery]]:
        column = tables.deliveries.c
        query = select(column.delivery).where(column.event.in_(events)).order_by(column.position)
        by_event = defaultdict(list)
        for row in self._rows(query):
            delivery = mapping.load_delivery(row.delivery)
            by_event[delivery.event].append(delivery)
        return {event: outcomes(deliveries) for event, deliveries in by_event.items()}

    def last_delivery(self, receiver: str) -> datetime | None:
        column = tables.deliveries.c
        query = select(func.max(column.at))
        query = query.where(column.receiver == receiver, column.status == "delivered")
        return next((moment(at) for (at,) in self._rows(query) if at is not None), None)

    def series(self, model: str, subject: Subject) -> Sequence[Point]:
        column = tables.points.c
        changing = (column.status, column.target_breached, column.after_gap)
        query = select(*changing, column.at, column.value, column.lower, column.upper).where(
            column.model == model,
            column.target == subject.target,
            column.segment == mapping.dump_segment(subject),
        )
        rows = self._rows(query.order_by(column.at))
        kept = _thinned([row[: len(changing)] for row in rows])
        return [mapping.load_point(rows[index]) for index in kept]

    def charted_subject(self, model: str, target: str) -> Subject:
        column = tables.points.c
        query = select(column.segment).where(column.model == model, column.target == target)
        for row in self._rows(query.order_by(column.segment).limit(1)):
            return mapping.load_subject(target, row.segment)
        return Subject(target)

    def _rows(self, query: Select[Any]) -> Sequence[Row[Any]]:
        if not self._reachable():
            return ()
        try:
            with self._engine.connect() as connection:
                return connection.execute(query).all()
        except SQLAlchemyError:  # the synchroniser reports what is wrong
            return ()


def _thinned(states: Sequence[Sequence[object]]) -> list[int]:
    """The indexes of evenly spaced points, of both ends, and of both sides of every change."""
    if not states:
        return []
    stride = math.ceil(len(states) / _POINTS_SHOWN)
    kept = {0, *range(len(states) - 1, 0, -stride)}
    for index, (before, after) in enumerate(pairwise(states)):
        if before != after:
            kept.update((index, index + 1))
    return sorted(kept)
