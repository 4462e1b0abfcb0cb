"""The rows that count against a breached target, by segment value and time."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.core.cells import DECISIONS, FLAGGED, NO, PENDING, YES
from monitor.core.metric_specs import METRICS
from monitor.core.results import Verdict
from monitor.core.times import micros
from monitor.counts.query import Array, Axis, CountQuery
from monitor.counts.requests import CountsRequest
from monitor.counts.row_weights import weighted
from monitor.labels.g_test import g_if_lower
from monitor.metrics.outcomes import sum_by
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics

_WINDOWS_READ = 4  # before the breach: those that the onset may lie in, and a baseline
_WINDOWS_SEARCHED = 2  # before the breach, for its onset
_BUCKETS_PER_WINDOW = 128  # places the onset of a day's window to about ten minutes
_MOST_BUCKETS = 600  # the search for the onset takes time in their square
_CLEAR_CHANGE = 16  # a G statistic: four standard errors, because many onsets are tried
_FEWEST_BASELINE_ROWS = 100  # fewer do not show that the model was healthy
_PRIOR_LABELS = 10  # a segment value with fewer labels mostly takes the overall weight
_MOST_SEGMENTS_DIAGNOSED = 5  # each takes queries of its own


class Errors(NamedTuple):
    """Weighted rows, of shape (segment values, buckets), or (segment values,) after `within`."""

    bad: Array
    rows: Array
    scale: float  # how many of them are worth one independent row

    def within(self, buckets: slice) -> "Errors":
        bad = self.bad[:, buckets].sum(axis=1)
        rows = self.rows[:, buckets].sum(axis=1)
        return Errors(bad, rows, self.scale)

    @property
    def rate(self) -> float:
        return float(self.bad.sum() / self.rows.sum())


class Periods(NamedTuple):
    """The buckets of a breach, and the earlier ones to compare it with."""

    before: slice | None  # None where no healthy time is in sight
    during: slice
    significant: bool  # whether the error rate clearly rose between them


class Breach:
    """A breached verdict, seen as a share of errors on a grid of time that leads up to it."""

    def __init__(self, windowed: WindowedMetrics, verdict: Verdict) -> None:
        self.windowed = windowed
        self.verdict = verdict
        self.of_class = verdict.measurement and verdict.measurement.of_class
        targets = {target.name: target for target in windowed.model.all_targets}
        self.where = targets[verdict.subject.target].where
        self.window = windowed.lengths[verdict.window]

        spec = METRICS[verdict.metric]
        macro_average = spec.is_class_mean(windowed.model.task, self.of_class)
        is_share = verdict.metric in SHARES and not macro_average
        self.metric = verdict.metric if is_share else spec.diagnosed_by
        self.share = SHARES[self.metric]
        self.hits_are_bad = verdict.bound == "max" and (is_share or self.metric == "flag_rate")
        self.allowed: float | None = None  # the share of errors at the limit; a proxy has none
        if is_share:
            limit = self.share.share(verdict.limit)
            self.allowed = limit if self.hits_are_bad else 1 - limit

        self.end = windowed.end(verdict.window, verdict.metric)
        self._period_start = self.end - self.window
        if verdict.period:
            self._period_start, self.end = map(micros, verdict.period)
        earliest = max(windowed.oldest - 1, self._period_start - _WINDOWS_READ * self.window)
        length = max(1, self.end - earliest)
        self.width = max(1, self.window // _BUCKETS_PER_WINDOW, length // _MOST_BUCKETS)
        self.buckets = -(-length // self.width)
        self.start = self.end - self.buckets * self.width

    @property
    def onset(self) -> int | None:
        """When the errors clearly rose."""
        if not self.periods.significant:
            return None
        return self.time_of(self.periods.during.start)

    def time_of(self, bucket: int) -> int:
        return self.start + bucket * self.width

    @cached_property
    def tolerance(self) -> float | None:
        """In regression, a row is an error when it is further off than the window's rmse."""
        if self.windowed.model.task != "regression" or self.metric != "accuracy":
            return None
        rmse = self.windowed.trusted(self.verdict.window, "rmse").of("rmse", 1, None)
        return float(np.nan_to_num(rmse.value[-1]))

    @cached_property
    def overall(self) -> Errors:
        return self.errors(None)

    @cached_property
    def periods(self) -> Periods:
        """The stretch whose errors stand out most from all the time before it.

        This is a likelihood-ratio scan for a change in a binomial rate (Hinkley and Hinkley,
        Biometrika 57, 1970). The G statistics have the shape (starts, stops).
        """
        bad = np.append(0, np.cumsum(self.overall.bad[0])) / self.overall.scale
        rows = np.append(0, np.cumsum(self.overall.rows[0])) / self.overall.scale
        earliest = self._bucket(self._period_start - _WINDOWS_SEARCHED * self.window)
        starts = np.arange(earliest, self.buckets)[:, None]
        stops = np.arange(max(1, self._bucket(self._period_start)), self.buckets + 1)
        bad_during = bad[stops] - bad[starts]
        rows_during = rows[stops] - rows[starts]
        evidence = g_if_lower(bad[starts], rows[starts], bad_during, rows_during) * (starts < stops)

        best = np.unravel_index(evidence.argmax(), evidence.shape)
        start = int(starts[best[0], 0])
        significant = bool(evidence[best] >= _CLEAR_CHANGE)
        within_limit = bad[start] <= rows[start] * (self.allowed or 0)
        if significant or (within_limit and rows[start] >= _FEWEST_BASELINE_ROWS):
            return Periods(slice(start), slice(start, int(stops[best[1]])), significant)
        last_window = slice(self._bucket(self.end - self.window), self.buckets)
        return Periods(None, last_window, significant=False)

    def query(self, *axes: Axis) -> CountQuery:
        """By bucket as well, over the rows that the verdict is about."""
        queries = self.windowed.queries
        subject = self.verdict.subject
        query = CountQuery((queries.bucket_axis("t", self.start, self.width), *axes))
        conditions = queries.conditions(self.where)
        if subject.segment:
            code = queries.groups(subject.segment).index(str(subject.segment_value))
            conditions.append(f"{queries.group_axis(subject.segment).expression} = {code}")
        return query._replace(where=" AND ".join(conditions)) if conditions else query

    def request(self, by: str | None) -> CountsRequest:
        """What `errors` reads. That without `by` also gives the onset."""
        queries = self.windowed.queries
        class_code = queries.vocabulary.class_code(self.of_class) if self.of_class else None
        decision, label = queries.question_axes(class_code)
        if self.tolerance is not None:
            far = f"abs(predicted - label) > {queries.dialect.number(self.tolerance)}"
            close = f"CASE WHEN label IS NULL THEN {PENDING} WHEN {far} THEN {NO} ELSE {YES} END"
            label = label._replace(expression=close)
        stratum = queries.stratum_axis(self.windowed.strata)
        query = self.query(queries.group_axis(by), stratum, decision, label)
        if METRICS[self.metric].needs_labels:
            query = weighted(queries, query)
        return self.windowed.scope.counts(query, self.start, self.end)

    def errors(self, by: str | None) -> Errors:
        """As in the paging rule, a label that has yet to come counts in the model's favour."""
        windowed = self.windowed
        counts = windowed.answers[self.request(by)]
        columns = counts.columns
        groups = len(windowed.queries.groups(by))
        bad = self.share.hits if self.hits_are_bad else self.share.misses
        good = self.share.misses if self.hits_are_bad else self.share.hits
        decision = columns["decision"]
        label = columns["label"]
        rows = columns["n"]
        if METRICS[self.metric].needs_labels:
            settled = columns["bucket"] < self._bucket(windowed.at - windowed.wait(self.metric))
            if windowed.model.labels.default is not None:
                censored = windowed.queries.selection.censored & (decision == FLAGGED)
                label = np.where(settled & ~censored, label % PENDING, label)  # the default applies
            own_weight = counts.weights * (label < PENDING)
            factors = self._factors(columns, own_weight, settled, groups)
            total = own_weight * factors
            not_good = total * (1 - good[decision, label])
            successes = good.max(axis=1)[decision] * (rows - not_good)
        else:
            factors = np.ones(len(rows))
            total = rows
            successes = rows * good[decision, label]
        errors = total * bad[decision, label]

        slots = columns["group"] * self.buckets + columns["bucket"]
        wrong = sum_by(slots, errors, groups, self.buckets)
        right = sum_by(slots, successes, groups, self.buckets)
        row_weight = factors * counts.squared_weights / np.maximum(counts.weights, 1)
        mean_weight = (errors * row_weight).sum() / errors.sum() if errors.any() else 1
        scale = float(mean_weight * windowed.design_effect(self.metric))
        return Errors(wrong, wrong + right, scale)

    def spell(self, rate: float) -> str:
        """A share of errors, as the metric's figure."""
        share = np.clip(rate if self.hits_are_bad else 1 - rate, 0, 1)
        return METRICS[self.metric].spell(float(self.share.figure(share)))

    def _bucket(self, time: int) -> int:
        return int(np.clip((time - self.start) // self.width, 0, self.buckets))

    def _factors(
        self, columns: dict[str, Array], own_weight: Array, settled: Array, groups: int
    ) -> Array:
        """By cell: what the labelled rows' own weights are multiplied by, from the settled ones.

        It is (rows + k·w) / (labels + k) within a segment value, stratum and decision, where w is
        the weight over all segment values and k is _PRIOR_LABELS.
        """
        kinds = self.windowed.strata.size * DECISIONS
        slots = columns["group"] * kinds + columns["stratum"] * DECISIONS + columns["decision"]
        settled_rows = columns["n"] * settled
        rows = sum_by(slots, settled_rows, groups, kinds)
        labels = sum_by(slots, own_weight * settled, groups, kinds)
        overall = np.where(labels.any(axis=0), rows.sum(axis=0) / labels.sum(axis=0), 1)
        weights = (rows + _PRIOR_LABELS * overall) / (labels + _PRIOR_LABELS)
        unsampled = np.isin(columns["decision"], list(self.windowed.unsampled))
        return np.where(unsampled, 1, weights.ravel()[slots])


def breaches_to_diagnose(windowed: WindowedMetrics, verdicts: Iterable[Verdict]) -> list[Breach]:
    """Every overall breach, and those of the largest segments."""
    breached = [verdict for verdict in verdicts if verdict.status == "breached"]
    overall = [verdict for verdict in breached if not verdict.subject.segment]
    segments = [verdict for verdict in breached if verdict.subject.segment]
    segments.sort(key=lambda verdict: -verdict.measurement.n if verdict.measurement else 0)
    return [Breach(windowed, verdict) for verdict in overall + segments[:_MOST_SEGMENTS_DIAGNOSED]]
