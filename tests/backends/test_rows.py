"""`ontarget rows` on every backend."""

import csv
import io

import numpy as np
import pytest

from monitor.core.errors import UserError
from monitor.evaluation.rows import RowsRequest
from monitor.views.documents.found_rows import as_csv
from tests.backends.cases import Rows, ledger_only
from tests.support import AT, evaluate, find

BY_COUNTRY = {"segments": ["country"]}


@pytest.fixture(scope="module")
def rows():
    return Rows()


def listed(config, outcome, **options):
    return RowsRequest(outcome, **options).answer(config, "m", AT)


def assert_lists(found, rows, wanted, order):
    assert found.total == wanted.sum() > 0
    expected = rows.ids[wanted][np.argsort(order[wanted])]
    assert [row.id for row in found.rows] == list(expected[:100])


def test_each_outcome_in_its_order(backend, rows):
    config = backend(rows.predictions(), rows.labels(), predictions=BY_COUNTRY)
    recent = (rows.age < 54) & (rows.country != "us")
    known = rows.given & (rows.label_age >= 0)
    flagged = rows.score >= 0.5
    wrong = known & (flagged != rows.truth)
    for outcome, wanted, order in [
        ("fp", wrong & flagged, -rows.score),
        ("tn", known & ~wrong & ~flagged, rows.score),
        ("wrong", wrong, -abs(rows.score - 0.5)),
        ("unlabelled", ~known, -rows.age),
    ]:
        found = listed(config, outcome, window="54h", segments={"country": ["DE", "fr"]})
        assert_lists(found, rows, recent & wanted, order)
        assert {row.segments["country"] for row in found.rows} == {"de", "fr"}


def test_settled_rows_take_the_default_label_and_add_up_to_the_figure(backend, rows):
    labels = {"time": "known", "default": "negative", "maturity": "30h"}
    config = backend(rows.predictions(), rows.labels(rows.truth == 1), labels=labels)
    figure = find(evaluate(config), "false_positives")
    found = listed(config, "fp", settled=True)
    assert (found.total, found.window_end) == (figure.value, figure.window_end)
    assert {row.label for row in found.rows} == {"negative"}
    assert listed(config, "fp").total == 0


def test_multiclass_and_regression(backend, rows):
    names = np.array(["cat", "dog", "owl"])
    said, truth = rows.rng.choice(names, (2, len(rows.ids)))
    known = (rows.age < 24) & rows.given & (rows.label_age >= 0)
    model = {"threshold": None, "predictions": {"predicted": "said", "score": "score"}}
    config = backend(
        rows.predictions(said=said), rows.labels(label=truth), task="multiclass", **model
    )
    assert_lists(listed(config, "wrong"), rows, known & (said != truth), -rows.score)
    missed = known & (said != "owl") & (truth == "owl")
    assert_lists(listed(config, "fn", of_class="owl"), rows, missed, -rows.score)
    model["predictions"] = {"predicted": "score"}
    config = backend(rows.predictions(), rows.labels(), task="regression", **model)
    assert_lists(listed(config, "wrong"), rows, known, -abs(rows.score - rows.truth))


@ledger_only
def test_a_value_too_rare_for_the_figures_can_be_asked_for(backend, rows):
    shops = np.char.add("s", (np.arange(len(rows.ids)) % 250).astype(str))
    shops[0] = "rare"
    config = backend(
        rows.predictions(shop=shops), rows.labels(~rows.some(1)), predictions={"segments": ["shop"]}
    )
    [row] = listed(config, "unlabelled", window="7d", segments={"shop": ["rare"]}).rows
    assert (row.id, row.segments) == ("p-0", {"shop": "rare"})


@ledger_only
def test_cells_stay_text_and_scores_are_the_users_own(backend, rows):
    ids = np.char.add("=", rows.ids)
    config = backend(
        rows.predictions(id=ids, country=np.char.add("@", rows.country)),
        rows.labels(id=ids),
        predictions=BY_COUNTRY,
        lower_is_positive=True,
    )
    written = list(csv.DictReader(io.StringIO(as_csv(listed(config, "fp"), config.models["m"]))))
    assert {row["id"][:2] + row["country"][:2] for row in written} == {"'='@"}
    assert 0 <= float(written[0]["score"]) < float(written[-1]["score"]) <= 0.5


@ledger_only
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segments": {"land": ["de"]}}, "choices are 'country'"),
        ({"segments": {"country": ["de", "xx"]}}, "choices are 'de', 'fr', 'us'"),
        ({"window": "90d"}, "choices are '24h'"),
        ({"metric": "precison"}, "choices are 'precision'"),
    ],
)
def test_a_wrong_name_gets_the_choices(backend, rows, options, message):
    config = backend(rows.predictions(), rows.labels(), predictions=BY_COUNTRY, history="30d")
    with pytest.raises(UserError, match=message):
        listed(config, "fp", **options)
