"""Withholds the verdicts that rest on spoilt evidence: labels that cannot be used, or rows that have vanished."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from monitor.config.model import Target
from monitor.core.metric_specs import METRICS
from monitor.core.results import Checkpoint, Measurement, OpenAlerts, SourceCounts, Subject, Verdict
from monitor.core.times import micros, moment, spoken_time
from monitor.counts import unusable
from monitor.counts.model_queries import DECISIONS
from monitor.counts.requests import AnyRequest, CountsRequest, TimelineRequest
from monitor.counts.scope import Scope
from monitor.counts.timeline import bucket_width
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy import footing
from monitor.policy.doubts import Doubts, Rise

_MOST_SEGMENT_BUCKETS = 1000


def unusable_labels_requests(scope: Scope) -> list[AnyRequest]:
    """Whether there are any decides what else `Safeguards` asks for."""
    return [_unusable_request(scope, scope.history)] if scope.model.targets else []


def _unusable_request(
    scope: Scope, timelines: TimelineRequest, by: str | None = None, focus: int | None = None
) -> CountsRequest:
    grid = timelines.grid
    return scope.counts(
        scope.queries.unusable_labels(grid.origin, grid.width, by, focus), grid.start, scope.at
    )


def without_withheld_figures(
    measurements: tuple[Measurement, ...], verdicts: Sequence[Verdict]
) -> tuple[Measurement, ...]:
    """Leaves undefined the figures that rest on a spoilt verdict's labels, unless a verdict of their own stands."""
    reasons = {
        (each.subject.segment, each.subject.segment_value): each.reason
        for each in verdicts
        if each.figure_withheld
    }
    if not reasons:
        return measurements
    judged = {each.measurement for each in verdicts if not each.figure_withheld}

    def checked(measurement: Measurement) -> Measurement:
        reason = reasons.get((measurement.segment, measurement.segment_value)) or reasons.get(
            (None, None)
        )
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
        cleared=False,
    )


def _without_figure(verdict: Verdict, reason: str) -> Verdict:
    measurement = verdict.measurement and _undefined(verdict.measurement, reason)
    return replace(
        _withheld(verdict, reason), measurement=measurement, figure_withheld=True, idle=False
    )


