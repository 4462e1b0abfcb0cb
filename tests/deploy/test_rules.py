"""The shipped Prometheus rules, through `promtool test rules`. Series are a minute apart; `1x9` is ten samples."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from monitor.alerts import records
from testbed.servers import require

ROOT = Path(__file__).parents[2]
FILES = sorted(ROOT.glob("deploy/prometheus/*.rules.yml"))
RULES = [
    rule
    for file in FILES
    for group in yaml.safe_load(file.read_text())["groups"]
    for rule in group["rules"]
]
OWN_ALERTS = [
    name for key, name in vars(records).items() if key.isupper() and str(name).startswith("Model")
]

INTERVAL = {'ontarget_evaluation_interval_seconds{model="m"}': "60x60"}
RUNNING = {'ontarget_evaluations_total{model="m"}': "1+1x99"}
DOWN_FOR_AN_HOUR = {'ontarget_evaluations_total{model="m"}': "1+1x20 stale _x60 1+1x20"}
SUCCESS = 'ontarget_last_success_timestamp_seconds{model="m"}'
TARGET = 'model="m",target="p",severity="critical"'
BREACHED = f'ontarget_target_status{{{TARGET},status="breached",instance="a"}}'


def receiver(failures="0x30", queued="0x30", deliveries="0x30", refusing="0x30", refusals="0x30"):
    names = ("failures_total", "queued_messages", "deliveries_total", "refusing", "refusals_total")
    values = (failures, queued, deliveries, refusing, refusals)
    return {
        f'ontarget_receiver_{name}{{receiver="r"}}': each
        for name, each in zip(names, values, strict=True)
    }


# The alert, its series, and how many of it are firing at each of some minutes.
CASES = [
    (
        "OntargetDown",
        {
            'up{job="ontarget",instance="a"}': "1x4 0x9",
            'up{job="ontarget",instance="b"}': "1x9 0x9",
        },
        {9: 0, 13: 1},
    ),
    ("OntargetDown", {'up{job="other"}': "1x9"}, {3: 1}),
    ("OntargetStale", INTERVAL | {SUCCESS: "0+60x20 1200x39"}, {20: 0, 35: 0, 40: 1}),
    ("OntargetStale", INTERVAL, {14: 0, 16: 1}),
    (
        "OntargetCyclesMissed",
        {'ontarget_evaluations_missed_total{model="m"}': "0 1x99 1+1x99"},
        {70: 0, 170: 1},
    ),
    (
        "OntargetNotSending",
        receiver(failures="0+2x30", deliveries="0x14 1+1x15"),
        {4: 0, 9: 1, 20: 0},
    ),
    ("OntargetNotSending", receiver(queued="0x9 1x20"), {9: 0, 16: 1}),
    ("OntargetPageRefused", receiver(refusals="0x4 1x25"), {4: 0, 6: 1, 25: 0}),
    ("OntargetPageRefused", receiver(refusals="1x30", refusing="1x30"), {25: 1}),
    (
        "OntargetNoLeader",
        {'ontarget_leader{instance="a"}': "1x4 0x9", 'ontarget_leader{instance="b"}': "0x14"},
        {5: 0, 8: 1},
    ),
    ("OntargetStateDown", {"ontarget_state_up": "1 0 1 0x9"}, {5: 0, 9: 1}),
    (
        "OntargetReloadFailed",
        {"ontarget_config_last_reload_successful": "1 0x9 1"},
        {3: 0, 7: 1, 11: 0},
    ),
    (
        "ModelTargetBreached",
        {BREACHED: "_ 1x3 stale", BREACHED.replace('"a"', '"b"'): "_ 1x3 stale"} | RUNNING,
        {0: 0, 2: 1, 7: 1, 12: 0},
    ),
    ("ModelTargetBreached", {BREACHED.replace("breached", "at_risk"): "1x9"}, {5: 0}),
    *(
        (
            name,
            {f'ontarget_alert_firing{{{TARGET},alert="{name}"}}': "_ 1x19 stale"} | daemon,
            counts,
        )
        for name in OWN_ALERTS
        for daemon, counts in [
            (RUNNING, {0: 0, 20: 1, 30: 0}),
            (DOWN_FOR_AN_HOUR, {20: 1, 30: 1, 80: 1, 95: 0}),
        ]
    ),
]


def promtool_case(alert, series, counts):
    query = f'count(ALERTS{{alertname="{alert}",alertstate="firing",severity!=""}}) or vector(0)'
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {
                "expr": query,
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": "{}", "value": count}],
            }
            for minute, count in counts.items()
        ],
    }


def test_each_rule_fires_when_it_should_and_only_then(tmp_path):
    assert {case[0] for case in CASES} == {rule["alert"] for rule in RULES}
    tests = {"rule_files": list(map(str, FILES)), "tests": [promtool_case(*case) for case in CASES]}
    (tmp_path / "rules.test.yml").write_text(json.dumps(tests))
    done = subprocess.run(
        [require("promtool"), "test", "rules", tmp_path / "rules.test.yml"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_use_only_series_that_exist():
    used = {name for rule in RULES for name in re.findall(r"ontarget_\w+", rule["expr"])}
    assert used <= set(re.findall(r"ontarget_\w+", (ROOT / "docs/gauges.md").read_text()))


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_every_alert_has_its_words_and_a_runbook_entry(rule):
    assert rule["annotations"].keys() == {"summary", "description"}
    assert f"\n## {rule['alert']}\n" in (ROOT / "docs/runbook.md").read_text()
