"""Made-up evaluations, so that the views can be tested in states that are slow to bring about."""

import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from monitor.alerts.records import BREACHED, Alert, Key, Transition
from monitor.config.model import Model
from monitor.core.results import (
    Advice,
    Band,
    CalibrationBin,
    Confusion,
    Estimate,
    Estimation,
    Evaluation,
    LabelSummary,
    Measurement,
    Subject,
    SweepPoint,
    Verdict,
)
from monitor.state.snapshot import Durations, ModelView, Point, ReceiverView, Snapshot

AT = datetime(2026, 3, 10, 12, tzinfo=UTC)
WAIT = timedelta(hours=3)
MARKUP = "<img src=x onerror=\"document.title='run'\"></script>[red]\\&"


def share(metric, value, n=800, window="24h", segment=None, segment_value=None, of_class=None):
    where = (window, AT - WAIT, segment, segment_value, of_class, metric)
    if value is None:
        return Measurement(*where, None, None, None, None, 0, 0, "No row has settled yet.")
    value = round(value * n) / n
    spread = 2 * math.sqrt(value * (1 - value) / n)
    band = (max(value - spread, 0), min(value + spread, 1))
    return Measurement(*where, value, *band, min(value + 0.01, 1), n, round(value * n), None)


def verdict(figure, limit=0.9, **fields):
    status = "unknown" if figure.value is None else "met" if figure.value >= limit else "breached"
    name = f"{figure.metric}_{figure.window}" + (f"_by_{figure.segment}" if figure.segment else "")
    subject = Subject(name, figure.segment, figure.segment_value)
    reason = (
        figure.reason
        or f"{figure.metric} is {figure.value:.1%} on {figure.n} rows at threshold 0.7."
    )
    made = Verdict(
        subject, status, reason, figure.metric, figure.window, "min", limit, "critical", figure
    )
    return replace(made, **fields)


def sweep_point(threshold):
    tp, fp = 900 * (1 - threshold**5), 9000 * (1 - threshold) ** 4
    fn, tn = 900 - tp, 9000 - fp
    ratios = {
        "precision": tp / (tp + fp),
        "recall": tp / 900,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "accuracy": (tp + tn) / 9900,
        "false_positive_rate": fp / 9000,
        "coverage": 1,
    }
    counts = {
        "true_positives": tp,
        "false_positives": fp,
        "false_negatives": fn,
        "true_negatives": tn,
    }
    figures = {
        name: Band(value, max(value - 0.02, 0), min(value + 0.02, 1))
        for name, value in ratios.items()
    }
    figures |= {
        name: Band(rows, None, None)
        for name, rows in (counts | {"flagged_per_day": tp + fp}).items()
    }
    return SweepPoint(threshold, figures)


def binary(model="fraud", precision=0.93, countries=("DE", "FR", "BR"), **fields):
    """A model with something in every field. Its first country is the weakest."""
    values = {
        "precision": precision,
        "recall": 0.83,
        "f1": 0.87,
        "accuracy": 0.97,
        "coverage": 0.99,
        "roc_auc": 0.96,
    }
    overall = [
        share(metric, value, window=window)
        for window in ("24h", "7d")
        for metric, value in values.items()
    ]
    segments = [
        share(
            metric,
            values[metric] - 0.1 / (1 + place),
            200,
            segment="country",
            segment_value=country,
        )
        for place, country in enumerate(countries)
        for metric in ("precision", "recall", "accuracy")
    ]
    flagged = Measurement(
        "24h",
        AT,
        None,
        None,
        None,
        "flagged_per_day",
        4200.0,
        4070.0,
        4330.0,
        4200.0,
        9900,
        None,
        None,
    )
    curve = tuple(sweep_point(step / 100) for step in range(100))
    cells = {
        ("positive", "positive"): 744,
        ("positive", "negative"): 56,
        ("negative", "positive"): 152,
    }
    whole = Evaluation(
        model,
        AT,
        (*overall, flagged, *segments),
        (
            verdict(overall[0]),
            *(verdict(each, 0.7) for each in segments if each.metric == "recall"),
        ),
        threshold=0.7,
        negative_below=0.2,
        checked_at=AT,
        newest_prediction=AT,
        rows={"predictions_read": 9910, "labels_read": 7000, "predictions": 9900, "labelled": 6900},
        left_out={"repeated": 10},
        label_profile=(
            LabelSummary(
                "positive", WAIT, "label times", {"positive": WAIT, "negative": WAIT / 2}, 0.8
            ),
        ),
        confusions=(
            Confusion(
                "24h", ("negative", "positive"), cells | {("negative", "negative"): 8948}, AT - WAIT
            ),
        ),
        calibration=tuple(
            CalibrationBin(step / 10 + 0.05, (step / 10 + 0.05) ** 1.2, 990) for step in range(10)
        ),
        reference={"precision": 0.96},
        advice=Advice(
            "24h",
            curve,
            curve[70],
            replace(curve[78], negative_below=0.2),
            "0.78 would meet every target.",
        ),
        estimation=Estimation((Estimate("24h", "precision", 0.92, 0.008),), {"24h": 0.04}),
        notes=("Accuracy is little better than always guessing negative.",),
    )
    return replace(whole, **fields)


