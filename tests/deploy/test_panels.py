"""Panels for budgets, versions, amounts and regression, on real evaluations in a real Prometheus."""

import re
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from monitor.config.service import Web
from monitor.daemon.server import App, Listener
from monitor.views.gauges.exposition import Exposition
from testbed.servers import free_port, prometheus, promql, wait_until
from tests import support
from tests.deploy.panels import ROWS_BEYOND_THE_DEMO, filled, panels
from tests.support import find
from tests.views import made_up
from tests.views.html.explored import with_everything

VARIABLES = {"window": "24h", "metric": "precision", "__range": "1m", "__interval": "1s"}


def regression(folder):
    rng = np.random.default_rng(1)
    rows = [
        (number, support.ago(minutes=number + 1), truth + rng.normal(0, 2), truth, f"v{number % 2}")
        for number, truth in enumerate(rng.uniform(10, 50, 600))
    ]
    predictions = support.write_csv(folder / "eta.csv", "id,time,minutes,label,release", rows)
    targets = [
        {"metric": "rmse", "max": 3},
        {"metric": "mae", "max": 2},
        {"metric": "r2", "min": 0.9},
    ]
    config = support.configure(
        folder,
        task="regression",
        threshold=None,
        predictions=predictions | {"predicted": "minutes", "version": "release"},
        targets=targets,
    )
    return support.evaluate(config)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    return {"fraud": with_everything(folder), "eta": regression(folder)}


@pytest.fixture(scope="module")
def ask(models, tmp_path_factory):
    """Runs a panel's query for a model, on a Prometheus that scrapes two replicas."""
    views = [
        made_up.view(replace(evaluation, model=name), last_success=datetime.now(UTC))
        for name, evaluation in models.items()
    ]
    snapshot = made_up.snapshot(*views)
    app = App(Web(), lambda: snapshot, Exposition(), None, lambda: True, lambda: None)
    port = free_port()
    replicas = f"127.0.0.1:{port}", f"localhost:{port}"
    with (
        closing(Listener(replicas[0], app, None)),
        prometheus(tmp_path_factory.mktemp("prometheus"), *replicas) as url,
    ):
        wait_until(lambda: len(promql(url, "count_over_time(ontarget_leader[1m]) > 2")) == 2)
        yield lambda query, model: promql(url, filled(query["expr"], VARIABLES | {"model": model}))


def shown(ask, model, title, name, label=None):
    """One line or column of a panel, by that label."""
    (panel,) = [panel for _, panel in panels("model") if panel["title"] == title]
    (query,) = [query for query in panel["targets"] if query["legendFormat"] == name]
    return {each["metric"].get(label): float(each["value"][1]) for each in ask(query, model)}


@pytest.mark.parametrize("row", ROWS_BEYOND_THE_DEMO)
def test_every_query_gives_each_series_once(ask, row):
    model = "eta" if row == "Regression" else "fraud"
    queries = [query for own, panel in panels("model") if own == row for query in panel["targets"]]
    assert queries
    for query in queries:
        labels = {label for each in ask(query, model) for label in each["metric"]}
        assert ask(query, model), f"no data for {query['expr']}"
        assert set(re.findall(r"{{(\w+)}}", query["legendFormat"])) <= labels, query["expr"]
        assert "instance" not in labels, query["expr"]


def test_the_panels_show_the_evaluations_figures(ask, models):
    fraud = models["fraud"]
    assert shown(ask, "eta", "RMSE", "value") == {None: find(models["eta"], "rmse").value}
    assert shown(ask, "fraud", "Amount recall", "value") == {
        None: find(fraud, "amount_recall").value
    }
    versions = shown(ask, "fraud", "Versions side by side", "precision", "segment_value")
    names = ("2026-01-champion", "2026-02-challenger")
    assert versions == {name: find(fraud, "precision", segment=name).value for name in names}
    weights = shown(ask, "fraud", "Label weights", "{{decision}} decisions", "decision")
    assert weights == pytest.approx({"positive": 1, "abstained": 1, "negative": 4}, rel=0.05)
    left = shown(ask, "fraud", "Compliance", "budget left", "target")
    overall = {key.target: each.left for key, each in fraud.budgets.items() if not key.segment}
    assert left == overall != {}
    breached = shown(ask, "fraud", "Compliance", "time breached", "target")
    assert (breached["precision_24h"], breached["recall_7d_by_country"]) == (1, 0)
