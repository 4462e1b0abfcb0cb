"""How long labels take: from their own times where they have them, else from how the labelled share rises with age."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.core.times import DAY
from monitor.counts.counts import Counts
from monitor.counts.model_queries import DECISIONS, DELAY_BINS, NO, YES, delay_of_bin
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline
from monitor.labels.surges import surged

SHORTEST_FLAT = (
    DAY // 2
)  # rows that span less cannot show that the labelled share has stopped rising
_FEWEST_OF_A_KIND = 3
_RAREST_KIND = 0.02  # of the labels; fewer are strays among labels of one kind
_DELAYS = delay_of_bin(np.arange(DELAY_BINS))
_FEWEST_CORRECTIONS = 10
_SHORTEST_DELAYS = delay_of_bin(np.arange(DELAY_BINS) - 1)


@dataclass(frozen=True, eq=False)
class DelayDistribution:
    """The labels of one class, for one decision."""

    decisions: tuple[int, ...]  # the rows that could have got them
    label: int
    true_class: int
    counts: Array  # by delay bin
    arrived: Array  # by delay bin: how many labels a row has got by that age, on average
    mistaken: Array  # by delay bin: how many rows are at that age still under a wrong label, to be corrected to this

    @cached_property
    def labels(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def wait(self) -> int:
        """The 99th percentile, unless that rests on one or two stragglers."""
        percentile = int(np.searchsorted(self.arrived, 0.99 * self.arrived[-1]))
        if self.labels >= 20:
            percentile = min(
                percentile, int(np.searchsorted(np.cumsum(self.counts), self.labels - 2))
            )
        return int(_DELAYS[percentile])

    def by_age(self, ages: Array) -> Array:
        return self.arrived[_bins(ages)]

    def corrected_by(self, tolerated: float) -> int:
        """The age from which no more than that share of rows is still mistaken."""
        unsettled = np.flatnonzero(self.mistaken[:-1] > tolerated)
        return int(_DELAYS[unsettled[-1] + 1]) if len(unsettled) else 0


def _bins(ages: Array) -> Array:
    return np.searchsorted(_DELAYS, ages, "right") - 1


def mistaken_share(
    label_delays: list[DelayDistribution], decision: int, label: int, ages: Array
) -> Array | None:
    """By age: of a call's labels so far, the share that is wrong and will be corrected to `truth`."""
    own = [delay for delay in label_delays if decision in delay.decisions]
    correcting = [delay.mistaken for delay in own if delay.label == label and delay.mistaken.any()]
    if not correcting:
        return None
    labels = np.sum([delay.arrived + delay.mistaken for delay in own], axis=0)
    share: Array = np.sum(correcting, axis=0) / np.maximum(labels, 1e-12)
    return share[_bins(ages)]


def learn_delays(
    delays: Counts, timeline: Timeline, binary: bool, regression: bool, silent: Array
) -> list[DelayDistribution]:
    """Recent rows have had no time to show a long delay, so each delay is counted against the rows old enough for it.

    `silent` is by truth: for how long such labels have been stalled, which is no part of their usual pace.
    """
    columns = delays.columns
    _, firsts, slots = np.unique(
        columns["side"] * 2**16 + columns["true_class"], return_index=True, return_inverse=True
    )
    exposures: dict[tuple[tuple[int, ...], int], Array] = {}
    label_delays = []
    for kind, (side, true_class) in enumerate(
        zip(columns["side"][firsts].tolist(), columns["true_class"][firsts].tolist(), strict=True)
    ):
        decisions, label = (
            ((side,), true_class)
            if binary
            else (tuple(range(DECISIONS)), YES if regression else side)
        )
        key = decisions, int(silent[label])
        if key not in exposures:
            older = np.cumsum(timeline.rows[list(decisions)].sum(axis=0))
            newest = (timeline.at - key[1] - timeline.start - _SHORTEST_DELAYS) // timeline.width
            exposures[key] = np.maximum(
                older.take(newest.astype(np.int64), mode="clip"), max(older[-1] / 50, 1)
            )
        delay, mistake, n = (columns[name][slots == kind] for name in ("delay", "mistake", "n"))
        counts, mistaken = np.bincount(delay, n, DELAY_BINS), np.zeros(DELAY_BINS)
        if n[mistake > 0].sum() >= _FEWEST_CORRECTIONS:
            rates = (mistake > 0) * n / exposures[key][delay]
            made, mended = (
                np.bincount(each, rates, DELAY_BINS) for each in (np.maximum(mistake - 1, 0), delay)
            )
            mistaken = np.maximum(np.cumsum(made - mended) - 1e-12, 0)
        label_delays.append(
            DelayDistribution(
                decisions, label, true_class, counts, np.cumsum(counts / exposures[key]), mistaken
            )
        )
    return label_delays