class Safeguards:
    """Checks one cycle's verdicts against the state of the rows that they rest on."""

    def __init__(
        self, windowed: WindowedMetrics, verdicts: list[Verdict], open_alerts: OpenAlerts
    ) -> None:
        self._windowed = windowed.showing(verdict.subject for verdict in verdicts)
        self._verdicts = verdicts
        self._open_alerts = open_alerts
        self._targets = {target.name: target for target in windowed.model.targets}
        self._doubts: dict[tuple[str, str | None], dict[str, list[Rise]]] = {}
        self._stocks: dict[tuple[str | None, int, int], dict[str, SourceCounts]] = {}

    def requests(self) -> Iterator[AnyRequest]:
        """What `checked` reads."""
        windowed = self._windowed
        if (start := self._first_defaulted) is not None:
            if (
                before := self._remembered(self._open_alerts.label_checkpoint)
            ) and start < before.end:
                yield self._stock_request(None, before.start, before.end)
            yield self._stock_request(None, max(start, windowed.scope.since), windowed.at)
        for verdict in self._verdicts:
            by = verdict.subject.segment
            doubtful = METRICS[verdict.metric].needs_labels and self._any_unusable
            if doubtful:
                yield from self._doubt_requests(self._targets[verdict.subject.target], by)
            if before := self._remembered(self._open_alerts.checkpoints.get(verdict.subject)):
                yield self._stock_request(by, before.start, before.end)
            if doubtful or verdict.status == "breached" or verdict.lingering:
                yield self._stock_request(by, self._footing_start(verdict), windowed.at)

    def checked(self) -> tuple[tuple[Verdict, ...], Checkpoint | None]:
        """The verdicts, and the model's own footing, which the next evaluation is to be given."""
        label_checkpoint, emptied = self._label_source()
        checked = []
        for verdict in self._verdicts:
            if METRICS[verdict.metric].needs_labels and not verdict.model_failed:
                verdict = self._against_unusable_labels(verdict)
                if verdict.status != "met" and (
                    fault := emptied or self._labels_begin_late(verdict)
                ):
                    verdict = _without_figure(verdict, fault)
            checked.append(self._against_vanished_rows(verdict))
        return tuple(checked), label_checkpoint

    def _against_unusable_labels(self, verdict: Verdict) -> Verdict:
        target, by, value = verdict.subject
        if (target, by) not in self._doubts:
            self._doubts[target, by] = dict(self._doubts_about(self._targets[target], by))
        for rise in self._doubts[target, by].get(value or "", ()):
            if rise.could_change(verdict):
                return replace(_without_figure(verdict, rise.reason), labels_unusable=True)
        return verdict

    def _against_vanished_rows(self, verdict: Verdict) -> Verdict:
        """Holds an open alert whose rows are gone, and gives a verdict that calls for one its footing."""
        before = self._remembered(self._open_alerts.checkpoints.get(verdict.subject))
        loss = before and self._loss(verdict, before)
        if verdict.status == "breached" or verdict.labels_unusable:
            return replace(verdict, checkpoint=before if loss else self._footing_of(verdict))
        if loss:
            return _withheld(
                verdict,
                f"{loss} The alert is held until that is mended, or later rows fill a window.",
            )
        return (
            replace(verdict, checkpoint=self._footing_of(verdict)) if verdict.lingering else verdict
        )

    @cached_property
    def _first_defaulted(self) -> int | None:
        """Where the earliest window starts whose target rests on labels.default."""
        windowed = self._windowed
        judged = [
            target for target in windowed.model.targets if METRICS[target.metric].needs_labels
        ]
        if windowed.model.labels.default is None or not judged:
            return None
        return min(
            windowed.at - windowed.wait(target.metric) - windowed.lengths[target.window]
            for target in judged
        )

    def _label_source(self) -> tuple[Checkpoint | None, str | None]:
        """Where silence has a meaning, labels that vanish look like a failing model. Also says whether they have."""
        windowed = self._windowed
        start = self._first_defaulted
        if start is None:
            return None, None
        before = self._remembered(self._open_alerts.label_checkpoint)
        if before and start < before.end:
            now = self._stock(None, before.start, before.end)
            if loss := footing.emptied(before, now):
                return (
                    before,
                    f"{loss} Their predictions would all be given labels.default. Restore the labels.",
                )
            if (
                2 * now.rows < before.counts.rows
            ):  # both sides are being reloaded, and the labels may come back last
                return before, None
        start = max(start, windowed.scope.since)
        return Checkpoint(start, windowed.at, self._stock(None, start, windowed.at)), None

    def _labels_begin_late(self, verdict: Verdict) -> str | None:
        """A source that was emptied, and has been filling since, shows it even to one who never saw it full."""
        windowed = self._windowed
        if windowed.queries.default is None or self._first_labelled is None:
            return None
        if (
            self._first_labelled
            <= windowed.end(verdict.window, verdict.metric) - windowed.lengths[verdict.window]
        ):
            return None
        return (
            f"The source has no label for any prediction before {spoken_time(moment(self._first_labelled))}, so"
            " labels.default would be given to them all. If it has been emptied, restore it."
        )

    @cached_property
    def _first_labelled(self) -> int | None:
        timeline = self._windowed.timeline
        bucket = footing.late_beginning(timeline.labelled.sum(axis=0), timeline.rows.sum(axis=0))
        return None if bucket is None else timeline.end_of(bucket)

    def _remembered(self, before: Checkpoint | None) -> Checkpoint | None:
        """Rows that have left the history, or that the clock has stepped back past, cannot be counted again."""
        if (
            before
            and self._windowed.scope.since <= before.start
            and before.end <= self._windowed.at
        ):
            return before
        return None

    def _loss(self, verdict: Verdict, before: Checkpoint) -> str | None:
        window, figure = self._windowed.lengths[verdict.window], verdict.measurement
        end = self._windowed.end(verdict.window, verdict.metric)
        if figure and footing.superseded(before, end - window, figure.n):
            return None
        now = self._stock(verdict.subject, before.start, before.end)
        loss = footing.vanished(
            before, now, window, needs_labels=METRICS[verdict.metric].needs_labels
        )
        if loss is None and end < before.min_window_end:
            return f"The window no longer reaches the rows up to {spoken_time(moment(before.min_window_end))}."
        return loss

    def _footing_start(self, verdict: Verdict) -> int:
        windowed = self._windowed
        window = windowed.lengths[verdict.window]
        # With a margin, or the oldest rows would leave a short history before the next cycle.
        start = max(
            windowed.end(verdict.window, verdict.metric) - window,
            windowed.scope.since + window // 8,
        )
        return min(start, windowed.at - 1)

    def _footing_of(self, verdict: Verdict) -> Checkpoint:
        windowed, figure = self._windowed, verdict.measurement
        start = self._footing_start(verdict)
        # The ladder tests the rows after the window too. A verdict by the figure alone sees none of them.
        by_figure = (
            verdict.metric not in SHARES or self._targets[verdict.subject.target].rule == "plain"
        )
        reach = micros(figure.window_end) if figure and by_figure else 0
        stock = self._stock(verdict.subject, start, windowed.at)
        return Checkpoint(start, windowed.at, stock, figure.n if figure else 0, reach)

    def _stock_request(self, by: str | None, start: int, end: int) -> CountsRequest:
        return self._windowed.scope.counts(self._windowed.queries.stock(by), start, end)

    def _stock(self, subject: Subject | None, start: int, end: int) -> SourceCounts:
        by, value = (subject.segment, subject.segment_value) if subject else (None, None)
        if (by, start, end) not in self._stocks:
            columns = self._windowed.answers[self._stock_request(by, start, end)].columns
            names = self._windowed.queries.groups(by)
            counted = (
                columns["n"],
                columns["n"] * columns["given"],
                columns["n"] * columns["no_error"],
            )
            counts = np.array(
                [np.bincount(columns["group"], rows, len(names)) for rows in counted], np.int64
            )
            self._stocks[by, start, end] = dict(
                zip(names, map(SourceCounts._make, counts.T.tolist()), strict=True)
            )
        return self._stocks[by, start, end].get(value or "", SourceCounts(0, 0, 0))

    def _doubt_requests(
        self, target: Target, by: str | None
    ) -> tuple[TimelineRequest, CountsRequest]:
        """All rows by time, and those whose label cannot be used."""
        windowed = self._windowed
        focus = windowed.queries.vocabulary.class_code(target.of_class) if target.of_class else None
        timelines = windowed.scope.history
        if by or focus is not None:
            width = bucket_width(
                windowed.lengths[target.window],
                windowed.at - windowed.oldest,
                _MOST_SEGMENT_BUCKETS,
            )
            timelines = windowed.scope.timelines(width, windowed.oldest, by, focus)
        return timelines, _unusable_request(windowed.scope, timelines, by, focus)

    def _doubts_about(self, target: Target, by: str | None) -> Iterator[tuple[str, list[Rise]]]:
        """By group: the windows in which unusable labels are new or rising."""
        windowed, names = self._windowed, self._windowed.queries.groups(by)
        if not self._any_unusable:
            return
        timelines, unusable_labels = self._doubt_requests(target, by)
        columns = windowed.answers[unusable_labels].columns
        for group, timeline in timelines.by_group(windowed.answers):
            own = columns["group"] == group
            if not own.any():
                continue
            counts = np.zeros((unusable.CODES, DECISIONS, timeline.length))
            places = (
                columns["code"][own],
                columns["decision"][own],
                columns["bucket"][own] - timeline.first,
            )
            counts[places] = columns["n"][own]
            yield names[group], list(Doubts(windowed, target, timeline, counts).rises())

    @cached_property
    def _any_unusable(self) -> bool:
        scope = self._windowed.scope
        return bool(len(self._windowed.answers[_unusable_request(scope, scope.history)].cells))
