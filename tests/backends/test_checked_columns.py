"""Chances, `observable` and amounts: a few bad values are counted, and many are an error."""

import numpy as np
import pytest

from monitor.core.errors import UserError
from tests.backends.cases import Rows
from tests.support import evaluate

SETTINGS = {
    "predictions": {"chance": "p", "observable": "seen", "amount": "usd", "entity": "country"},
    "labels": {"time": "known", "chance": "p"},
}
GOOD = {"p": [0.5, 1.0, None, np.nan], "seen": ["True", " no", None, ""], "usd": [0.0, 2.5, None]}
BAD = {"p": [0.0, 1.5, -1.0], "seen": ["maybe", "2"], "usd": [-3.0]}
ROWS = 300


def column(name, bad):
    return (BAD[name] * ROWS)[:bad] + (GOOD[name] * ROWS)[bad:ROWS]


def tables(p=0, seen=0, usd=0, label_p=0):
    rows = Rows(ROWS, labelled=1, delay=0)
    scored = rows.predictions(p=column("p", p), seen=column("seen", seen), usd=column("usd", usd))
    return scored, rows.labels(p=column("p", label_p))


@pytest.mark.parametrize(
    ("bad", "reason"),
    [("p", "chance"), ("seen", "observable"), ("usd", "amount"), ("label_p", "label_chance")],
)
def test_a_few_bad_values_are_counted(backend, bad, reason):
    evaluation = evaluate(backend(*tables(**{bad: 3}), **SETTINGS))
    assert evaluation.left_out == {f"unreadable_{reason}": 3}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("p", r"predictions\.chance: 60 of 300 .* '-1.*up to 1"),
        ("seen", r"predictions\.observable: 60 of 300 .* '2'.*true and false"),
        ("usd", r"predictions\.amount: 60 of 300 .* '-3.*from 0 up"),
        ("label_p", r"labels\.chance: 60 of 300 .* '-1.*up to 1"),
    ],
)
def test_many_bad_values_are_an_error(backend, bad, message):
    with pytest.raises(UserError, match=message):
        evaluate(backend(*tables(**{bad: 60}), **SETTINGS))
