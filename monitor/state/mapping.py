"""Translates between the code's classes and the stored `records`, one field at a time."""

import json
from typing import Any, TypeVar

from sqlalchemy import Row

from monitor.alerts.deliveries import Delivery
from monitor.alerts.groups import AlertGroup, LastNotified, Message, ModelState
from monitor.alerts.records import Alert, AlertState, Details, Key, TargetScope, Transition
from monitor.alerts.silences import Silence
from monitor.core.results import (
    Arrivals,
    Checkpoint,
    PastIncidents,
    SourceCounts,
    Stall,
    Subject,
    UsualLag,
)
from monitor.core.times import micros, moment
from monitor.state import records
from monitor.state.database import NewerState
from monitor.state.snapshot import Point

_Record = TypeVar("_Record", bound=records.Versioned)


def dump_state(state: ModelState) -> str:
    alerting = state.alerting
    return records.ModelState(
        version=records.VERSION,
        alerts=[_dump_alert(alert) for alert in alerting.alerts],
        groups=[_dump_group(group) for group in state.groups],
        judged_targets=sorted(alerting.judged),
        targets=[_dump_target(target) for target in alerting.scopes],
        usual_prediction_lag=alerting.usual_lag.predictions,
        usual_label_lag=alerting.usual_lag.labels,
        label_stall=_dump_stall(alerting.stall),
        label_arrivals=_dump_arrivals(alerting.label_arrivals),
        label_checkpoint=_dump_checkpoint(alerting.label_checkpoint),
        past_incidents=[_dump_past_incidents(past) for past in alerting.past_incidents],
    ).model_dump_json()


def load_state(text: str) -> ModelState:
    record = _parse(records.ModelState, text)
    alerting = AlertState(
        alerts=tuple(map(_load_alert, record.alerts)),
        judged=frozenset(record.judged_targets),
        scopes=tuple(map(_load_target, record.targets)),
        usual_lag=UsualLag(predictions=record.usual_prediction_lag, labels=record.usual_label_lag),
        stall=_load_stall(record.label_stall),
        label_arrivals=_load_arrivals(record.label_arrivals),
        label_checkpoint=_load_checkpoint(record.label_checkpoint),
        past_incidents=tuple(map(_load_past_incidents, record.past_incidents)),
    )
    return ModelState(alerting, tuple(map(_load_group, record.groups)))


def dump_message(message: Message) -> str:
    return records.Message(
        version=records.VERSION,
        id=message.id,
        receiver=message.receiver,
        group=message.group,
        kind=message.kind,
        at=message.at,
        firing=[_dump_alert(alert) for alert in message.firing],
        resolved=[_dump_transition(transition) for transition in message.resolved],
    ).model_dump_json()


def load_message(text: str) -> Message:
    record = _parse(records.Message, text)
    return Message(
        id=record.id,
        receiver=record.receiver,
        group=record.group,
        kind=record.kind,
        at=record.at,
        firing=tuple(map(_load_alert, record.firing)),
        resolved=tuple(map(_load_transition, record.resolved)),
    )


def dump_log_line(transition: Transition) -> str:
    line = records.LogLine(version=records.VERSION, transition=_dump_transition(transition))
    return line.model_dump_json()


def load_log_line(text: str) -> Transition:
    return _load_transition(_parse(records.LogLine, text).transition)


def dump_delivery(delivery: Delivery) -> str:
    return records.Delivery(
        version=records.VERSION,
        event=delivery.event,
        receiver=delivery.receiver,
        status=delivery.status,
        at=delivery.at,
        answer=delivery.answer,
    ).model_dump_json()


def load_delivery(text: str) -> Delivery:
    record = _parse(records.Delivery, text)
    return Delivery(
        event=record.event,
        receiver=record.receiver,
        status=record.status,
        at=record.at,
        answer=record.answer,
    )


