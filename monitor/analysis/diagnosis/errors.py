"""The rows that count against a breached target, by segment value and time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.core.metric_specs import METRICS
from monitor.core.results import Verdict
from monitor.core.times import micros
from monitor.counts.model_queries import DECISIONS, NO, PENDING, YES
from monitor.counts.query import Array, Axis, CountQuery
from monitor.counts.requests import CountsRequest
from monitor.labels.delays import shortfall
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics

_STAND_INS = {
    "flagged_per_day": "flag_rate",
    "true_positives": "recall",
    "false_negatives": "recall",
    "false_positives": "precision",
}
_MOST_BUCKETS = 600
_CLEAR_CHANGE = 16  # a G statistic
_PRIOR_LABELS = 10
_MOST_SEGMENTS_DIAGNOSED = 5


class Errors(NamedTuple):
    """Weighted rows, by segment value and bucket."""

    bad: Array
    rows: Array
    scale: float  # how many of them are worth one independent row

    def within(self, buckets: slice) -> "Errors":
        return Errors(
            self.bad[:, buckets].sum(axis=1), self.rows[:, buckets].sum(axis=1), self.scale
        )

    @property
    def rate(self) -> float:
        return float(self.bad.sum() / self.rows.sum())


class Split(NamedTuple):
    before: slice | None  # None where no healthy time is in sight
    during: slice
    clear: bool


@dataclass(eq=False)
class Breach:
    windowed: WindowedMetrics
    verdict: Verdict

    def __post_init__(self) -> None:
        windowed, verdict = self.windowed, self.verdict
        self.of_class = verdict.measurement and verdict.measurement.of_class
        macro = (
            windowed.model.task == "multiclass"
            and METRICS[verdict.metric].per_class
            and not self.of_class
        )
        own = verdict.metric in SHARES and not macro
        # Any other metric is located by the share of rows that is most like it.
        self.metric = verdict.metric if own else _STAND_INS.get(verdict.metric, "accuracy")
        self.share, self.window = SHARES[self.metric], windowed.lengths[verdict.window]
        self.hits_are_bad = verdict.bound == "max" and (own or self.metric == "flag_rate")
        limit = self.share.share(verdict.limit)
        self.allowed = (limit if self.hits_are_bad else 1 - limit) if own else None
        settled = windowed.end(verdict.window, verdict.metric)
        self._noticed, self.end = (
            map(micros, verdict.period) if verdict.period else (settled - self.window, settled)
        )
        length = max(1, self.end - max(windowed.oldest - 1, self._noticed - 4 * self.window))
        self.width = max(1, self.window // 128, length // _MOST_BUCKETS)
        self.buckets = -(-length // self.width)
        self.start = self.end - self.buckets * self.width

    @property
    def onset(self) -> int | None:
        """When the errors clearly rose."""
        return self.start + self.split.during.start * self.width if self.split.clear else None

    @cached_property
    def tolerance(self) -> float | None:
        """In regression, a row counts as an error when it is further off than the window's rmse."""
        if self.windowed.model.task != "regression" or self.metric != "accuracy":
            return None
        return float(
            np.nan_to_num(
                self.windowed.trusted(self.verdict.window, "rmse").of("rmse", 1, None).value[-1]
            )
        )

    @cached_property
    def overall(self) -> Errors:
        return self.errors(None)

    @cached_property
    def split(self) -> Split:
        """The stretch whose errors stand out most from all the time before it."""
        bad, rows = (
            np.append(0, np.cumsum(each[0])) / self.overall.scale for each in self.overall[:2]
        )
        first = np.arange(self._bucket(self._noticed - 2 * self.window), self.buckets)[:, None]
        last = np.arange(max(1, self._bucket(self._noticed)), self.buckets + 1)
        evidence = shortfall(
            bad[first], rows[first], bad[last] - bad[first], rows[last] - rows[first]
        ) * (first < last)
        place = np.unravel_index(evidence.argmax(), evidence.shape)
        start, clear = int(first[place[0], 0]), bool(evidence[place] >= _CLEAR_CHANGE)
        was_healthy = rows[start] >= 100 and bad[start] <= rows[start] * (self.allowed or 0)
        if clear or was_healthy:
            return Split(slice(start), slice(start, int(last[place[1]])), clear)
        return Split(None, slice(self._bucket(self.end - self.window), self.buckets), clear=False)

    def query(self, *axes: Axis) -> CountQuery:
        """By bucket as well, over the rows that the verdict is about."""
        queries, subject = self.windowed.queries, self.verdict.subject
        query = CountQuery((queries.bucket_axis("t", self.start, self.width), *axes))
        if subject.segment is None:
            return query
        code = queries.groups(subject.segment).index(str(subject.segment_value))
        return query._replace(where=f"{queries.group_axis(subject.segment).expression} = {code}")

    def errors(self, by: str | None) -> Errors:
        """As in the paging rule, a label that is expected and has not come counts in the model's favour."""
        columns, groups = (
            self.windowed.answers[self.request(by)].columns,
            len(self.windowed.queries.groups(by)),
        )
        bad, good = (self.share.hits, self.share.misses)[:: 1 if self.hits_are_bad else -1]
        decision, label, n = columns["decision"], columns["label"], columns["n"]
        weighted, others = n, n * good[decision, label]
        if METRICS[self.metric].needs_labels:
            settled = columns["bucket"] < self._bucket(
                self.windowed.at - self.windowed.wait(self.metric)
            )
            if self.windowed.model.labels.default is not None:
                label = np.where(settled, label % PENDING, label)
            weighted = n * self._weights(columns, label < PENDING, settled, groups)
            others = good.max(axis=1)[decision] * (n - weighted * (1 - good[decision, label]))
        errors, slots = (
            weighted * bad[decision, label],
            columns["group"] * self.buckets + columns["bucket"],
        )
        wrong, right = (Outcomes.by(slots, each, groups, self.buckets) for each in (errors, others))
        weight = (errors * weighted / n).sum() / errors.sum() if errors.any() else 1
        return Errors(
            wrong, wrong + right, float(weight * self.windowed.design_effect(self.metric))
        )

    def spell(self, rate: float) -> str:
        """A share of errors, as the metric's figure."""
        share = np.clip(rate if self.hits_are_bad else 1 - rate, 0, 1)
        return METRICS[self.metric].spell(float(self.share.figure(share)))

    def _bucket(self, time: int) -> int:
        return int(np.clip((time - self.start) // self.width, 0, self.buckets))

    def request(self, by: str | None) -> CountsRequest:
        """What `errors` reads. That without `by` also gives the onset."""
        queries = self.windowed.queries
        decision, label = queries.question_axes(
            queries.vocabulary.class_code(self.of_class) if self.of_class else None
        )
        if self.tolerance is not None:
            far = f"abs(predicted - label) > {queries.dialect.number(self.tolerance)}"
            label = label._replace(
                expression=f"CASE WHEN label IS NULL THEN {PENDING} WHEN {far} THEN {NO} ELSE {YES} END"
            )
        query = self.query(
            queries.group_axis(by), queries.stratum_axis(self.windowed.strata), decision, label
        )
        return self.windowed.scope.counts(query, self.start, self.end)

    def _weights(
        self, columns: dict[str, Array], labelled: Array, settled: Array, groups: int
    ) -> Array:
        """The rows that each label stands for, learned from the settled ones; a thin segment leans on the rest."""
        kind, kinds = (
            columns["stratum"] * DECISIONS + columns["decision"],
            self.windowed.strata.size * DECISIONS,
        )
        slots = columns["group"] * kinds + kind
        rows, labels = (
            Outcomes.by(slots, columns["n"] * settled * each, groups, kinds)
            for each in (1, labelled)
        )
        usual = np.where(labels.any(axis=0), rows.sum(axis=0) / labels.sum(axis=0), 1)
        weights = (rows + _PRIOR_LABELS * usual) / (labels + _PRIOR_LABELS)
        return (
            np.where(
                np.isin(columns["decision"], list(self.windowed.unsampled)),
                1,
                weights.ravel()[slots],
            )
            * labelled
        )


def examined(windowed: WindowedMetrics, verdicts: Iterable[Verdict]) -> list[Breach]:
    """Every overall breach, and those of the largest segments."""
    breached = [verdict for verdict in verdicts if verdict.status == "breached"]
    segments = [verdict for verdict in breached if verdict.subject.segment]
    segments.sort(key=lambda verdict: -verdict.measurement.n if verdict.measurement else 0)
    overall = [verdict for verdict in breached if not verdict.subject.segment]
    return [Breach(windowed, verdict) for verdict in overall + segments[:_MOST_SEGMENTS_DIAGNOSED]]
