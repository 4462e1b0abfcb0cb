"""What a model's labels are like: how long they take, which rows get one, and whether they have stalled."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from typing import Literal

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.config.model import Labels
from monitor.core.metric_specs import USUAL_TAIL
from monitor.core.results import LabelSummary
from monitor.core.times import DAY, WEEK, micros
from monitor.counts.model_queries import (
    ABSTAINED,
    DECISIONS,
    FLAGGED,
    NO,
    PASSED,
    YES,
    ModelQueries,
)
from monitor.counts.query import Array
from monitor.counts.requests import Answers, AnyRequest, CountsRequest
from monitor.counts.scope import Scope
from monitor.counts.timeline import Timeline, summed_back
from monitor.labels.delays import (
    SHORTEST_FLAT,
    DelayDistribution,
    learn_delays,
    wait_from_shares,
    wait_if_cut,
)
from monitor.labels.silence import unusual_silence
from monitor.labels.surges import SURGE

Basis = Literal["declared", "label times", "labelled share", "still growing"]
SCORED_DECISIONS = (PASSED, FLAGGED, ABSTAINED)
NEARLY_ALL = 0.98  # a labelled share from which the rest is too little to move a figure
_ENOUGH_LABELS = 10
_YOUNG_DAYS = 21  # with fewer, every week may hold late labels, so the best single day counts too
_WRONG_BY_DEFAULT = ((FLAGGED, "negative"), (PASSED, "positive"))


@dataclass(frozen=True, eq=False)
class LabelProfile:
    waits: dict[int, int]  # by call, as usual
    bases: dict[int, Basis]
    label_delays: list[DelayDistribution]
    stalled_for: int
    stalled_labels: tuple[int, ...]
    one_sided: dict[int, int]  # the calls that only ever get one kind of label, and which
    waits_if_cut: dict[
        int, int
    ]  # the calls whose wait may really be a cut in reviews, and what it would then be

    def wait(self, decisions: tuple[int, ...] | list[int] = SCORED_DECISIONS) -> int:
        """Until the rows of those calls have settled. Nothing settles during a stall."""
        return (
            max(self.waits[decision] for decision in decisions) + self.stalled_for
            if decisions
            else 0
        )

    def unsampled(self, labels: Labels) -> frozenset[int]:
        """The decisions whose labelled rows do not stand for the rest."""
        if labels.default is not None:
            return frozenset()
        if labels.missing == "unknown" or labels.constant:
            return frozenset(SCORED_DECISIONS)
        return frozenset(self.one_sided)

    def wait_if_cut(self, decisions: list[int]) -> int:
        return (
            max(self.waits_if_cut.get(decision, self.waits[decision]) for decision in decisions)
            + self.stalled_for
        )

    def report(self, timeline: Timeline, queries: ModelQueries) -> tuple[LabelSummary, ...]:
        names = (
            {FLAGGED: "positive", PASSED: "negative"}
            if queries.model.task == "binary"
            else {FLAGGED: "answered"}
        )
        label_profile = []
        for decision, name in names.items() if timeline.rows.any() else ():
            by_label: dict[str, timedelta] = {}
            for delay in self.label_delays if queries.model.task != "regression" else ():
                if decision in delay.decisions:
                    true_class = queries.vocabulary.classes[delay.true_class]
                    by_label[true_class] = max(
                        timedelta(microseconds=delay.wait), by_label.get(true_class, timedelta())
                    )
            settled = slice(timeline.upto(timeline.at - self.wait([decision])))
            rows = float(timeline.rows[decision, settled].sum())
            share = float(timeline.labelled[decision, settled].sum()) / rows if rows else None
            label_profile.append(
                LabelSummary(
                    name,
                    timedelta(microseconds=self.waits[decision]),
                    self.bases[decision],
                    by_label,
                    share,
                )
            )
        return tuple(label_profile)


def profile_requests(scope: Scope) -> Iterator[AnyRequest]:
    """What `learn_profile` reads."""
    yield scope.history
    if scope.model.labels.time:
        yield _arrivals_request(scope)
        yield _delays_request(scope)


def _arrivals_request(scope: Scope) -> CountsRequest:
    grid = scope.history.grid
    return scope.counts(scope.queries.arrivals(grid.origin, grid.width), grid.start, scope.at)


def _delays_request(scope: Scope) -> CountsRequest:
    return scope.counts(scope.queries.delays(), scope.history.grid.start, scope.at)


def learn_profile(
    scope: Scope, timeline: Timeline, answers: Answers, seen_silence: int
) -> LabelProfile:
    """`seen_silence` is for labels without a time: for how long the daemon has seen them stalled."""
    labels = scope.model.labels
    label_delays, stalled_for, stalled_labels = (
        _dated(scope, timeline, answers) if labels.time else ([], seen_silence, (NO, YES))
    )
    waits: dict[int, int] = {}
    bases: dict[int, Basis] = {}
    for decision in SCORED_DECISIONS:
        if labels.maturity is not None:
            waits[decision], bases[decision] = micros(labels.maturity), "declared"
        else:
            waits[decision], bases[decision] = _learned_wait(
                timeline, decision, label_delays, labels.default
            )
            if (
                bases[decision] == "label times"
            ):  # delays are rounded up, but none can be longer than the history
                waits[decision] = min(waits[decision], timeline.at - scope.oldest)
            if not label_delays:  # a stall looks like a longer wait, and must not be counted twice
                waits[decision] = max(0, waits[decision] - stalled_for)
    growing = [decision for decision in SCORED_DECISIONS if bases[decision] == "still growing"]
    for decision in SCORED_DECISIONS if growing and not label_delays else ():
        # Without times a slow, rare class hardly moves the labelled share; it shows where that class is common.
        if timeline.labelled[decision].sum() < NEARLY_ALL * timeline.rows[decision].sum():
            waits[decision], bases[decision] = waits[growing[0]], "still growing"
    one_sided = {}
    if scope.model.task != "regression" and labels.default is None:
        sides = {
            decision: _only_label(timeline, decision, waits[decision] + stalled_for)
            for decision in SCORED_DECISIONS
        }
        one_sided = {decision: label for decision, label in sides.items() if label is not None}
    waits_if_cut = {}
    for decision in (
        SCORED_DECISIONS
        if not label_delays and labels.default is None and labels.missing == "random"
        else ()
    ):
        if (
            waits[decision]
            and bases[decision] == "labelled share"
            and (wait := wait_if_cut(timeline, decision)) is not None
        ):
            waits_if_cut[decision] = wait
    return LabelProfile(
        waits, bases, label_delays, stalled_for, stalled_labels, one_sided, waits_if_cut
    )


def _dated(
    scope: Scope, timeline: Timeline, answers: Answers
) -> tuple[list[DelayDistribution], int, tuple[int, ...]]:
    task = scope.model.task
    columns = answers[_arrivals_request(scope)].columns
    arrivals = np.zeros(
        (2, timeline.length)
    )  # by label, and by the bucket in which it became known
    arrivals[columns["label"], columns["bucket"] - timeline.first] = columns["n"]
    everything = unusual_silence(arrivals.sum(axis=0), timeline.width, timeline.at)
    silent = np.array(
        [
            max(unusual_silence(series, timeline.width, timeline.at), everything)
            for series in arrivals
        ]
    )
    if _replaced(arrivals, int(silent[YES]), timeline.width):
        silent[YES] = everything
    silent *= timeline.width
    delays = answers[_delays_request(scope)]
    label_delays = learn_delays(delays, timeline, task == "binary", task == "regression", silent)
    stalled = tuple(
        label
        for label in (NO, YES)
        if silent[label] and _owed(timeline, label_delays, label, silent[label])
    )
    return label_delays, int(max((silent[label] for label in stalled), default=0)), stalled


def _replaced(arrivals: Array, silence: int, width: int) -> bool:
    """Whether the usual YES labels have turned into NO labels, as when every flag is wrong. That is no stall."""
    since = arrivals.shape[-1] - silence
    usual = arrivals[:, :since].sum(axis=-1)
    if not silence or usual[YES] <= usual[NO]:
        return False
    periods = [max(1, period // width) for period in (DAY, WEEK)]
    starts = [since - ceil(silence / period) * period for period in periods]
    expected = max(
        (arrivals[:, start : start + silence].sum() for start in starts if start >= 0), default=0
    )
    telling_share = max(0.5, SURGE * usual[NO] / usual.sum())
    return bool(0 < telling_share * expected <= arrivals[NO, since:].sum())


def _owed(
    timeline: Timeline, label_delays: list[DelayDistribution], label: int, silence: int
) -> bool:
    """Whether rows are really waiting. Labels of a class also stop when predictions do, or when the model changes."""
    longest = max((delay.wait for delay in label_delays if delay.label == label), default=0)
    recent = slice(timeline.upto(timeline.at - silence - longest), None)
    owed = -timeline.plain[:, [NO, YES], recent].sum(axis=(0, 2))
    for delay in label_delays:
        owed[delay.label] += (
            timeline.rows[list(delay.decisions), recent] * delay.by_age(timeline.ages[recent])
        ).sum()
    return bool(owed[label] >= _ENOUGH_LABELS and owed.sum() >= owed[label] / 2)


def _learned_wait(
    timeline: Timeline, decision: int, label_delays: list[DelayDistribution], default: str | None
) -> tuple[int, Basis]:
    basis: Basis = "label times" if label_delays else "labelled share"
    rows = timeline.rows[decision]
    if not rows.any():
        return 0, basis
    own = [delay for delay in label_delays if decision in delay.decisions]
    wait = (
        max((delay.wait for delay in own), default=0)
        if label_delays
        else wait_from_shares(timeline, decision)
    )
    if any(delay.mistaken.any() for delay in own):
        # A few corrections of the common class can outnumber the rare one.
        rarer = min(
            sum(delay.arrived[-1] for delay in own if delay.label == label) for label in (NO, YES)
        )
        wait = max(wait, *(delay.corrected_by(rarer / 100) for delay in own))
    oldest = int(np.argmax(rows > 0))
    history = timeline.at - timeline.end_of(oldest)
    labels = timeline.labelled[decision].sum()
    if labels < _ENOUGH_LABELS:
        # The default label must not be given out merely because the first real ones are not due yet.
        growing = bool(label_delays) and default is not None and rows.sum() >= 1000
        growing |= (
            (decision, default) in _WRONG_BY_DEFAULT
            and labels < rows.sum() / 2
            and rows.sum() >= _ENOUGH_LABELS
        )
    else:
        first = slice(oldest, oldest + (timeline.length - oldest) // 4 + 1)
        growing = (
            wait >= 0.7 * history
            and timeline.labelled[decision, first].sum() < 0.97 * rows[first].sum()
        )
        growing &= np.count_nonzero(rows) > 1  # a single batch shows no trend
    if (
        decision != ABSTAINED
    ):  # or the few rows from before this call's first would make a window of their own
        history = timeline.at - timeline.start
    return (max(wait, history), "still growing") if growing else (wait, basis)


def _only_label(timeline: Timeline, decision: int, wait: int) -> int | None:
    counts = timeline.plain[decision, :, : timeline.upto(timeline.at - wait)].sum(axis=-1)
    labels, rows = counts[NO] + counts[YES], counts.sum()
    if not labels or labels >= NEARLY_ALL * rows:
        return None
    usual = NO if counts[NO] > counts[YES] else YES
    if counts[usual] == labels and (labels >= _ENOUGH_LABELS or labels < rows / 2):
        return usual
    # Reports of mistakes, with a stray label of the other kind, are no sample either.
    mistakes = usual == (NO if decision == FLAGGED else YES)
    return (
        usual
        if mistakes
        and labels - counts[usual] < min(_ENOUGH_LABELS, labels / 10)
        and labels < rows / 2
        else None
    )


def expected_shares(timeline: Timeline, label_profile: LabelProfile) -> Array:
    """By stratum and call: the share of rows that will get a label, or 1 where a random sample cannot be assumed."""
    shares = np.ones((len(timeline.counts), DECISIONS))
    for decision in (PASSED, FLAGGED):
        wait = label_profile.wait([decision])
        settled = timeline.counts[:, decision, :, : timeline.upto(timeline.at - wait)]
        daily = summed_back(settled, DAY // timeline.width)
        occupied = np.flatnonzero(settled.any(axis=(0, 1)))
        span = int(occupied[-1] - occupied[0]) * timeline.width if len(occupied) else 0
        declared = label_profile.bases[decision] == "declared"
        if decision in label_profile.one_sided or (
            span < max(SHORTEST_FLAT, label_profile.waits[decision]) and not declared
        ):
            continue
        for stratum, counts in enumerate(daily):
            rows, labelled = counts.sum(axis=0), counts[NO] + counts[YES]
            if labelled.sum() >= _ENOUGH_LABELS:
                shares[stratum, decision] = _best_share(labelled[rows > 0], rows[rows > 0])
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
