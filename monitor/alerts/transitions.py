"""Moves a model's alerts on by a cycle. No I/O and no clock, so `run` and `backtest` page alike."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from monitor.alerts.conditions import Active, Clear, Conditions, Unknown, ticked
from monitor.alerts.edits import follow_edits
from monitor.alerts.records import (
    AT_RISK,
    BREACHED,
    DATA_MISSING,
    DEGRADING,
    LABELS_STALLED,
    UNKNOWN,
    Alert,
    AlertState,
    Failure,
    Transition,
)
from monitor.config.model import Model
from monitor.core.results import Checkpoint, Evaluation, OpenAlerts, Stall, Subject
from monitor.core.times import micros, parse_duration


def advance(
    name: str,
    model: Model,
    state: AlertState,
    outcome: Evaluation | Failure,
    now: datetime,
    elapsed: timedelta,
) -> tuple[AlertState, list[Transition]]:
    """`elapsed` is the time watched since the previous cycle: zero for the first after a start."""
    state = follow_edits(state, model)
    conditions = Conditions(name, model, outcome, state.judged)
    step = _Step(name, model, state.alerts, now, elapsed)
    earlier = {alert.key: alert for alert in state.alerts}
    alerts = [step.on_active(earlier.pop(each.key, None), each) for each in conditions.active()]
    pending = {each.key for each in alerts if each.key.name == BREACHED and not each.fired_at}
    for alert in earlier.values():
        if alert.key.name == DEGRADING and alert.key._replace(name=BREACHED) in pending:
            alerts.append(alert)  # or nothing would fire while the breach's `for` runs
            continue
        match conditions.of_inactive(alert, elapsed):
            case Unknown(absent_for):
                alerts.append(replace(alert, absent_for=absent_for))
            case Clear() as clear:
                if still_firing := step.on_clear(alert, clear):
                    alerts.append(still_firing)
    # Also on alerts that are only held, so that a model's new team hears of them.
    alerts = [replace(alert, labels=step.labels) for alert in alerts]
    state = replace(state, alerts=tuple(alerts), judged=conditions.judged)
    if isinstance(outcome, Evaluation):
        state = replace(
            state,
            usual_lag=outcome.usual_lag,
            stall=outcome.stall,
            label_arrivals=outcome.label_arrivals,
            past_incidents=outcome.past_incidents,
            label_checkpoint=outcome.label_checkpoint,
        )
    return state, step.transitions


def retire(state: AlertState, now: datetime) -> list[Transition]:
    """Resolves the alerts of a model that is no longer configured."""
    reason = "The model was removed from the configuration."
    return [Transition(now, "resolved", alert, reason) for alert in state.alerts if alert.fired_at]


def open_alerts(state: AlertState) -> OpenAlerts:
    """What the next cycle needs to know of the alerts."""

    def firing(name: str) -> frozenset[Subject]:
        keys = (alert.key for alert in state.alerts if alert.key.name == name and alert.fired_at)
        return frozenset(key.subject for key in keys if key.target)

    fired_at = {alert.key.name: micros(alert.fired_at) for alert in state.alerts if alert.fired_at}
    stall = state.stall
    if stall is None and LABELS_STALLED in fired_at:
        # The alert was taken over from another replica, or its labels carry a time.
        stall = Stall(since=fired_at[LABELS_STALLED], noticed_at=fired_at[LABELS_STALLED])
    return OpenAlerts(
        breached=firing(BREACHED),
        lingering=firing(AT_RISK),
        degrading=firing(DEGRADING),
        unknown=firing(UNKNOWN),
        usual_lag=state.usual_lag,
        stall=stall,
        label_arrivals=state.label_arrivals,
        past_incidents=state.past_incidents,
        data_missing=DATA_MISSING in fired_at,
        checkpoints=_checkpoints(state),
        label_checkpoint=state.label_checkpoint,
    )


def _checkpoints(state: AlertState) -> dict[Subject, Checkpoint]:
    """A breach's comes last, and so wins over those of its subject's other alerts."""
    alerts = sorted(state.alerts, key=lambda alert: alert.key.name == BREACHED)
    return {
        alert.key.subject: alert.checkpoint
        for alert in alerts
        if alert.key.target and alert.checkpoint
    }


class _Step:
    """Applies one cycle's conditions to alerts, and collects the transitions."""

    def __init__(
        self, name: str, model: Model, earlier: Iterable[Alert], now: datetime, elapsed: timedelta
    ) -> None:
        self.transitions: list[Transition] = []
        self.labels = tuple(sorted(model.alert_labels.items()))
        self._name = name
        self._targets = {target.name: target for target in model.targets}
        self._renamed = [alert for alert in earlier if alert.fired_as]
        self._now = now
        self._elapsed = elapsed

    def on_active(self, old: Alert | None, active: Active) -> Alert:
        """The alert after a cycle in which its condition held."""
        new = Alert(
            self._name,
            active.key,
            active.severity,
            active.summary,
            active.description,
            pending_since=self._now,
            metric=active.metric,
            paged_until=active.period[1] if active.period else None,
            checkpoint=active.checkpoint,
            details=active.details,
            labels=self.labels,
        )
        if old is None:
            return self._fire_if_due(new, active, waited=timedelta())
        waited = ticked(old.waited, self._elapsed)
        if old.fired_at is None:
            return self._fire_if_due(replace(new, pending_since=old.pending_since), active, waited)
        if old.severity != active.severity:
            reason = f"Not over: it goes on with the severity {active.severity}."
            self._resolve(old, reason, replaced=True)
            return self._fire(replace(new, incident=old.incident))
        if _is_new_incident(old, active):
            if waited < active.pending_for:
                return replace(old, waited=waited, absent_for=None)
            reason = "Not over: a later, separate period is breached and has its own page."
            self._resolve(old, reason, replaced=True)
            return self._fire(replace(new, incident=old.incident + 1))
        return replace(
            new,
            pending_since=old.pending_since,
            fired_at=old.fired_at,
            fired_as=old.fired_as,
            incident=old.incident,
            paged_until=max(filter(None, (new.paged_until, old.paged_until)), default=None),
        )

    def on_clear(self, alert: Alert, clear: Clear) -> Alert | None:
        """Resolves the alert, or returns it while `keep_firing_for` runs."""
        clear_for = ticked(alert.clear_for, self._elapsed)
        if not clear.at_once and clear_for < self._keep_firing_for(alert):
            return replace(alert, clear_for=clear_for, waited=None, absent_for=None)
        self._resolve(alert, clear.reason, replaced=clear.replaced)
        return None

    def _keep_firing_for(self, alert: Alert) -> timedelta:
        if alert.key.name != BREACHED or alert.fired_at is None:
            return timedelta()
        target = self._targets[alert.key.subject.target]
        if self._now < alert.fired_at:
            # The clock stepped back, and the bad rows seem not to have happened yet.
            return max(target.keep_firing_for, parse_duration(target.window))
        return target.keep_firing_for

    def _fire_if_due(self, alert: Alert, active: Active, waited: timedelta) -> Alert:
        # A first cycle cannot tell rows that have stopped from a stream that always lags.
        too_soon = active.key.name == DATA_MISSING and not self._elapsed
        if too_soon or waited < active.pending_for:
            return replace(alert, waited=waited)
        return self._fire(alert)

    def _fire(self, alert: Alert) -> Alert:
        incident = alert.incident
        # A renamed target's alert may still fire under this name. Receivers must tell them apart.
        for other in self._renamed:
            if other.first_key == alert.key and other.key != alert.key:
                incident = max(incident, other.incident + 1)
        alert = replace(alert, fired_at=self._now, incident=incident)
        self.transitions.append(Transition(self._now, "firing", alert, alert.description))
        return alert

    def _resolve(self, alert: Alert, reason: str, *, replaced: bool = False) -> None:
        if alert.fired_at:
            self.transitions.append(Transition(self._now, "resolved", alert, reason, replaced))


def _is_new_incident(firing: Alert, active: Active) -> bool:
    """Whether the breach began after the period that was paged for."""
    if firing.clear_for is not None:
        return False  # within `keep_firing_for`, the user wants a relapse to be the same incident
    if active.period is None or firing.paged_until is None:
        return False
    return active.period[0] > firing.paged_until
