"""Labels that are not understood, unreadable or disputed must not flatter a figure."""

from datetime import timedelta

import numpy as np
import pytest

from monitor.alerts.records import BREACHED, UNKNOWN
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from tests.support import AT, PRECISION_90, ago, configure, evaluate, find, write_csv

HOUR = timedelta(hours=1)


def flags(label, days=20, per_hour=20):
    """Rows of id, time, score and label. `label` is given a row's age in hours, and a random number."""
    rng = np.random.default_rng(3)
    ages = (np.arange(days * 24 * per_hour) + 0.5) / per_hour
    return [
        (index, ago(hours=age), 0.9, label(age, rng.random())) for index, age in enumerate(ages)
    ]


def inline(folder, rows, *targets, **model):
    predictions = write_csv(folder / "rows.csv", "id,time,score,label", rows)
    return configure(folder, predictions=predictions, targets=targets or [PRECISION_90], **model)


def apart(folder, rows, labels, **settings):
    predictions = write_csv(folder / "rows.csv", "id,time,score", [row[:3] for row in rows])
    labels = write_csv(folder / "labels.csv", "id,label,known", labels) | settings
    return configure(folder, predictions=predictions, labels=labels, targets=[PRECISION_90])


def respelt(hours, precision=0.5):
    def label(age, chance):
        if age < hours:
            return 1 if chance < precision else "wrong flag"
        return int(chance < 0.96)

    return label


@pytest.mark.parametrize("hours", [8, 30, 12 * 24])
@pytest.mark.parametrize("layout", ["inline", "undated", "dated"])
def test_a_new_spelling_leaves_the_verdict_unknown_and_is_quoted(tmp_path, hours, layout):
    rows = flags(respelt(hours))
    labels = [(index, label, time) for index, time, _, label in rows]
    settings = {"time": "known"} if layout == "dated" else {}
    evaluation = evaluate(
        inline(tmp_path, rows) if layout == "inline" else apart(tmp_path, rows, labels, **settings)
    )
    (verdict,) = evaluation.verdicts
    assert (verdict.status, find(evaluation, "precision").value) == ("unknown", None)
    assert "'wrong flag'" in verdict.reason


def test_nor_does_it_flatter_the_figures_that_no_target_judges(tmp_path):
    evaluation = evaluate(inline(tmp_path, flags(respelt(30)), windows=["7d"]))
    assert [
        find(evaluation, metric, "7d").value for metric in ("precision", "accuracy", "coverage")
    ] == [None, None, 1]


def test_a_new_spelling_of_the_right_label_is_no_breach(tmp_path):
    rows = flags(
        lambda age, chance: "confirmed" if age < 60 and chance < 0.96 else int(chance < 0.96)
    )
    (verdict,) = evaluate(inline(tmp_path, rows)).verdicts
    assert (verdict.status, "'confirmed'" in verdict.reason) == ("unknown", True)


def test_a_new_spelling_too_rare_to_change_the_verdict_leaves_it(tmp_path):
    assert (
        evaluate(inline(tmp_path, flags(respelt(30, precision=0.96)))).verdicts[0].status == "met"
    )


@pytest.mark.parametrize(
    "unsure",
    [
        lambda age: 0.2,
        lambda age: 0.4 if age % 24 < 8 else 0.05,
        lambda age: 0.2 if age % 168 < 48 else 0.05,
        lambda age: np.exp(-age / 10),
        lambda age: age < 30,
    ],
    ids=["steady", "by shift", "at weekends", "until reviewed", "for a fixed time"],
)
@pytest.mark.parametrize(("precision", "status"), [(0.94, "met"), (0.5, "breached")])
def test_a_steady_share_of_unsure_is_simply_unlabelled(tmp_path, unsure, precision, status):
    rng = np.random.default_rng(4)
    rows = flags(
        lambda age, chance: "unsure" if rng.random() < unsure(age) else int(chance < precision)
    )
    assert evaluate(inline(tmp_path, rows)).verdicts[0].status == status


def test_only_the_value_that_rose_is_quoted(tmp_path):
    rng, label = np.random.default_rng(4), respelt(30)
    rows = flags(lambda age, chance: "unsure" if rng.random() < 0.1 else label(age, chance))
    reason = evaluate(inline(tmp_path, rows)).verdicts[0].reason
    assert ("wrong flag" in reason, "unsure" in reason) == (True, False)


def test_a_rising_share_of_unsure_that_takes_the_errors(tmp_path):
    rng, label = np.random.default_rng(4), respelt(48, precision=0.7)
    rows = flags(lambda age, chance: "unsure" if rng.random() < 0.1 else label(age, chance))
    rows = [(*row[:3], "unsure" if row[3] == "wrong flag" else row[3]) for row in rows]
    (verdict,) = evaluate(inline(tmp_path, rows)).verdicts
    assert (verdict.status, "'unsure'" in verdict.reason) == ("unknown", True)


def test_errors_that_are_newly_disputed(tmp_path):
    rows = flags(respelt(30))
    votes = {"wrong flag": (0, 1), 0: (0,), 1: (1,)}
    labels = [(index, vote, time) for index, time, _, label in rows for vote in votes[label]]
    (verdict,) = evaluate(apart(tmp_path, rows, labels)).verdicts
    assert (verdict.status, "disputed" in verdict.reason) == ("unknown", True)


def test_newly_unreadable_numbers(tmp_path):
    rows = flags(lambda age, chance: "12 EUR" if age < 24 and chance < 0.5 else 1 + chance)
    config = inline(tmp_path, rows, {"metric": "mae", "max": 2}, task="regression", threshold=None)
    (verdict,) = evaluate(config).verdicts
    assert (verdict.status, "'12 EUR' (unreadable)" in verdict.reason) == ("unknown", True)


def test_a_new_spelling_does_not_take_the_default_label(tmp_path):
    rows = flags(lambda age, chance: chance < 0.96 and ("chargeback" if age < 4 else 1))
    labels = [(index, label or 0, time) for index, time, _, label in rows if label or index % 2]
    (verdict,) = evaluate(apart(tmp_path, rows, labels, default="negative", maturity="1h")).verdicts
    assert (verdict.status, "'chargeback'" in verdict.reason) == ("unknown", True)


def test_only_the_segment_with_the_new_spelling_is_unknown(tmp_path):
    rows = [(*row[1:], "DE") for row in flags(respelt(30), per_hour=5)]
    rows += [(*row[1:], "FR") for row in flags(respelt(0), per_hour=100)]
    predictions = write_csv(tmp_path / "rows.csv", "time,score,label,country", rows)
    verdicts = evaluate(
        configure(tmp_path, predictions=predictions, targets=[PRECISION_90 | {"by": "country"}])
    ).verdicts
    assert {each.subject.segment_value: each.status for each in verdicts} == {
        None: "met",
        "DE": "unknown",
        "FR": "met",
    }


def test_an_open_page_is_held_and_the_values_are_sent_at_its_severity(tmp_path):
    label = respelt(48)
    rows = flags(lambda age, chance: int(chance < 0.5) if 48 <= age < 72 else label(age, chance))
    labels = [(index, label, time) for index, time, _, label in rows]
    with evaluators(apart(tmp_path, rows, labels, time="known")) as models:
        pages = backtest(
            models["m"], [AT - hours * HOUR for hours in range(80, -1, -4)], "alerts", id
        ).pages
    critical = [page for page in pages if page.first.severity == "critical"]
    assert [(page.first.key.name, page.closed_at) for page in critical] == [
        (BREACHED, None),
        (UNKNOWN, None),
    ]
    assert "'wrong flag'" in critical[1].first.description
