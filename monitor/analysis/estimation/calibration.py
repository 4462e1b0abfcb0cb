"""How often settled rows were positive at each step of the score, and how well that foretold the rows after them."""

from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from monitor.core.times import WEEK
from monitor.counts.model_queries import DECISIONS, FLAGGED, NO, PASSED, PENDING, YES, bits
from monitor.counts.query import Array, Axis, CountQuery
from monitor.counts.requests import CountsRequest
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics
from monitor.sql.dialect import Dialect

# Each decision's rows are cut at these quantiles. Errors gather at the ends, and so does a shift in the inputs.
_STEPS = expit(np.linspace(-6, 6, 21))
_FEWEST_LABELS = 50
_FEWEST_ROWS_FOR_DRIFT = 100
_MOST_BUCKETS = 1000
_PAST_WINDOWS = 14
_MARKS = 4096
_ROWS_TO_PLACE_STEPS = 100_000


class Chances(NamedTuple):
    """By call and step. A call that the labels cannot speak for is NaN."""

    positive: Array
    labels: Array

    def figure(self, metric: str, rows: Array) -> float:
        """As expected of so many rows by call and step."""
        return _from_decisions(metric, rows.sum(axis=1), self._positives(rows))

    def noise(self, metric: str, rows: Array) -> float:
        """The standard error of that figure, from the luck of those rows and of the labels behind the chances."""
        chance = (self.positive * self.labels + 0.25) / (self.labels + 0.5)
        variances = np.nansum(
            chance * (1 - chance) * rows * (1 + rows / np.maximum(self.labels, 1)), axis=1
        )
        positives, value = self._positives(rows), self.figure(metric, rows)
        moves = [
            _from_decisions(metric, rows.sum(axis=1), positives + step) - value
            for step in np.diag(variances**0.5)
        ]
        return float(np.linalg.norm(moves))

    def _positives(self, rows: Array) -> Array:
        positives: Array = np.where(rows > 0, rows * self.positive, 0).sum(axis=1)
        return positives


def _from_decisions(metric: str, rows: Array, positives: Array) -> float:
    """From the rows and the positives of each call."""
    share = SHARES[metric]
    hits, misses = (
        (mask[:, YES] * positives + mask[:, NO] * (rows - positives))[share.decisions].sum()
        for mask in share[:2]
    )
    return float(share.figure(hits / (hits + misses)))


