"""Advice, diagnosis and estimates come out of each engine as they do of the ledger."""

import numpy as np

from monitor.evaluation.evaluator import evaluate_once
from tests.backends.cases import Rows, assert_same, in_engine, on_ledger
from tests.support import AT


def test_advice_is_the_same_as_on_the_ledger(engine, tmp_path):
    rows = Rows(count=12_000, labelled=1)
    rows.truth[(rows.age < 30) & (rows.country == "fr") & rows.some(0.6)] = 0
    tables = rows.predictions(served=np.where(rows.age < 30, 0.6, 0.7)), rows.labels()
    model = {
        "predictions": {"segments": ["country"]},
        "threshold": {"column": "served"},
        "targets": [{"metric": "precision", "min": 0.72}],
    }
    configs = in_engine(engine, *tables, **model), on_ledger(tmp_path, *tables, **model)
    found, expected = (evaluate_once(config, AT, advise=True)["m"] for config in configs)
    assert "country fr" in found.verdicts[0].diagnosis
    assert found.advice.curve and found.estimation.estimates
    assert_same(
        *(
            (each.verdicts, each.estimation, each.advice.curve, each.advice.reason)
            for each in (found, expected)
        )
    )
