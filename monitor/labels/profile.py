"""What a model's labels are like: how long they take, which rows get one, and whether they have stalled."""

from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from typing import Literal

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.backends.cache import Tally
from monitor.core.results import LabelHabit
from monitor.core.times import DAY, WEEK, micros
from monitor.counts.model_queries import ABSTAINED, CALLS, FLAGGED, NO, PASSED, YES, Reading
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline, summed_back
from monitor.labels.delays import SHORTEST_FLAT, Pace, learn_paces, wait_from_shares, wait_if_cut
from monitor.labels.silence import unusual_silence
from monitor.labels.surges import SURGE
from monitor.metrics.intervals import USUAL_TAIL
from monitor.metrics.outcomes import NEARLY_ALL

Basis = Literal["declared", "label times", "labelled share", "still growing"]
SCORED_CALLS = (PASSED, FLAGGED, ABSTAINED)
_ENOUGH_LABELS = 10
_YOUNG_DAYS = 21  # with fewer, every week may hold late labels, so the best single day counts too
_WRONG_BY_DEFAULT = ((FLAGGED, "negative"), (PASSED, "positive"))


@dataclass(frozen=True, eq=False)
class Habits:
    waits: dict[int, int]  # by call, as usual
    bases: dict[int, Basis]
    paces: list[Pace]
    stalled_for: int
    stalled_truths: tuple[int, ...]
    one_sided: dict[int, int]  # the calls that only ever get one kind of label, and which
    waits_if_cut: dict[int, int]  # the calls whose wait may really be a cut in reviews, and what it would then be

    def wait(self, calls: tuple[int, ...] | list[int] = SCORED_CALLS) -> int:
        """Until the rows of those calls have settled. Nothing settles during a stall."""
        return max(self.waits[call] for call in calls) + self.stalled_for if calls else 0

    def wait_if_cut(self, calls: list[int]) -> int:
        return max(self.waits_if_cut.get(call, self.waits[call]) for call in calls) + self.stalled_for

    def report(self, timeline: Timeline, reading: Reading) -> tuple[LabelHabit, ...]:
        names = {FLAGGED: "positive", PASSED: "negative"} if reading.model.task == "binary" else {FLAGGED: "answered"}
        habits = []
        for call, name in names.items() if timeline.rows.any() else ():
            by_label: dict[str, timedelta] = {}
            for pace in self.paces if reading.model.task != "regression" else ():
                if call in pace.calls:
                    label = reading.vocabulary.classes[pace.label]
                    by_label[label] = max(timedelta(microseconds=pace.wait), by_label.get(label, timedelta()))
            settled = slice(timeline.upto(timeline.at - self.wait([call])))
            rows = float(timeline.rows[call, settled].sum())
            share = float(timeline.labelled[call, settled].sum()) / rows if rows else None
            habits.append(LabelHabit(name, timedelta(microseconds=self.waits[call]), self.bases[call], by_label, share))
        return tuple(habits)


def learn_habits(tally: Tally, timeline: Timeline, oldest: int, seen_silence: int) -> Habits:
    """`seen_silence` is for labels without a time: for how long the daemon has seen them stalled."""
    labels = tally.reading.model.labels
    paces, stalled_for, stalled_truths = _dated(tally, timeline) if labels.time else ([], seen_silence, (NO, YES))
    waits: dict[int, int] = {}
    bases: dict[int, Basis] = {}
    for call in SCORED_CALLS:
        if labels.maturity is not None:
            waits[call], bases[call] = micros(labels.maturity), "declared"
        else:
            waits[call], bases[call] = _learned_wait(timeline, call, paces, labels.default)
            if bases[call] == "label times":  # delays are rounded up, but none can be longer than the history
                waits[call] = min(waits[call], timeline.at - oldest)
            if not paces:  # a stall looks like a longer wait, and must not be counted twice
                waits[call] = max(0, waits[call] - stalled_for)
    growing = [call for call in SCORED_CALLS if bases[call] == "still growing"]
    for call in SCORED_CALLS if growing and not paces else ():
        # Without times a slow, rare class hardly moves the labelled share; it shows where that class is common.
        if timeline.labelled[call].sum() < NEARLY_ALL * timeline.rows[call].sum():
            waits[call], bases[call] = waits[growing[0]], "still growing"
    one_sided = {}
    if tally.reading.model.task != "regression" and labels.default is None:
        sides = {call: _only_truth(timeline, call, waits[call] + stalled_for) for call in SCORED_CALLS}
        one_sided = {call: truth for call, truth in sides.items() if truth is not None}
    waits_if_cut = {}
    for call in SCORED_CALLS if not paces and labels.default is None and labels.missing == "random" else ():
        if waits[call] and bases[call] == "labelled share" and (wait := wait_if_cut(timeline, call)) is not None:
            waits_if_cut[call] = wait
    return Habits(waits, bases, paces, stalled_for, stalled_truths, one_sided, waits_if_cut)


def _dated(tally: Tally, timeline: Timeline) -> tuple[list[Pace], int, tuple[int, ...]]:
    task, arrivals = tally.reading.model.task, tally.arrivals(timeline)
    everything = unusual_silence(arrivals.sum(axis=0), timeline.width, timeline.at)
    silent = np.array([max(unusual_silence(series, timeline.width, timeline.at), everything) for series in arrivals])
    if _replaced(arrivals, int(silent[YES]), timeline.width):
        silent[YES] = everything
    silent *= timeline.width
    delays = tally.table(tally.reading.delays(), timeline.start, timeline.at)
    paces = learn_paces(delays, timeline, task == "binary", task == "regression", silent)
    stalled = tuple(truth for truth in (NO, YES) if silent[truth] and _owed(timeline, paces, truth, silent[truth]))
    return paces, int(max((silent[truth] for truth in stalled), default=0)), stalled