class CalibrationPlan:
    """The buckets of time and the steps of the score that a calibration is learned on."""

    def __init__(self, windowed: WindowedMetrics) -> None:
        self.windowed = windowed
        self.length = max(windowed.longest, WEEK)
        wait = windowed.label_profile.wait()
        span = windowed.at - max(
            windowed.oldest - 1, windowed.at - wait - min(wait, self.length) - 2 * self.length
        )
        self.width = max(1, min(windowed.lengths.values()) // 4, span // _MOST_BUCKETS)
        self.buckets = -(-span // self.width)
        self.start = windowed.at - self.buckets * self.width
        self.scores_request = windowed.sample_request(
            self.start, windowed.at, _MARKS, _ROWS_TO_PLACE_STEPS
        )

    @cached_property
    def edges(self) -> list[float]:
        """Once `scores_request` is answered."""
        scores = self.windowed.answers[self.scores_request].overall
        edges = set(self.windowed.strata.edges)
        for decision in range(DECISIONS):
            running = np.cumsum(scores.where((decision,)))
            if running[-1]:
                edges.update(
                    scores.floors()[np.searchsorted(running, _STEPS * running[-1])].tolist()
                )
        return sorted(filter(isfinite, edges))

    @property
    def steps(self) -> int:
        return len(self.edges) + 2  # the first is for rows without a score

    @cached_property
    def step_axis(self) -> Axis:
        step = f"CASE WHEN score IS NULL THEN 0 ELSE {_step(self.edges, 1, self.windowed.queries.dialect)} END"
        return Axis("step", step, bits(self.steps))

    @property
    def counts_request(self) -> CountsRequest:
        queries = self.windowed.queries
        axes = (
            queries.bucket_axis("t", self.start, self.width),
            queries.stratum_axis(self.windowed.strata),
            *queries.question_axes(None),
            self.step_axis,
        )
        return self.windowed.scope.counts(CountQuery(axes), self.start, self.windowed.at)


class Calibration:
    """How often settled rows were positive at each step. It holds no counts of the cycle that it was made in."""

    def __init__(self, plan: CalibrationPlan, metrics: list[str]) -> None:
        """Once the plan's `counts_request` is answered."""
        windowed = plan.windowed
        wait = windowed.label_profile.wait()
        self._width = plan.width
        self._buckets = plan.buckets
        self._length = max(1, plan.length // plan.width)
        self._steps = plan.steps
        self._step_axis = plan.step_axis
        self._waits = {
            decision: -(-windowed.label_profile.wait([decision]) // self._width)
            for decision in (PASSED, FLAGGED)
        }
        self._usable, self._running = self._count(windowed, plan.counts_request)
        self.chances = self._fitted(self._buckets)
        self.rows = self._between(self._buckets - max(self._waits.values()), self._length)[0]
        self.past_errors = {
            (window, metric): self._past_error(metric, max(1, round(size / self._width)))
            for window, size in windowed.lengths.items()
            for metric in metrics
        }
        self._references = {
            window: self._between(self._buckets + -max(wait, size) // self._width, self._length)[0]
            for window, size in windowed.lengths.items()
        }
        del self._running  # megabytes, and a daemon keeps a calibration for each model

    def latest_request(self, windowed: WindowedMetrics, window: str) -> CountsRequest:
        query = CountQuery((windowed.queries.question_axes(None)[0], self._step_axis))
        return windowed.scope.counts(query, windowed.at - windowed.lengths[window], windowed.at)

    def latest(self, windowed: WindowedMetrics, window: str) -> Array:
        """The rows of the window that ends now, by decision and step."""
        columns = windowed.answers[self.latest_request(windowed, window)].columns
        return Outcomes.by(
            columns["decision"] * self._steps + columns["step"],
            columns["n"],
            DECISIONS,
            self._steps,
        )

    def drift(self, window: str, rows: Array) -> float | None:
        """The Kolmogorov-Smirnov distance from the scores of the settled period before the window."""
        now, then = (np.cumsum(each.sum(axis=0)[1:]) for each in (rows, self._references[window]))
        return (
            float(abs(now / now[-1] - then / then[-1]).max())
            if min(now[-1], then[-1]) >= _FEWEST_ROWS_FOR_DRIFT
            else None
        )

    def _count(self, windowed: WindowedMetrics, request: CountsRequest) -> tuple[list[int], Array]:
        """The calls whose labels stand for their rows; running sums of rows, labels, weights and positive weights."""
        longest = max(windowed.lengths, key=windowed.lengths.__getitem__)
        columns = windowed.answers[request].columns
        weights, usable = np.ones((DECISIONS, windowed.strata.size)), []
        for decision, metric in ((PASSED, "accuracy"), (FLAGGED, "precision")):
            outcomes = windowed.trusted(longest, metric).outcomes
            weights[decision] = outcomes.weights[-1, decision]
            if outcomes.rows[-1, decision].any() and not outcomes.blind[-1, decision]:
                usable.append(decision)
        label = (
            columns["label"] % PENDING
            if windowed.model.labels.default is not None
            else columns["label"]
        )
        labels, shape = (
            columns["n"] * (label < PENDING),
            (self._buckets + 1, DECISIONS, self._steps),
        )
        weighted = labels * weights[columns["decision"], columns["stratum"]]
        slots = np.ravel_multi_index(
            (columns["bucket"] + 1, columns["decision"], columns["step"]), shape
        )
        sums = [
            Outcomes.by(slots, each, *shape)
            for each in (columns["n"], labels, weighted, weighted * (label == YES))
        ]
        return usable, np.cumsum(sums, axis=1)

    def _between(self, end: int, length: int) -> Array:
        sums: Array = self._running[:, max(end, 0)] - self._running[:, max(end - length, 0)]
        return sums

    def _fitted(self, now: int) -> Chances:
        """As they would have been learned after so many buckets."""
        chances = Chances(
            np.full(self._running.shape[2:], np.nan), np.zeros(self._running.shape[2:])
        )
        for decision in self._usable:
            _, labels, weight, positive = self._between(now - self._waits[decision], self._length)[
                :, decision
            ]
            if labels.sum() >= _FEWEST_LABELS:
                seen = np.flatnonzero(labels)
                chances.positive[decision] = np.interp(
                    np.arange(len(labels)), seen, positive[seen] / weight[seen]
                )
                chances.labels[decision] = labels
        return chances

    def _past_error(self, metric: str, window: int) -> float | None:
        settled = self._buckets - max(
            self._waits[decision] for decision in SHARES[metric].decisions
        )
        errors = []
        for end in range(settled, max(window - 1, settled - self._length), -window)[:_PAST_WINDOWS]:
            rows, _, weight, positive = self._between(end, window)
            totals = rows.sum(axis=1)
            positives = np.where(totals > 0, totals * positive.sum(axis=1) / weight.sum(axis=1), 0)
            errors.append(
                abs(
                    self._fitted(end).figure(metric, rows)
                    - _from_decisions(metric, totals, positives)
                )
            )
        return None if np.isnan(errors).all() else float(np.nanmean(errors))


def _step(edges: list[float], first: int, dialect: Dialect) -> str:
    """SQL that finds a score's step by halving."""
    if not edges:
        return str(first)
    half = len(edges) // 2
    above, below = (
        _step(edges[half + 1 :], first + half + 1, dialect),
        _step(edges[:half], first, dialect),
    )
    return f"CASE WHEN score >= {dialect.number(edges[half])} THEN {above} ELSE {below} END"
