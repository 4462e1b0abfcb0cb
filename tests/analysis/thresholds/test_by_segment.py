"""`thresholds --by`: the advised setting, once it is served, gives the figures that were shown."""

import csv
import io
import json

import numpy as np
import pytest
import yaml
from scipy.special import expit, logit
from sklearn.metrics import precision_score, recall_score

from monitor.config.load import load_config
from monitor.core.errors import UserError
from monitor.evaluation.evaluator import evaluate_once
from monitor.views.documents.thresholds import as_csv, as_json
from monitor.views.terminal.thresholds import print_answer
from tests.analysis.thresholds.asking import ask, figures, informative, table
from tests.support import AT

OFFSETS = {"DE": 2, "NO": -1, "=US": 0}  # of each country's log odds
MOST_RECALL = {"maximize": "recall", "require": ("precision>=0.8",), "by": "country"}


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    chance, label = informative(rng, 9000)
    country = rng.choice(list(OFFSETS), len(label))
    country[:10] = "LI"
    offset = np.array([OFFSETS.get(each, 0) for each in country])
    score = expit(logit(chance.clip(0.001, 0.999)) + offset).round(4)
    return {"score": score, "label": label, "country": country}


def segmented(folder, rows, **model):
    return table(folder, rows, predictions={"segments": ["country"]}, **{"threshold": 0.5} | model)


@pytest.mark.parametrize("scale", [1, -1, 100])
def test_the_figures_are_those_of_the_advised_thresholds(tmp_path, rows, scale):
    direction = int(np.sign(scale))
    rows["score"] = (rows["score"] * scale).round(4)
    config = segmented(tmp_path, rows, threshold=scale / 2, lower_is_positive=direction < 0)
    found = ask(config, **MOST_RECALL).by_segment
    assert set(found.values) == set(OFFSETS)
    cuts = np.array([found.values.get(each, found.default) for each in rows["country"]])
    flagged = direction * rows["score"] >= direction * cuts
    expected = precision_score(rows["label"], flagged), recall_score(rows["label"], flagged)
    assert figures(found.overall, "precision", "recall") == pytest.approx(expected)
    german = rows["country"] == "DE"
    expected_there = recall_score(rows["label"][german], flagged[german])
    assert figures(found.points["DE"], "recall") == pytest.approx([expected_there])
    single = ask(config, **MOST_RECALL | {"by": None}).advice.recommended
    assert expected[0] > 0.8 and expected[1] > single.figures["recall"].value + 0.1


@pytest.mark.parametrize(
    "model", [{"negative_below": 0.2}, {"strict": True}, {"task": "multiclass"}]
)
def test_the_printed_setting_gives_the_same_figures_once_served(tmp_path, rows, model, capsys):
    predictions = {"segments": ["country"]}
    if "task" in model:
        rows["guess"] = np.arange(len(rows["label"])) % 2
        rows["label"] = np.where(rows["label"], rows["guess"], 1 - rows["guess"])
        predictions |= {"predicted": "guess", "score": "score"}
    config = table(tmp_path, rows, predictions=predictions, threshold=0.5, **model)
    answer = ask(config, by="country", require=("precision>=0.8",))
    print_answer(answer)
    printed = capsys.readouterr().out
    setting = yaml.safe_load(printed[printed.index("threshold:\n") :])
    assert setting["threshold"] == json.loads(as_json(answer))["recommended"]["threshold"]
    served = ask(table(tmp_path, rows, predictions=predictions, **setting, **model)).advice.live
    metrics = "precision", "recall", "coverage"
    assert figures(served, *metrics) == pytest.approx(figures(answer.by_segment.overall, *metrics))


def test_requirements_of_each_value_and_of_all_hold_together(tmp_path, rows):
    require = ("recall by country>=0.6", "flag_rate<=0.42")
    answer = ask(segmented(tmp_path, rows), by="country", maximize="precision", require=require)
    found = answer.by_segment
    assert all(found.points[each].figures["recall"].lower >= 0.6 for each in OFFSETS)
    assert found.overall.figures["flag_rate"].upper <= 0.42
    listed = {row["segment_value"] for row in csv.DictReader(io.StringIO(as_csv(answer)))}
    assert listed == {"", "DE", "NO", "'=US", "LI"}


def test_the_requirement_that_blocks_is_named(tmp_path, rows):
    require = ("precision>=0.95", "recall>=0.9")
    answer = ask(segmented(tmp_path, rows), by="country", require=require)
    assert answer.by_segment is None and answer.advice.recommended is None
    assert answer.advice.reason.startswith("No threshold for each country meets")


def test_a_wrong_segment_gets_the_choices(tmp_path, rows):
    with pytest.raises(UserError, match=r"'contry' is not a segment.*the choices are 'country'"):
        ask(segmented(tmp_path, rows), by="contry")


def test_a_listed_value_that_no_row_has_is_noted(tmp_path, rows):
    served = {"by": "country", "values": {"de": 0.8, "DK": 0.6}, "default": 0.5}
    notes = evaluate_once(segmented(tmp_path, rows, threshold=served), AT)["m"].notes
    assert any(note.startswith("No row has the country 'DK', which") for note in notes)


def test_negative_below_may_not_pass_the_threshold_of_any_value(tmp_path):
    served = {"by": "country", "values": {"DE": 0.2}, "default": 0.5}
    model = {"predictions": {"path": "rows.csv"}, "threshold": served, "negative_below": 0.3}
    (tmp_path / "ontarget.yaml").write_text(json.dumps({"models": {"m": model}}))
    with pytest.raises(UserError, match=r"must not be above the threshold, 0\.2"):
        load_config(tmp_path / "ontarget.yaml")


@pytest.mark.parametrize("goal", [MOST_RECALL, {"by": "country"}])
def test_the_default_is_among_the_others_when_no_row_takes_it(tmp_path, rows, goal):
    rows["country"][:10] = "DE"
    found = ask(segmented(tmp_path, rows), **goal).by_segment
    assert min(found.values.values()) <= found.default <= max(found.values.values())
