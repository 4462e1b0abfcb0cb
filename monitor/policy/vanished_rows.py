"""Tells rows that have vanished from a source from labels that were corrected or retracted.

A verdict that calls for an alert gets a `Checkpoint`, and later cycles count those rows again.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from monitor.core.metric_specs import METRICS
from monitor.core.results import Checkpoint, OpenAlerts, SourceCounts, Subject, Verdict
from monitor.core.times import micros, moment, spoken_time
from monitor.counts.requests import CountsRequest
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics

_TOLERATED_LOSS = 0.01  # of a window's rows: ids are scored again, and a few are erased
_RIGHT_AMONG_LOST = 0.05  # mistaken labels are deleted alone, but a reload takes right ones too
_WHOLESALE = 0.1  # of the labels; under labels.default, deleting is the only way to retract one
_FEWEST_LOST = 10  # labels; a handful is no sign of an emptied source
_EXPECTED_IN_VAIN = 50  # labels; chance cannot keep so many away, even when they come in runs
_FULL_ENOUGH = 0.5  # of the rows at a checkpoint; fewer may be a reload that has not finished
_MARGIN_DIVISOR = 8  # of the window; without a margin, rows would leave a short history at once


class VanishedRows:
    """One cycle's comparison of the sources with the checkpoints of earlier cycles."""

    def __init__(self, windowed: WindowedMetrics, open_alerts: OpenAlerts) -> None:
        self._windowed = windowed
        self._open_alerts = open_alerts
        self._plain = {target.name for target in windowed.model.targets if target.rule == "plain"}
        self._counted: dict[tuple[str | None, int, int], dict[str, SourceCounts]] = {}

    def label_source_requests(self) -> Iterator[CountsRequest]:
        """What `label_source` reads."""
        start = self._first_defaulted
        if start is None:
            return
        before = self._countable(self._open_alerts.label_checkpoint)
        if before and start < before.end:
            yield self._request(None, before.start, before.end)
        yield self._request(None, max(start, self._windowed.scope.since), self._windowed.at)

    def requests(self, verdict: Verdict, may_alert: bool) -> Iterator[CountsRequest]:
        """What `loss` reads and, if the verdict may call for an alert, `new_checkpoint`."""
        by = verdict.subject.segment
        if before := self.last_checkpoint(verdict.subject):
            yield self._request(by, before.start, before.end)
        if may_alert:
            yield self._request(by, self._checkpoint_start(verdict), self._windowed.at)

    def last_checkpoint(self, subject: Subject) -> Checkpoint | None:
        return self._countable(self._open_alerts.checkpoints.get(subject))

    def new_checkpoint(self, verdict: Verdict) -> Checkpoint:
        start = self._checkpoint_start(verdict)
        end = self._windowed.at
        checkpoint = Checkpoint(start, end, self._counts(verdict.subject, start, end))
        figure = verdict.measurement
        if figure is None:
            return checkpoint
        # Burn-rate windows test the rows after the settled window too. A figure sees none of them.
        if verdict.metric in SHARES and verdict.subject.target not in self._plain:
            return checkpoint._replace(figure_rows=figure.n)
        return checkpoint._replace(figure_rows=figure.n, min_window_end=micros(figure.window_end))

    def loss(self, verdict: Verdict) -> str | None:
        """What has gone of the rows that the subject's open alert rests on, as a sentence."""
        before = self.last_checkpoint(verdict.subject)
        if before is None:
            return None
        window = self._windowed.lengths[verdict.window]
        end = self._windowed.end(verdict.window, verdict.metric)
        figure = verdict.measurement
        if figure and end - window >= before.end and figure.n >= _FULL_ENOUGH * before.figure_rows:
            return None  # a window of later rows is judged in their place
        now = self._counts(verdict.subject, before.start, before.end)
        if loss := _vanished(before, now, window, METRICS[verdict.metric].needs_labels):
            return loss
        if end < before.min_window_end:
            until = spoken_time(moment(before.min_window_end))
            return f"The window no longer reaches the rows up to {until}."
        return None

    def label_source(self) -> tuple[Checkpoint | None, str | None]:
        """The model's next checkpoint of its labels, and a sentence if they have been emptied.

        Under labels.default, labels that vanish would look like a failing model.
        """
        windowed = self._windowed
        start = self._first_defaulted
        if start is None:
            return None, None
        before = self._countable(self._open_alerts.label_checkpoint)
        if before and start < before.end:
            now = self._counts(None, before.start, before.end)
            if loss := _emptied(before, now):
                remedy = "Their predictions would all be given labels.default. Restore the labels."
                return before, f"{loss} {remedy}"
            if now.rows < _FULL_ENOUGH * before.counts.rows:
                return before, None  # both sides are being reloaded, and the labels may come last
        start = max(start, windowed.scope.since)
        return Checkpoint(start, windowed.at, self._counts(None, start, windowed.at)), None

    def labels_begin_late(self, verdict: Verdict) -> str | None:
        """A source that was emptied and is filling again shows it, even without a checkpoint."""
        windowed = self._windowed
        if windowed.queries.default is None or self._late_first_label is None:
            return None
        start = windowed.end(verdict.window, verdict.metric) - windowed.lengths[verdict.window]
        if self._late_first_label <= start:
            return None
        return (
            "The source has no label for any prediction before"
            f" {spoken_time(moment(self._late_first_label))}, so labels.default would be given to"
            " them all. If it has been emptied, restore it."
        )

    @cached_property
    def _late_first_label(self) -> int | None:
        """When labelled rows begin, if the earlier rows should have had many labels too."""
        timeline = self._windowed.timeline
        labelled = timeline.labelled.sum(axis=0)
        if not labelled.any():
            return None
        rows = timeline.rows.sum(axis=0)
        first = int(np.argmax(labelled > 0))
        expected = rows[:first].sum() * labelled.sum() / rows[first:].sum()
        return timeline.end_of(first) if expected >= _EXPECTED_IN_VAIN else None

    @cached_property
    def _first_defaulted(self) -> int | None:
        """Where the earliest window starts whose target rests on labels.default."""
        windowed = self._windowed
        if windowed.model.labels.default is None:
            return None
        starts = [
            windowed.at - windowed.wait(target.metric) - windowed.lengths[target.window]
            for target in windowed.model.targets
            if METRICS[target.metric].needs_labels
        ]
        return min(starts, default=None)

    def _countable(self, before: Checkpoint | None) -> Checkpoint | None:
        """None if its rows have left the history, or the clock has stepped back past them."""
        windowed = self._windowed
        if before and windowed.scope.since <= before.start and before.end <= windowed.at:
            return before
        return None

    def _checkpoint_start(self, verdict: Verdict) -> int:
        windowed = self._windowed
        window = windowed.lengths[verdict.window]
        window_start = windowed.end(verdict.window, verdict.metric) - window
        earliest = windowed.scope.since + window // _MARGIN_DIVISOR
        return min(max(window_start, earliest), windowed.at - 1)

    def _request(self, by: str | None, start: int, end: int) -> CountsRequest:
        return self._windowed.scope.counts(self._windowed.queries.given_labels(by), start, end)

    def _counts(self, subject: Subject | None, start: int, end: int) -> SourceCounts:
        """Of the whole model, without a subject."""
        subject = subject or Subject("")
        key = (subject.segment, start, end)
        if key not in self._counted:
            self._counted[key] = self._counts_by_group(*key)
        return self._counted[key].get(subject.segment_value or "", SourceCounts(0, 0, 0))

    def _counts_by_group(self, by: str | None, start: int, end: int) -> dict[str, SourceCounts]:
        columns = self._windowed.answers[self._request(by, start, end)].columns
        names = self._windowed.queries.groups(by)
        rows = columns["n"]
        by_cell = (rows, rows * columns["given"], rows * columns["no_error"])
        by_group = [np.bincount(columns["group"], each, len(names)) for each in by_cell]
        counts = np.array(by_group, np.int64).T.tolist()
        return dict(zip(names, map(SourceCounts._make, counts), strict=True))


