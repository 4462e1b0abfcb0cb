"""Tells a model that has got worse from labels that are late, when the figure is bad and many labels are missing.

The ladder counts a missing label as correct, so it cannot fire once few enough rows are labelled. Late labels of
correct rows leave the errors and the flags at their usual level. A model that has got worse does not.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.core.times import DAY
from monitor.counts.model_queries import FLAGGED
from monitor.counts.query import Array
from monitor.counts.timeline import summed_back
from monitor.labels.profile import NEARLY_ALL
from monitor.labels.surges import SURGE
from monitor.metrics.intervals import ratio
from monitor.policy.burn_rate import Trial
from monitor.policy.incidents import Course, Proof

_ABOVE_USUAL = 1e-3  # the figure has passed the strict test already; this one only chooses between its two readings
_CHANCE_SPREAD = 3  # standard deviations
_FEWEST_LABELS = 10  # for a window to show that the target was met
_LAST_MET_WINDOWS = 2  # one alone may have met the target by luck while labels were already late


@dataclass(frozen=True, eq=False)
class MissingLabels:
    """The settled window beside the earlier ones. Arrays are by window, and the settled one is last."""

    course: Course

    def are_many(self) -> bool:
        """Whether the settled window has fewer labels than the ladder expects, beyond chance."""
        if not self._end:
            return False
        evidence = self.course.evidence
        labelled, rows = evidence.series[2:, :, max(0, self._end - self._buckets) : self._end].sum(
            axis=-1
        )
        expected = evidence.shares * rows
        spread = np.sqrt(expected * (1 - evidence.shares) * evidence.design_effect)
        return bool(
            (labelled < np.minimum(NEARLY_ALL * expected, expected - _CHANCE_SPREAD * spread)).any()
        )

    def why_not_late(self) -> str | None:
        """What shows that the model is the cause, if anything does."""
        if not len(self._met):
            return None
        if self._flags_surged():
            return "the model flags or answers far more rows than it did while it met the target"
        if self._errors_rose():
            return "the labels already hold more errors than usual"
        if self._proven_at_last_shares():
            return "the model met the target with as few labels"
        return None

    def period(self) -> tuple[int, int]:
        """From the last window that met the target to the latest one that shows otherwise."""
        windows_since = self._counts.shape[-1] - 1 - self._met[-1]
        start = self.course.evidence.timeline.end_of(self._end - windows_since * self._buckets)
        _, proven_until = self.course.period() or (0, 0)
        return start, max(self.course.settled, proven_until)

    def labelled_share(self) -> float:
        labelled, rows = self._counts[2:, :, -1].sum(axis=1)
        return float(labelled / rows)

    @cached_property
    def at_last_shares(self) -> Course:
        """The course, expecting only as many labels as came when the target was last met."""
        return self._at_shares_of(self._met[-_LAST_MET_WINDOWS:])

    def proof_as_labelled(self, alerting: bool) -> Proof | None:
        """The settled window, if it is past its limit with its labelled rows standing for the rest.

        That must be beyond chance, unless an alert for it is open already.
        """
        course = self._at_shares_of(np.array([-1]))
        trial = self._settled_trial(course)
        if not (trial.over[0, 0] if alerting else course.significant(trial)[0]):
            return None
        errors, rows = (round(float(each[0, 0])) for each in (trial.errors, trial.rows))
        return Proof(
            course.settled - course.window,
            course.settled,
            float(trial.rate[0, 0]),
            errors,
            rows,
            waiting=0,
        )

    def _at_shares_of(self, windows: Array) -> Course:
        evidence = self.course.evidence
        labelled, rows = self._counts[2:, :, windows].sum(axis=-1)
        shares = np.where(labelled > 0, ratio(labelled, rows), evidence.shares)
        return replace(self.course, evidence=evidence.expecting(shares))

    def _settled_trial(self, course: Course) -> Trial:
        return course.evidence.test(
            np.array([course.window]), np.array([course.allowed]), np.array([self._end])
        )

    def _flags_surged(self) -> bool:
        flags = self._by_window(self.course.evidence.timeline.rows[FLAGGED])
        in_full_window = flags * self._buckets / self._lengths
        return self._exceeds(flags[-1], SURGE * in_full_window[self._met].max())

    def _errors_rose(self) -> bool:
        """As a share of all rows, above the usual one and above any that a single window clearly had."""
        errors = self._counts[0].sum(axis=0)
        rows = self._by_window(self.course.evidence.timeline.rows.sum(axis=0))
        earlier_errors = np.maximum(errors[self._met], 0)
        usual = (earlier_errors.sum() + 1) / rows[self._met].sum()
        highest = (
            (earlier_errors - _CHANCE_SPREAD * np.sqrt(earlier_errors)) / rows[self._met]
        ).max()
        # The usual share is itself a count, which is uncertain when there are few earlier windows.
        noise = 1 + rows[-1] / rows[self._met].sum()
        return self._exceeds(errors[-1] / noise, max(usual, highest) * rows[-1] / noise)

    def _proven_at_last_shares(self) -> bool:
        return bool(self.course.significant(self._settled_trial(self.at_last_shares))[0])

    def _exceeds(self, count: float, expected: float) -> bool:
        design_effect = self.course.evidence.design_effect
        return bool(
            count > expected
            and scipy.special.gammainc(count / design_effect, expected / design_effect)
            < _ABOVE_USUAL
        )

    @cached_property
    def _met(self) -> Array:
        """The earlier windows whose labelled rows met the target."""
        errors, others, labelled, rows = self._counts
        weights = rows / np.maximum(labelled, 1)
        rate = ratio((errors * weights).sum(axis=0), ((errors + others) * weights).sum(axis=0))
        enough_labels = (errors + others).sum(axis=0) >= _FEWEST_LABELS
        long_enough = self._lengths >= min(
            self._buckets, DAY // self.course.evidence.timeline.width
        )
        return np.flatnonzero(((rate <= self.course.allowed) & enough_labels & long_enough)[:-1])

    @cached_property
    def _counts(self) -> Array:
        """Errors, others, labelled rows and all rows, by part and window."""
        return self._by_window(self.course.evidence.series)

    @cached_property
    def _lengths(self) -> Array:
        """In buckets. The first window may be short."""
        return self._by_window(np.ones(self._end))

    def _by_window(self, series: Array) -> Array:
        return summed_back(series[..., : self._end], self._buckets)

    @cached_property
    def _end(self) -> int:
        return self.course.evidence.timeline.upto(self.course.settled)

    @cached_property
    def _buckets(self) -> int:
        return max(1, self.course.window // self.course.evidence.timeline.width)
