import csv
import io
import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from monitor.cli import ontarget
from monitor.core.errors import UserError
from monitor.core.results import Subject
from monitor.core.times import moment
from monitor.evaluation.compliance import compliance
from monitor.metrics import rolling
from testbed.traffic import NEVER, during, hours_of, simulate, time_of
from tests.support import PRECISION_90, RECALL_80, alerts, evaluate

DAY = 24
START = 2 * DAY
END = 12 * DAY


def traffic(seed=1, per_day=2000, **shape):
    shape = {"precision": 0.95, "recall": 0.9, "flag_rate": 0.3} | shape
    return simulate(np.random.default_rng(seed), 14, per_day, **shape)


def with_drop():
    return traffic(precision=during(5 * DAY, 6 * DAY, 0.6, 0.95))


def standings(config, start=START, end=END, at=14 * DAY):
    return compliance(config, time_of(start), time_of(end), time_of(at)).models[0].standings


def within(rows, start=START, end=END):
    return rows.only((rows.time >= start) & (rows.time < end))


def test_the_figure_and_the_budget_are_those_of_the_periods_rows(tmp_path):
    rows = with_drop()
    targets = [PRECISION_90, RECALL_80, {"metric": "false_positive_rate", "max": 0.02}]
    precision, recall, false_flags = standings(rows.config(tmp_path, targets=targets))
    inside = within(rows)
    wrong = (inside.flagged & ~inside.label).sum()
    assert precision.value == pytest.approx(precision_score(inside.label, inside.flagged))
    assert recall.value == pytest.approx(recall_score(inside.label, inside.flagged))
    assert precision.budget.used == pytest.approx(wrong / (0.1 * inside.flagged.sum()))
    assert false_flags.budget.used == pytest.approx(wrong / (0.02 * (~inside.label).sum()))
    assert [each.met for each in (precision, recall, false_flags)] == [True, True, False]


def test_an_incident_has_the_hours_that_a_replay_gives_it(tmp_path):
    config = with_drop().config(tmp_path, targets=[PRECISION_90])
    (standing,) = standings(config)
    ((_, fired, resolved),) = alerts(config, 5 * DAY - 2, 7 * DAY + 4, step=1)
    (incident,) = standing.incidents
    assert hours_of(moment(incident.start)) == pytest.approx(fired, abs=1)
    assert standing.hours_breached == pytest.approx(resolved - fired, abs=1)
    assert standing.hours_unknown == 0


def test_a_healthy_model_has_no_hour_breached(tmp_path):
    config = traffic(precision=0.91).config(tmp_path, targets=[PRECISION_90])
    (standing,) = standings(config)
    assert (standing.hours_breached, standing.hours_unknown, standing.incidents) == (0, 0, [])


@pytest.mark.parametrize("most_cells", [rolling._MOST_CELLS, 0])
def test_a_plain_target_is_breached_in_the_hours_whose_window_is_past_it(
    tmp_path, monkeypatch, most_cells
):
    monkeypatch.setattr(rolling, "_MOST_CELLS", most_cells)
    rows = with_drop()
    targets = [{"metric": "precision", "min": 0.8, "rule": "plain"}]
    (standing,) = standings(rows.config(tmp_path, targets=targets))
    windows = (within(rows, end - DAY, end) for end in range(START + 1, END + 1))
    assert standing.hours_breached == sum(each.label[each.flagged].mean() < 0.8 for each in windows)
    assert len(standing.incidents) == 1


def test_an_area_has_hours_and_no_budget(tmp_path):
    rows = traffic(precision=during(5 * DAY, 7 * DAY, 0.4, 0.95))
    (standing,) = standings(rows.config(tmp_path, targets=[{"metric": "roc_auc", "min": 0.9}]))
    inside = within(rows)
    assert standing.value == pytest.approx(roc_auc_score(inside.label, inside.score), abs=1e-3)
    assert standing.budget is None
    assert DAY < standing.hours_breached < 3 * DAY
    assert len(standing.incidents) == 1


def test_a_breach_shorter_than_for_is_no_incident(tmp_path):
    (standing,) = standings(with_drop().config(tmp_path, targets=[PRECISION_90 | {"for": "3d"}]))
    assert standing.hours_breached > DAY
    assert standing.incidents == []


def test_hours_without_rows_are_unknown(tmp_path):
    rows = traffic()
    rows = rows.only((rows.time < 5 * DAY) | (rows.time > 8 * DAY))
    (standing,) = standings(rows.config(tmp_path, targets=[PRECISION_90]))
    assert standing.hours_unknown == pytest.approx(2 * DAY, abs=1)
    assert standing.hours_breached == 0


