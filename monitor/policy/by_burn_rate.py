"""Judges a share of rows by its burn-rate windows, which also see rows that have not settled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from monitor.core.metric_specs import METRICS
from monitor.core.results import OpenAlerts, Verdict
from monitor.core.times import moment
from monitor.metrics.shares import SHARES
from monitor.policy import wording
from monitor.policy.degradation import Degradation, LatestRows
from monitor.policy.incidents import ErrorHistory
from monitor.policy.memory import IncidentMemory
from monitor.policy.missing_labels import MissingLabels
from monitor.policy.wording import Wording, adding


@dataclass(frozen=True, eq=False)
class BurnRateRule:
    """Decides one subject's verdict in one cycle. `apply` lists the decisions in their order."""

    by_figure: Verdict  # from `compare_with_limit`
    history: ErrorHistory
    wording: Wording
    open_alerts: OpenAlerts
    memory: IncidentMemory
    figure_is_significant: Callable[[], bool]  # a call, since it is costly and seldom needed
    should_be_able_to_page: bool
    unsampled: frozenset[int]  # the decisions whose labelled rows do not stand for the rest

    def apply(self) -> Verdict:
        subject = self.by_figure.subject
        if subject not in self.memory.known_until:
            self.memory.known_until[subject] = self.history.mature_until

        # 1. Missing labels keep the windows from firing, but lateness does not explain the figure.
        if self._only_figure_is_significant and (cause := self._missing.why_not_late()):
            return _breached_on_few_labels(self.by_figure, self._missing, cause)

        # 2. The windows show an incident that goes on, or one that ended before it could page.
        if self._firing and self._is_over:
            self.memory.known_until[subject] = self.history.mature_until
        if self._has_incident():
            return self._breached()

        # 3. As in 1, but the labels may only be late. Once said, that holds while they are missing.
        already_said = self._labels_could_hide_breach and subject in self.open_alerts.unknown
        if self._only_figure_is_significant or already_said:
            return _worse_or_late_labels(self.by_figure, self._missing)

        # 4. The settled window meets the target, but the wait may be hiding later rows that do not.
        if self.by_figure.status == "met" and (verdict := self._after_cut_in_reviews()):
            return verdict

        # 5. The latest rows are past the limit, and the target asks for a page for that.
        if self._early_breach:
            return self._early_breach

        # 6. There is no breach.
        if self._firing:
            self._remember_resolved()
        return self._with_ability_to_page(self._with_early_warning(self._not_breached()))

    @cached_property
    def _firing(self) -> bool:
        return self.by_figure.subject in self.open_alerts.breached

    @cached_property
    def _past_limit(self) -> bool:
        return self.by_figure.status == "at_risk"

    @cached_property
    def _needs_labels(self) -> bool:
        return METRICS[self.by_figure.metric].needs_labels

    @cached_property
    def _missing(self) -> MissingLabels:
        return MissingLabels(self.history)

    @cached_property
    def _labels_could_hide_breach(self) -> bool:
        """Whether so many are missing that, counted as correct, they could hide or end a breach."""
        resolved_until = self.memory.resolved_until.get(self.by_figure.subject, 0)
        unresolved = resolved_until < self.history.settled
        return self._past_limit and unresolved and self._missing.are_many()

    @cached_property
    def _only_figure_is_significant(self) -> bool:
        if not self._labels_could_hide_breach or self.history.settled_is_significant():
            return False
        return self.figure_is_significant()

    @cached_property
    def _last_bad_position(self) -> int | None:
        resolved_until = self.memory.resolved_until.get(self.by_figure.subject)
        return self.history.last_bad_position(self._firing, self._past_limit, resolved_until)

    @cached_property
    def _is_over(self) -> bool:
        """Whether there was an incident, and later labels show that it has ended."""
        if self._last_bad_position is None or self._labels_could_hide_breach:
            return False
        return self.history.is_over(self._last_bad_position, self._firing)

    def _has_incident(self) -> bool:
        if self._last_bad_position is None:
            return False
        if not self._is_over:
            return True
        # Slow labels may prove a short incident only after it has ended. It still gets its page.
        ended = self.history.timeline.end_of(self._last_bad_position)
        return ended > self.memory.known_until[self.by_figure.subject]

    def _remember_resolved(self) -> None:
        """Or it would page again when the wait grows, or the evidence that it is over wavers."""
        until = self.history.mature_until if self._is_over else self.history.settled
        self.memory.resolved_until[self.by_figure.subject] = until

    def _breached(self) -> Verdict:
        history = self.history
        verdict = replace(self.by_figure, status="breached", idle=False)
        if period := history.period():
            began, latest = period
            proof = history.proof(began, self._is_over)
            reason = self.wording.breach(verdict.subject.segment_value, proof, began, self._is_over)
            verdict = self.wording.on_proof(verdict, proof, reason)
            verdict = replace(verdict, period=(moment(began), moment(latest)))
        elif self._early_breach:
            return self._early_breach
        else:
            verdict = adding(verdict, wording.ALERT_HOLDS)
        if history.evidence.assumes_sampling:
            verdict = adding(verdict, wording.ASSUMES_SAMPLING)
        if self._is_over:
            return replace(adding(verdict, wording.DROP_IS_OVER), recovering=True)
        if not self._labels_could_hide_breach and history.recovering():
            return replace(adding(verdict, wording.RECOVERING), recovering=True)
        return verdict

    @cached_property
    def _early_breach(self) -> Verdict | None:
        """It has no period, so that the burn-rate windows' later one is no second incident."""
        if self.wording.target.rule != "early":
            return None
        degradation = self._degradation(self._firing)
        if degradation is None:
            return None
        return replace(self._on_latest_rows(self.by_figure, degradation), status="breached")

    def _with_early_warning(self, verdict: Verdict) -> Verdict:
        """It gives way to the alerts that say more."""
        if self.wording.target.rule == "early" or self._firing or verdict.lingering:
            return verdict
        open_already = verdict.subject in self.open_alerts.degrading
        if degradation := self._degradation(open_already):
            warning = replace(self._on_latest_rows(verdict, degradation), degrading=True)
            # An unknown verdict must still say why its window has no figure.
            return adding(warning, verdict.reason) if verdict.status == "unknown" else warning
        if open_already and verdict.status == "unknown" and not verdict.idle:
            return replace(verdict, cleared=True)
        return verdict

    def _degradation(self, open_already: bool) -> Degradation | None:
        if not self.history.short_windows:
            return None
        resolved_until = self.memory.resolved_until.get(self.by_figure.subject, 0)
        if self._is_over and self._last_bad_position is not None:
            ended = self.history.timeline.end_of(self._last_bad_position)
            resolved_until = max(resolved_until, ended)
        return LatestRows(self.history, resolved_until).degradation(open_already)

    def _on_latest_rows(self, verdict: Verdict, degradation: Degradation) -> Verdict:
        proof = degradation.proof
        reason = self.wording.proof(verdict.subject.segment_value, proof)
        verdict = self.wording.on_proof(verdict, proof, reason)
        if degradation.allows_for_delay:
            verdict = adding(verdict, wording.ASSUMES_USUAL_DELAY)
        if self.history.evidence.assumes_sampling:
            verdict = adding(verdict, wording.ASSUMES_SAMPLING)
        verdict = adding(
            verdict, self.wording.outlook(degradation.breaks_at, self.history.timeline.at)
        )
        return replace(
            verdict, breaks_at=moment(degradation.breaks_at), idle=False, recovering=False
        )

    def _after_cut_in_reviews(self) -> Verdict | None:
        """Without label times a cut passes for a wait, and the rows since would go unjudged."""
        history = self.history
        if not (self._needs_labels and history.label_profile.waits_if_cut):
            return None
        wait = history.label_profile.wait_if_cut(SHARES[self.by_figure.metric].decisions)
        settled = history.timeline.at - wait
        if settled <= history.settled:
            return None
        subject = self.by_figure.subject
        missing = MissingLabels(replace(history, settled=settled))
        proof = missing.proof_as_labelled(self._firing or subject in self.open_alerts.unknown)
        if proof is None:
            return None
        reason = self.wording.proof(subject.segment_value, proof)
        verdict = self.wording.on_proof(self.by_figure, proof, reason)
        if cause := missing.why_not_late():
            return _breached_on_few_labels(verdict, missing, cause)
        return adding(_worse_or_late_labels(verdict, missing), wording.SETTINGS_WOULD_TELL)

    def _not_breached(self) -> Verdict:
        verdict = self.by_figure
        if verdict.status == "unknown":
            return replace(verdict, cleared=self._firing and self._labels_clear_breach())
        if self._is_over and self._past_limit:
            return replace(adding(verdict, wording.DROP_IS_OVER), recovering=True)
        already_lingering = verdict.subject in self.open_alerts.lingering
        if proof := self.history.lingering(already_lingering, self._past_limit):
            reason = self.wording.proof(verdict.subject.segment_value, proof)
            verdict = self.wording.on_proof(verdict, proof, reason)
            return replace(adding(verdict, wording.LINGERING), lingering=True)
        if self._past_limit:
            return adding(verdict, wording.COULD_BE_CHANCE)
        return verdict

    def _labels_clear_breach(self) -> bool:
        """For an undefined figure: whether the labels that there are show no breach any more."""
        if not (self._is_over or self.history.settled_has_labels()):
            return False
        if self.unsampled.intersection(SHARES[self.by_figure.metric].decisions):
            return True
        if not self._missing.are_many():
            return True
        return self._missing.proof_as_labelled(alerting=True) is None

    def _with_ability_to_page(self, verdict: Verdict) -> Verdict:
        if not self._needs_labels or self.history.can_page() or self._can_page_on_few_labels():
            return verdict
        verdict = adding(verdict, wording.cannot_page(self.history.share_seen()))
        never_pages = self.should_be_able_to_page and not self.history.could_page_lately()
        return replace(verdict, can_page=False, never_pages=never_pages)

    def _can_page_on_few_labels(self) -> bool:
        if self.by_figure.status == "unknown" or not self._missing.are_many():
            return False
        return self._missing.at_last_shares.can_page()


def _breached_on_few_labels(verdict: Verdict, missing: MissingLabels, cause: str) -> Verdict:
    start, end = missing.period()
    verdict = adding(verdict, wording.not_late_labels(missing.labelled_share(), cause))
    return replace(verdict, status="breached", period=(moment(start), moment(end)))


def _worse_or_late_labels(verdict: Verdict, missing: MissingLabels) -> Verdict:
    verdict = adding(verdict, wording.worse_or_late_labels(missing.labelled_share()))
    return replace(verdict, status="unknown", needs_attention=True)
