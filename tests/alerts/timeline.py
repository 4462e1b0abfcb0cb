"""Evaluations made to order, and a player that feeds them to the alert code a minute apart."""

from datetime import UTC, datetime, timedelta

from monitor.alerts.records import AlertState
from monitor.alerts.transitions import advance
from monitor.config.model import Model
from monitor.core.results import Evaluation, Subject, Verdict

START = datetime(2026, 3, 10, 12, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


def model(*others, **target):
    targets = [{"name": "p", "metric": "precision", "min": 0.9, **target}, *others]
    return Model.model_validate({"predictions": {"path": "scores.csv"}, "targets": targets})


def verdict(
    status, country=None, target="p", metric="precision", severity="critical", days=None, **flags
):
    subject = Subject(target, country and "country", country)
    period = days and tuple(START + timedelta(days=day) for day in days)
    return Verdict(
        subject,
        status,
        f"It is {status}.",
        metric,
        "24h",
        "min",
        0.9,
        severity,
        None,
        period,
        **flags,
    )


def found(*verdicts, **fields):
    return Evaluation(
        "fraud",
        START,
        (),
        tuple(verdict(v) if isinstance(v, str) else v for v in verdicts),
        **fields,
    )


class Timeline:
    def __init__(self, config=None):
        self.model = config or model()
        self.state = AlertState()
        self.now = START
        self.transitions = []

    def step(self, outcome, elapsed=MINUTE):
        """What fired and resolved, as "firing ModelTargetBreached"."""
        self.now += elapsed
        outcome = found(outcome) if isinstance(outcome, str | Verdict) else outcome
        self.state, self.transitions = advance(
            "fraud", self.model, self.state, outcome, self.now, elapsed
        )
        return [f"{change.status} {change.alert.key.name}" for change in self.transitions]

    def play(self, *outcomes, alert="ModelTargetBreached"):
        """The alert's state after each outcome."""
        states = []
        for outcome in outcomes:
            self.step(outcome)
            mine = [each for each in self.state.alerts if each.key.name == alert]
            states.append("-" if not mine else "firing" if mine[0].fired_at else "pending")
        return " ".join(states)
