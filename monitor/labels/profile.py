"""What a model's labels are like: how long they take, which rows get one, and any stall."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.config.model import Labels
from monitor.core.cells import DECISIONS, FLAGGED, NO, PASSED, YES
from monitor.core.metric_specs import USUAL_TAIL
from monitor.core.results import LabelSummary
from monitor.core.times import DAY
from monitor.counts.model_queries import ModelQueries
from monitor.counts.query import Array
from monitor.counts.requests import Answers, AnyRequest, CountsRequest
from monitor.counts.scope import Scope
from monitor.counts.timeline import Timeline, summed_back
from monitor.labels.delays import DelayDistribution, learn_delays
from monitor.labels.stalls import longest_pauses, silence_by_label, stalled_labels
from monitor.labels.undated import SHORTEST_FLAT, wait_if_cut
from monitor.labels.waits import ENOUGH_LABELS, NEARLY_ALL, SCORED_DECISIONS, Basis, learn_waits

_DAYS_IN_A_WEEK = 7
_RECENT_DAYS = 14  # their median share follows a rise in reviews within a week
_YOUNG_DAYS = 21  # with fewer, every week may hold late labels, so the best single day counts too
_STRAY_SHARE = 0.1  # of a decision's labels; fewer of the other kind are strays


@dataclass(frozen=True, eq=False)
class LabelProfile:
    """What one cycle has learned of the labels. Each dictionary is by decision."""

    waits: dict[int, int]  # when there is no stall
    bases: dict[int, Basis]
    label_delays: list[DelayDistribution]
    stalled_for: int
    stalled_labels: tuple[int, ...]
    one_sided: dict[int, int]  # the only label that the decision's rows get, if there is just one
    waits_if_cut: dict[int, int]  # where a wait may really be a cut in reviews: the wait if so
    pauses: tuple[int, ...] = (0, 0)  # by label, where they carry a time: `longest_pauses`

    def wait(self, decisions: tuple[int, ...] | list[int] = SCORED_DECISIONS) -> int:
        """Until the rows of those decisions have settled. Nothing settles during a stall."""
        if not decisions:
            return 0
        return max(self.waits[decision] for decision in decisions) + self.stalled_for

    def wait_if_cut(self, decisions: list[int]) -> int:
        waits = self.waits | self.waits_if_cut
        return max(waits[decision] for decision in decisions) + self.stalled_for

    def unsampled(self, labels: Labels) -> frozenset[int]:
        """The decisions whose labelled rows do not stand for the rest."""
        if labels.default is not None:
            return frozenset()
        if labels.missing == "unknown" or labels.constant:
            return frozenset(SCORED_DECISIONS)
        return frozenset(self.one_sided)

    def report(self, timeline: Timeline, queries: ModelQueries) -> tuple[LabelSummary, ...]:
        if not timeline.rows.any():
            return ()
        names = {FLAGGED: "answered"}
        if queries.model.task == "binary":
            names = {FLAGGED: "positive", PASSED: "negative"}
        return tuple(
            LabelSummary(
                name,
                timedelta(microseconds=self.waits[decision]),
                self.bases[decision],
                self._waits_by_class(decision, queries),
                self._settled_share(decision, timeline),
            )
            for decision, name in names.items()
        )

    def _waits_by_class(self, decision: int, queries: ModelQueries) -> dict[str, timedelta]:
        if queries.model.task == "regression":
            return {}
        waits: dict[str, timedelta] = {}
        for delay in self.label_delays:
            if decision in delay.decisions:
                name = queries.vocabulary.classes[delay.true_class]
                waits[name] = max(timedelta(microseconds=delay.wait), waits.get(name, timedelta()))
        return waits

    def _settled_share(self, decision: int, timeline: Timeline) -> float | None:
        settled = slice(timeline.upto(timeline.at - self.wait([decision])))
        rows = float(timeline.rows[decision, settled].sum())
        if not rows:
            return None
        return float(timeline.labelled[decision, settled].sum()) / rows


def profile_requests(scope: Scope) -> Iterator[AnyRequest]:
    """What `learn_profile` reads."""
    yield scope.history
    if scope.model.labels.time:
        yield arrivals_request(scope)
        yield delays_request(scope)


def arrivals_request(scope: Scope) -> CountsRequest:
    grid = scope.history.grid
    return scope.counts(scope.queries.arrivals(grid.origin, grid.width), grid.start, scope.at)


def delays_request(scope: Scope) -> CountsRequest:
    return scope.counts(scope.queries.delays(), scope.history.grid.start, scope.at)


def learn_profile(
    scope: Scope, timeline: Timeline, answers: Answers, seen_silence: int
) -> LabelProfile:
    """`seen_silence` is for labels without a time: how long the daemon has seen them stalled."""
    model = scope.model
    labels = model.labels
    label_delays: list[DelayDistribution] = []
    stalled: tuple[int, ...] = (NO, YES)
    stalled_for = seen_silence
    pauses: tuple[int, ...] = (0, 0)
    if labels.time:
        silent = silence_by_label(answers[arrivals_request(scope)], timeline)
        label_delays = learn_delays(answers[delays_request(scope)], timeline, model.task, silent)
        pauses = longest_pauses(answers[arrivals_request(scope)], timeline)
        stalled = stalled_labels(timeline, label_delays, silent)
        stalled_for = int(max((silent[label] for label in stalled), default=0))

    has_entities = bool(model.predictions.entity)
    learned = learn_waits(labels, timeline, label_delays, scope.oldest, stalled_for, has_entities)
    may_be_one_sided = labels.default is None and model.task != "regression"
    may_be_cut = labels.default is None and labels.missing == "random"
    one_sided = {}
    waits_if_cut = {}
    for decision, (wait, basis) in learned.items():
        if may_be_one_sided:
            label = _only_label(timeline, decision, wait + stalled_for)
            if label is not None:
                one_sided[decision] = label
        if may_be_cut and wait and basis == "labelled share":
            shorter = wait_if_cut(timeline, decision)
            if shorter is not None:
                waits_if_cut[decision] = shorter
    waits = {decision: wait.length for decision, wait in learned.items()}
    bases = {decision: wait.basis for decision, wait in learned.items()}
    return LabelProfile(
        waits, bases, label_delays, stalled_for, stalled, one_sided, waits_if_cut, pauses
    )


def _only_label(timeline: Timeline, decision: int, wait: int) -> int | None:
    """The one label that a decision's settled rows get, if they are no sample of both."""
    counts = timeline.plain[decision, :, : timeline.upto(timeline.at - wait)].sum(axis=-1)
    rows = counts.sum()
    labels = counts[NO] + counts[YES]
    if not labels or labels >= NEARLY_ALL * rows:
        return None
    usual = NO if counts[NO] > counts[YES] else YES
    others = labels - counts[usual]
    mostly_unlabelled = labels < rows / 2
    if not others and (labels >= ENOUGH_LABELS or mostly_unlabelled):
        return usual
    # Reports of mistakes, with a stray label of the other kind, are no sample either.
    mistake = NO if decision == FLAGGED else YES
    only_strays = others < ENOUGH_LABELS and others / labels < _STRAY_SHARE
    if usual == mistake and only_strays and mostly_unlabelled:
        return usual
    return None


