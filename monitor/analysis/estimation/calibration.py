"""How often settled rows were positive in each bin of the score, and how well that predicted.

This is calibration by histogram binning (Zadrozny and Elkan, ICML 2001).
"""

from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from monitor.core.cells import DECISIONS, FLAGGED, NO, PASSED, PENDING, YES
from monitor.core.times import WEEK
from monitor.counts.model_queries import bits
from monitor.counts.query import Array, Axis, CountQuery
from monitor.counts.requests import CountsRequest
from monitor.counts.row_weights import weighted
from monitor.metrics.outcomes import sum_by
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics
from monitor.sql.dialect import Dialect

# Each decision's rows are binned at these quantiles. Errors gather at the ends, and so does a
# shift in the inputs, so the bins are narrowest there.
_BIN_QUANTILES = expit(np.linspace(-6, 6, 21))
_FEWEST_LABELS = 50  # for a decision: about two for each bin
_FEWEST_ROWS_FOR_DRIFT = 100  # with fewer, chance alone often gives a distance over 0.1
_BUCKETS_PER_WINDOW = 4  # so that a past window can be made of whole buckets
_MOST_BUCKETS = 1000  # bounds the memory of the running sums
_PAST_WINDOWS = 14  # that the past error is a mean of; each takes a fit of its own
_MARKS = 4096  # resolves the outermost quantile, which is about 1 in 400
_ROWS_TO_PLACE_BINS = 100_000  # leaves some 250 rows beyond that quantile
_PRIOR_LABELS = 0.5  # half of them positive, so that no bin has a variance of zero


class Probabilities(NamedTuple):
    """Both have the shape (decisions, bins), as do the `rows` that the methods take."""

    positive: Array  # NaN for a decision whose labels do not stand for its rows
    labels: Array  # that each probability was learned from

    def figure(self, metric: str, rows: Array) -> float:
        """The metric of the expected confusion matrix, whose positives are Σ rows·p over bins."""
        return _figure(metric, rows.sum(axis=1), self._positives(rows))

    def standard_error(self, metric: str, rows: Array) -> float:
        """Of `figure`, by the delta method.

        A decision's positives have the variance Σ p(1 - p)·rows·(1 + rows / labels), from chance
        in the rows' own labels and in those that p was learned from.
        """
        smoothed = (self.positive * self.labels + _PRIOR_LABELS / 2) / (self.labels + _PRIOR_LABELS)
        by_bin = smoothed * (1 - smoothed) * rows * (1 + rows / np.maximum(self.labels, 1))
        shifts = np.diag(np.sqrt(np.nansum(by_bin, axis=1)))
        positives = self._positives(rows)
        value = self.figure(metric, rows)
        moves = [_figure(metric, rows.sum(axis=1), positives + shift) - value for shift in shifts]
        return float(np.linalg.norm(moves))

    def _positives(self, rows: Array) -> Array:
        positives: Array = np.where(rows > 0, rows * self.positive, 0).sum(axis=1)
        return positives


def _figure(metric: str, rows: Array, positives: Array) -> float:
    """From the rows and the positives of each decision."""
    share = SHARES[metric]

    def total(cells: Array) -> Array:
        by_decision = cells[:, YES] * positives + cells[:, NO] * (rows - positives)
        summed: Array = by_decision[share.decisions].sum()
        return summed

    hits = total(share.hits)
    return float(share.figure(hits / (hits + total(share.misses))))


class _Sums(NamedTuple):
    """The rows of a period. Each has the shape (decisions, bins)."""

    rows: Array
    labels: Array
    weight: Array  # of the labels
    positive_weight: Array


