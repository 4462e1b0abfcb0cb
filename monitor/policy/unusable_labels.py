"""Whether a rise in unrecognised, unreadable or disputed labels could change a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from monitor.config.model import Target
from monitor.core.cells import DECISIONS, FLAGGED, NO, PASSED, PENDING, PENDING_YES, YES
from monitor.core.metric_specs import METRICS
from monitor.core.results import Subject, Verdict
from monitor.core.times import moment, spoken_time
from monitor.counts import unusable
from monitor.counts.query import Array
from monitor.counts.requests import AnyRequest, CountsRequest, TimelineRequest
from monitor.counts.scope import Scope
from monitor.counts.timeline import Timeline, bucket_width
from monitor.labels.rises import Series
from monitor.metrics.shares import OUTCOMES, SHARES, Share
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.burn_rate import burn_rate_windows

_MOST_SEGMENT_BUCKETS = 1000  # in each group's timeline, since there may be thousands of groups


def unusable_labels_requests(scope: Scope) -> list[AnyRequest]:
    """Whether there are any decides what else `UnusableLabels` asks for."""
    return [_request(scope, scope.history)] if scope.model.targets else []


def _request(
    scope: Scope, timelines: TimelineRequest, by: str | None = None, focus: int | None = None
) -> CountsRequest:
    grid = timelines.grid
    query = scope.queries.unusable_labels(grid.origin, grid.width, by, focus)
    return scope.counts(query, grid.start, scope.at)


@dataclass(frozen=True)
class _Rise:
    """A window with more unusable labels than is usual."""

    reason: str
    full_length: bool  # as long as the target's window
    largest_shift: float  # how far those labels could move the figure
    extremes: tuple[float, float] | None = None  # the lowest and highest that a share could be

    def could_change(self, verdict: Verdict) -> bool:
        figure = verdict.measurement
        if figure is None or figure.value is None or figure.lower is None or figure.upper is None:
            # Whatever else the figure lacks, these labels may be the cause.
            return verdict.status != "breached" and self.full_length and not verdict.idle
        if self.extremes is None:
            return self.full_length and abs(figure.value - verdict.limit) <= self.largest_shift
        lowest, highest = self.extremes
        either_side = lowest < verdict.limit < highest
        if verdict.status == "breached":
            return either_side
        half_interval = (figure.upper - figure.lower) / 2
        could_be_proven = verdict.status == "at_risk" and self.largest_shift > half_interval
        return self.full_length and (either_side or could_be_proven)


class UnusableLabels:
    """One cycle's rises in unusable labels, for every target and group."""

    def __init__(self, windowed: WindowedMetrics) -> None:
        self._windowed = windowed
        self._targets = {target.name: target for target in windowed.model.targets}
        self._rises: dict[tuple[str, str | None], dict[str, list[_Rise]]] = {}

    @cached_property
    def exist(self) -> bool:
        scope = self._windowed.scope
        return bool(len(self._windowed.answers[_request(scope, scope.history)].cells))

    def requests(self, subject: Subject) -> tuple[TimelineRequest, CountsRequest]:
        """For all rows by time, and for those whose label cannot be used."""
        windowed = self._windowed
        target = self._targets[subject.target]
        by = subject.segment
        focus = windowed.queries.vocabulary.class_code(target.of_class) if target.of_class else None
        timelines = windowed.scope.history
        if by or focus is not None:
            span = windowed.at - windowed.oldest
            width = bucket_width(windowed.lengths[target.window], span, _MOST_SEGMENT_BUCKETS)
            timelines = windowed.scope.timelines(width, windowed.oldest, by, focus)
        return timelines, _request(windowed.scope, timelines, by, focus)

    def why_in_doubt(self, verdict: Verdict) -> str | None:
        """Sentences on a rise that could change the verdict, if there is one."""
        if not self.exist:
            return None
        subject = verdict.subject
        key = (subject.target, subject.segment)
        if key not in self._rises:
            self._rises[key] = dict(self._rises_by_group(subject))
        rises = self._rises[key].get(subject.segment_value or "", ())
        return next((rise.reason for rise in rises if rise.could_change(verdict)), None)

    def _rises_by_group(self, subject: Subject) -> Iterator[tuple[str, list[_Rise]]]:
        """For every value of the subject's segment."""
        windowed = self._windowed
        target = self._targets[subject.target]
        names = windowed.queries.groups(subject.segment)
        timelines, unusable_labels = self.requests(subject)
        columns = windowed.answers[unusable_labels].columns
        for group, timeline in timelines.by_group(windowed.answers):
            own = columns["group"] == group
            if not own.any():
                continue
            counts = np.zeros((unusable.CODES, DECISIONS, timeline.length))
            buckets = columns["bucket"][own] - timeline.first
            counts[columns["code"][own], columns["decision"][own], buckets] = columns["n"][own]
            if any(source.conflicts == "majority" for source in windowed.model.label_sources):
                # Until the last vote is due, a tie is a row that is still waiting for its label.
                settled = timeline.upto(windowed.at - windowed.wait(target.metric))
                counts[unusable.DISPUTED, :, settled:] = 0
            yield names[group], list(_RiseSearch(windowed, target, timeline, counts).rises())


