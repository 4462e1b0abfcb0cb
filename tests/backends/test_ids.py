"""Ids and classes are spelled, and refused, alike in an engine and in a ledger."""

import uuid

import numpy as np
import pytest

from monitor.core.errors import UserError
from tests.backends.cases import Rows, in_engine
from tests.support import evaluate, find

FLOATS = [(np.float64, 2**53), (np.float32, 2**24)]


@pytest.mark.parametrize("spelling", ["{}", " {} ", "\u00a0{}\r\n"])
def test_a_uuid_matches_whatever_its_case_and_the_spaces_around_it(conforms, spelling):
    rows = Rows(count=300, labelled=1, delay=0)
    ids = [str(uuid.UUID(bytes=rows.rng.bytes(16))) for _ in rows.ids]
    labels = rows.labels(id=[spelling.format(each.upper()) for each in ids])
    assert conforms(rows.predictions(id=ids), labels).rows["labelled"] == 300


@pytest.mark.parametrize(("kind", "limit"), FLOATS)
def test_a_few_rounded_ids_are_counted_and_stay_apart(conforms, kind, limit):
    rows = Rows(count=300, labelled=1, delay=0)
    ids = np.arange(300) + limit - 298
    found = conforms(rows.predictions(id=ids.astype(kind)), rows.labels(id=ids))
    assert (found.rows["predictions"], found.rows["labelled"], found.left_out["unreadable_id"]) == (
        300,
        298,
        2,
    )


@pytest.mark.parametrize("compute", ["source", "local"])
@pytest.mark.parametrize(("kind", "limit"), [*FLOATS, (str, 2.0**60)])
def test_a_column_of_rounded_ids_is_refused(engine, kind, limit, compute):
    rows = Rows(count=300)
    scored = rows.predictions(id=(np.arange(300) + limit).astype(kind), label=rows.truth)
    config = in_engine(engine, scored, labels={})
    config.models["m"] = config.models["m"].model_copy(update={"compute": compute})
    with pytest.raises(UserError, match=r"predictions.id: 300 of 300 rows .* rounded these ids"):
        evaluate(config)


def test_the_classes_of_probabilities_are_spelled_as_labels_are(conforms):
    rows = Rows(count=300, labelled=1, delay=0)
    scored = rows.predictions(low=1 - rows.score, high=rows.score, never=np.zeros(300))
    classes = {"0.0": "low", "1.0": "high", "2.0": "never"}
    found = conforms(
        scored,
        rows.labels(),
        task="multiclass",
        threshold=None,
        predictions={"probabilities": classes},
    )
    own = rows.age < 24
    assert find(found, "accuracy").value == pytest.approx(
        np.mean(rows.truth[own] == (rows.score[own] > 0.5))
    )


def test_ids_that_a_spreadsheet_has_rounded_are_counted(conforms):
    rows = Rows(count=300, labelled=1, delay=0)
    ids = ["1.23457E+15", "1,23457E+15", *map(str, range(298))]
    found = conforms(rows.predictions(id=ids), rows.labels(id=np.arange(300)))
    assert found.left_out["unreadable_id"] == 2
