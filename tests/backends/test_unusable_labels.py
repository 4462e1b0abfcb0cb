"""Unusable labels and vanished rows."""

import numpy as np
import pytest

from monitor.core.results import OpenAlerts
from monitor.evaluation.evaluator import evaluators
from tests.backends.cases import Rows
from tests.support import AT, PRECISION_90, evaluate


@pytest.fixture
def rows():
    """Every row is flagged. Half of the last day's are wrong."""
    rows = Rows(days=10, labelled=1, delay=0)
    rows.score = np.full(len(rows.ids), 0.9)
    rows.truth = rows.some(np.where(rows.age < 24, 0.5, 0.96)).astype(np.int64)
    return rows


@pytest.mark.parametrize("inline", [False, True])
def test_a_new_spelling(conforms, rows, inline):
    label = np.where((rows.age < 24) & (rows.truth == 0), "wrong flag", rows.truth.astype(str))
    if inline:
        found = conforms(
            rows.predictions(label=label), labels={}, targets=[PRECISION_90 | {"by": "country"}]
        )
    else:
        found = conforms(
            rows.predictions(), rows.labels(label=label), targets=[PRECISION_90 | {"by": "country"}]
        )
    assert all(
        verdict.labels_unusable and "'wrong flag'" in verdict.reason for verdict in found.verdicts
    )


def test_half_of_the_labels_resolve_no_page(backend, rows):
    (breach,) = evaluate(
        backend(rows.predictions(), rows.labels(), targets=[PRECISION_90])
    ).verdicts
    open_alerts = OpenAlerts(
        frozenset([breach.subject]), checkpoints={breach.subject: breach.checkpoint}
    )
    with evaluators(
        backend(rows.predictions(), rows.labels(rows.age > 120), targets=[PRECISION_90])
    ) as models:
        (held,) = models["m"].evaluate(AT, open_alerts, advise=False).verdicts
    assert (breach.status, held.status, held.cleared, "vanished" in held.reason) == (
        "breached",
        "unknown",
        False,
        True,
    )


def test_an_empty_table_of_positives(conforms, rows):
    labels = {"constant": "positive", "default": "negative", "maturity": "1h"}
    (verdict,) = conforms(
        rows.predictions(), rows.labels(rows.some(0)), labels=labels, targets=[PRECISION_90]
    ).verdicts
    assert (verdict.status, "no labels at all" in verdict.reason) == ("unknown", True)