def _replaced(arrivals: Array, silence: int, width: int) -> bool:
    """Whether the usual YES labels have turned into NO labels, as when every flag is wrong. That is no stall."""
    since = arrivals.shape[-1] - silence
    usual = arrivals[:, :since].sum(axis=-1)
    if not silence or usual[YES] <= usual[NO]:
        return False
    periods = [max(1, period // width) for period in (DAY, WEEK)]
    starts = [since - ceil(silence / period) * period for period in periods]
    expected = max((arrivals[:, start : start + silence].sum() for start in starts if start >= 0), default=0)
    telling_share = max(0.5, SURGE * usual[NO] / usual.sum())
    return bool(0 < telling_share * expected <= arrivals[NO, since:].sum())


def _owed(timeline: Timeline, paces: list[Pace], truth: int, silence: int) -> bool:
    """Whether rows are really waiting. Labels of a class also stop when predictions do, or when the model changes."""
    longest = max((pace.wait for pace in paces if pace.truth == truth), default=0)
    recent = slice(timeline.upto(timeline.at - silence - longest), None)
    owed = -timeline.plain[:, [NO, YES], recent].sum(axis=(0, 2))
    for pace in paces:
        owed[pace.truth] += (timeline.rows[list(pace.calls), recent] * pace.by_age(timeline.ages[recent])).sum()
    return bool(owed[truth] >= _ENOUGH_LABELS and owed.sum() >= owed[truth] / 2)


def _learned_wait(timeline: Timeline, call: int, paces: list[Pace], default: str | None) -> tuple[int, Basis]:
    basis: Basis = "label times" if paces else "labelled share"
    rows = timeline.rows[call]
    if not rows.any():
        return 0, basis
    own = [pace for pace in paces if call in pace.calls]
    wait = max((pace.wait for pace in own), default=0) if paces else wait_from_shares(timeline, call)
    if any(pace.mistaken.any() for pace in own):
        # A few corrections of the common class can outnumber the rare one.
        rarer = min(sum(pace.arrived[-1] for pace in own if pace.truth == truth) for truth in (NO, YES))
        wait = max(wait, *(pace.corrected_by(rarer / 100) for pace in own))
    oldest = int(np.argmax(rows > 0))
    history = timeline.at - timeline.end_of(oldest)
    labels = timeline.labelled[call].sum()
    if labels < _ENOUGH_LABELS:
        # The default label must not be given out merely because the first real ones are not due yet.
        growing = bool(paces) and default is not None and rows.sum() >= 1000
        growing |= (call, default) in _WRONG_BY_DEFAULT and labels < rows.sum() / 2 and rows.sum() >= _ENOUGH_LABELS
    else:
        first = slice(oldest, oldest + (timeline.length - oldest) // 4 + 1)
        growing = wait >= 0.7 * history and timeline.labelled[call, first].sum() < 0.97 * rows[first].sum()
        growing &= np.count_nonzero(rows) > 1  # a single batch shows no trend
    if call != ABSTAINED:  # or the few rows from before this call's first would make a window of their own
        history = timeline.at - timeline.start
    return (max(wait, history), "still growing") if growing else (wait, basis)


def _only_truth(timeline: Timeline, call: int, wait: int) -> int | None:
    counts = timeline.plain[call, :, : timeline.upto(timeline.at - wait)].sum(axis=-1)
    labels, rows = counts[NO] + counts[YES], counts.sum()
    if not labels or labels >= NEARLY_ALL * rows:
        return None
    usual = NO if counts[NO] > counts[YES] else YES
    if counts[usual] == labels and (labels >= _ENOUGH_LABELS or labels < rows / 2):
        return usual
    # Reports of mistakes, with a stray label of the other kind, are no sample either.
    mistakes = usual == (NO if call == FLAGGED else YES)
    return (
        usual if mistakes and labels - counts[usual] < min(_ENOUGH_LABELS, labels / 10) and labels < rows / 2 else None
    )


def expected_shares(timeline: Timeline, habits: Habits) -> Array:
    """By stratum and call: the share of rows that will get a label, or 1 where a random sample cannot be assumed."""
    shares = np.ones((len(timeline.counts), CALLS))
    for call in (PASSED, FLAGGED):
        wait = habits.wait([call])
        settled = timeline.counts[:, call, :, : timeline.upto(timeline.at - wait)]
        daily = summed_back(settled, DAY // timeline.width)
        occupied = np.flatnonzero(settled.any(axis=(0, 1)))
        span = int(occupied[-1] - occupied[0]) * timeline.width if len(occupied) else 0
        declared = habits.bases[call] == "declared"
        if call in habits.one_sided or (span < max(SHORTEST_FLAT, habits.waits[call]) and not declared):
            continue
        for stratum, counts in enumerate(daily):
            rows, labelled = counts.sum(axis=0), counts[NO] + counts[YES]
            if labelled.sum() >= _ENOUGH_LABELS:
                shares[stratum, call] = _best_share(labelled[rows > 0], rows[rows > 0])
    return np.where(shares >= NEARLY_ALL, 1, shares)


def _best_share(labelled: Array, rows: Array) -> float:
    """From counts by day. The best, not the latest: labels that fall away must not raise the weight of the rest."""
    week = np.ones(min(7, len(rows)))
    best_week = (np.convolve(labelled, week, "valid") / np.convolve(rows, week, "valid")).max()
    recent = np.sort((labelled / rows)[-14:])
    best = max(best_week, recent[len(recent) // 2])
    if len(rows) < _YOUNG_DAYS:
        at_least = scipy.special.betaincinv(labelled, rows - labelled + 1, USUAL_TAIL)
        best = max(best, np.nanmax(at_least))
    return float(best)
