"""Recognises a model that has stopped working: its scores or its flags have stopped."""

from typing import NamedTuple

import numpy as np

from monitor.core.cells import FLAGGED, UNSCORED
from monitor.core.times import DAY, WEEK, moment, spoken_time
from monitor.counts.design_effect import design_effect_of
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline

# The most that is left of the usual share in a failure. Flags vary far more than scores go missing.
_MOST_SCORES_LEFT = 0.5
_MOST_FLAGS_LEFT = 0.1
_FALL = 20  # the onset is sought for a fall to one part in so many
_HIGHEST_SHARE = 0.9  # keeps the log-likelihood finite where every row has a score
_SUSPECTED = 5  # a log-likelihood ratio, which only finds a candidate
_CONCLUSIVE = 20  # a log-likelihood ratio, and a count expected in vain: a chance of e^-20
_WEEK_DAYS = WEEK // DAY
_UNUSUAL_DAYS = 2  # of the last week, which may be lower without setting what is expected
_WEEKS_COMPARED = 2  # both must be low to set what is expected


class _Collapse(NamedTuple):
    """A fall in the share of rows that have a score, or a flag."""

    onset: int  # a bucket
    usual_share: float


def model_failure(timeline: Timeline, binary: bool) -> str | None:
    """A sentence on how the model has failed, if it has."""
    rows = timeline.rows.sum(axis=0)
    scored = rows - timeline.rows[UNSCORED]
    flagged = timeline.rows[FLAGGED]
    symptoms = [(scored, _MOST_SCORES_LEFT, "scores have gone missing", "have a score")]
    if binary:
        symptoms.append((flagged, _MOST_FLAGS_LEFT, "flags have stopped", "were flagged"))
    else:
        symptoms.append((flagged, _MOST_FLAGS_LEFT, "answers have stopped", "were answered"))
    for hits, most_left, symptom, verb in symptoms:
        if collapse := _collapse(hits, rows, most_left, max(1, DAY // timeline.width)):
            onset = collapse.onset
            return (
                f"The model's {symptom}: {hits[onset:].sum():,.0f} of {rows[onset:].sum():,.0f}"
                f" rows since {spoken_time(moment(timeline.end_of(onset)))} {verb}, against a"
                f" usual {collapse.usual_share:.1%}."
            )
    return None


def _collapse(hits: Array, rows: Array, most_left: float, day: int) -> _Collapse | None:
    """Since when `hits` have been at most `most_left` of their usual share. `day` is in buckets."""
    onset = _onset(hits, rows)
    if onset is None or not hits[:onset].any():
        return None
    usual = float(hits[:onset].sum() / rows[:onset].sum())
    # Nights and weekends may have few flags of their own. One bad day or week is not a pattern.
    expected_share = usual
    week = _WEEK_DAYS * day
    if daily := _shares_at_same_time(hits, rows, onset, day, _WEEK_DAYS):
        expected_share = min(expected_share, daily[min(_UNUSUAL_DAYS, len(daily) // 2)])
    if weekly := _shares_at_same_time(hits, rows, onset, week, _WEEKS_COMPARED):
        expected_share = min(expected_share, weekly[-1])
    expected = rows[onset:].sum() * expected_share
    week_before = slice(max(0, onset - week), onset)
    conclusive = expected / design_effect_of(hits[week_before], rows[week_before]) >= _CONCLUSIVE
    if conclusive and hits[onset:].sum() <= most_left * expected:
        return _Collapse(onset, usual)
    return None


def _onset(hits: Array, rows: Array) -> int | None:
    """The likeliest bucket for the start of a fall that still lasts. Arrays are by bucket.

    It maximises Σ hits·ln(q/p) + (rows - hits)·ln((1-q)/(1-p)) over the buckets from there on,
    for the usual share p and the fallen one q. That is the CUSUM of Page (Biometrika 41, 1954).
    """
    share = min(hits.sum() / max(rows.sum(), 1), _HIGHEST_SHARE)
    if not share:
        return None
    fallen = share / _FALL
    by_bucket = hits * np.log(fallen / share) + (rows - hits) * np.log((1 - fallen) / (1 - share))
    from_newest = np.cumsum(by_bucket[::-1])
    back = int(from_newest.argmax())
    recovered = from_newest[: back + 1].min() < -_CONCLUSIVE
    if from_newest[back] < _SUSPECTED or recovered:
        return None
    return len(rows) - 1 - back


def _shares_at_same_time(
    hits: Array, rows: Array, onset: int, period: int, count: int
) -> list[float]:
    """In rising order: the share in the same stretch of up to `count` earlier periods."""
    length = len(rows) - onset
    starts = range(onset - period, -1, -period)[:count]
    spans = [slice(start, min(start + length, onset)) for start in starts]
    return sorted(float(hits[span].sum() / rows[span].sum()) for span in spans if rows[span].any())
