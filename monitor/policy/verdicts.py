"""Judges a model's targets, and says why in words that a page can carry."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from monitor.config.model import Target
from monitor.core.metric_specs import METRICS
from monitor.core.names import suggest
from monitor.core.results import Measurement, OpenAlerts, PastIncidents, Subject, Verdict
from monitor.core.times import moment, spoken_duration, spoken_time
from monitor.counts.query import Array
from monitor.counts.requests import AnyRequest
from monitor.metrics.measurements import NO_ROWS, figure_of, measure
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.burn_rate import ALPHA, Evidence, allowing_for_corrections
from monitor.policy.failure import model_failure
from monitor.policy.incidents import Course, Proof
from monitor.policy.missing_labels import MissingLabels
from monitor.policy.scopes import judges_overall
from monitor.policy.target_rows import TargetRows

_ASSUMES_SAMPLING = (
    "This assumes that the labelled rows are a random sample; if not, set labels.missing: unknown."
)


@dataclass
class Memory:
    """What is carried from one evaluation to the next. The times are prediction times."""

    closed: dict[Subject, int] = field(
        default_factory=dict
    )  # up to when a resolved incident's rows are dealt with
    stale: dict[Subject, int] = field(
        default_factory=dict
    )  # up to when an incident that is over is no news
    folded_breaches: set[Subject] = field(
        default_factory=set
    )  # folded segment values, as last judged

    def recall(self, stored: tuple[PastIncidents, ...]) -> None:
        """What is stored wins: a restart has no memory, and a follower's lacks the incidents that the leader ended."""
        for past in stored:
            self.stale[past.subject] = past.known_until
            if past.resolved_until is not None:
                self.closed[past.subject] = past.resolved_until

    def past_incidents(self) -> tuple[PastIncidents, ...]:
        return tuple(
            PastIncidents(subject, stale, self.closed.get(subject))
            for subject, stale in self.stale.items()
        )

    def prune(self, windowed: WindowedMetrics) -> None:
        """Forget what has left the history. A source that is empty for a moment says nothing of its segments."""
        self.closed = {
            subject: until
            for subject, until in self.closed.items()
            if windowed.scope.since < until <= windowed.at
        }
        if windowed.timeline.rows.any():
            values = {
                by: {*windowed.queries.groups(by), *windowed.folded_values(by)}
                for by in windowed.model.segments
            }
            self.stale = {
                subject: until
                for subject, until in self.stale.items()
                if subject.segment is None or subject.segment_value in values[subject.segment]
            }


def verdict_requests(windowed: WindowedMetrics) -> Iterator[AnyRequest]:
    """What `judge` reads."""
    for target in windowed.model.targets:
        if judges_overall(target, windowed.model):
            yield from TargetRows(windowed, target, None).requests()
        if target.by:
            yield from TargetRows(windowed, target, target.by).requests()
        if target.by and windowed.folded_values(target.by):
            yield from TargetRows(windowed.unfolded(), target, target.by).requests()


def judge(windowed: WindowedMetrics, open_alerts: OpenAlerts, memory: Memory) -> list[Verdict]:
    memory.recall(open_alerts.past_incidents)
    memory.prune(windowed)
    failure = model_failure(windowed.timeline, windowed.model.task == "binary")
    verdicts = []
    for target in windowed.model.targets:
        if judges_overall(target, windowed.model):
            overall = _Judge(windowed, target, None, open_alerts, memory).verdicts()
            verdicts += [_failed(verdict, failure) for verdict in overall]
        if target.by:
            verdicts += _Judge(windowed, target, target.by, open_alerts, memory).verdicts()
            verdicts += _of_folded_values(windowed, target, target.by, open_alerts, memory)
    return verdicts


