"""Mistakes in lists of label sources, votes and `correct`."""

import pytest

from monitor.config.load import load_config
from monitor.core.errors import UserError

BINARY = "predictions: {path: p.csv}, threshold: 0.5"
MULTICLASS = "task: multiclass, predictions: {path: p.csv, predicted: team}"
SEPARATE = "predictions: {path: p.csv, repeats: separate}, threshold: 0.5"
QUERIED = "predictions: {path: p.csv}, threshold: {source: app, query: SELECT 1}"


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (BINARY, "[]", "labels: must not be empty"),
        (BINARY, "[{}, {path: l.csv, lable: x}]", "labels[1].lable: unknown key"),
        (BINARY, "[{}, {path: l.csv, maturity: soon}]", "labels[1].maturity: 'soon' is not"),
        (BINARY, "[{default: negative}, {path: l.csv}]", "labels[0].default: covers the rows"),
        (BINARY, "[{}, {source: other, table: l}]", "labels[1].source: `sources` has no"),
        (BINARY, "{path: l.csv, reviewer: who}", "labels.reviewer: applies only with"),
        (BINARY, "{conflicts: majority}", "labels.conflicts: needs a `table`"),
        (BINARY, "{correct: ok, label: y}", "labels.correct: does not go with `label`"),
        (SEPARATE, "{path: l.csv, conflicts: majority}", "`majority` does not go with `repeats"),
        (SEPARATE, "[{}, {path: l.csv}]", "labels[1]: a second source does not go"),
        (QUERIED, "{correct: ok}", "labels.correct: needs the decision as it was made"),
        (
            MULTICLASS + ", targets: [{metric: recall, min: 0.9}]",
            "{correct: ok}",
            "targets[0].metric: recall needs the true class",
        ),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, model, labels, message):
    path = tmp_path / "c.yaml"
    path.write_text(
        f"sources: {{app: 'sqlite:///a.db'}}\nmodels: {{m: {{{model}, labels: {labels}}}}}"
    )
    with pytest.raises(UserError) as raised:
        load_config(path)
    assert message in str(raised.value)
