import re
import subprocess
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest
from prometheus_client.openmetrics import exposition, parser

from monitor.core.metric_specs import METRICS
from monitor.core.results import Budget, Estimate, Estimation, Evaluation, LabelledRows, Weighting
from monitor.views.gauges import families, model_families, service_families
from testbed.servers import require
from tests.views import made_up
from tests.views.made_up import AT, MARKUP, share, verdict

MANUAL = (Path(__file__).parents[3] / "docs" / "gauges.md").read_text()


def registry(found):
    return SimpleNamespace(collect=lambda: found)


def values(found, name, **labels):
    samples = (sample for family in found for sample in family.samples)
    return [
        each.value
        for each in samples
        if each.name == name and labels.items() <= each.labels.items()
    ]


def every_series(metrics, name="fraud"):
    """A snapshot's families, where each of the metrics takes every form."""
    places = ({}, {"segment": "country", "segment_value": name}, {"of_class": name})
    measurements = tuple(share(metric, 0.5, **place) for metric in metrics for place in places)
    evaluation = made_up.binary(
        name,
        measurements=measurements,
        verdicts=(verdict(measurements[0], recovering=True, degrading=True, can_page=False),),
        budgets={verdict(measurements[0]).subject: Budget(AT, AT, 3, 4)},
        weighting=Weighting("24h", AT, (LabelledRows("negative", 40, 10, (4, 4)),), ()),
        version_column="release",
        reference=dict.fromkeys(metrics, 0.6),
        estimation=Estimation(
            tuple(Estimate("24h", metric, 0.5, 0.01) for metric in metrics), {"24h": 0.1}
        ),
    )
    view = made_up.view(evaluation)
    return [*model_families(view), *service_families(made_up.snapshot(view))]


def test_the_manual_lists_every_series_with_its_labels():
    rows = re.findall(r"^\| `(ontarget_\w+)` \|([^|]*)\|", MANUAL, re.MULTILINE)
    samples = [family.samples[-1] for family in every_series(["precision"])]
    exported = {sample.name.removesuffix("_sum"): list(sample.labels) for sample in samples}
    assert {name: re.findall(r"\w+", labels) for name, labels in rows} == exported


@pytest.mark.parametrize("metric", METRICS)
def test_the_manual_names_each_metrics_gauge(metric):
    figure = families([Evaluation("m", AT, (share(metric, 0.5),), ())])[0]
    assert metric in figure.name
    assert f"`{figure.name}`" in MANUAL


def test_promtool_finds_nothing_wrong():
    text = generate_latest(registry(every_series(list(METRICS), name=MARKUP + "\n")))
    outcome = subprocess.run(
        [require("promtool"), "check", "metrics"], input=text, capture_output=True
    )
    assert (outcome.returncode, outcome.stdout + outcome.stderr) == (0, b"")


def test_no_series_is_exported_twice():
    samples = [
        sample
        for family in model_families(made_up.view(made_up.binary()))
        for sample in family.samples
    ]
    assert len({(each.name, *sorted(each.labels.items())) for each in samples}) == len(samples)


def test_a_figure_comes_with_its_interval_counts_and_gap():
    found = families([made_up.binary(precision=0.85)])
    expected = {
        "ontarget_precision_ratio": 0.85,
        "ontarget_precision_lower_ratio": 0.8248,
        "ontarget_precision_upper_ratio": 0.8752,
        "ontarget_provisional_precision_ratio": 0.86,
        "ontarget_precision_reference_gap_ratio": -0.11,
    }
    for name, value in expected.items():
        assert values(found, name, model="fraud", window="24h") == [pytest.approx(value, abs=1e-4)]
    assert values(found, "ontarget_numerator_rows", window="24h", metric="precision") == [680]
    assert values(found, "ontarget_denominator_rows", window="24h", metric="precision") == [800]
    assert values(
        found, "ontarget_segment_precision_ratio", segment="country", segment_value="DE"
    ) == [0.75]
    assert values(found, "ontarget_target_status", target="precision_24h", status="breached") == [1]
    assert values(found, "ontarget_target_status", target="precision_24h", status="met") == []
    assert values(found, "ontarget_target_limit", target="recall_24h_by_country") == [0.7]
    assert values(found, "ontarget_recommended_threshold") == [0.78]


@pytest.mark.parametrize(("value", "exported"), [(None, []), (float("nan"), []), (0.0, [0])])
def test_undefined_is_absent_and_zero_is_not(value, exported):
    measurement = share("precision", 0.5)._replace(value=value)
    assert (
        values(families([Evaluation("m", AT, (measurement,), ())]), "ontarget_precision_ratio")
        == exported
    )


def test_a_failing_model_keeps_only_its_health():
    found = model_families(
        made_up.view(made_up.binary(), evaluation=None, error="no table", evaluations=4, failures=3)
    )
    assert values(found, "ontarget_evaluation_up") == [0]
    assert values(found, "ontarget_evaluation_failures_total") == [3]
    assert not [
        family.name
        for family in found
        if "ratio" in family.name.split("_") or "target" in family.name[9:]
    ]


def test_a_large_confusion_matrix_is_folded_without_losing_rows():
    evaluation = made_up.multiclass()
    cells = values(families([evaluation]), "ontarget_confusion_rows")
    assert len(cells) == 11 * 11
    assert sum(cells) == pytest.approx(sum(evaluation.confusions[0].cells.values()))


def test_a_backfill_is_valid_openmetrics_with_each_evaluations_time():
    evaluations = [replace(made_up.binary(), at=AT + timedelta(hours=hours)) for hours in range(3)]
    text = exposition.generate_latest(registry(families(evaluations, timestamps=True))).decode()
    found = {family.name: family for family in parser.text_string_to_metric_families(text)}
    times = [float(sample.timestamp) for sample in found["ontarget_threshold"].samples]
    assert times == [each.at.timestamp() for each in evaluations]