class CalibrationPlan:
    """The buckets of time and the bins of the score that a calibration is learned on."""

    def __init__(self, windowed: WindowedMetrics) -> None:
        self.windowed = windowed
        self.length = max(windowed.longest, WEEK)
        wait = windowed.label_profile.wait()
        # One period to learn from, and an earlier one to predict it from, each after its wait.
        needed = wait + min(wait, self.length) + 2 * self.length
        span = min(needed, windowed.at - windowed.oldest + 1)
        shortest = min(windowed.lengths.values())
        self.width = max(1, shortest // _BUCKETS_PER_WINDOW, span // _MOST_BUCKETS)
        self.buckets = -(-span // self.width)
        self.start = windowed.at - self.buckets * self.width
        self.scores_request = windowed.sample_request(
            self.start, windowed.at, _MARKS, _ROWS_TO_PLACE_BINS
        )

    @cached_property
    def edges(self) -> list[float]:
        """Once `scores_request` is answered."""
        scores = self.windowed.answers[self.scores_request].overall
        edges = set(self.windowed.strata.edges)
        for decision in range(DECISIONS):
            running = np.cumsum(scores.where((decision,)))
            if running[-1]:
                places = np.searchsorted(running, _BIN_QUANTILES * running[-1])
                edges.update(scores.floors()[places].tolist())
        return sorted(filter(isfinite, edges))

    @property
    def bins(self) -> int:
        return len(self.edges) + 2  # the first is for rows without a score

    @cached_property
    def bin_axis(self) -> Axis:
        scored = _bin_sql(self.edges, 1, self.windowed.queries.dialect)
        return Axis(
            "score_bin", f"CASE WHEN score IS NULL THEN 0 ELSE {scored} END", bits(self.bins)
        )

    @property
    def counts_request(self) -> CountsRequest:
        queries = self.windowed.queries
        axes = (
            queries.bucket_axis("t", self.start, self.width),
            queries.stratum_axis(self.windowed.strata),
            *queries.question_axes(None),
            self.bin_axis,
        )
        query = weighted(queries, CountQuery(axes))
        return self.windowed.scope.counts(query, self.start, self.windowed.at)


class Calibration:
    """The probability of a positive in each bin. It holds none of its cycle's counts."""

    def __init__(self, plan: CalibrationPlan, metrics: list[str]) -> None:
        """Once the plan's `counts_request` is answered."""
        windowed = plan.windowed
        wait = windowed.label_profile.wait()
        self._width = plan.width
        self._buckets = plan.buckets
        self._length = max(1, plan.length // plan.width)
        self._bins = plan.bins
        self._bin_axis = plan.bin_axis
        self._waits = {
            decision: -(-windowed.label_profile.wait([decision]) // self._width)
            for decision in (PASSED, FLAGGED)
        }
        self._usable, self._running = self._count(windowed, plan.counts_request)
        self.probabilities = self._fitted(self._buckets)
        self.settled_rows = self._sums(self._buckets - max(self._waits.values()), self._length).rows
        self.past_errors = {
            (window, metric): self._past_error(metric, max(1, round(size / self._width)))
            for window, size in windowed.lengths.items()
            for metric in metrics
        }
        self._references = {
            window: self._sums(self._buckets + -max(wait, size) // self._width, self._length).rows
            for window, size in windowed.lengths.items()
        }
        del self._running  # megabytes, and a daemon keeps a calibration for each model

    def latest_request(self, windowed: WindowedMetrics, window: str) -> CountsRequest:
        query = CountQuery((windowed.queries.question_axes(None)[0], self._bin_axis))
        return windowed.scope.counts(query, windowed.at - windowed.lengths[window], windowed.at)

    def latest(self, windowed: WindowedMetrics, window: str) -> Array:
        """The rows of the window that ends now, by decision and bin."""
        columns = windowed.answers[self.latest_request(windowed, window)].columns
        slots = columns["decision"] * self._bins + columns["score_bin"]
        return sum_by(slots, columns["n"], DECISIONS, self._bins)

    def drift(self, window: str, rows: Array) -> float | None:
        """The Kolmogorov-Smirnov distance, max |F - G|, from the scores before the window."""
        now = np.cumsum(rows.sum(axis=0)[1:])
        then = np.cumsum(self._references[window].sum(axis=0)[1:])
        if min(now[-1], then[-1]) < _FEWEST_ROWS_FOR_DRIFT:
            return None
        return float(abs(now / now[-1] - then / then[-1]).max())

    def _count(self, windowed: WindowedMetrics, request: CountsRequest) -> tuple[list[int], Array]:
        """The decisions whose labels stand for their rows, and the running sums over time.

        The sums have the shape (fields of _Sums, buckets + 1, decisions, bins).
        """
        longest = max(windowed.lengths, key=windowed.lengths.__getitem__)
        weights = np.ones((DECISIONS, windowed.strata.size))
        usable = []
        for decision, metric in ((PASSED, "accuracy"), (FLAGGED, "precision")):
            outcomes = windowed.trusted(longest, metric).outcomes
            weights[decision] = outcomes.weights[-1, decision]
            if outcomes.rows[-1, decision].any() and not outcomes.unrepresented[-1, decision]:
                usable.append(decision)

        counts = windowed.answers[request]
        columns = counts.columns
        label = columns["label"]
        if windowed.model.labels.default is not None:
            label = label % PENDING  # the default label applies
        own_weight = counts.weights * (label < PENDING)
        labels = own_weight**2 / np.maximum(counts.squared_weights, 1)  # Kish's effective number
        weight = own_weight * weights[columns["decision"], columns["stratum"]]
        by_cell = _Sums(columns["n"], labels, weight, weight * (label == YES))
        shape = (self._buckets + 1, DECISIONS, self._bins)
        places = (columns["bucket"] + 1, columns["decision"], columns["score_bin"])
        slots = np.ravel_multi_index(places, shape)
        return usable, np.cumsum([sum_by(slots, each, *shape) for each in by_cell], axis=1)

    def _sums(self, end: int, length: int) -> _Sums:
        """Over the `length` buckets before `end`."""
        return _Sums(*self._running[:, max(end, 0)] - self._running[:, max(end - length, 0)])

    def _fitted(self, now: int) -> Probabilities:
        """As they would have been learned after so many buckets. Empty bins are interpolated."""
        shape = (DECISIONS, self._bins)
        fitted = Probabilities(np.full(shape, np.nan), np.zeros(shape))
        for decision in self._usable:
            sums = self._sums(now - self._waits[decision], self._length)
            labels = sums.labels[decision]
            if labels.sum() >= _FEWEST_LABELS:
                seen = np.flatnonzero(labels)
                shares = sums.positive_weight[decision, seen] / sums.weight[decision, seen]
                fitted.positive[decision] = np.interp(np.arange(self._bins), seen, shares)
                fitted.labels[decision] = labels
        return fitted

    def _past_error(self, metric: str, window: int) -> float | None:
        """The mean absolute error of the estimates that settled windows would have had."""
        wait = max(self._waits[decision] for decision in SHARES[metric].decisions)
        settled = self._buckets - wait
        ends = range(settled, max(window - 1, settled - self._length), -window)
        errors = []
        for end in ends[:_PAST_WINDOWS]:
            sums = self._sums(end, window)
            rows = sums.rows.sum(axis=1)
            positives = rows * sums.positive_weight.sum(axis=1) / sums.weight.sum(axis=1)
            measured = _figure(metric, rows, np.where(rows > 0, positives, 0))
            errors.append(abs(self._fitted(end).figure(metric, sums.rows) - measured))
        return None if np.isnan(errors).all() else float(np.nanmean(errors))


def _bin_sql(edges: list[float], first: int, dialect: Dialect) -> str:
    """SQL that finds a score's bin by binary search."""
    if not edges:
        return str(first)
    half = len(edges) // 2
    above = _bin_sql(edges[half + 1 :], first + half + 1, dialect)
    below = _bin_sql(edges[:half], first, dialect)
    return f"CASE WHEN score >= {dialect.number(edges[half])} THEN {above} ELSE {below} END"
