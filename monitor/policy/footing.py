"""Tells rows that have vanished from a source from labels that were corrected or retracted."""

import numpy as np

from monitor.core.results import Checkpoint, SourceCounts
from monitor.core.times import moment, spoken_time
from monitor.counts.query import Array

_TOLERATED_LOSS = (
    0.01  # of one window's rows, between two cycles: ids are scored again, and a few are erased
)
_RIGHT_AMONG_LOST = (
    0.05  # mistaken labels are deleted alone, whereas a reload takes the right ones too
)
_WHOLESALE = (
    0.1  # of the labels; deleting a row is the only way to retract one where silence has a meaning
)
_FEWEST_LOST = 10
_EXPECTED_IN_VAIN = 50  # labels; chance cannot keep so many away, even in bursts


def vanished(
    before: Checkpoint, now: SourceCounts, window: int, *, needs_labels: bool
) -> str | None:
    """What has gone of the rows that an alert rests on, as a sentence."""
    tolerated = _TOLERATED_LOSS * window / (before.end - before.start)
    if before.counts.rows - now.rows > tolerated * before.counts.rows:
        return _loss("predictions", before, before.counts.rows, now.rows)
    lost = before.counts.labels - now.labels
    if not needs_labels or lost <= tolerated * before.counts.labels:
        return None
    if now.labels and before.counts.no_errors - now.no_errors < _RIGHT_AMONG_LOST * lost:
        return None
    return _loss("labels", before, before.counts.labels, now.labels)


def emptied(before: Checkpoint, now: SourceCounts) -> str | None:
    """What has gone of a model's labels while their predictions stayed, as a sentence."""
    expected = before.counts.labels * min(1, now.rows / max(before.counts.rows, 1))
    if expected - now.labels < max(_FEWEST_LOST, _WHOLESALE * expected):
        return None
    return _loss("labels", before, before.counts.labels, now.labels)


def late_beginning(labelled: Array, rows: Array) -> int | None:
    """The first bucket with a label, if the earlier rows would have had many at the rate of the later ones."""
    if not labelled.any():
        return None
    first = int(np.argmax(labelled > 0))
    expected = rows[:first].sum() * labelled.sum() / rows[first:].sum()
    return first if expected >= _EXPECTED_IN_VAIN else None


def superseded(before: Checkpoint, window_start: int, rows: int) -> bool:
    """Whether a window is all later than the footing, and full enough to be judged in its place."""
    return window_start >= before.end and 2 * rows >= before.figure_rows


def _loss(what: str, before: Checkpoint, had: int, has: int) -> str:
    period = f"{spoken_time(moment(before.start))} to {spoken_time(moment(before.end))}"
    return f"Rows have vanished from the source: it had {had:,} {what} for the period from {period}, and has {has:,}."
