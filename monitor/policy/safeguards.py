"""Withholds the verdicts that rest on labels that cannot be used, or on rows that have vanished."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from monitor.config.model import Model
from monitor.core.metric_specs import METRICS
from monitor.core.results import Checkpoint, Measurement, OpenAlerts, Subject, Verdict
from monitor.counts.requests import AnyRequest
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.unusable_labels import UnusableLabels
from monitor.policy.vanished_rows import VanishedRows


class Safeguards:
    """Checks one cycle's verdicts against the state of the rows that they rest on."""

    def __init__(
        self,
        windowed: WindowedMetrics,
        verdicts: list[Verdict],
        open_alerts: OpenAlerts,
        all_rows: VanishedRows | None = None,
    ) -> None:
        """`all_rows` watches the label source, if `windowed` holds only some of the rows."""
        windowed = windowed.showing(verdict.subject for verdict in verdicts)
        self._verdicts = verdicts
        self._unusable = UnusableLabels(windowed)
        self._vanished = VanishedRows(windowed, open_alerts)
        self._all_rows = all_rows or self._vanished

    def requests(self) -> Iterator[AnyRequest]:
        """What `checked` reads."""
        yield from self._all_rows.label_source_requests()
        for verdict in self._verdicts:
            in_doubt = METRICS[verdict.metric].needs_labels and self._unusable.exist
            if in_doubt:
                yield from self._unusable.requests(verdict.subject)
            may_alert = in_doubt or verdict.alerts_on_limit
            yield from self._vanished.requests(verdict, may_alert)

    def checked(self) -> tuple[tuple[Verdict, ...], Checkpoint | None]:
        """The verdicts, and the checkpoint of the model's labels, which the next cycle needs."""
        label_checkpoint, emptied = self._all_rows.label_source()
        verdicts = (self._against_labels(verdict, emptied) for verdict in self._verdicts)
        return tuple(map(self._against_checkpoint, verdicts)), label_checkpoint

    def _against_labels(self, verdict: Verdict, emptied: str | None) -> Verdict:
        if not METRICS[verdict.metric].needs_labels or verdict.model_failed:
            return verdict
        if reason := self._unusable.why_in_doubt(verdict):
            verdict = replace(_without_figure(verdict, reason), labels_unusable=True)
        if verdict.status == "met" and not verdict.degrading:
            return verdict
        if reason := emptied or self._vanished.labels_begin_late(verdict):
            return _without_figure(verdict, reason)
        return verdict

    def _against_checkpoint(self, verdict: Verdict) -> Verdict:
        """Holds an open alert whose rows are gone. A verdict that alerts gets a checkpoint."""
        pages = verdict.status == "breached" or verdict.labels_unusable
        if loss := self._vanished.loss(verdict):
            if pages:
                return replace(verdict, checkpoint=self._vanished.last_checkpoint(verdict.subject))
            remedy = "The alert is held until that is mended, or later rows fill a window."
            return _withheld(verdict, f"{loss} {remedy}")
        if pages or verdict.alerts_on_limit:
            return replace(verdict, checkpoint=self._vanished.new_checkpoint(verdict))
        return verdict


def why_withheld(model: Model, verdicts: Sequence[Verdict]) -> str | None:
    """Why nothing can be said from the labels of all rows together, if a verdict found so."""
    of_all_rows = {Subject(target.name) for target in model.targets if not target.where}
    withheld = (each for each in verdicts if each.figure_withheld and each.subject in of_all_rows)
    return next((verdict.reason for verdict in withheld), None)


def without_withheld_figures(
    measurements: tuple[Measurement, ...], verdicts: Sequence[Verdict]
) -> tuple[Measurement, ...]:
    """Undefines the figures that share a withheld one's labels, unless their own verdict stands."""
    reasons = {
        (verdict.subject.segment, verdict.subject.segment_value): verdict.reason
        for verdict in verdicts
        if verdict.figure_withheld
    }
    if not reasons:
        return measurements
    overall = reasons.get((None, None))
    judged = {verdict.measurement for verdict in verdicts if not verdict.figure_withheld}

    def checked(measurement: Measurement) -> Measurement:
        reason = reasons.get((measurement.segment, measurement.segment_value), overall)
        if reason is None or measurement in judged or not METRICS[measurement.metric].needs_labels:
            return measurement
        return _undefined(measurement, reason)

    return tuple(map(checked, measurements))


def _undefined(measurement: Measurement, reason: str) -> Measurement:
    return measurement._replace(value=None, lower=None, upper=None, reason=reason)


def _withheld(verdict: Verdict, reason: str) -> Verdict:
    return replace(
        verdict,
        status="unknown",
        reason=reason,
        period=None,
        recovering=False,
        lingering=False,
        degrading=False,
        breaks_at=None,
        cleared=False,
    )


def _without_figure(verdict: Verdict, reason: str) -> Verdict:
    measurement = verdict.measurement and _undefined(verdict.measurement, reason)
    verdict = _withheld(verdict, reason)
    return replace(verdict, measurement=measurement, figure_withheld=True, idle=False)
