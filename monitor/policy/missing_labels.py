"""Tells a worse model from late labels, when the figure is bad and many labels are missing.

The burn-rate windows count a missing label as correct, so they cannot fire once few enough rows
are labelled. Late labels of correct rows leave the errors and the flags at their usual level. A
model that has got worse does not.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.core.cells import FLAGGED
from monitor.core.times import DAY
from monitor.counts.query import Array
from monitor.counts.timeline import summed_back
from monitor.labels.surges import SURGE
from monitor.labels.waits import NEARLY_ALL
from monitor.metrics.intervals import ratio
from monitor.policy.burn_rate import ERRORS, LABELLED, WindowTests
from monitor.policy.incidents import ErrorHistory, Proof

_ABOVE_USUAL = 1e-3  # the figure has passed the strict test; this one only chooses its cause
_CHANCE_SPREAD = 3  # standard deviations
_FEWEST_LABELS = 10  # for a window to show that the target was met
_LAST_MET_WINDOWS = 2  # one alone may have met the target by luck while labels were already late


@dataclass(frozen=True, eq=False)
class MissingLabels:
    """Compares the settled window with the earlier ones. In arrays by window, it is the last."""

    history: ErrorHistory

    def are_many(self) -> bool:
        """Whether the settled window has fewer labels than expected, beyond chance."""
        if not self.history.settled_position:
            return False
        evidence = self.history.evidence
        labelled, rows = evidence.series[LABELLED:, :, self.history.settled_span].sum(axis=-1)
        expected = evidence.shares * rows
        variance = expected * (evidence.usual_weights - evidence.shares)
        spread = np.sqrt(variance * evidence.design_effect)
        fewest = np.minimum(NEARLY_ALL * expected, expected - _CHANCE_SPREAD * spread)
        return bool((labelled < fewest).any())

    def why_not_late(self) -> str | None:
        """What shows that the model is the cause, if anything does."""
        if not len(self._met):
            return None
        if self._flags_surged():
            return "the model flags or answers far more rows than it did while it met the target"
        if self._errors_rose():
            return "the labels already hold more errors than usual"
        if self.history.significant(_settled_test(self.at_last_shares))[0]:
            return "the model met the target with as few labels"
        return None

    def period(self) -> tuple[int, int]:
        """From the last window that met the target to the latest one that shows otherwise."""
        history = self.history
        windows_since = self._counts.shape[-1] - 1 - self._met[-1]
        last_met = history.settled_position - windows_since * history.window_buckets
        _, significant_until = history.period() or (0, 0)
        return history.timeline.end_of(last_met), max(history.settled, significant_until)

    def labelled_share(self) -> float:
        labelled, rows = self._counts[LABELLED:, :, -1].sum(axis=1)
        return float(labelled / rows)

    @cached_property
    def at_last_shares(self) -> ErrorHistory:
        """The history, expecting only as many labels as came when the target was last met."""
        return self._at_shares_of(self._met[-_LAST_MET_WINDOWS:])

    def proof_as_labelled(self, alerting: bool) -> Proof | None:
        """The settled window, if it is past its limit when its labelled rows stand for the rest.

        That must be beyond chance, unless an alert for it is open already.
        """
        history = self._at_shares_of(np.array([-1]))
        test = _settled_test(history)
        proven = test.past_limit[0, 0] if alerting else history.significant(test)[0]
        if not proven:
            return None
        proof = Proof.of(test, (0, 0), history.settled - history.window, history.settled)
        return replace(proof, waiting=0)

    def _at_shares_of(self, windows: Array) -> ErrorHistory:
        evidence = self.history.evidence
        labelled, rows = self._counts[LABELLED:, :, windows].sum(axis=-1)
        shares = np.where(labelled > 0, ratio(labelled, rows), evidence.shares)
        return replace(self.history, evidence=evidence.expecting(shares))

    def _flags_surged(self) -> bool:
        flags = self._by_window(self.history.timeline.rows[FLAGGED])
        in_full_window = flags * self.history.window_buckets / self._lengths
        return self._exceeds(flags[-1], SURGE * in_full_window[self._met].max())

    def _errors_rose(self) -> bool:
        """As a share of all rows: above the usual one, and any that one window clearly had."""
        errors = self._counts[ERRORS].sum(axis=0) / self.history.evidence.error_weight
        rows = self._by_window(self.history.timeline.rows.sum(axis=0))
        earlier_errors = np.maximum(errors[self._met], 0)
        earlier_rows = rows[self._met]
        usual = (earlier_errors.sum() + 1) / earlier_rows.sum()
        at_least = earlier_errors - _CHANCE_SPREAD * np.sqrt(earlier_errors)
        highest = (at_least / earlier_rows).max()
        # The usual share is itself a count, which is uncertain when there are few earlier windows.
        noise = 1 + rows[-1] / earlier_rows.sum()
        return self._exceeds(errors[-1] / noise, max(usual, highest) * rows[-1] / noise)

    def _exceeds(self, count: float, expected: float) -> bool:
        """By the Poisson tail P(X >= k) = P(k, mean), the regularised incomplete gamma function."""
        if not count > expected:
            return False
        design_effect = self.history.evidence.design_effect
        p_value = scipy.special.gammainc(count / design_effect, expected / design_effect)
        return bool(p_value < _ABOVE_USUAL)

    @cached_property
    def _met(self) -> Array:
        """The indices of the earlier windows whose labelled rows met the target."""
        history = self.history
        errors, others, labelled, rows = self._counts
        weights = rows / np.maximum(labelled, 1)
        rate = ratio((errors * weights).sum(axis=0), ((errors + others) * weights).sum(axis=0))
        enough_labels = (errors + others).sum(axis=0) >= _FEWEST_LABELS
        long_enough = self._lengths >= min(history.window_buckets, DAY // history.timeline.width)
        return np.flatnonzero(((rate <= history.allowed) & enough_labels & long_enough)[:-1])

    @cached_property
    def _counts(self) -> Array:
        """`Evidence.series`, by window in place of bucket."""
        return self._by_window(self.history.evidence.series)

    @cached_property
    def _lengths(self) -> Array:
        """In buckets. The first window may be short."""
        return self._by_window(np.ones(self.history.settled_position))

    def _by_window(self, series: Array) -> Array:
        settled = series[..., : self.history.settled_position]
        return summed_back(settled, self.history.window_buckets)


def _settled_test(history: ErrorHistory) -> WindowTests:
    return history.test_window(history.window, history.settled_position)