def test_rows_that_have_not_settled_are_unknown_and_not_in_the_figure(tmp_path):
    rows = traffic().delayed(3 * DAY)
    config = rows.config(tmp_path, labels={"maturity": "4d"}, targets=[PRECISION_90])
    (standing,) = standings(config)
    settled = within(rows, end=10 * DAY)
    assert standing.value == pytest.approx(precision_score(settled.label, settled.flagged))
    assert standing.hours_unknown == 2 * DAY
    (young,) = standings(config, start=11 * DAY)
    assert (young.value, young.met, young.budget, young.hours_unknown) == (None, None, None, DAY)
    assert "settled" in young.reason


@pytest.mark.parametrize("at", [14 * DAY, 300 * DAY])
def test_uneven_reviews_are_weighted_however_long_ago_they_were(tmp_path, at):
    rng = np.random.default_rng(2)
    rows = traffic(per_day=6000)
    sure = rows.score > 0.75
    label = np.where(rows.flagged, rng.random(len(sure)) < np.where(sure, 0.98, 0.7), rows.label)
    reviewed = rng.random(len(sure)) < np.where(sure, 0.9, 0.1)
    rows = replace(rows, label=label, known=np.where(reviewed, rows.time, NEVER))
    (standing,) = standings(rows.config(tmp_path, targets=[PRECISION_90]), at=at)
    assert label[reviewed & rows.flagged].mean() > 0.94
    assert standing.value == pytest.approx(0.84, abs=0.02)
    assert standing.budget.used == pytest.approx((1 - standing.value) / 0.1)
    assert standing.hours_breached > 0


def test_segments_and_slices_each_have_their_own_standing(tmp_path):
    rows = traffic()
    country = np.random.default_rng(3).choice(["DE", "FR", "US"], len(rows.time))
    broken = (country == "DE") & (rows.time > 5 * DAY) & (rows.time < 7 * DAY) & (rows.score > 0.8)
    rows = replace(rows, segment=country, label=rows.label & ~broken)
    targets = [
        PRECISION_90 | {"name": "others", "where": {"country": ["FR", "US"]}},
        PRECISION_90 | {"by": "country"},
    ]
    config = rows.config(tmp_path, targets=targets)
    others, _overall, *by_country = standings(config)
    assert {each.segment_value: len(each.incidents) for each in by_country} == {
        "DE": 1,
        "FR": 0,
        "US": 0,
    }
    inside = within(rows.only(country != "DE"))
    assert others.value == pytest.approx(precision_score(inside.label, inside.flagged))
    assert others.hours_breached == 0

    budgets = evaluate(config, time_of(14 * DAY)).budgets
    german = rows.flagged & (country == "DE")
    used = budgets[Subject("precision_24h_by_country", "country", "DE")].used
    assert used == pytest.approx((~rows.label[german]).mean() / 0.1, abs=0.01)
    rest = rows.flagged & (country != "DE")
    left = budgets[Subject("others")].left
    assert left == pytest.approx(1 - (~rows.label[rest]).mean() / 0.1, abs=0.01)


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        (END, START, "--from must be earlier than --to"),
        (-30_000 * DAY, -29_000 * DAY, "before 1970"),
        (20 * DAY, 21 * DAY, "has not begun"),
        (-9 * DAY, -DAY, "m has them from 2026-01-05 00:00 UTC to 2026-01-18"),
    ],
)
def test_a_wrong_period_says_which_would_do(tmp_path, start, end, message):
    with pytest.raises(UserError, match=message):
        standings(traffic().config(tmp_path, targets=[PRECISION_90]), start, end)


def test_the_command_reports_the_last_calendar_month_in_each_format(tmp_path):
    with_drop().config(tmp_path)
    model = {
        "predictions": {"path": "predictions.parquet"},
        "labels": {"path": "labels.parquet", "time": "known"},
        "threshold": 0.5,
        "targets": [PRECISION_90 | {"name": "=cmd"}],
    }
    (tmp_path / "ontarget.yaml").write_text(yaml.safe_dump({"models": {"fraud": model}}))

    def run(*options):
        at = (time_of(0) + timedelta(days=40)).isoformat()
        arguments = ["compliance", "-c", str(tmp_path), "--at", at, *options]
        return CliRunner().invoke(ontarget, arguments, catch_exceptions=False).stdout

    document = json.loads(run("--format", "json"))
    assert (document["from"], document["to"]) == ("2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z")
    (target,) = document["targets"]
    (line,) = csv.DictReader(io.StringIO(run("--format", "csv")))
    assert float(line["budget_used"]) == target["budget_used"]
    assert line["target"] == "'=cmd"
    assert target["incidents"] == len(document["incidents"]) == 1
    assert f"{target['budget_used']:.1%}" in run()
    with pytest.raises(UserError, match="fraud"):
        run("--model", "spam")
