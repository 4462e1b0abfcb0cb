"""How long labels take, where they carry the time at which they became known."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from monitor.core.cells import DECISIONS, YES
from monitor.counts.counts import Counts
from monitor.counts.model_queries import DELAY_BINS, delay_of_bin
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline

_LONGEST_DELAYS = delay_of_bin(np.arange(DELAY_BINS))
_SHORTEST_DELAYS = delay_of_bin(np.arange(DELAY_BINS) - 1)
_SETTLED_SHARE = 0.99  # of the labels that will come
_STRAGGLERS = 2  # so few late labels do not set the wait,
_ENOUGH_TO_SPARE_STRAGGLERS = 20  # once they are at most a tenth of the labels
_FEWEST_CORRECTIONS = 10  # fewer do not show how long corrections take
_MOST_INFLATION = 50  # a label on one of the few oldest rows stands for no more than so many
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class DelayDistribution:
    """The labels of one class, for one decision. The arrays are by delay bin."""

    decisions: tuple[int, ...]  # of the rows that could have got them
    label: int
    true_class: int
    counts: Array
    arrived: Array  # the share of rows that have got such a label by that age
    mistaken: Array  # the share that then has a wrong label, later corrected to this one

    @cached_property
    def labels(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def wait(self) -> int:
        """The 99th percentile of the delay, unless that rests on one or two stragglers."""
        last_bin = int(np.searchsorted(self.arrived, _SETTLED_SHARE * self.arrived[-1]))
        if self.labels >= _ENOUGH_TO_SPARE_STRAGGLERS:
            without_stragglers = np.searchsorted(np.cumsum(self.counts), self.labels - _STRAGGLERS)
            last_bin = min(last_bin, int(without_stragglers))
        return int(_LONGEST_DELAYS[last_bin])

    def by_age(self, ages: Array) -> Array:
        """The share of rows of each age that have got such a label."""
        return self.arrived[_bins(ages)]

    def at_most_by_age(self, ages: Array) -> Array:
        """`by_age`, with all the labels of the delay bin that the age lies in."""
        return self.arrived.take(_bins(ages) + 1, mode="clip")

    def corrected_by(self, tolerated: float) -> int:
        """The age from which no more than that share of rows is still mistaken."""
        unsettled = np.flatnonzero(self.mistaken[:-1] > tolerated)
        if not len(unsettled):
            return 0
        return int(_LONGEST_DELAYS[unsettled[-1] + 1])


def _bins(ages: Array) -> Array:
    return np.searchsorted(_LONGEST_DELAYS, ages, "right") - 1


def mistaken_share(
    label_delays: list[DelayDistribution], decision: int, label: int, ages: Array
) -> Array | None:
    """By age: of a decision's labels so far, the share that will be corrected to `label`."""
    own = [delay for delay in label_delays if decision in delay.decisions]
    correcting = [delay.mistaken for delay in own if delay.label == label and delay.mistaken.any()]
    if not correcting:
        return None
    labels = np.sum([delay.arrived + delay.mistaken for delay in own], axis=0)
    share: Array = np.sum(correcting, axis=0) / np.maximum(labels, _ROUNDING)
    return share[_bins(ages)]


def learn_delays(
    delays: Counts, timeline: Timeline, task: str, silent: Array
) -> list[DelayDistribution]:
    """One distribution for each kind of label in `delays`, which answers `ModelQueries.delays`.

    Recent rows have had no time to show a long delay, so each delay is counted against the rows
    that are old enough for it: arrived(a) = Σ over d ≤ a of labels(d) / rows older than d.

    `silent` is by label: for how long such labels have been stalled, which is no usual delay.
    """

    @cache
    def exposure(decisions: tuple[int, ...], silence: int) -> Array:
        """By delay bin, the rows that are old enough to have shown that delay."""
        older = np.cumsum(timeline.rows[list(decisions)].sum(axis=0))
        newest = (timeline.at - silence - timeline.start - _SHORTEST_DELAYS) // timeline.width
        old_enough: Array = older.take(newest.astype(np.int64), mode="clip")
        return old_enough.clip(min=max(older[-1] / _MOST_INFLATION, 1))

    columns = delays.columns
    kinds = columns["side"] * (columns["true_class"].max(initial=0) + 1) + columns["true_class"]
    distributions = []
    for kind in np.unique(kinds):
        own = np.flatnonzero(kinds == kind)
        true_class = int(columns["true_class"][own[0]])
        decisions, label = _decisions_and_label(task, int(columns["side"][own[0]]), true_class)
        exposed = exposure(decisions, int(silent[label]))
        counts = np.bincount(columns["delay"][own], delays.rows[own], DELAY_BINS)
        arrived = np.cumsum(counts / exposed)
        mistaken = _mistaken(
            columns["delay"][own], columns["mistake"][own], delays.rows[own], exposed
        )
        distributions.append(
            DelayDistribution(decisions, label, true_class, counts, arrived, mistaken)
        )
    return distributions


def _decisions_and_label(task: str, side: int, true_class: int) -> tuple[tuple[int, ...], int]:
    if task == "binary":
        return (side,), true_class
    if task == "regression":
        return tuple(range(DECISIONS)), YES
    return tuple(range(DECISIONS)), side


def _mistaken(delay: Array, mistake: Array, rows: Array, exposed: Array) -> Array:
    """By delay bin, the share of rows that have had a wrong label and not yet its correction."""
    corrected = mistake > 0
    if rows[corrected].sum() < _FEWEST_CORRECTIONS:
        return np.zeros(DELAY_BINS)
    shares = rows[corrected] / exposed[delay[corrected]]
    made = np.bincount(mistake[corrected] - 1, shares, DELAY_BINS)
    mended = np.bincount(delay[corrected], shares, DELAY_BINS)
    return np.maximum(np.cumsum(made - mended) - _ROUNDING, 0)
