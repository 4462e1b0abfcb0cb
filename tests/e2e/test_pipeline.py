"""From rows in PostgreSQL to a series in Prometheus and a page through Alertmanager."""

import subprocess

import pytest
from sklearn.metrics import precision_score

from testbed.servers import alertmanager, get, prometheus, promql, require, wait_until
from tests.daemon.running import BREACH, Daemon, Traffic, await_statuses


def test_labels_arrive_page_once_and_resolve_once_when_corrected(tmp_path, postgres, webhook):
    def prometheus_holds_the_precision():
        labels = [label for (label,) in traffic.run("SELECT verdict FROM reviews")]
        want = pytest.approx(precision_score(labels, [1] * len(labels)))
        query = 'ontarget_precision_ratio{model="fraud", window="24h"}'
        wait_until(
            lambda: [float(series["value"][1]) for series in promql(server, query)] == [want]
        )

    traffic = Traffic(postgres)
    traffic.run("CREATE TABLE reviews (id int, verdict int)")
    model = traffic.model() | {"labels": {"source": "app", "table": "reviews", "label": "verdict"}}
    with (
        alertmanager(tmp_path, webhook.url) as manager,
        Daemon(
            tmp_path,
            traffic,
            models={"fraud": model},
            receivers={"am": {"type": "alertmanager", "urls": manager}},
        ) as daemon,
        prometheus(tmp_path, daemon.address) as server,
    ):
        daemon.shows("target_status", 1, status="unknown")
        assert daemon.gauge("precision_ratio") is None

        traffic.run("INSERT INTO reviews SELECT id, (id % 5 < 3)::int FROM scores")
        await_statuses(webhook, "firing")
        prometheus_holds_the_precision()
        [page] = webhook.alerts()
        assert page["labels"] == BREACH | {
            "model": "fraud",
            "target": "precision_24h",
            "severity": "critical",
        }
        assert all(
            fact in page["annotations"]["description"]
            for fact in ("60.0%", "90.0%", "400", "24h", "0.5")
        )
        lint = [require("promtool"), "check", "metrics"]
        linted = subprocess.run(
            lint, input=get(f"{daemon.url}/metrics").content, capture_output=True
        )
        assert (linted.returncode, linted.stderr) == (0, b"")

        traffic.run("UPDATE reviews SET verdict = 1 WHERE id > 20")
        prometheus_holds_the_precision()
        await_statuses(webhook, "firing", "resolved")
        assert len(webhook.bodies) == 2