def _vanished(before: Checkpoint, now: SourceCounts, window: int, needs_labels: bool) -> str | None:
    had = before.counts
    tolerated = _TOLERATED_LOSS * window / (before.end - before.start)
    if had.rows - now.rows > tolerated * had.rows:
        return _worded("predictions", before, had.rows, now.rows)
    lost = had.labels - now.labels
    if not needs_labels or lost <= tolerated * had.labels:
        return None
    if now.labels and had.no_errors - now.no_errors < _RIGHT_AMONG_LOST * lost:
        return None
    return _worded("labels", before, had.labels, now.labels)


def _emptied(before: Checkpoint, now: SourceCounts) -> str | None:
    """What has gone of a model's labels while their predictions stayed, as a sentence."""
    had = before.counts
    expected = had.labels * min(1, now.rows / max(had.rows, 1))
    if expected - now.labels < max(_FEWEST_LOST, _WHOLESALE * expected):
        return None
    return _worded("labels", before, had.labels, now.labels)


def _worded(what: str, before: Checkpoint, had: int, has: int) -> str:
    period = f"{spoken_time(moment(before.start))} to {spoken_time(moment(before.end))}"
    return (
        f"Rows have vanished from the source: it had {had:,} {what} for the period from {period},"
        f" and has {has:,}."
    )