def multiclass(model="topics", classes=None):
    names = tuple(classes or (f"class-{number}" for number in range(100)))
    overall = [share(metric, 0.8) for metric in ("precision", "recall", "accuracy")]
    each_class = [
        share(metric, 0.5 + 0.4 * place / len(names), of_class=name)
        for place, name in enumerate(names)
        for metric in ("precision", "recall")
    ]
    cells = {
        (a, b): 500 if a == b else 1 + i * j / 100
        for i, a in enumerate(names)
        for j, b in enumerate(names)
    }
    confusions = (Confusion("24h", names, cells, AT),)
    return Evaluation(
        model, AT, (*overall, *each_class), (verdict(overall[2], 0.75),), confusions=confusions
    )


def empty(model="new"):
    measurements = tuple(
        share(metric, None) for metric in ("precision", "recall", "accuracy", "coverage")
    )
    return Evaluation(
        model, AT, measurements, (verdict(measurements[0]),), threshold=0.5, rows={"predictions": 0}
    )


def config_of(evaluation, **timers):
    """Settings with the evaluation's targets."""
    targets = {
        each.subject.target: {
            "name": each.subject.target,
            "metric": each.metric,
            "window": each.window,
            each.bound: each.limit,
            "severity": each.severity,
            **timers,
        }
        for each in evaluation.verdicts
    }
    return Model(predictions={"path": "scores.csv"}, targets=list(targets.values()))


def view(evaluation, /, **fields):
    """The daemon's view of a model after one cycle, with an alert firing for each breach."""
    since = AT - timedelta(hours=5)
    alerts = tuple(
        Alert(
            evaluation.model,
            Key(BREACHED, *each.subject),
            "critical",
            each.reason,
            each.reason,
            since,
            since,
        )
        for each in evaluation.verdicts
        if each.status == "breached"
    )
    config, durations = config_of(evaluation), Durations().plus(0.2)
    made = ModelView(evaluation.model, config, timedelta(minutes=1), evaluation)
    made = replace(made, last_success=AT, evaluations=1, durations=durations, alerts=alerts)
    return replace(made, **fields)


def snapshot(*views, **fields):
    receivers = {
        "oncall": ReceiverView("oncall", "pagerduty", AT - timedelta(hours=5), deliveries=3)
    }
    return replace(
        Snapshot({each.name: each for each in views}, receivers, reloaded_at=AT, leader=True),
        **fields,
    )


class History:
    """A day in which each target slid to where it is now, and the alerts that are firing fired."""

    def __init__(self, snapshot):
        self.models = snapshot.models

    def log(self, model=None, limit=50, skip=0):
        alerts = [
            alert
            for each in self.models.values()
            if model in (None, each.name)
            for alert in each.alerts
        ]
        fired = [each for each in alerts if each.fired_at]
        lines = [Transition(alert.fired_at, "firing", alert, alert.summary) for alert in fired]
        return lines[skip : skip + limit]

    def deliveries(self, events):
        return {}

    def last_delivery(self, receiver):
        return None

    def charted_subject(self, model, target):
        return Subject(target)

    def series(self, model, subject):
        verdicts = self.models[model].evaluation.verdicts if self.models[model].evaluation else ()
        for each in verdicts:
            if each.subject == subject and each.measurement.value:
                return [self._point(each, step) for step in range(-288, 1)]
        return []

    @staticmethod
    def _point(verdict, step):
        fall = max(0.93 - verdict.measurement.value, 0) * min(-step / 100, 1)
        value = verdict.measurement.value + fall + 0.003 * math.sin(step / 9)
        status = "met" if value >= verdict.limit else "breached"
        at = AT + step * timedelta(minutes=5)
        return Point(at, value, value - 0.02, value + 0.02, status, False, status == "breached")
