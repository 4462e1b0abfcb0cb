"""A binary model's rows, written as counts, that answer the analysis layer with no database."""

from typing import NamedTuple

import numpy as np

from monitor.config.model import Model
from monitor.core.cells import PENDING
from monitor.core.results import Subject, Verdict
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.counts.binned import BinnedCounts
from monitor.counts.counts import Counts
from monitor.counts.decision_rule import DecisionRule
from monitor.counts.histogram import Histogram
from monitor.counts.model_queries import ModelQueries, Strata
from monitor.counts.requests import Answers, BinnedRequest, SampleRequest
from monitor.counts.scope import Scope
from monitor.counts.vocabulary import Vocabulary
from monitor.labels.profile import LabelProfile
from monitor.labels.waits import SCORED_DECISIONS
from monitor.metrics.windowed import WindowedMetrics
from monitor.sql.dialect import Dialect

AT = 20_000 * DAY  # 2024-10-04 00:00 UTC
COUNTRIES = ["BR", "US"]
THRESHOLD = 0.5


class Rows(NamedTuple):
    """So many rows in each of the hours, which are counted back from AT."""

    hours_ago: range
    score: float
    positives: int = 0
    negatives: int = 0
    unlabelled: int = 0
    country: str = "US"


class HandCounts:
    """The model has a target of 90% precision over 24h, and labels that settle after `wait`."""

    def __init__(self, *rows, wait=0):
        table = [
            (AT - hour * HOUR - MINUTE, each.score, COUNTRIES.index(each.country), label)
            for each in rows
            for hour in each.hours_ago
            for label, n in ((1, each.positives), (0, each.negatives), (PENDING, each.unlabelled))
            for _ in range(n)
        ]
        self._time, self._score, self._country, self._label = map(
            np.array, zip(*table, strict=True)
        )
        model = Model.model_validate(
            {
                "predictions": {"path": "never-read.csv", "segments": ["country"]},
                "labels": {"path": "never-read.csv"},
                "threshold": THRESHOLD,
                "windows": ["24h"],
                "targets": [{"metric": "precision", "min": 0.9, "window": "24h"}],
            }
        )
        vocabulary = Vocabulary(["negative", "positive"], segment_values=[COUNTRIES])
        queries = ModelQueries(model, vocabulary, Dialect(), DecisionRule.of(model, None))
        scope = Scope(queries, AT, AT - 30 * DAY, int(self._time.min()), AT)
        self._answers = Answers()
        grid = scope.history.grid
        self.count([scope.history], grid.origin, grid.width)
        waits = dict.fromkeys(SCORED_DECISIONS, wait)
        profile = LabelProfile(waits, {}, [], 0, (), {}, {})
        timeline = scope.history.overall(self._answers)
        self.windowed = WindowedMetrics(scope, self._answers, timeline, profile, Strata(), ())
        self.count(self.windowed.requests("24h", ["precision", "accuracy"]))

    def verdict(self, status):
        subject = Subject(self.windowed.model.targets[0].name)
        return Verdict(subject, status, "", "precision", "24h", "min", 0.9, "critical", None)

    def count(self, requests, origin=0, width=1, edges=()):
        """`origin` and `width` are those of the requests' buckets, and `edges` of their bins."""
        decision = (self._score >= THRESHOLD).astype(int)
        by_axis = {
            "bucket": (self._time - origin - 1) // width,
            "group": self._country,
            "decision": decision,
            "predicted_class": decision,
            "label": self._label,
            "true_class": self._label,
            "score_bin": np.searchsorted(edges, self._score, "right") + 1,
        }
        for request in requests:
            cells = np.zeros(len(decision), np.int64)
            for axis in request.query.axes:
                if axis.bits:
                    cells = (cells << axis.bits) + by_axis.get(axis.name, 0)
            inside = (request.span.start < self._time) & (self._time <= request.span.end)
            frame = {"cell": cells[inside], "score": self._score[inside]}
            self._answers[request] = _answer(request, frame)


def _answer(request, frame):
    if isinstance(request, SampleRequest):
        return Histogram.fit([frame], 1, request.binning, random=False)
    empty = Counts.empty(request.query)
    if isinstance(request, BinnedRequest):
        return BinnedCounts(empty, request.edges).plus(frame)
    zeros = np.zeros(len(frame["cell"]))  # for the sums, which no analysis reads
    return empty.plus(frame | dict.fromkeys(request.query.totals, zeros) | {"n": zeros + 1})
