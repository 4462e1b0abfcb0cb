"""A page's title and lines, from real evaluations."""

import json
import shlex
from datetime import timedelta

import pytest

from monitor.alerts.records import AlertState
from monitor.alerts.transitions import advance
from monitor.config.load import load_config
from monitor.evaluation.evaluator import evaluate_once
from tests.alerts.timeline import MINUTE, START

AWKWARD = "it's $(x); <!here>"


def pages(folder, header, row, model, name="m"):
    """By segment value. `row(i)` gives the cells of the row that is i minutes old."""
    lines = [f"id,time,{header}"]
    lines += [f"{i},{(START - i * MINUTE).isoformat()},{row(i)}" for i in range(1, 3 * 1440)]
    (folder / "rows.csv").write_text("\n".join(lines))
    model["predictions"] = {"path": "rows.csv"} | model.get("predictions", {})
    (folder / "ontarget.yaml").write_text(json.dumps({"models": {name: model}}))
    config = load_config(folder / "ontarget.yaml")
    evaluation = evaluate_once(config, START, advise=True)[name]
    state, _ = advance(name, config.models[name], AlertState(), evaluation, START, timedelta())
    return {alert.key.segment_value: alert for alert in state.alerts if alert.details}


def test_the_title_has_the_figure_that_broke_while_the_window_still_meets_its_target(tmp_path):
    def row(i):
        return f"0.9,{int(i > 180 or i % 2)},{AWKWARD if i % 2 == 0 else 'FR'}"

    target = {"name": "p", "metric": "precision", "min": 0.85, "window": "24h", "by": "shop"}
    model = {"threshold": 0.5, "targets": [target]}
    page = pages(tmp_path, "score,label,shop", row, model)[AWKWARD]
    title, _, figure = page.summary.partition(", with ")
    assert title == f"m: p for shop={AWKWARD} breached its minimum of 85.0%"
    assert float(figure.removesuffix("%")) < 85
    assert f" is {figure} in the " in page.description
    assert "2026-03-10 0" in page.details.since
    assert page.details.where == f"In shop={AWKWARD}."
    assert "rows count against precision" in page.details.confidence
    words = shlex.split(page.details.rows_command)
    assert words[:6] == ["ontarget", "rows", "m", "--outcome", "fp", "--window"]
    assert words[7:] == ["--at", "2026-03-10T12:00:00Z", "--segment", f"shop={AWKWARD}"]


def test_a_multiclass_page_names_the_commonest_mistake(tmp_path):
    def row(i):
        return ("cat,cat", "dog,dog", "fox,dog", "dog,fox", "dog,fox")[i % 5]

    model = {
        "task": "multiclass",
        "predictions": {"predicted": "said"},
        "targets": [{"metric": "accuracy", "min": 0.9, "window": "24h"}],
    }
    details = pages(tmp_path, "said,label", row, model)[None].details
    assert "class fox that were taken for dog: 67% of" in details.next_step
    assert "--outcome wrong" in details.rows_command


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("m", "ontarget rows m --outcome wrong --window 24h --at 2026-03-10T12:00:00Z"),
        ("a b", "ontarget rows 'a b' --outcome wrong --window 24h --at 2026-03-10T12:00:00Z"),
    ],
)
def test_a_regression_page_has_its_interval_and_a_next_step(tmp_path, name, command):
    model = {
        "task": "regression",
        "predictions": {"predicted": "said"},
        "targets": [{"name": "e", "metric": "mae", "max": 1, "window": "24h"}],
    }
    page = pages(tmp_path, "said,label", lambda i: f"{i + 5},{i}", model, name)[None]
    assert page.summary == f"{name}: e breached its maximum of 1, with 5"
    assert page.details.confidence.startswith("The 95% interval of mae is ")
    assert "largest errors" in page.details.next_step
    assert page.details.rows_command == command