def expected_shares(timeline: Timeline, label_profile: LabelProfile) -> Array:
    """By stratum and decision, the share of rows that will get a label.

    It is 1 where a random sample cannot be assumed. A label with a weight counts for so many.
    """
    shares = np.ones((len(timeline.counts), DECISIONS))
    for decision in (PASSED, FLAGGED):
        wait = label_profile.wait([decision])
        settled = np.s_[:, decision, :, : timeline.upto(timeline.at - wait)]
        occupied = np.flatnonzero(timeline.counts[settled].any(axis=(0, 1)))
        if decision in label_profile.one_sided or not len(occupied):
            continue
        span = int(occupied[-1] - occupied[0]) * timeline.width
        declared = label_profile.bases[decision] == "declared"
        if not declared and span < max(SHORTEST_FLAT, label_profile.waits[decision]):
            continue
        day = DAY // timeline.width
        daily_rows = summed_back(timeline.counts[settled], day)
        daily_weights = daily_rows
        if timeline.weight_totals:
            daily_weights = summed_back(timeline.weights[settled], day)
        for stratum, daily in enumerate(daily_weights):
            weight = timeline.usual_weight(stratum, decision)
            rows = daily_rows[stratum].sum(axis=0) / weight
            labelled = (daily[NO] + daily[YES]) / weight
            if labelled.sum() >= ENOUGH_LABELS:
                shares[stratum, decision] = _best_share(labelled[rows > 0], rows[rows > 0])
    return np.where(shares >= NEARLY_ALL, 1, shares)


def _best_share(labelled: Array, rows: Array) -> float:
    """From daily counts. Not the latest: a fall in labels must not make the rest weigh more."""
    week = np.ones(min(_DAYS_IN_A_WEEK, len(rows)))
    best_week = (np.convolve(labelled, week, "valid") / np.convolve(rows, week, "valid")).max()
    recent = np.sort((labelled / rows)[-_RECENT_DAYS:])
    best = max(best_week, recent[len(recent) // 2])
    if len(rows) < _YOUNG_DAYS:
        # Each day's lower Clopper-Pearson limit, so that a lucky day does not set the share.
        unlabelled = np.maximum(rows - labelled, 0)
        at_least = scipy.special.betaincinv(labelled, unlabelled + 1, USUAL_TAIL)
        best = max(best, np.nanmax(at_least))
    return float(best)
