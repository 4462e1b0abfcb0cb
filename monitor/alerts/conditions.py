"""What one cycle says about each alert: it is borne out, it is cleared, or there is no telling."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from monitor.alerts import records
from monitor.alerts.records import Failure, Key
from monitor.config.model import Model, Target
from monitor.core.metric_specs import METRICS
from monitor.core.results import Evaluation, Footing, Severity, Subject, Verdict


class Condition(NamedTuple):
    """The grounds for an alert."""

    key: Key
    severity: Severity
    summary: str
    description: str
    metric: str | None = None
    period: tuple[datetime, datetime] | None = None
    pending_for: timedelta = timedelta()
    footing: Footing | None = None


_ENDINGS = {
    records.DATA_MISSING: "Predictions are arriving again.",
    records.LABELS_STALLED: "Labels are arriving again.",
    records.EVALUATION_FAILING: "The model was evaluated again.",
}


class Findings:
    def __init__(
        self, name: str, model: Model, outcome: Evaluation | Failure, judged: frozenset[str]
    ) -> None:
        self.targets: Mapping[str, Target] = {target.name: target for target in model.targets}
        self._name = name
        self._scored = model.scored
        self._outcome = outcome
        self._verdicts = (
            {} if isinstance(outcome, Failure) else {v.subject: v for v in outcome.verdicts}
        )
        known = {
            s.target
            for s, v in self._verdicts.items()
            if s.segment is None and v.status != "unknown"
        }
        self.judged = judged.union(known).intersection(self.targets)

    def conditions(self) -> Iterator[Condition]:
        outcome = self._outcome
        if isinstance(outcome, Failure):
            if outcome.lasting:
                story = f"Its targets are not being watched, and its alerts are held as they were. {outcome.error}"
                yield self._of_model(
                    records.EVALUATION_FAILING, self._gravest(), "cannot be evaluated", story
                )
            return
        for verdict in outcome.verdicts:
            yield from self._of_verdict(verdict)
        if outcome.data_missing:
            yield self._data_missing(outcome.data_missing, outcome.awaiting_first_load)
        if outcome.labels_stalled:
            yield self._of_model(
                records.LABELS_STALLED, "warning", "labels stalled", outcome.labels_stalled
            )
        for target, story in outcome.estimation.warnings.items():
            summary = f"{self._name}: {target} is estimated to be past its limit"
            yield Condition(Key(records.ESTIMATED_AT_RISK, target), "warning", summary, story)

    def clearance(self, key: Key) -> str | None:
        """Why an alert without a condition is over, or None where this cycle is no evidence of that."""
        if isinstance(self._outcome, Failure):
            return None
        if key.name in _ENDINGS:
            return _ENDINGS[key.name]
        verdict = self._verdict(key)
        if (
            verdict is None
        ):  # a target with `by` stops judging the whole once another target does that
            return None if key.segment else "Another target now judges the whole model."
        if key.name == records.ESTIMATED_AT_RISK:
            if not self._scored:
                return "The model no longer has scores to estimate from."
            if key.target in self._outcome.estimation.cleared:
                return "The estimate is no longer clearly past the limit."
            return None
        if key.name == records.CANNOT_PAGE and not verdict.can_page:
            return None
        cleared = not self._explained(verdict) if key.name == records.UNKNOWN else verdict.cleared
        return verdict.reason if cleared or verdict.status != "unknown" else None

    def segment_absent(self, key: Key) -> bool:
        """Whether the alert's segment has no rows although the model has."""
        if key.segment is None or isinstance(self._outcome, Failure) or self._outcome.data_missing:
            return False
        verdict = self._verdict(key)
        return verdict is None or verdict.idle

    def _verdict(self, key: Key) -> Verdict | None:
        return self._verdicts.get(Subject(key.target or "", key.segment, key.segment_value))

    def _gravest(self) -> Severity:
        """Losing sight of a model matters as much as the most that it could have paged for."""
        return (
            "critical"
            if any(target.severity == "critical" for target in self.targets.values())
            else "warning"
        )

    def _was_judged(self, subject: Subject) -> bool:
        return subject.segment is None and subject.target in self.judged

    def _explained(self, verdict: Verdict) -> bool:
        outcome = self._outcome
        return verdict.idle or (
            isinstance(outcome, Evaluation) and bool(outcome.data_missing or outcome.labels_stalled)
        )

    def _data_missing(self, story: str, awaiting_first_load: bool) -> Condition:
        if not awaiting_first_load:
            return self._of_model(
                records.DATA_MISSING, self._gravest(), "predictions stopped", story
            )
        story += " No rows have arrived while ontarget was watching, so they may only be waiting for a nightly load."
        return self._of_model(
            records.DATA_MISSING, "warning", "predictions may have stopped", story
        )

    def _of_model(self, alert: str, severity: Severity, trouble: str, story: str) -> Condition:
        return Condition(Key(alert), severity, f"{self._name}: {trouble}", story)

    def _of_verdict(self, verdict: Verdict) -> Iterator[Condition]:
        subject = verdict.subject
        if verdict.status == "breached":
            condition = self._about(
                verdict, records.BREACHED, verdict.severity, f"breached its {_limit(verdict)}"
            )
            yield condition._replace(
                period=verdict.period, pending_for=self.targets[subject.target].pending_for
            )
        elif verdict.lingering:
            yield self._about(
                verdict, records.AT_RISK, "warning", f"stays past its {_limit(verdict)}"
            )
        if verdict.model_failed:
            yield self._about(
                verdict,
                records.UNKNOWN,
                verdict.severity,
                "cannot be judged: the model has stopped",
            )
        elif verdict.labels_unusable:
            yield self._about(
                verdict,
                records.UNKNOWN,
                verdict.severity,
                "cannot be judged: its labels cannot be used",
            )
        elif verdict.needs_attention:
            yield self._about(verdict, records.UNKNOWN, "warning", "cannot be judged")
        elif verdict.status == "unknown" and self._was_judged(subject):
            if not self._explained(verdict):
                yield self._about(verdict, records.UNKNOWN, "warning", "can no longer be judged")
        elif verdict.never_pages:
            yield self._about(verdict, records.CANNOT_PAGE, "warning", "cannot page")

    def _about(self, verdict: Verdict, alert: str, severity: Severity, trouble: str) -> Condition:
        target, segment, value = verdict.subject
        summary = f"{self._name}: {target}{f' for {segment}={value}' if segment else ''} {trouble}"
        story = " ".join(filter(None, (verdict.reason, verdict.diagnosis, verdict.advice)))
        return Condition(
            Key(alert, *verdict.subject),
            severity,
            summary,
            story,
            verdict.metric,
            footing=verdict.footing,
        )


def _limit(verdict: Verdict) -> str:
    return f"{verdict.bound}imum of {METRICS[verdict.metric].spell(verdict.limit)}"
