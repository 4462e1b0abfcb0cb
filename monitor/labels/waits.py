"""How long each decision's rows must wait until their labels have settled."""

from typing import Literal, NamedTuple

import numpy as np

from monitor.config.model import Labels
from monitor.core.cells import ABSTAINED, FLAGGED, NO, PASSED, YES
from monitor.core.times import micros
from monitor.counts.timeline import Timeline
from monitor.labels.delays import DelayDistribution
from monitor.labels.undated import FULLY_LABELLED, as_independent_rows, wait_from_shares

Basis = Literal["declared", "label times", "labelled share", "still growing"]
SCORED_DECISIONS = (PASSED, FLAGGED, ABSTAINED)
NEARLY_ALL = 0.98  # a labelled share from which the rest is too little to move a figure
ENOUGH_LABELS = 10  # fewer show no pattern

_MOST_OF_THE_HISTORY = 0.7  # a wait that fills so much of it may be cut short by its length
_OLDEST_PART = 4  # the oldest quarter of the history shows whether labels are complete
_ROWS_THAT_EXPECT_LABELS = 1000  # with so many rows and hardly a label, labels are not yet due
_TOLERATED_MISTAKES = 0.01  # of the rarer class, as with the 99th percentile of delays
_WRONG_BY_DEFAULT = ((FLAGGED, "negative"), (PASSED, "positive"))


class Wait(NamedTuple):
    """A duration, and how it is known."""

    length: int
    basis: Basis


def learn_waits(
    labels: Labels,
    timeline: Timeline,
    label_delays: list[DelayDistribution],
    oldest: int,
    stalled_for: int,
    has_entities: bool = False,
) -> dict[int, Wait]:
    """By decision, leaving out any stall. `oldest` is the time of the oldest row."""
    if labels.maturity is not None:
        return dict.fromkeys(SCORED_DECISIONS, Wait(micros(labels.maturity), "declared"))
    waits = {}
    for decision in SCORED_DECISIONS:
        length, basis = _learned_wait(
            timeline, decision, label_delays, labels.default, has_entities
        )
        if basis == "label times":
            # Delays are rounded up, but none can be longer than the history.
            length = min(length, timeline.at - oldest)
        if not label_delays:
            # A stall looks like a longer wait, and must not be counted twice.
            length = max(0, length - stalled_for)
        waits[decision] = Wait(length, basis)

    growing = [wait for wait in waits.values() if wait.basis == "still growing"]
    if label_delays or not growing:
        return waits
    # Without times, a slow and rare class hardly moves the labelled share. It shows only in the
    # decision where that class is common.
    for decision in SCORED_DECISIONS:
        if timeline.labelled[decision].sum() < NEARLY_ALL * timeline.rows[decision].sum():
            waits[decision] = growing[0]
    return waits


def _learned_wait(
    timeline: Timeline,
    decision: int,
    label_delays: list[DelayDistribution],
    default: str | None,
    has_entities: bool,
) -> Wait:
    basis: Basis = "label times" if label_delays else "labelled share"
    rows = timeline.rows[decision]
    if not rows.any():
        return Wait(0, basis)
    if label_delays:
        wait = _wait_from_delays([each for each in label_delays if decision in each.decisions])
    elif has_entities:
        wait = wait_from_shares(as_independent_rows(timeline, decision), decision)
    else:
        wait = wait_from_shares(timeline, decision)

    first = int(np.argmax(rows > 0))
    if timeline.labelled[decision].sum() < ENOUGH_LABELS:
        growing = _first_labels_not_due(timeline, decision, bool(label_delays), default)
    else:
        growing = _oldest_rows_still_waiting(timeline, decision, first, wait)
    if not growing:
        return Wait(wait, basis)
    # From the start, or the few rows before this decision's first would make a window of their own.
    since = timeline.end_of(first) if decision == ABSTAINED else timeline.start
    return Wait(max(wait, timeline.at - since), "still growing")


def _wait_from_delays(delays: list[DelayDistribution]) -> int:
    wait = max((delay.wait for delay in delays), default=0)
    if not any(delay.mistaken.any() for delay in delays):
        return wait
    # A few corrections of the common class can outnumber the rare one.
    rarer = min(
        sum(delay.arrived[-1] for delay in delays if delay.label == label) for label in (NO, YES)
    )
    return max(wait, *(delay.corrected_by(rarer * _TOLERATED_MISTAKES) for delay in delays))


def _first_labels_not_due(
    timeline: Timeline, decision: int, dated: bool, default: str | None
) -> bool:
    """The default label must not be given out merely because the real ones have yet to come."""
    rows = timeline.rows[decision].sum()
    if dated and default is not None and rows >= _ROWS_THAT_EXPECT_LABELS:
        return True
    mostly_unlabelled = timeline.labelled[decision].sum() < rows / 2
    return (decision, default) in _WRONG_BY_DEFAULT and mostly_unlabelled and rows >= ENOUGH_LABELS


def _oldest_rows_still_waiting(timeline: Timeline, decision: int, first: int, wait: int) -> bool:
    """`first` is the decision's first bucket with rows."""
    rows = timeline.rows[decision]
    if np.count_nonzero(rows) <= 1:  # a single batch shows no trend
        return False
    if wait < _MOST_OF_THE_HISTORY * (timeline.at - timeline.end_of(first)):
        return False
    oldest = slice(first, first + (timeline.length - first) // _OLDEST_PART + 1)
    return bool(timeline.labelled[decision, oldest].sum() < FULLY_LABELLED * rows[oldest].sum())
