"""Whether labels that carry a time have stopped coming."""

from math import ceil

import numpy as np

from monitor.core.cells import NO, YES
from monitor.core.times import DAY, WEEK
from monitor.counts.counts import Counts
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline
from monitor.labels.delays import DelayDistribution
from monitor.labels.silence import unusual_silence
from monitor.labels.surges import SURGE

_FEWEST_OVERDUE = 10  # labels; fewer may be missing by chance


def silence_by_label(arrived: Counts, timeline: Timeline) -> Array:
    """For how long NO and YES labels have each been unusually absent, or zero.

    `arrived` answers `ModelQueries.arrivals`. A label is absent when any source that gave it stops.
    """
    columns = arrived.columns
    source = columns.get("source", np.zeros_like(columns["label"]))
    # By source, label, and the bucket in which it came.
    by_source = np.zeros((source.max(initial=0) + 1, 2, timeline.length))
    by_source[source, columns["label"], columns["bucket"] - timeline.first] = arrived.rows
    silence = _silence_of_each(by_source.sum(axis=0), timeline)
    if len(by_source) == 1:
        return silence
    for arrivals in by_source:
        stopped = unusual_silence(arrivals.sum(axis=0), timeline.width, timeline.at)
        silence = np.maximum(silence, stopped * timeline.width * arrivals.any(axis=1))
    return silence


def longest_pauses(arrived: Counts, timeline: Timeline) -> tuple[int, ...]:
    """For NO and YES labels: the longest that none came lately, as between two nightly loads."""
    pauses = []
    for label in (NO, YES):
        came = np.zeros(timeline.length, bool)
        came[arrived.columns["bucket"][arrived.columns["label"] == label] - timeline.first] = True
        ends = np.flatnonzero(came)
        lengths = (np.diff(ends, prepend=-1) - 1) * timeline.width
        recent = timeline.ages[ends] <= np.maximum(lengths, WEEK)
        pauses.append(int(lengths[recent].max(initial=0)))
    return tuple(pauses)


def _silence_of_each(arrivals: Array, timeline: Timeline) -> Array:
    of_all = unusual_silence(arrivals.sum(axis=0), timeline.width, timeline.at)
    of_each = [unusual_silence(series, timeline.width, timeline.at) for series in arrivals]
    buckets: Array = np.maximum(of_each, of_all)
    if _yes_turned_to_no(arrivals, int(buckets[YES]), timeline.width):
        buckets[YES] = of_all
    return buckets * timeline.width


def _yes_turned_to_no(arrivals: Array, silence: int, width: int) -> bool:
    """Whether NO labels come in place of the usual YES ones, as when every flag is wrong."""
    since = arrivals.shape[-1] - silence
    usual = arrivals[:, :since].sum(axis=-1)
    if not silence or usual[YES] <= usual[NO]:
        return False
    expected = 0
    for period in (DAY, WEEK):
        buckets = max(1, period // width)
        start = since - ceil(silence / buckets) * buckets
        if start >= 0:
            expected = max(expected, arrivals[:, start : start + silence].sum())
    telling_share = max(1 / 2, SURGE * usual[NO] / usual.sum())
    return bool(0 < telling_share * expected <= arrivals[NO, since:].sum())


def stalled_labels(
    timeline: Timeline, label_delays: list[DelayDistribution], silent: Array
) -> tuple[int, ...]:
    """The silent labels for which rows are really waiting.

    Labels of a class also stop when predictions do, or when the model changes.
    """
    return tuple(
        label
        for label in (NO, YES)
        if silent[label] and _is_overdue(timeline, label_delays, label, silent[label])
    )


def _is_overdue(
    timeline: Timeline, label_delays: list[DelayDistribution], label: int, silence: int
) -> bool:
    longest = max((delay.wait for delay in label_delays if delay.label == label), default=0)
    recent = slice(timeline.upto(timeline.at - silence - longest), None)
    overdue = -timeline.plain[:, [NO, YES], recent].sum(axis=(0, 2))
    for delay in label_delays:
        rows = timeline.rows[list(delay.decisions), recent]
        overdue[delay.label] += (rows * delay.by_age(timeline.ages[recent])).sum()
    # If the other label has made up for most of them, the rows were labelled, only differently.
    return bool(overdue[label] >= _FEWEST_OVERDUE and overdue.sum() >= overdue[label] / 2)