@dataclass(frozen=True, eq=False)
class _RiseSearch:
    """Looks for rises in the windows of one target, in one group."""

    windowed: WindowedMetrics
    target: Target
    timeline: Timeline
    unusable: Array  # of shape (codes, decisions, buckets)

    def rises(self) -> Iterator[_Rise]:
        metric = METRICS[self.target.metric]
        class_mean = metric.is_class_mean(self.windowed.model.task, self.target.of_class)
        for span, full_length in self._spans():
            by_code = self._excess(span)
            if not by_code.any():
                continue
            reason = self._worded(span, np.flatnonzero(by_code.any(axis=1)).tolist())
            excess = by_code.sum(axis=0)
            rows = self.timeline.rows[:, span].sum(axis=-1)
            labelled = self._labelled(span, excess)
            if metric.name in SHARES and not class_mean:
                lowest, highest = _extremes(SHARES[metric.name], labelled, excess, rows)
                yield _Rise(reason, full_length, highest - lowest, (lowest, highest))
            else:
                yield _Rise(reason, full_length, self._largest_shift(labelled, excess, rows))

    @cached_property
    def _settled(self) -> int:
        return self.timeline.upto(self.windowed.at - self.windowed.wait(self.target.metric))

    def _spans(self) -> Iterator[tuple[slice, bool]]:
        """The buckets of each window to look at, and whether it is as long as the target's."""
        window = self.windowed.lengths[self.target.window]
        if self.windowed.queries.default is None:
            # A class that lost its labels looks slow, so the settled window ends before the change.
            ends = sorted({self._settled, self.timeline.length}, reverse=True)
            lengths = [window]
        else:
            # Given the default, such rows can be errors, and would page in the short windows first.
            ends = [self._settled]
            lengths = burn_rate_windows(window, 0)[0].tolist()
        for end, length in product(ends, lengths):
            buckets = max(1, length // self.timeline.width)
            yield slice(max(0, end - buckets), end), length == window

    def _excess(self, span: slice) -> Array:
        """The unusable labels beyond the usual ones, of shape (codes, decisions)."""
        timeline = self.timeline
        excess = np.zeros(self.unusable.shape[:-1])
        given = timeline.labelled + self.unusable.sum(axis=0)
        for code, decision in np.argwhere(self.unusable[..., span].any(axis=-1)).tolist():
            if decision in METRICS[self.target.metric].label_decisions:
                of_kind = self.unusable[code, decision]
                series = Series(of_kind, given[decision], timeline.rows[decision], timeline.width)
                excess[code, decision] = series.excess(span, self._settled)
        return excess

    def _labelled(self, span: slice, excess: Array) -> Array:
        """Of shape (decisions, labels). A default label goes to all other rows but the excess."""
        labelled: Array = self.timeline.plain[..., span].sum(axis=-1)
        if self.windowed.queries.default is not None:
            waiting = labelled[:, [PENDING, PENDING_YES]]
            defaulted_share = 1 - excess / np.maximum(waiting.sum(axis=1), 1)
            labelled[:, [NO, YES]] += waiting * defaulted_share[:, None]
        labelled[:, PENDING:] = 0
        return labelled

    def _largest_shift(self, labelled: Array, excess: Array, rows: Array) -> float:
        metric = METRICS[self.target.metric]
        if metric.name in OUTCOMES:
            return float((excess * rows / np.maximum(labelled.sum(axis=1) + excess, 1)).sum())
        if metric.unit != "ratio":
            return np.inf  # one label can move a loss or a cost by any amount
        rarer_class = labelled[:, [NO, YES]].sum(axis=0).min()
        usable = rarer_class if metric.is_area else labelled.sum()
        return float(excess.sum() / (excess.sum() + usable))

    def _worded(self, span: slice, codes: list[int]) -> str:
        vocabulary = self.windowed.queries.vocabulary
        decisions = list(METRICS[self.target.metric].label_decisions)
        counts = self.unusable[:, decisions, span].sum(axis=(1, 2))
        kinds = "; ".join(
            f"{counts[code]:,.0f} are {unusable.described(code, vocabulary)}" for code in codes
        )
        given = counts.sum() + self.timeline.labelled[decisions, span].sum()
        since = spoken_time(moment(self.timeline.end_of(span.start)))
        remedy = "Correct them in the source"
        if self.windowed.model.task == "binary" and codes != [unusable.DISPUTED]:
            remedy += ", or say what they mean in labels.positive and labels.negative"
        return (
            "Labels that cannot be used are new or rising, by enough to change the verdict on"
            f" {self.target.metric}. Of {given:,.0f} labels for rows since {since}, {kinds}."
            f" {remedy}."
        )


def _extremes(share: Share, labelled: Array, excess: Array, rows: Array) -> tuple[float, float]:
    """Whatever the `excess` labels mean. A decision's labelled rows stand for all its `rows`."""
    figures = []
    for label_of_passed, label_of_flagged in product((NO, YES), (NO, YES)):
        counts = labelled.copy()
        counts[PASSED, label_of_passed] += excess[PASSED]
        counts[FLAGGED, label_of_flagged] += excess[FLAGGED]
        weighted = counts * (rows / np.maximum(counts.sum(axis=1), 1))[:, None]
        hits = (weighted * share.hits).sum()
        misses = (weighted * share.misses).sum()
        if hits + misses:
            figures.append(float(share.figure(hits / (hits + misses))))
    return min(figures, default=0), max(figures, default=1)
