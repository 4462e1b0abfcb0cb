"""What one cycle says of each alert: `Active`, `Clear` or `Unknown`. Only `Clear` resolves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from monitor.alerts import records
from monitor.alerts.details import details, title_figure
from monitor.alerts.records import Alert, Details, Failure, Key
from monitor.config.model import Model
from monitor.core.metric_specs import METRICS
from monitor.core.results import Checkpoint, Evaluation, Severity, Subject, Verdict
from monitor.core.times import parse_duration


@dataclass(frozen=True)
class Active:
    """The alert's condition holds."""

    key: Key
    severity: Severity
    summary: str
    description: str
    metric: str | None = None
    period: tuple[datetime, datetime] | None = None  # of a breach
    pending_for: timedelta = timedelta()
    checkpoint: Checkpoint | None = None
    details: Details | None = None


@dataclass(frozen=True)
class Clear:
    """The cycle shows that the alert is over."""

    reason: str
    at_once: bool = False  # nothing is left to relapse, so `keep_firing_for` does not apply
    replaced: bool = False  # another alert carries on from it


@dataclass(frozen=True)
class Unknown:
    """The cycle is no evidence either way, so the alert stays as it is."""

    absent_for: timedelta | None = None  # how long its segment has had no rows


_MODEL_ALERT_ENDINGS = {
    records.DATA_MISSING: "Predictions are arriving again.",
    records.LABELS_STALLED: "Labels are arriving again.",
    records.EVALUATION_FAILING: "The model was evaluated again.",
}


