"""Recognises a model that has died, from its latest rows: its scores have gone missing, or its flags have stopped."""

import numpy as np

from monitor.core.times import DAY, moment, spoken_time
from monitor.counts.design_effect import design_effect_of
from monitor.counts.model_queries import FLAGGED, UNSCORED
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline

_CERTAIN = 20  # a log-likelihood ratio, and a number of rows expected in vain


def model_failure(timeline: Timeline, binary: bool) -> str | None:
    rows = timeline.rows.sum(axis=0)
    flags = (
        ("flags have stopped", "were flagged")
        if binary
        else ("answers have stopped", "were answered")
    )
    symptoms = (
        (rows - timeline.rows[UNSCORED], 0.5, "scores have gone missing", "have a score"),
        (timeline.rows[FLAGGED], 0.1, *flags),
    )
    for hits, most_left, symptom, verb in symptoms:
        if found := _collapse(hits, rows, most_left, max(1, DAY // timeline.width)):
            onset, usual = found
            return (
                f"The model's {symptom}: {hits[onset:].sum():,.0f} of {rows[onset:].sum():,.0f} rows since"
                f" {spoken_time(moment(timeline.end_of(onset)))} {verb}, against a usual {usual:.1%}."
            )
    return None


def _collapse(hits: Array, rows: Array, most_left: float, day: int) -> tuple[int, float] | None:
    """The bucket since which `hits` have been at most `most_left` of their usual share, and that share."""
    share = min(hits.sum() / max(rows.sum(), 1), 0.9)
    if not share:
        return None
    fallen = share / 20
    evidence = np.cumsum(
        (hits * np.log(fallen / share) + (rows - hits) * np.log((1 - fallen) / (1 - share)))[::-1]
    )
    back = int(evidence.argmax())
    onset = len(rows) - 1 - back
    revived = evidence[: back + 1].min() < -_CERTAIN
    if evidence[back] < _CERTAIN / 4 or revived or not hits[:onset].any():
        return None
    usual = float(hits[:onset].sum() / rows[:onset].sum())

    def shares(period: int, count: int) -> list[float]:
        starts = range(onset - period, -1, -period)[:count]
        spans = [slice(start, min(start + back + 1, onset)) for start in starts]
        return sorted(
            float(hits[span].sum() / rows[span].sum()) for span in spans if rows[span].any()
        )

    # Nights and weekends may have few flags of their own. One bad day or week is not a rhythm.
    daily, weekly = shares(day, 7), shares(7 * day, 2)
    expected = rows[onset:].sum() * min(
        [usual, *daily[min(2, len(daily) // 2) :][:1], *weekly[-1:]]
    )
    before = slice(max(0, onset - 7 * day), onset)
    clear = expected / design_effect_of(hits[before], rows[before]) >= _CERTAIN
    return (onset, usual) if clear and hits[onset:].sum() <= most_left * expected else None