def dump_silence(silence: Silence) -> str:
    return records.Silence(
        version=records.VERSION,
        id=silence.id,
        model=silence.model,
        target=silence.target,
        segment=silence.segment,
        segment_value=silence.segment_value,
        starts_at=silence.starts_at,
        ends_at=silence.ends_at,
        reason=silence.reason,
        author=silence.author,
    ).model_dump_json()


def load_silence(text: str) -> Silence:
    record = _parse(records.Silence, text)
    return Silence(
        id=record.id,
        model=record.model,
        target=record.target,
        segment=record.segment,
        segment_value=record.segment_value,
        starts_at=record.starts_at,
        ends_at=record.ends_at,
        reason=record.reason,
        author=record.author,
    )


def dump_point(point: Point) -> dict[str, Any]:
    """A point is stored as columns, so its version is the database's revision."""
    return {
        "at": micros(point.at),
        "value": point.value,
        "lower": point.lower,
        "upper": point.upper,
        "status": point.status,
        "after_gap": point.after_gap,
        "target_breached": point.target_breached,
    }


def load_point(row: Row[Any]) -> Point:
    return Point(
        at=moment(row.at),
        value=row.value,
        lower=row.lower,
        upper=row.upper,
        status=row.status,
        after_gap=row.after_gap,
        target_breached=row.target_breached,
    )


def dump_segment(subject: Subject) -> str:
    """Empty for the whole model. It is JSON, since PostgreSQL's text cannot hold every value."""
    if subject.segment is None:
        return ""
    return json.dumps([subject.segment, subject.segment_value])


def load_subject(target: str, segment: str) -> Subject:
    if not segment:
        return Subject(target)
    return Subject(target, *json.loads(segment))


def _parse(kind: type[_Record], text: str) -> _Record:
    fields = json.loads(text)
    version = fields.get("version")
    if isinstance(version, int) and version > records.VERSION:
        raise NewerState(f"record version {version}", f"version {records.VERSION}")
    return kind.model_validate(fields)


def _dump_alert(alert: Alert) -> records.Alert:
    return records.Alert(
        model=alert.model,
        name=alert.key.name,
        target=alert.key.target,
        segment=alert.key.segment,
        segment_value=alert.key.segment_value,
        severity=alert.severity,
        summary=alert.summary,
        description=alert.description,
        metric=alert.metric,
        pending_since=alert.pending_since,
        fired_at=alert.fired_at,
        pending_for=alert.waited,
        clear_for=alert.clear_for,
        absent_for=alert.absent_for,
        paged_until=alert.paged_until,
        incident=alert.incident,
        fired_as=alert.fired_as,
        labels=dict(alert.labels),
        checkpoint=_dump_checkpoint(alert.checkpoint),
        silenced=alert.silenced,
        details=_dump_details(alert.details),
    )


def _load_alert(record: records.Alert) -> Alert:
    return Alert(
        model=record.model,
        key=Key(record.name, record.target, record.segment, record.segment_value),
        severity=record.severity,
        summary=record.summary,
        description=record.description,
        metric=record.metric,
        pending_since=record.pending_since,
        fired_at=record.fired_at,
        waited=record.pending_for,
        clear_for=record.clear_for,
        absent_for=record.absent_for,
        paged_until=record.paged_until,
        incident=record.incident,
        fired_as=record.fired_as,
        labels=tuple(sorted(record.labels.items())),
        checkpoint=_load_checkpoint(record.checkpoint),
        silenced=record.silenced,
        details=_load_details(record.details),
    )


def _dump_details(details: Details | None) -> records.Details | None:
    if details is None:
        return None
    return records.Details(
        since=details.since,
        where=details.where,
        next_step=details.next_step,
        confidence=details.confidence,
        rows_command=details.rows_command,
    )


def _load_details(record: records.Details | None) -> Details | None:
    if record is None:
        return None
    return Details(
        since=record.since,
        where=record.where,
        next_step=record.next_step,
        confidence=record.confidence,
        rows_command=record.rows_command,
    )


def _dump_transition(transition: Transition) -> records.Transition:
    return records.Transition(
        at=transition.at,
        status=transition.status,
        alert=_dump_alert(transition.alert),
        reason=transition.reason,
        replaced=transition.replaced,
    )