class Conditions:
    """Reads the state of one model's alerts from the outcome of a cycle."""

    def __init__(
        self, name: str, model: Model, outcome: Evaluation | Failure, judged: frozenset[str]
    ) -> None:
        """`judged` has the targets that earlier cycles gave a verdict other than unknown."""
        self.targets = {target.name: target for target in model.targets}
        self._name = name
        self._model = model
        self._outcome = outcome
        self._verdicts: dict[Subject, Verdict] = {}
        if isinstance(outcome, Evaluation):
            self._verdicts = {verdict.subject: verdict for verdict in outcome.verdicts}
        judged_now = {
            subject.target
            for subject, verdict in self._verdicts.items()
            if subject.segment is None and verdict.status != "unknown"
        }
        self.judged = judged.union(judged_now).intersection(self.targets)

    def active(self) -> Iterator[Active]:
        """Every alert whose condition holds."""
        outcome = self._outcome
        if isinstance(outcome, Failure):
            if outcome.lasting:
                yield self._evaluation_failing(outcome.error)
            return
        for verdict in outcome.verdicts:
            yield from filter(None, (self._past_limit(verdict, outcome), self._not_judged(verdict)))
        if outcome.data_missing:
            yield self._data_missing(outcome.data_missing, outcome.awaiting_first_load)
        if outcome.labels_stalled:
            summary = f"{self._name}: labels stalled"
            yield Active(Key(records.LABELS_STALLED), "warning", summary, outcome.labels_stalled)
        for target, description in outcome.estimation.warnings.items():
            summary = f"{self._name}: {target} is estimated to be past its limit"
            yield Active(Key(records.ESTIMATED_AT_RISK, target), "warning", summary, description)

    def of_inactive(self, alert: Alert, elapsed: timedelta) -> Clear | Unknown:
        """What the cycle says of an earlier alert that is not among the active ones."""
        key = alert.key
        if self._was_removed(key):
            return Clear("The target was removed from the configuration.", at_once=True)
        if isinstance(self._outcome, Failure):
            return Unknown()
        if key.name == records.DEGRADING and (successor := self._successor(key)):
            return Clear(f"Not over: it goes on as {successor}.", replaced=True)
        if reason := self._why_over(key, self._outcome):
            return Clear(reason)
        if self._outcome.data_missing or not self._segment_is_empty(key):
            return Unknown()
        window = self.targets[key.subject.target].window
        absent_for = ticked(alert.absent_for, elapsed)
        if absent_for < parse_duration(window):
            return Unknown(absent_for)
        return Clear(f"The segment has had no rows to judge for {window}.", at_once=True)

    def _successor(self, key: Key) -> str | None:
        """The alert that a warning on the latest rows has given way to."""
        verdict = self._verdicts.get(key.subject)
        if verdict is None:
            return None
        # With `breaks_at`, the rows are still past the limit and another target pages for them.
        if verdict.status == "breached" or verdict.breaks_at:
            return records.BREACHED
        return records.AT_RISK if verdict.lingering else None

    def _was_removed(self, key: Key) -> bool:
        if not key.target:
            return False
        target = self.targets.get(key.target)
        return target is None or key.segment not in (None, target.by)

    def _why_over(self, key: Key, evaluation: Evaluation) -> str | None:
        if key.name in _MODEL_ALERT_ENDINGS:
            return _MODEL_ALERT_ENDINGS[key.name]
        verdict = self._verdicts.get(key.subject)
        if verdict is None:
            # A target with `by` stops judging the whole model once another target does that.
            return None if key.segment else "Another target now judges the whole model."
        if key.name == records.ESTIMATED_AT_RISK:
            if not self._model.scored:
                return "The model no longer has scores to estimate from."
            if key.target in evaluation.estimation.cleared:
                return "The estimate is no longer clearly past the limit."
            return None
        if key.name == records.CANNOT_PAGE and not verdict.can_page:
            return None
        if verdict.status != "unknown":
            return verdict.reason
        if key.name == records.UNKNOWN:
            return None if self._lacks_rows(verdict) else verdict.reason
        return verdict.reason if verdict.cleared else None

    def _segment_is_empty(self, key: Key) -> bool:
        if key.segment is None:
            return False
        verdict = self._verdicts.get(key.subject)
        return verdict is None or verdict.idle

    def _lacks_rows(self, verdict: Verdict) -> bool:
        """Whether a quiet window, or a stoppage with its own alert, explains an unknown verdict."""
        if verdict.idle:
            return True
        outcome = self._outcome
        if isinstance(outcome, Failure):
            return False
        return bool(outcome.data_missing or outcome.labels_stalled)

    def _highest_severity(self) -> Severity:
        """Losing sight of a model matters as much as the most that it could have paged for."""
        if any(target.severity == "critical" for target in self.targets.values()):
            return "critical"
        return "warning"

    def _evaluation_failing(self, error: str) -> Active:
        return Active(
            Key(records.EVALUATION_FAILING),
            self._highest_severity(),
            f"{self._name}: cannot be evaluated",
            f"Its targets are not being watched, and its alerts are held as they were. {error}",
        )

    def _data_missing(self, description: str, awaiting_first_load: bool) -> Active:
        key = Key(records.DATA_MISSING)
        if not awaiting_first_load:
            summary = f"{self._name}: predictions stopped"
            return Active(key, self._highest_severity(), summary, description)
        description += (
            " No rows have arrived while ontarget was watching, so they may only be waiting for a"
            " nightly load."
        )
        return Active(key, "warning", f"{self._name}: predictions may have stopped", description)

    def _past_limit(self, verdict: Verdict, evaluation: Evaluation) -> Active | None:
        if verdict.status == "breached":
            problem = f"breached its {_limit(verdict)}"
            active = self._about(verdict, records.BREACHED, problem, verdict.severity)
            pending_for = self.targets[verdict.subject.target].pending_for
            active = replace(active, period=verdict.period, pending_for=pending_for)
            return self._with_details(active, verdict, evaluation)
        if verdict.lingering:
            active = self._about(verdict, records.AT_RISK, f"stays past its {_limit(verdict)}")
            return self._with_details(active, verdict, evaluation)
        if verdict.degrading:
            problem = f"is past its {_limit(verdict)} in the latest rows"
            active = self._about(verdict, records.DEGRADING, problem)
            return self._with_details(active, verdict, evaluation)
        return None

    def _with_details(self, active: Active, verdict: Verdict, evaluation: Evaluation) -> Active:
        if figure := title_figure(verdict):
            active = replace(active, summary=f"{active.summary}, with {figure}")
        target = self.targets[verdict.subject.target]
        return replace(active, details=details(verdict, target, self._model, evaluation))

    def _not_judged(self, verdict: Verdict) -> Active | None:
        subject = verdict.subject
        if verdict.model_failed:
            problem = "cannot be judged: the model has stopped"
            return self._about(verdict, records.UNKNOWN, problem, verdict.severity)
        if verdict.labels_unusable:
            problem = "cannot be judged: its labels cannot be used"
            return self._about(verdict, records.UNKNOWN, problem, verdict.severity)
        if verdict.needs_attention:
            return self._about(verdict, records.UNKNOWN, "cannot be judged")
        if (
            verdict.status == "unknown"
            and subject.segment is None
            and subject.target in self.judged
        ):
            if self._lacks_rows(verdict):
                return None
            return self._about(verdict, records.UNKNOWN, "can no longer be judged")
        if verdict.never_pages:
            return self._about(verdict, records.CANNOT_PAGE, "cannot page")
        return None

    def _about(
        self, verdict: Verdict, name: str, problem: str, severity: Severity = "warning"
    ) -> Active:
        subject = verdict.subject
        what = subject.target
        if subject.segment:
            what += f" for {subject.segment}={subject.segment_value}"
        return Active(
            Key(name, *subject),
            severity,
            summary=f"{self._name}: {what} {problem}",
            description=" ".join(filter(None, (verdict.reason, verdict.diagnosis, verdict.advice))),
            metric=verdict.metric,
            checkpoint=verdict.checkpoint,
        )


def ticked(timer: timedelta | None, elapsed: timedelta) -> timedelta:
    """An alert's timer one cycle later. One that was not running starts at zero."""
    return timedelta() if timer is None else timer + elapsed


def _limit(verdict: Verdict) -> str:
    return f"{verdict.bound}imum of {METRICS[verdict.metric].spell(verdict.limit)}"