def _of_folded_values(
    windowed: WindowedMetrics, target: Target, by: str, open_alerts: OpenAlerts, memory: Memory
) -> Iterator[Verdict]:
    """They may be thousands, so one has a verdict only while that raises an alert, or can end one."""
    if not windowed.folded_values(by):
        return
    alerting = _alerting(open_alerts, memory)
    first_folded = len(windowed.queries.groups(by))
    for verdict in _Judge(
        windowed.unfolded(), target, by, open_alerts, memory, first_folded
    ).verdicts():
        if verdict.status == "breached":
            memory.folded_breaches.add(verdict.subject)
        else:
            memory.folded_breaches.discard(verdict.subject)
        if (
            verdict.status == "breached"
            or verdict.lingering
            or verdict.needs_attention
            or verdict.subject in alerting
        ):
            yield verdict


def _alerting(open_alerts: OpenAlerts, memory: Memory) -> frozenset[Subject]:
    return (
        open_alerts.breached | open_alerts.lingering | open_alerts.unknown | memory.folded_breaches
    )


def _failed(verdict: Verdict, failure: str | None) -> Verdict:
    if failure is None:
        return verdict
    if verdict.status == "breached":
        return replace(verdict, reason=f"{verdict.reason} {failure}", recovering=False)
    if not METRICS[verdict.metric].needs_labels:
        return verdict
    return replace(
        verdict, status="unknown", reason=failure, model_failed=True, idle=False, cleared=False
    )


def _breached_on_few_labels(verdict: Verdict, missing: MissingLabels, cause: str) -> Verdict:
    start, end = missing.period()
    reason = (
        f"{verdict.reason} Only {missing.labelled_share():.1%} of the rows have a label, but late labels do not"
        f" explain the figure: {cause}. {_ASSUMES_SAMPLING}"
    )
    return replace(verdict, status="breached", reason=reason, period=(moment(start), moment(end)))


def _can_page_on_few_labels(verdict: Verdict, missing: MissingLabels) -> bool:
    return verdict.status != "unknown" and missing.are_many() and missing.at_last_shares.can_page()


def _with_both_readings(verdict: Verdict, missing: MissingLabels) -> Verdict:
    reason = (
        f"{verdict.reason} Only {missing.labelled_share():.1%} of the rows have a label, which is fewer than expected."
        " Either the model has got worse, or the labels of the rows that it got right are late."
        " Labelling a random sample of the other rows would tell which."
    )
    return replace(verdict, status="unknown", reason=reason, needs_attention=True)


