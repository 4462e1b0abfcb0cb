"""Describes a review queue that is worked in score order and does not reach the lowest flags."""

import numpy as np

from monitor.core.cells import FLAGGED, NO, YES
from monitor.core.metric_specs import METRICS, USUAL_TAIL
from monitor.core.times import moment, spoken_time
from monitor.metrics.intervals import WeightedRows, share_of
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.windowed import WindowedMetrics

_SPELL = METRICS["precision"].spell
_SURELY_EXPECTED = 25  # labels; where none of so many has come, chance is not the cause


def backlog(windowed: WindowedMetrics, outcomes: Outcomes, window: str, group: int) -> str | None:
    """How deep it is and what can be known, if a binary model's unlabelled flags score lowest."""
    strata = outcomes.strata
    rows = outcomes.rows[group, FLAGGED].reshape(-1, strata.bands).sum(axis=0)
    labelled = outcomes.labelled_rows[group, FLAGGED].reshape(-1, strata.bands).sum(axis=0)
    reach = int(np.argmax(labelled > 0))  # the lowest band with a label
    unreached = rows[:reach].sum()
    others_unlabelled = rows[reach:][labelled[reach:] == 0].sum()
    if not unreached or unreached < others_unlabelled:
        return None

    hits = _reviewed(outcomes, group, YES)
    misses = _reviewed(outcomes, group, NO)
    reached = share_of(hits, misses, windowed.design_effect("precision", window), USUAL_TAIL)
    value, lower, upper = (float(each) for each in reached[:3])
    share_reached = 1 - unreached / rows.sum()
    return (
        f"{_not_reached(windowed, strata.edges[reach - 1])}:"
        f" {unreached:,.0f} of the {rows.sum():,.0f} in this window.{_depth(windowed, outcomes, group)}"
        f" Precision among the rest is {_SPELL(value)} ({_SPELL(lower)} to {_SPELL(upper)}), so of all"
        f" flags it lies between {_SPELL(lower * share_reached)} and"
        f" {_SPELL(1 - (1 - upper) * share_reached)}. Clear the backlog, or label a random sample of it."
    )


def unsettled_backlog(windowed: WindowedMetrics, window: str) -> str | None:
    """A backlog that the wait has grown to cover, so that precision is of older rows."""
    model = windowed.model
    end = windowed.end(window, "precision")
    if end == windowed.at or model.labels.default is not None or FLAGGED in windowed.unsampled:
        return None
    scores = windowed.figures(window, windowed.at, settled=False).scores
    rows = scores.where((FLAGGED,))
    labelled = scores.where((FLAGGED,), (NO, YES))
    if not labelled.any():
        return None
    reach = int(np.argmax(labelled > 0))
    unreached = rows[:reach].sum()
    if unreached * labelled.sum() / rows[reach:].sum() < _SURELY_EXPECTED:
        return None
    timeline = windowed.timeline
    unsettled = slice(timeline.upto(end), None)
    waiting = timeline.rows[FLAGGED, unsettled] - timeline.labelled[FLAGGED, unsettled]
    return (
        f"{_not_reached(windowed, scores.floors()[reach])}: {unreached:,} of the {rows.sum():,} in"
        f" the last {window}. Precision is of the rows up to {spoken_time(moment(end))}, and"
        f" {waiting.sum():,.0f} flagged rows since then have no label. Its provisional figure is"
        " of the reviewed scores alone."
    )


def _not_reached(windowed: WindowedMetrics, reach: float) -> str:
    beyond = "above" if windowed.model.lower_is_positive else "below"
    score = windowed.model.direction * reach
    return f"Reviews have not reached the flagged rows with a score {beyond} {score:.3g}"


def _reviewed(outcomes: Outcomes, group: int, label: int) -> WeightedRows:
    """The flagged rows with that label, weighted to stand for their own strata alone."""
    labelled = outcomes.labelled_rows[group, FLAGGED]
    weights = outcomes.rows[group, FLAGGED] / np.maximum(labelled, 1)
    chosen = (outcomes.group == group % outcomes.groups) & (outcomes.decision == FLAGGED)
    chosen &= outcomes.true_class == label
    rows = outcomes.n[chosen]
    weight = weights[outcomes.columns["stratum"][chosen]]
    return WeightedRows(rows.sum(), rows @ weight, rows @ weight**2, weights[labelled > 0].max())


def _depth(windowed: WindowedMetrics, outcomes: Outcomes, group: int) -> str:
    """Of the whole model, so nothing for a segment value."""
    if group % outcomes.groups != outcomes.groups - 1:
        return ""
    timeline = windowed.timeline
    settled = slice(timeline.upto(windowed.at - windowed.wait("precision")))
    waiting = timeline.rows[FLAGGED, settled] - timeline.labelled[FLAGGED, settled]
    return f" In all, {waiting.sum():,.0f} flagged rows have waited longer than usual for a label."
