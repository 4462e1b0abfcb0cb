import json
import subprocess
from pathlib import Path

import pytest
import yaml

from testbed.servers import require

FOLDER = Path(__file__).parents[2] / "deploy" / "grafana" / "dashboards"


@pytest.mark.filterwarnings(
    "ignore:Prefer using dashboardv2"
)  # only the newest Grafana reads that format
def test_the_committed_dashboards_are_the_generated_ones():
    from deploy.grafana.generator import dashboards

    assert {path: path.read_text() for path in FOLDER.iterdir()} == dashboards(), (
        "run `make dashboards`"
    )


def test_rates_allow_for_a_scrape_a_minute():
    panels = [
        panel for path in FOLDER.iterdir() for panel in json.loads(path.read_text())["panels"]
    ]
    queries = [query for panel in panels for query in panel.get("targets", ())]
    assert {query.get("interval") for query in queries if "$__rate_interval" in query["expr"]} == {
        "1m"
    }


def test_the_data_source_knows_the_scrape_interval():
    (source,) = yaml.safe_load(
        (FOLDER.parent / "provisioning/datasources/prometheus.yml").read_text()
    )["datasources"]
    prometheus = yaml.safe_load((FOLDER.parents[1] / "prometheus/prometheus.yml").read_text())
    assert source["jsonData"]["timeInterval"] == prometheus["global"]["scrape_interval"]


def test_a_threshold_change_is_marked_once_with_two_replicas(tmp_path):
    marks = json.loads((FOLDER / "model.json").read_text())["annotations"]["list"]
    (query,) = [mark["expr"] for mark in marks if mark["name"] == "Threshold changes"]
    query = query.replace("$model", "fraud").replace("$__interval", "1m")
    replicas = [
        {
            "series": f'ontarget_threshold{{model="fraud", instance="{name}"}}',
            "values": "0.7 0.7 0.8 0.8",
        }
        for name in "ab"
    ]
    expected = {"1m": [], "2m": [{"labels": '{to="0.8"}', "value": 1}], "3m": []}
    checks = [
        {"expr": query, "eval_time": time, "exp_samples": samples}
        for time, samples in expected.items()
    ]
    case = tmp_path / "case.yml"
    case.write_text(
        json.dumps(
            {"tests": [{"interval": "1m", "input_series": replicas, "promql_expr_test": checks}]}
        )
    )
    outcome = subprocess.run(
        [require("promtool"), "test", "rules", case], capture_output=True, text=True
    )
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