@dataclass
class _Judge:
    """One target, overall or for each value of a segment."""

    windowed: WindowedMetrics
    target: Target
    by: str | None
    open_alerts: OpenAlerts
    memory: Memory
    first_group: int = 0  # those before it are judged elsewhere

    def __post_init__(self) -> None:
        self.metric = METRICS[self.target.metric]
        self.window, self.wait = (
            self.windowed.lengths[self.target.window],
            self.windowed.wait(self.target.metric),
        )
        self.rows = TargetRows(self.windowed, self.target, self.by)
        self.per_class = self.rows.per_class
        self.focus = self.rows.focus

    def verdicts(self) -> Iterator[Verdict]:
        target, names = self.target, self._names
        if self.per_class and self.focus is None:
            if self.by is None:
                classes = self.windowed.queries.vocabulary.classes
                hint = f"; {suggest(target.of_class or '', classes)}" if classes else "."
                verdict = self._verdict(
                    None, None, f"No prediction or label has the class {target.of_class!r}{hint}"
                )
                yield replace(verdict, needs_attention=bool(classes))
            return
        of_class = (
            None if self.focus is None else self.windowed.queries.vocabulary.classes[self.focus]
        )
        measured = measure(
            self.windowed, target.window, target.metric, self.by, per_class=self.per_class
        )
        measurements = {
            each.segment_value or "": each for each in measured if each.of_class == of_class
        }
        self.alpha = ALPHA / max(len(measurements), 1)
        if not self.rows.by_burn_rate:
            for group, name in enumerate(names):
                if group >= self.first_group and name in measurements:
                    yield self._by_figure(group, measurements[name])
            return
        for group, course in self._courses():
            verdict = self._by_course(
                group, names[group] or None, measurements.get(names[group]), course
            )
            if (
                verdict.measurement
                or verdict.status == "breached"
                or verdict.subject in self.open_alerts.breached
            ):
                yield verdict

    def _past_limit(self, value: float | None) -> bool:
        """Beyond the rounding of a ratio that equals its limit."""
        shortfall = 0 if value is None else value - self.target.limit
        return (-shortfall if self.target.bound == "min" else shortfall) > 1e-12 * max(
            1, abs(self.target.limit)
        )

    def _verdict(
        self, segment_value: str | None, measurement: Measurement | None, unknown: str = NO_ROWS
    ) -> Verdict:
        """By the figure alone, which cannot yet be a breach."""
        target, subject = self.target, Subject(self.target.name, self.by, segment_value)
        reason = (measurement and measurement.reason) or unknown
        verdict = Verdict(
            subject,
            "unknown",
            reason,
            target.metric,
            target.window,
            target.bound,
            target.limit,
            target.severity,
            measurement,
        )
        if measurement is None or measurement.value is None:
            return replace(verdict, idle=reason == NO_ROWS)
        interval = " to ".join(
            self.metric.spell(limit or 0) for limit in (measurement.lower, measurement.upper)
        )
        reason = (
            f"{self._name(segment_value)} is {self.metric.spell(measurement.value)} (95% interval {interval}) on"
            f" {measurement.n:,} rows in the {target.window} up to {spoken_time(measurement.window_end)}, {self._goal}."
        )
        return replace(
            verdict,
            status="at_risk" if self._past_limit(measurement.value) else "met",
            reason=reason,
        )

    def _by_figure(self, group: int, measurement: Measurement) -> Verdict:
        verdict = self._verdict(measurement.segment_value, measurement)
        if verdict.status == "unknown" and not verdict.idle and self._deserves_warning:
            return replace(verdict, can_page=False, never_pages=True)
        if verdict.status != "at_risk":
            return verdict
        if self.target.rule == "significant" and verdict.subject not in self.open_alerts.breached:
            best = self._at_best(group)
            if not self._past_limit(best):
                return replace(verdict, reason=f"{verdict.reason} That could still be chance.")
            growth = self.windowed.growth(self.target.window, self.target.metric)
            if not all(self._past_limit(best * factor) for factor in growth):
                return replace(
                    verdict, reason=f"{verdict.reason} The model's rows do not fill the window yet."
                )
        return replace(verdict, status="breached")

    @property
    def _deserves_warning(self) -> bool:
        """If it cannot page. Some segment values are always small, and so is a window that has not filled yet."""
        return (
            self.by is None and self.windowed.at - self.wait - self.window >= self.windowed.oldest
        )

    def _at_best(self, group: int) -> float:
        """The figure's confidence limit on the side of the target, at the confidence that pages."""
        place = (group if self.by else -1, *([self.focus] if self.per_class else []))
        return float(self._most_favourable[place])

    @cached_property
    def _most_favourable(self) -> Array:
        figure = figure_of(
            self.windowed,
            self.target.window,
            self.target.metric,
            self.by,
            self.per_class,
            self.alpha,
        )
        return figure.upper if self.target.bound == "min" else figure.lower

    def _by_course(
        self, group: int, segment_value: str | None, measurement: Measurement | None, course: Course
    ) -> Verdict:
        verdict = self._verdict(segment_value, measurement)
        firing, past_limit = (
            verdict.subject in self.open_alerts.breached,
            verdict.status == "at_risk",
        )
        closed, stale, end_of = (
            self.memory.closed,
            self.memory.stale,
            course.evidence.timeline.end_of,
        )
        troubled = course.last_troubled(firing, past_limit, closed.get(verdict.subject))
        missing = MissingLabels(course)
        # Counted as correct, that many missing labels would hide a breach, or show it to be over.
        flattered = (
            past_limit and closed.get(verdict.subject, 0) < course.settled and missing.are_many()
        )
        disagrees = (
            flattered
            and not course.significant(course.recent)[0]
            and self._past_limit(self._at_best(group))
        )
        if verdict.subject not in stale:
            stale[verdict.subject] = end_of(course.ripe)
        if disagrees and (cause := missing.why_not_late()):
            return _breached_on_few_labels(verdict, missing, cause)
        over = troubled is not None and not flattered and course.is_over(troubled, firing)
        if firing and over:
            stale[verdict.subject] = end_of(course.ripe)
        # Slow labels may prove a short incident only after it has ended. It still gets its page.
        if troubled is not None and (not over or end_of(troubled) > stale[verdict.subject]):
            return self._breached(
                verdict, course, over, over or (not flattered and course.recovering())
            )
        if disagrees or (flattered and verdict.subject in self.open_alerts.unknown):
            return _with_both_readings(verdict, missing)
        if not past_limit and (after_cut := self._after_cut(verdict, course)):
            return after_cut
        if (
            firing
        ):  # or it would page again when the wait grows, or the evidence that it is over wavers
            closed[verdict.subject] = end_of(course.ripe) if over else course.settled
        if verdict.status == "unknown":
            judged = over or (course.recent.rows[0, 0] > course.recent.waiting[0, 0])
            verdict = replace(
                verdict, cleared=firing and bool(judged) and not self._sample_still_past(missing)
            )
        elif over and past_limit:
            verdict = replace(
                verdict,
                reason=f"{verdict.reason} Later labels show that the drop is over.",
                recovering=True,
            )
        elif proof := course.lingering(verdict.subject in self.open_alerts.lingering, past_limit):
            reason = f"{self._proved(segment_value, proof)} It has stayed past its limit, though never far enough to page."
            verdict = replace(verdict, reason=reason, lingering=True)
        elif past_limit:
            verdict = replace(verdict, reason=f"{verdict.reason} That could still be chance.")
        if self.metric.needs_labels and not (
            course.can_page() or _can_page_on_few_labels(verdict, missing)
        ):
            seen = course.share_seen()
            cause = "it has too few labelled rows in a window"
            if seen < 0.5:
                cause = f"only {seen:.1%} of the rows that could be errors have a label, and the rest count as correct"
            verdict = replace(
                verdict,
                reason=f"{verdict.reason} This target cannot page: {cause}.",
                can_page=False,
            )
            verdict = replace(
                verdict, never_pages=self._deserves_warning and not course.could_page_lately()
            )
        return verdict

    def _sample_still_past(self, missing: MissingLabels) -> bool:
        """A figure that some unlabelled rows leave undefined clears nothing while the labelled ones are as bad."""
        if (
            self.windowed.unsampled.intersection(SHARES[self.target.metric].decisions)
            or not missing.are_many()
        ):
            return False
        return missing.proof_as_labelled(alerting=True) is not None

    def _after_cut(self, verdict: Verdict, course: Course) -> Verdict | None:
        """Without label times a cut in reviews passes for a wait, which would keep the rows since from being judged."""
        if (
            not (self.metric.needs_labels and self.windowed.label_profile.waits_if_cut)
            or verdict.status == "unknown"
        ):
            return None
        settled = self.windowed.at - self.windowed.label_profile.wait_if_cut(
            SHARES[self.target.metric].decisions
        )
        if settled <= course.settled:
            return None
        missing = MissingLabels(replace(course, settled=settled))
        firing = verdict.subject in self.open_alerts.breached
        proof = missing.proof_as_labelled(firing or verdict.subject in self.open_alerts.unknown)
        if proof is None:
            return None
        verdict = replace(verdict, reason=self._proved(verdict.subject.segment_value, proof))
        if cause := missing.why_not_late():
            return _breached_on_few_labels(verdict, missing, cause)
        verdict = _with_both_readings(verdict, missing)
        return replace(verdict, reason=f"{verdict.reason} So would labels.time or labels.maturity.")

    def _breached(self, verdict: Verdict, course: Course, over: bool, recovering: bool) -> Verdict:
        period = course.period()
        sentences = [verdict.reason, "The alert holds until every window is back within its limit."]
        if period:
            proof = course.proof(period[0], over)
            sentences = [self._proved(verdict.subject.segment_value, proof)]
            began = spoken_time(moment(period[0]))
            sentences.append(
                f"It went past its limit at {began}."
                if over
                else f"It has been past its limit since {began}."
            )
            if proof.waiting:
                sentences.append(
                    f"Rows that have no label yet ({proof.waiting:,}) count as correct in that."
                )
        if course.evidence.assumes_sampling:
            sentences.append(_ASSUMES_SAMPLING)
        if over:
            sentences.append("Later labels show that the drop is over.")
        elif recovering:
            sentences.append("It is recovering: the latest labelled rows meet the target.")
        times = period and (moment(period[0]), moment(period[1]))
        return replace(
            verdict,
            status="breached",
            reason=" ".join(sentences),
            period=times,
            recovering=recovering,
            idle=False,
        )

    def _proved(self, segment_value: str | None, proof: Proof) -> str:
        share = 1 - proof.rate if self.target.bound == "min" else proof.rate
        figure = self.metric.spell(float(SHARES[self.target.metric].figure(np.array(share))))
        bound = ("at most " if self.target.bound == "min" else "at least ") if proof.waiting else ""
        return (
            f"{self._name(segment_value)} is {bound}{figure} in the {spoken_duration(proof.end - proof.start)} up to"
            f" {spoken_time(moment(proof.end))} ({proof.errors:,} of {proof.rows:,} rows count against it),"
            f" {self._goal}."
        )

    def _name(self, segment_value: str | None) -> str:
        name = self.target.metric + (f" of class {self.target.of_class}" if self.per_class else "")
        return name + (f" for {self.by} {segment_value}" if self.by else "")

    @cached_property
    def _goal(self) -> str:
        target, cut = self.target, self.windowed.queries.cut
        goal = f"against a target of at {'least' if target.bound == 'min' else 'most'} {self.metric.spell(target.limit)}"
        goal += f" over {target.window}"
        if self.windowed.model.threshold is None:
            return goal
        return goal + (
            ", at each row's own threshold" if cut is None else f", at threshold {cut:.10g}"
        )

    def _courses(self) -> Iterator[tuple[int, Course]]:
        windowed, metric, share = self.windowed, self.target.metric, SHARES[self.target.metric]
        limit = share.share(self.target.limit)
        bad, good, allowed = (share.misses, share.hits, 1 - limit)
        if self.target.bound == "max":
            bad, good, allowed = good, bad, limit
        for group, timeline, shares in self.rows.timelines(self.first_group):
            timeline = windowed.settle(timeline, metric)
            if self.first_group and self._can_skip(
                group, float(np.sum(timeline.plain.sum(axis=-1) * bad)), allowed
            ):
                continue
            design_effect = windowed.design_effect(metric)
            if self.by or self.per_class:
                design_effect = windowed.design_effect_in(timeline, share, self.wait)
            if self.metric.needs_labels and not self.per_class:
                timeline = allowing_for_corrections(
                    timeline, windowed.label_profile.label_delays, bad
                )
            evidence = Evidence(
                timeline, bad, good, shares if self.metric.needs_labels else None, design_effect
            )
            # The newest rows are always the least labelled, so shorter windows say nothing of the labelled share.
            ladder = metric != "labelled_share"
            yield (
                group,
                Course(
                    evidence,
                    windowed.label_profile,
                    self.window,
                    allowed,
                    self.alpha,
                    windowed.at - self.wait,
                    ladder,
                ),
            )

    def _can_skip(self, group: int, errors: float, allowed: float) -> bool:
        """Whether a folded value has no alert, and too few errors for one even if they came in a row."""
        subject = Subject(self.target.name, self.by, self._names[group])
        return allowed**errors > ALPHA and subject not in self._alerting

    @cached_property
    def _names(self) -> list[str]:
        return self.windowed.queries.groups(self.by)

    @cached_property
    def _alerting(self) -> frozenset[Subject]:
        return _alerting(self.open_alerts, self.memory)
