"""The demo as a viewer meets it, and the dashboards against a real Prometheus that scrapes it."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

from testbed.servers import alertmanager, free_port, get, prometheus, promql, wait_until
from tests.deploy.panels import FOLDER, ROWS_BEYOND_THE_DEMO, filled, panels

VARIABLES = {
    "model": "fraud",
    "window": "20s",
    "metric": "precision",
    "__rate_interval": "15s",
    "__interval": "2s",
    "__range": "1m",
}


@contextmanager
def demo(folder, *options):
    """Gives the process and a function for what it has printed. It must then end well, and leave nothing."""
    home, log = folder / "home", folder / "output"
    home.mkdir()
    environment = os.environ | {"TMPDIR": str(home), "HOME": str(home), "COLUMNS": "120"}
    with log.open("w") as output:
        command = [sys.executable, "-m", "monitor", "demo", *options]
        process = subprocess.Popen(command, cwd=home, env=environment, stdout=output, stderr=output)
    try:
        yield process, log.read_text
        assert process.wait(60) == 0, log.read_text()
    finally:
        process.kill()
    assert not list(home.iterdir())


def fill(query):
    return filled(query, VARIABLES)


def over_time(url, query, start):
    span = {"query": query, "start": start, "end": time.time(), "step": 1}
    return get(f"{url}/api/v1/query_range", params=span).raise_for_status().json()["data"]["result"]


def check_dashboards(url, start, during_the_page):
    shown = {}
    for path in FOLDER.iterdir():
        board = json.loads(path.read_text())
        for variable in board["templating"]["list"]:
            if variable["type"] == "query":
                series, label = re.fullmatch(
                    r"label_values\((.+), (\w+)\)", variable["query"]
                ).groups()
                assert VARIABLES[label] in {
                    each["metric"][label] for each in promql(url, fill(series))
                }
        for row, panel in panels(path.stem):
            if row in ROWS_BEYOND_THE_DEMO:
                continue
            for target in panel.get("targets", ()):
                query = fill(target["expr"])
                found = (
                    promql(url, query, time=during_the_page)
                    if target["instant"]
                    else over_time(url, query, start)
                )
                assert found, f"no data for {query}"
                labels = {label for each in found for label in each["metric"]}
                assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= labels, query
                assert path.stem == "daemon" or "instance" not in labels, (
                    f"{query} shows each replica"
                )
                shown[path.stem, panel["title"]] = float(found[0].get("value", [0, "nan"])[1])
        for mark in board.get("annotations", {}).get("list", ()):
            assert bool(over_time(url, fill(mark["expr"]), start)) == (mark["name"] == "Alerts")
    assert [
        shown["fleet", title] for title in ("Breached", "Unknown", "Failing", "Firing alerts")
    ] == [1, 0, 0, 1]
    assert shown["daemon", "Replicas"] == 2


def test_one_incident_is_one_page_and_fills_every_panel(tmp_path, webhook):
    port, start = free_port(), time.time()
    with (
        alertmanager(tmp_path / "alertmanager", webhook.url) as alertmanager_url,
        prometheus(
            tmp_path / "prometheus", f"127.0.0.1:{port}", f"localhost:{port}"
        ) as url,  # as two replicas
        demo(tmp_path, "--listen", f"127.0.0.1:{port}", "--alertmanager", alertmanager_url) as (
            process,
            output,
        ),
    ):
        wait_until(
            lambda: "Ctrl-C" in output() or process.poll() is not None, 180, "the end of the story"
        )
        turns = re.findall(r"^ *\d+s  (met|INCIDENT|PAGE|FIX|RESOLVED) ", output(), re.MULTILINE)
        assert turns[0] == "met", output()
        assert [turn for turn in turns if turn != "met"] == [
            "INCIDENT",
            "PAGE",
            "FIX",
            "RESOLVED",
        ], output()
        assert "ERROR" not in output()
        page = get(re.search(r"Watch it live +(\S+)", output())[1]).text
        assert "ModelTargetBreached" in page

        wait_until(
            lambda: webhook.alerts("resolved", severity="critical"), what="Alertmanager's resolve"
        )
        (firing,) = webhook.alerts("firing", severity="critical")
        assert firing["labels"]["target"] == "precision_20s"
        paged = over_time(url, 'max(ontarget_alert_firing{severity="critical"})', start)[0][
            "values"
        ]
        check_dashboards(url, start, paged[len(paged) // 2][0])
        process.send_signal(signal.SIGINT)


def test_it_moves_off_a_taken_port_and_ends_with_its_terminal(tmp_path):
    with ExitStack() as stack:
        with suppress(OSError):  # then it is taken already
            stack.enter_context(socket.create_server(("127.0.0.1", 19720)))
        process, output = stack.enter_context(demo(tmp_path))
        wait_until(lambda: "flags were right" in output(), what="the first figure")
        url = re.search(r"All targets +(\S+)", output())[1]
        assert ":19720" not in url
        assert "ticket-routing" in get(url).text
        process.send_signal(signal.SIGHUP)


def test_it_stops_after_its_duration(tmp_path):
    with demo(tmp_path, "--listen", f"127.0.0.1:{free_port()}", "--duration", "1s") as (_, output):
        pass
    assert "Watch it live" in output()


@pytest.mark.parametrize("listen", ["127.0.0.1:{taken}", "nowhere"])
def test_an_address_that_it_cannot_use_is_named(tmp_path, listen):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = listen.format(taken=taken.getsockname()[1])
        command, environment = (
            [sys.executable, "-m", "monitor", "demo", "--listen", listen],
            {"TMPDIR": str(tmp_path)},
        )
        outcome = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=60
        )
    assert outcome.returncode == 2
    assert listen in outcome.stderr
    assert not list(tmp_path.iterdir())
