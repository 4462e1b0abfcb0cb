"""What labels that are not understood, unreadable or disputed could do to a verdict, where they are new or rising."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from monitor.config.model import Target
from monitor.core.metric_specs import METRICS
from monitor.core.results import Verdict
from monitor.core.times import moment, spoken_time
from monitor.counts import unusable
from monitor.counts.model_queries import FLAGGED, NO, PASSED, PENDING, PENDING_YES, YES
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline
from monitor.labels.rises import Series
from monitor.metrics.figures import decisions_judged
from monitor.metrics.shares import OUTCOMES, SHARES, Share
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.burn_rate import burn_rate_windows

_AREAS = ("roc_auc", "average_precision")


@dataclass(frozen=True)
class Rise:
    """A window with more unusable labels than is usual."""

    reason: str
    whole: bool  # as long as the target's window
    reach: float  # how far those labels could move the figure
    extremes: tuple[float, float] | None = (
        None  # for a share of rows: the lowest and highest that it could be
    )

    def could_change(self, verdict: Verdict) -> bool:
        figure = verdict.measurement
        if figure is None or figure.value is None or figure.lower is None or figure.upper is None:
            # Whatever else the figure lacks, these labels may be the cause.
            return verdict.status != "breached" and self.whole and not verdict.idle
        if self.extremes is None:
            return self.whole and abs(figure.value - verdict.limit) <= self.reach
        lowest, highest = self.extremes
        either_side = lowest < verdict.limit < highest
        if verdict.status == "breached":
            return either_side
        could_be_proven = (
            verdict.status == "at_risk" and self.reach > (figure.upper - figure.lower) / 2
        )
        return self.whole and (either_side or could_be_proven)


@dataclass(frozen=True, eq=False)
class Doubts:
    """One target in one group."""

    windowed: WindowedMetrics
    target: Target
    timeline: Timeline
    unusable: Array  # by code, call and bucket

    def rises(self) -> Iterator[Rise]:
        for span, whole in self._spans():
            by_code = self._excess(span)
            if not by_code.any():
                continue
            reason = self._worded(span, np.flatnonzero(by_code.any(axis=1)).tolist())
            excess, rows = by_code.sum(axis=0), self.timeline.rows[:, span].sum(axis=-1)
            labelled = self._labelled(span, excess)
            if self._share is None:
                yield Rise(reason, whole, self._reach(labelled, excess, rows))
            else:
                lowest, highest = _extremes(self._share, labelled, excess, rows)
                yield Rise(reason, whole, highest - lowest, (lowest, highest))

    @cached_property
    def _settled(self) -> int:
        return self.timeline.upto(self.windowed.at - self.windowed.wait(self.target.metric))

    @cached_property
    def _share(self) -> Share | None:
        metric = METRICS[self.target.metric]
        class_mean = (
            self.windowed.model.task == "multiclass"
            and metric.per_class
            and not self.target.of_class
        )
        return None if class_mean else SHARES.get(metric.name)

    def _spans(self) -> Iterator[tuple[slice, bool]]:
        window = self.windowed.lengths[self.target.window]
        if self.windowed.queries.default is None:
            # A class that has lost its labels looks slow, which moves the settled window back to before the change.
            ends = sorted({self._settled, self.timeline.length}, reverse=True)
            lengths = [window]
        else:
            # Given the default, such rows can be errors, and would page in the ladder's shorter windows first.
            ends = [self._settled]
            lengths = burn_rate_windows(window, 0)[0].tolist()
        for end, length in product(ends, lengths):
            yield slice(max(0, end - max(1, length // self.timeline.width)), end), length == window

    def _excess(self, span: slice) -> Array:
        """By code and call."""
        excess = np.zeros(self.unusable.shape[:2])
        given = self.timeline.labelled + self.unusable.sum(axis=0)
        for code, decision in np.argwhere(self.unusable[..., span].any(axis=-1)).tolist():
            if decision in decisions_judged(self.target.metric):
                series = Series(
                    self.unusable[code, decision],
                    given[decision],
                    self.timeline.rows[decision],
                    self.timeline.width,
                )
                excess[code, decision] = series.excess(span, self._settled)
        return excess

    def _labelled(self, span: slice, excess: Array) -> Array:
        """By call and truth. The default label, if there is one, goes to all other rows but the excess."""
        labelled: Array = self.timeline.plain[..., span].sum(axis=-1)
        if self.windowed.queries.default is not None:
            waiting = labelled[:, [PENDING, PENDING_YES]]
            labelled[:, [NO, YES]] += (
                waiting * (1 - excess / np.maximum(waiting.sum(axis=1), 1))[:, None]
            )
        labelled[:, PENDING:] = 0
        return labelled

    def _reach(self, labelled: Array, excess: Array, rows: Array) -> float:
        metric = METRICS[self.target.metric]
        if metric.name in OUTCOMES:
            return float((excess * rows / np.maximum(labelled.sum(axis=1) + excess, 1)).sum())
        if metric.unit != "ratio":
            return np.inf  # one label can move a loss or a cost by any amount
        rarer_class = labelled[:, [NO, YES]].sum(axis=0).min()
        return float(
            excess.sum()
            / (excess.sum() + (rarer_class if metric.name in _AREAS else labelled.sum()))
        )

    def _worded(self, span: slice, codes: list[int]) -> str:
        vocabulary, decisions = (
            self.windowed.queries.vocabulary,
            decisions_judged(self.target.metric),
        )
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
            f"Labels that cannot be used are new or rising, by enough to change the verdict on {self.target.metric}."
            f" Of {given:,.0f} labels for rows since {since}, {kinds}. {remedy}."
        )


def _extremes(share: Share, labelled: Array, excess: Array, rows: Array) -> tuple[float, float]:
    """Whatever the `excess` labels mean. Each call's labelled rows stand for all of its `rows`."""
    figures = []
    for truth_of_passed, truth_of_flagged in product((NO, YES), repeat=2):
        counts = labelled.copy()
        counts[PASSED, truth_of_passed] += excess[PASSED]
        counts[FLAGGED, truth_of_flagged] += excess[FLAGGED]
        weighted = counts * (rows / np.maximum(counts.sum(axis=1), 1))[:, None]
        hits, misses = (weighted * share.hits).sum(), (weighted * share.misses).sum()
        if hits + misses:
            figures.append(float(share.figure(hits / (hits + misses))))
    return min(figures, default=0), max(figures, default=1)