def _load_transition(record: records.Transition) -> Transition:
    return Transition(
        at=record.at,
        status=record.status,
        alert=_load_alert(record.alert),
        reason=record.reason,
        replaced=record.replaced,
    )


def _dump_group(group: AlertGroup) -> records.Group:
    return records.Group(
        key=group.key,
        opened_at=group.opened_at,
        alerts=[_dump_alert(alert) for alert in group.alerts],
        notified={
            receiver: records.Notified(destination=last.destination, at=last.at)
            for receiver, last in group.notified.items()
        },
    )


def _load_group(record: records.Group) -> AlertGroup:
    return AlertGroup(
        key=record.key,
        opened_at=record.opened_at,
        alerts=tuple(map(_load_alert, record.alerts)),
        notified={
            receiver: LastNotified(destination=last.destination, at=last.at)
            for receiver, last in record.notified.items()
        },
    )


def _dump_checkpoint(checkpoint: Checkpoint | None) -> records.Checkpoint | None:
    if checkpoint is None:
        return None
    return records.Checkpoint(
        start=checkpoint.start,
        end=checkpoint.end,
        rows=checkpoint.counts.rows,
        labels=checkpoint.counts.labels,
        non_errors=checkpoint.counts.no_errors,
        figure_rows=checkpoint.figure_rows,
        min_window_end=checkpoint.min_window_end,
    )


def _load_checkpoint(record: records.Checkpoint | None) -> Checkpoint | None:
    if record is None:
        return None
    return Checkpoint(
        start=record.start,
        end=record.end,
        counts=SourceCounts(rows=record.rows, labels=record.labels, no_errors=record.non_errors),
        figure_rows=record.figure_rows,
        min_window_end=record.min_window_end,
    )


def _dump_arrivals(arrivals: Arrivals | None) -> records.LabelArrivals | None:
    if arrivals is None:
        return None
    return records.LabelArrivals(
        began=arrivals.began,
        by_hour=list(arrivals.by_hour),
        labelled_rows=arrivals.labelled,
        history=arrivals.history,
    )


def _load_arrivals(record: records.LabelArrivals | None) -> Arrivals | None:
    if record is None:
        return None
    return Arrivals(
        began=record.began,
        by_hour=tuple(record.by_hour),
        labelled=record.labelled_rows,
        history=record.history,
    )


def _dump_stall(stall: Stall | None) -> records.LabelStall | None:
    if stall is None:
        return None
    return records.LabelStall(
        since=stall.since,
        noticed_at=stall.noticed_at,
        labelled_rows=stall.labelled,
        history=stall.history,
    )


def _load_stall(record: records.LabelStall | None) -> Stall | None:
    if record is None:
        return None
    return Stall(
        since=record.since,
        noticed_at=record.noticed_at,
        labelled=record.labelled_rows,
        history=record.history,
    )


def _dump_past_incidents(past: PastIncidents) -> records.PastIncidents:
    return records.PastIncidents(
        target=past.subject.target,
        segment=past.subject.segment,
        segment_value=past.subject.segment_value,
        known_until=past.known_until,
        resolved_until=past.resolved_until,
    )


def _load_past_incidents(record: records.PastIncidents) -> PastIncidents:
    subject = Subject(record.target, record.segment, record.segment_value)
    return PastIncidents(
        subject=subject, known_until=record.known_until, resolved_until=record.resolved_until
    )


def _dump_target(scope: TargetScope) -> records.Target:
    return records.Target(
        name=scope.target,
        segment=scope.segment,
        metric=scope.metric,
        of_class=scope.of_class,
        bound=scope.bound,
        window=scope.window,
        limit=scope.limit,
        severity=scope.severity,
    )


def _load_target(record: records.Target) -> TargetScope:
    return TargetScope(
        target=record.name,
        segment=record.segment,
        metric=record.metric,
        of_class=record.of_class,
        bound=record.bound,
        window=record.window,
        limit=record.limit,
        severity=record.severity,
    )
