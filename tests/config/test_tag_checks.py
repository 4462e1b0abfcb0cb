"""Mistakes in the settings of a multilabel model."""

import re

import pytest

from monitor.config.load import load_config
from monitor.core.errors import UserError

ROWS = "predictions: {path: p.csv, probabilities: {spam: s, abuse: a}}"
MODEL = f"{ROWS}, threshold: 0.5"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ROWS, "threshold: is required"),
        ("predictions: {path: p.csv}, threshold: 0.5", "probabilities: is required"),
        (ROWS + ", threshold: {by: class, values: {spm: 1}, default: 0}", "no tag 'spm'"),
        (MODEL + ", targets: [{metric: f1, min: 0.5, class: abse}]", "class: `probabilities` has"),
        (MODEL + ", labels: {positive: spam}", "and this one is multilabel"),
        (MODEL + ", labels: {default: positive}", "must be negative, which means no tags"),
        (MODEL + ", negative_below: 0.1", "applies only to task binary"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, model, message):
    path = tmp_path / "c.yaml"
    path.write_text(f"models: {{m: {{task: multilabel, {model}}}}}")
    with pytest.raises(UserError, match=re.escape(message)):
        load_config(path)