def wait_from_shares(timeline: Timeline, decision: int) -> int:
    """The age beyond which the labelled share stops rising; zero unless it clearly rises."""
    wait = _end_of_rise(timeline, decision)
    if not wait:
        return 0
    step = _step_down(timeline, decision)
    rows, labelled = timeline.rows[decision], timeline.labelled[decision]
    # The share falls when rows surge while labels come much as before. That is no wait.
    flooded = (
        surged(rows, step, timeline.width) and labelled[step:].mean() >= labelled[:step].mean() / 2
    )
    after_step = _wait_after(timeline, decision, step) if flooded else None
    return wait if after_step is None else after_step


def wait_if_cut(timeline: Timeline, decision: int) -> int | None:
    """The wait, were the lower share of the newest rows a cut in reviews. None where it does not look like one.

    After a cut the share is flat in age, and both kinds of label still come. So it is with some late labels too.
    """
    step = _step_down(timeline, decision)
    kinds = timeline.plain[decision, [NO, YES], step:].sum(axis=-1)
    if kinds.min() < max(_FEWEST_OF_A_KIND, _RAREST_KIND * kinds.sum()):
        return None
    wait = _wait_after(timeline, decision, step)
    age = timeline.at - timeline.end_of(step)
    return wait if wait is not None and age - wait >= max(wait, SHORTEST_FLAT) else None


def _step_down(timeline: Timeline, decision: int) -> int:
    """The bucket that best divides better labelled rows from worse labelled ones after them."""
    rows, labelled = timeline.rows[decision], timeline.labelled[decision]
    return int(np.argmax(np.cumsum(labelled - rows * labelled.sum() / rows.sum()))) + 1


def _wait_after(timeline: Timeline, decision: int, step: int) -> int | None:
    """From the rows after `step` alone. None if those just before it are still waiting too."""
    if _end_of_rise(replace(timeline, counts=timeline.counts[..., :step]), decision):
        return None
    return _end_of_rise(replace(timeline, counts=timeline.counts[..., step:]), decision)


def _end_of_rise(timeline: Timeline, decision: int) -> int:
    steps = np.unique(
        np.floor(2 ** np.arange(0, np.log2(timeline.length) + 0.25, 0.25)).astype(np.int64) - 1
    )
    steps = steps[steps < timeline.length]
    rows, labelled = (
        np.add.reduceat(each[decision, ::-1], steps) for each in (timeline.rows, timeline.labelled)
    )
    ends = np.append(steps[1:], timeline.length) * timeline.width
    rows, labelled, ends = rows[rows > 0], labelled[rows > 0], ends[rows > 0]
    if len(rows) < 2 or not labelled.any():
        return 0
    rarer = (
        min(timeline.plain[decision, NO].sum(), timeline.plain[decision, YES].sum())
        / labelled.sum()
    )
    younger_rows, younger = np.cumsum(rows)[:-1], np.cumsum(labelled)[:-1]
    older_rows, older = rows.sum() - younger_rows, labelled.sum() - younger
    rows, labelled, plateau = rows[:-1], labelled[:-1], older / older_rows
    # The missing labels may all be of the rarer class, so it sets how small a shortfall still matters.
    enough = 1 - max(rarer, 0.05) / 100
    # A gap in the past, with better labelled rows after it, is not a wait.
    rising = np.tril(shortfall(labelled[:, None], rows[:, None], labelled, rows)).max(axis=1) < 16
    # A gradual rise shows only over several steps together: here, from each age to twice that.
    far = np.minimum(np.arange(len(rows)) + 3, len(rows) - 1)
    run, run_rows = younger[far] - younger + labelled, younger_rows[far] - younger_rows + rows
    gradual = shortfall(run, run_rows, older[far], older_rows[far]) * (
        run / run_rows < plateau[far] * enough
    )
    gaps = np.cumsum(~rising)
    gradual *= rising & (gaps[far] == gaps)
    short = (labelled == 0) | (shortfall(labelled, rows, older, older_rows) > 12)
    short = (short & (labelled / rows < plateau * enough) & rising) | (gradual > 16)
    short &= shortfall(younger, younger_rows, older, older_rows) > 16
    if not short.any():
        return 0
    last = int(np.flatnonzero(short)[-1])
    while (
        last + 1 < len(rows) and gradual[last + 1] > 4
    ):  # less evidence will do for where a proven rise ends
        last += 1
    wait = float(ends[last])
    if plateau[last] < 0.97:
        # In a sample the tail of the rise is lost in noise. The more gradual the rise, the longer that tail.
        half = ends[np.argmax(np.append(labelled / rows, 1) >= plateau[last] / 2)]
        wait *= min(max(wait / half, 1) ** 0.5, 2)
    return int(wait)


def shortfall(hits: Array, rows: Array, other_hits: Array, other_rows: Array) -> Array:
    """The G statistic for the first share being lower than the other; zero where it is not lower."""

    def likelihood(hits: Array, rows: Array) -> Array:
        misses, whole = rows - hits, np.maximum(rows, 1)
        logs: Array = hits * np.log(np.maximum(hits, 1) / whole) + misses * np.log(
            np.maximum(misses, 1) / whole
        )
        return logs

    apart = likelihood(hits, rows) + likelihood(other_hits, other_rows)
    together = likelihood(hits + other_hits, rows + other_rows)
    return np.where(hits * other_rows < other_hits * rows, 2 * (apart - together), 0)
