"""Both kinds of `where`, and names that reach inside a column, on every backend."""

import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import accuracy_score, precision_score

from tests.backends.cases import table
from tests.support import ago, configure, evaluate, values

RANDOM = np.random.default_rng(3)
COUNTRY = RANDOM.choice(["DE", "FR", "US"], 900)
SCORE = RANDOM.random(900).round(3)
LABEL = (RANDOM.random(900) < np.where(COUNTRY == "US", 0.97, 0.6)).astype(int)


def rows():
    times = [ago(minutes=minute + 1) for minute in range(len(SCORE))]
    found = table("time,score,label,country", list(zip(times, SCORE, LABEL, COUNTRY, strict=True)))
    replies = [json.dumps({"predictions": [[round(1 - score, 3), score]]}) for score in SCORE]
    return found.append_column("response", pa.array(replies))


def precision(chosen):
    return pytest.approx(precision_score(LABEL[chosen], SCORE[chosen] >= 0.5))


def test_rows_that_fail_the_condition_are_left_out(conforms):
    found = conforms(rows(), labels={}, predictions={"where": "country <> 'US' -- test traffic"})
    assert values(found, "precision") == [precision(COUNTRY != "US")]


def test_a_target_judges_its_segment_values_together(conforms):
    target = {"metric": "precision", "min": 0.8}
    targets = [
        target | {"name": "europe", "where": {"country": ["DE", "fr"]}},
        target | {"name": "america", "where": {"country": "US"}},
        target | {"name": "nowhere", "where": {"country": "XX"}},
    ]
    found = conforms(rows(), labels={}, targets=targets, advise=True)
    assert [each.status for each in found.verdicts] == ["breached", "met", "unknown"]
    assert found.verdicts[0].measurement.value == precision(COUNTRY != "US")
    assert values(found, "precision") == [precision(COUNTRY != "")]


def test_a_score_inside_json_text(conforms):
    found = conforms(rows(), labels={}, predictions={"score": "response.predictions[0][1]"})
    assert values(found, "precision") == [precision(COUNTRY != "")]


def test_probabilities_inside_json_text(conforms):
    probabilities = {"column": "response.predictions[0]", "classes": [0, 1]}
    model = {"task": "multiclass", "threshold": None, "labels": {}}
    found = conforms(rows(), predictions={"probabilities": probabilities}, **model)
    assert values(found, "accuracy") == [pytest.approx(accuracy_score(LABEL, SCORE > 0.5))]


@pytest.mark.parametrize("compute", ["local", "source"])
def test_a_postgresql_array_is_indexed_from_zero(postgresql, compute):
    name = postgresql.load(rows())
    query = f"SELECT time, label, CAST(ARRAY[1 - score, score] AS real[]) AS probs FROM {name}"
    predictions = {"source": "e", "query": query, "score": "probs[1]"}
    config = configure(".", {"e": postgresql.url}, predictions=predictions, compute=compute)
    assert values(evaluate(config), "precision") == [precision(COUNTRY != "")]
