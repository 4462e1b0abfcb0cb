"""One target as a page shows it: the verdict that matters most, and the alert that goes with it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from monitor.alerts.details import details, title_figure
from monitor.alerts.records import BREACHED, Alert, Details
from monitor.config.model import Model, Target
from monitor.core.results import Evaluation, Status, Subject, Verdict
from monitor.core.times import spoken_duration
from monitor.views import figures

_NOT_JUDGED = "There is no figure for it at present."
_SILENCE_OPTIONS = ("--for", "4h", "--reason", "Being looked into")


@dataclass(frozen=True)
class TargetCard:
    """Without verdicts, as while the source fails, it has the target's settings to go by."""

    name: str
    model: str
    verdicts: Sequence[Verdict]  # worst first
    alerts: Sequence[Alert]  # pending and firing
    config: Model | None
    evaluation: Evaluation | None
    chosen_segment: str | None = None  # the value that the reader asked for

    @cached_property
    def verdict(self) -> Verdict:
        """The chosen segment's, or a breach, or that of a page that is open, or the worst."""
        for each in self.verdicts if self.chosen_segment is not None else ():
            if each.subject.segment_value == self.chosen_segment:
                return each
        if self.verdicts and self.verdicts[0].status == "breached":
            return self.verdicts[0]
        for alert in sorted(self.alerts, key=_importance):
            if alert.key.name == BREACHED:
                return self._verdict_on(alert.key.subject)
        if self.verdicts:
            return self.verdicts[0]
        return self._verdict_on(Subject(self.name))

    @cached_property
    def alert(self) -> Alert | None:
        own = [each for each in self.alerts if each.key.subject == self.verdict.subject]
        return min(own, key=_importance, default=None)

    @cached_property
    def heading(self) -> str:
        """What to say in place of the status, where a page is open though no breach shows."""
        alert = self.alert
        if alert is None or alert.key.name != BREACHED or self.verdict.status == "breached":
            return ""
        return "Still firing" if alert.fired_at else "Pending"

    @cached_property
    def look(self) -> Status:
        if self.alert is None or not self.heading:
            return self.verdict.status
        return "breached" if self.alert.fired_at else "at_risk"

    @property
    def is_blind(self) -> bool:
        """Whether it cannot be judged for a cause that pages at the target's own severity."""
        return self.verdict.model_failed or self.verdict.labels_unusable

    @property
    def timer(self) -> str:
        """What an alert is waiting for, and for how much longer."""
        alert = self.alert
        target = self._target
        if alert is None or target is None or alert.key.name != BREACHED:
            return ""
        if alert.fired_at is None:
            left = _time_left(target.pending_for, alert.waited)
            return f"Pending: it fires after {left} more in breach."
        if alert.clear_for is not None:
            left = _time_left(target.keep_firing_for, alert.clear_for)
            return f"It resolves after {left} more without a breach."
        if self.heading:
            return "It stays open until the target can be judged again."
        return ""

    @property
    def recent_figure(self) -> str | None:
        """The figure that is past the limit, where the settled one is not."""
        if self.verdict.status != "breached" or figures.past_limit(self.verdict):
            return None
        return title_figure(self.verdict)

    @cached_property
    def details(self) -> Details:
        """The same lines as its page has."""
        verdict = self.verdict
        past_limit = verdict.status == "breached" or verdict.lingering
        if past_limit and self._target and self.config and self.evaluation:
            return details(verdict, self._target, self.config, self.evaluation)
        if self.alert and self.alert.details:
            return self.alert.details
        return Details("", verdict.diagnosis or "", verdict.advice or "", "", None)

    @property
    def silence_command(self) -> str:
        """For its segment alone, unless the target has other alerts too."""
        subject = self.verdict.subject
        options = ["--target", self.name]
        if subject.segment and all(each.key.subject == subject for each in self.alerts):
            options += ["--segment", f"{subject.segment}={subject.segment_value}"]
        return silence_command(self.model, *options)

    @cached_property
    def _target(self) -> Target | None:
        targets = self.config.targets if self.config else ()
        return next((each for each in targets if each.name == self.name), None)

    def _verdict_on(self, subject: Subject) -> Verdict:
        for each in self.verdicts:
            if each.subject == subject:
                return each
        policy = self._target or self.verdicts[0]
        return Verdict(
            subject,
            "unknown",
            _NOT_JUDGED,
            policy.metric,
            policy.window,
            policy.bound,
            policy.limit,
            policy.severity,
            measurement=None,
        )


def silence_command(model: str, *options: str) -> str:
    return shlex.join(["ontarget", "silence", "add", "--model", model, *options, *_SILENCE_OPTIONS])


def _importance(alert: Alert) -> tuple[bool, ...]:
    return alert.key.name != BREACHED, alert.fired_at is None, alert.key.segment is not None


def _time_left(length: timedelta, passed: timedelta | None) -> str:
    return spoken_duration(max(length - (passed or timedelta()), timedelta()))
