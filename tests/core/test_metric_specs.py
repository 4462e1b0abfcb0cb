import pytest

from monitor.core.cells import ABSTAINED, FLAGGED, PASSED
from monitor.core.formulas import Ratio
from monitor.core.metric_specs import METRICS, SWEPT_METRICS


@pytest.mark.parametrize(
    ("metric", "decisions", "swept"),
    [
        ("precision", (FLAGGED,), True),
        ("recall", (PASSED, FLAGGED), True),
        ("false_negatives", (PASSED,), True),
        ("flagged_per_day", (), True),
        ("coverage", (), True),
        ("labelled_share", (), False),
        ("roc_auc", (PASSED, FLAGGED, ABSTAINED), False),
    ],
)
def test_the_formula_tells_which_labels_and_whether_the_threshold_matter(metric, decisions, swept):
    assert METRICS[metric].label_decisions == decisions
    assert (metric in SWEPT_METRICS) == swept


@pytest.mark.parametrize("spec", METRICS.values(), ids=list(METRICS))
def test_an_entry_is_consistent(spec):
    assert isinstance(METRICS[spec.design_effect_from].formula, Ratio)
    assert isinstance(METRICS[spec.diagnosed_by].formula, Ratio)
    assert set(spec.estimated_for) <= set(spec.tasks)
    if isinstance(spec.formula, Ratio):
        assert spec.formula.hits.isdisjoint(spec.formula.misses)
    else:
        assert not spec.per_class
        assert not spec.estimated_for
