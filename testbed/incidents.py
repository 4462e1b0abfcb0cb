"""Scored traffic in four countries, with incidents that a threshold may or may not mend."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from testbed.scored import SEPARATION, score_of
from testbed.traffic import NEVER, Traffic

COUNTRIES = np.array(["US", "DE", "FR", "BR"])
SHARES = [0.4, 0.3, 0.2, 0.1]
ONSET = 72  # hours
LIVE = 0.7  # where precision is 93.8% and recall 72.2%
LIMITS = {"precision": 0.9, "recall": 0.55}
TARGETS = [{"metric": metric, "min": limit} for metric, limit in LIMITS.items()]


class Incident(NamedTuple):
    """What changes at the onset. Shifts are in standard deviations of a row's evidence."""

    shift: float = 0  # of all rows
    negatives_shift: float = 0
    prevalence: float = 0.05
    country: str | None = None  # the only one that shifts
    ramp_hours: float = 0  # until the shift is complete
    second_step_hours: float = 0  # until the second half of the shift
    passed_delay: float = 0  # hours that the labels of unflagged rows take
    audited: float = 1  # the share of unflagged rows that get a label
    per_day: int = 20_000

    def rows(self, rng, start, end):
        count = rng.poisson((end - start) / 24 * self.per_day)
        time = np.sort(rng.uniform(start, end, count))
        country = rng.choice(COUNTRIES, count, p=SHARES)
        label = rng.random(count) < np.where(time > ONSET, self.prevalence, 0.05)
        strength = self._strength(time - ONSET)
        if self.country:
            strength *= country == self.country
        evidence = rng.normal(size=count) - SEPARATION * ~label
        evidence += strength * (self.shift + self.negatives_shift * ~label)
        traffic = Traffic(time, score_of(evidence), label, time, segment=country)
        passed_known = np.where(rng.random(count) < self.audited, time + self.passed_delay, NEVER)
        return replace(traffic, known=np.where(traffic.score >= LIVE, time, passed_known))

    def _strength(self, age):
        if self.ramp_hours:
            return np.clip(age / self.ramp_hours, 0, 1)
        return (age > 0) / 2 + (age > self.second_step_hours) / 2


def configured(traffic, folder, **model):
    predictions = {"path": "predictions.parquet", "segments": ["country"]}
    usual = {"threshold": LIVE, "windows": ["24h", "7d"], "targets": TARGETS}
    return traffic.config(folder, **{"predictions": predictions, **usual, **model})


def advised(advice, traffic):
    """Each row's threshold as a page would have it, and the metrics that the page promises."""
    if proposal := advice.proposal:
        applies = np.isin(traffic.segment, proposal.segment_values or COUNTRIES)
        return np.where(applies, proposal.threshold, LIVE), LIMITS.keys() - proposal.unproven
    if advice.recommended:
        return advice.recommended.threshold, set(LIMITS)
    return None, set()


def figures_at(traffic, thresholds):
    flagged = traffic.score >= thresholds
    return {"precision": traffic.label[flagged].mean(), "recall": flagged[traffic.label].mean()}
