"""Moves one model's alerts on by one cycle. No I/O and no clock, so `run` and `backtest` page alike."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from monitor.alerts.conditions import Condition, Findings
from monitor.alerts.edits import follow_edits
from monitor.alerts.records import (
    AT_RISK,
    BREACHED,
    DATA_MISSING,
    LABELS_STALLED,
    UNKNOWN,
    Alert,
    AlertState,
    Failure,
    Transition,
)
from monitor.config.model import Model, Target
from monitor.core.results import Evaluation, Footing, OpenAlerts, Stall, Subject
from monitor.core.times import micros, parse_duration


def advance(
    name: str,
    model: Model,
    state: AlertState,
    outcome: Evaluation | Failure,
    now: datetime,
    elapsed: timedelta,
) -> tuple[AlertState, list[Transition]]:
    """`elapsed` is the time watched since the previous cycle: zero for the first one after a start."""
    state = follow_edits(state, model)
    findings = Findings(name, model, outcome, state.judged)
    step = _Step(name, findings, state.alerts, now, elapsed)
    earlier = {alert.key: alert for alert in state.alerts}
    alerts = [step.confirm(earlier.pop(found.key, None), found) for found in findings.conditions()]
    alerts += filter(None, map(step.doubt, earlier.values()))
    state = replace(state, alerts=tuple(alerts), judged=findings.judged)
    if isinstance(outcome, Evaluation):
        state = replace(
            state,
            patience=outcome.patience,
            stall=outcome.stall,
            past_incidents=outcome.past_incidents,
        )
        state = replace(state, label_footing=outcome.label_footing)
    return state, step.transitions


def retire(state: AlertState, now: datetime) -> list[Transition]:
    reason = "The model was removed from the configuration."
    return [Transition(now, "resolved", alert, reason) for alert in state.alerts if alert.fired_at]


def open_alerts(state: AlertState) -> OpenAlerts:
    def firing(name: str) -> frozenset[Subject]:
        keys = (alert.key for alert in state.alerts if alert.key.name == name and alert.fired_at)
        return frozenset(
            Subject(key.target, key.segment, key.segment_value) for key in keys if key.target
        )

    fired_at = {alert.key.name: micros(alert.fired_at) for alert in state.alerts if alert.fired_at}
    stall = state.stall
    if (
        stall is None and LABELS_STALLED in fired_at
    ):  # as when the alert was taken over from another replica
        stall = Stall(since=fired_at[LABELS_STALLED], noticed_at=fired_at[LABELS_STALLED])
    return OpenAlerts(
        breached=firing(BREACHED),
        lingering=firing(AT_RISK),
        unknown=firing(UNKNOWN),
        patience=state.patience,
        stall=stall,
        past_incidents=state.past_incidents,
        data_missing=DATA_MISSING in fired_at,
        footings=_footings(state),
        label_footing=state.label_footing,
    )


def _footings(state: AlertState) -> dict[Subject, Footing]:
    """A breach's comes last, and so wins over those of its subject's other alerts."""
    alerts = sorted(state.alerts, key=lambda alert: alert.key.name == BREACHED)
    return {
        Subject(alert.key.target, alert.key.segment, alert.key.segment_value): alert.footing
        for alert in alerts
        if alert.key.target and alert.footing
    }


class _Step:
    def __init__(
        self,
        model: str,
        findings: Findings,
        earlier: Iterable[Alert],
        now: datetime,
        elapsed: timedelta,
    ) -> None:
        self.transitions: list[Transition] = []
        self._model = model
        self._findings = findings
        self._renamed = [alert for alert in earlier if alert.fired_as]
        self._now = now
        self._elapsed = elapsed

    def confirm(self, old: Alert | None, found: Condition) -> Alert:
        """The alert after a cycle that bore it out."""
        began, until = found.period or (None, None)
        fresh = Alert(
            self._model, found.key, found.severity, found.summary, found.description, self._now
        )
        fresh = replace(fresh, metric=found.metric, paged_until=until, footing=found.footing)
        waited = self._tick(old.waited if old else None)
        if old is None or old.fired_at is None:
            fresh = replace(fresh, pending_since=(old or fresh).pending_since)
            # One look cannot tell rows that have stopped from a stream that is always somewhat behind.
            too_soon = found.key.name == DATA_MISSING and not self._elapsed
            return (
                self._fire(fresh)
                if waited >= found.pending_for and not too_soon
                else replace(fresh, waited=waited)
            )
        if old.severity != found.severity:
            self._resolve(
                old, f"Not over: it goes on with the severity {found.severity}.", replaced=True
            )
            return self._fire(replace(fresh, incident=old.incident))
        # Within `keep_firing_for` the user has asked for a relapse to be the same incident.
        if began and old.paged_until and began > old.paged_until and old.clear_for is None:
            if waited < found.pending_for:
                return replace(old, waited=waited, absent_for=None)
            self._resolve(
                old,
                "Not over: a later, separate period is breached and has its own page.",
                replaced=True,
            )
            return self._fire(replace(fresh, incident=old.incident + 1))
        until = max(filter(None, (until, old.paged_until)), default=None)
        return replace(
            fresh,
            pending_since=old.pending_since,
            fired_at=old.fired_at,
            fired_as=old.fired_as,
            incident=old.incident,
            paged_until=until,
        )

    def doubt(self, alert: Alert) -> Alert | None:
        """The alert after a cycle that did not bear it out, or None if that ends it."""
        key = alert.key
        target = self._findings.targets.get(key.target or "")
        if key.target and (target is None or key.segment not in (None, target.by)):
            return self._resolve(alert, "The target was removed from the configuration.")
        if reason := self._findings.clearance(key):
            clear_for = self._tick(alert.clear_for)
            if target and key.name == BREACHED and clear_for < self._kept_for(alert, target):
                return replace(alert, clear_for=clear_for, waited=None, absent_for=None)
            return self._resolve(alert, reason)
        if target and self._findings.segment_absent(key):
            absent_for = self._tick(alert.absent_for)
            if absent_for < parse_duration(target.window):
                return replace(alert, absent_for=absent_for)
            return self._resolve(
                alert, f"The segment has had no rows to judge for {target.window}."
            )
        return replace(alert, absent_for=None) if alert.absent_for is not None else alert

    def _kept_for(self, alert: Alert, target: Target) -> timedelta:
        if alert.fired_at is None:
            return timedelta()
        if (
            self._now < alert.fired_at
        ):  # the clock stepped back, and the bad rows seem not to have happened yet
            return max(target.keep_firing_for, parse_duration(target.window))
        return target.keep_firing_for

    def _tick(self, clock: timedelta | None) -> timedelta:
        return timedelta() if clock is None else clock + self._elapsed

    def _fire(self, alert: Alert) -> Alert:
        # A renamed target's alert may still be firing under this name, and receivers must tell the two apart.
        taken = [
            other.incident
            for other in self._renamed
            if other.first_key == alert.key and other.key != alert.key
        ]
        incident = max([alert.incident, *(number + 1 for number in taken)])
        alert = replace(alert, fired_at=self._now, incident=incident)
        self.transitions.append(Transition(self._now, "firing", alert, alert.description))
        return alert

    def _resolve(self, alert: Alert, reason: str, *, replaced: bool = False) -> Alert | None:
        if alert.fired_at:
            self.transitions.append(Transition(self._now, "resolved", alert, reason, replaced))
        return None
