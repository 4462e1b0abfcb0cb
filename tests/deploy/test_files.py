"""What can be checked of deploy/ without a container engine, a cluster or a running systemd."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from monitor.cli import ontarget
from monitor.config.load import load_config
from testbed.servers import require

DEPLOY = Path(__file__).parents[2] / "deploy"
SCRIPTS = Path(sys.executable).parent


def accepted(*command):
    done = subprocess.run(command, capture_output=True, text=True, cwd=DEPLOY)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def parses(arguments):
    name, *options = arguments
    ontarget.commands[name].make_context(name, options)


def test_compose():
    accepted(
        SCRIPTS / "check-jsonschema", "--builtin-schema", "vendor.compose-spec", "compose.yaml"
    )
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    mounted = [
        DEPLOY / volume.split(":")[0]
        for service in services.values()
        for volume in service.get("volumes", ())
    ]
    assert mounted and all(path.is_dir() for path in mounted)
    assert all(
        port.startswith("127.0.0.1:")
        for service in services.values()
        for port in service.get("ports", ())
    )
    parses(services["ontarget"]["command"])


def test_the_dockerfile_copies_what_exists_and_is_not_ignored():
    text = (DEPLOY / "Dockerfile").read_text()
    copied = {
        name
        for line in re.findall(r"^COPY (?!--)(.+) \S+$", text, re.MULTILINE)
        for name in line.split()
    }
    assert copied == set(re.findall(r"!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text()))
    assert all((DEPLOY.parent / name).exists() for name in copied)
    parses(yaml.safe_load(text.rpartition("\nCMD ")[2]))


def test_kubernetes(tmp_path):
    for manifest in ("ontarget.yaml", "kube-prometheus/networkpolicy.yaml"):
        accepted(SCRIPTS / "kubernetes-validate", "--strict", f"kubernetes/{manifest}")
    files = DEPLOY.glob("kubernetes/**/*.yaml")
    objects = {
        each["kind"]: each for file in files for each in yaml.safe_load_all(file.read_text())
    }
    monitor, service, pod = (
        objects["ServiceMonitor"]["spec"],
        objects["Service"],
        objects["Deployment"]["spec"]["template"],
    )
    assert (
        monitor["selector"]["matchLabels"]
        == service["metadata"]["labels"]
        == pod["metadata"]["labels"]
    )
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    parses(pod["spec"]["containers"][0]["args"])

    (tmp_path / "secrets").mkdir()
    for item in pod["spec"]["volumes"][0]["projected"]["sources"][1]["secret"]["items"]:
        (tmp_path / item["path"]).write_text("postgresql://127.0.0.1:1/unused")
    (tmp_path / "ontarget.yaml").write_text(objects["ConfigMap"]["data"]["ontarget.yaml"])
    config = load_config(tmp_path / "ontarget.yaml")
    assert config.state

    (admitted,) = objects["NetworkPolicy"]["spec"]["ingress"]
    assert admitted["from"][0]["podSelector"]["matchLabels"] == pod["metadata"]["labels"]
    assert objects["ServiceMonitor"]["metadata"]["labels"]["release"]
    namespaces = {
        each: route.labels["namespace"]
        for route in config.receivers.values()
        for each in route.severities
    }
    assert namespaces["critical"] != namespaces["warning"], (
        "kube-prometheus would mute other models' warnings"
    )


def test_rules_are_wrapped_whole_for_the_operator():
    for rules in ("prometheus/daemon.rules.yml", "prometheus/models.rules.yml"):
        wrapped = yaml.safe_load(accepted("sh", "kubernetes/prometheusrule.sh", rules))
        assert wrapped["kind"] == "PrometheusRule"
        assert wrapped["spec"] == yaml.safe_load((DEPLOY / rules).read_text())


def test_prometheus_and_alertmanager():
    accepted(require("promtool"), "check", "config", "prometheus/prometheus.yml")
    route = [
        require("amtool"),
        "config",
        "routes",
        "test",
        "--config.file=alertmanager/alertmanager.yml",
    ]
    assert [
        accepted(*route, f"severity={each}").split()[0] for each in ("critical", "warning")
    ] == [
        "oncall",
        "tickets",
    ]


def test_systemd(tmp_path):
    text = (DEPLOY / "systemd/ontarget.service").read_text()
    parses(shlex.split(re.search(r"ExecStart=\S+(.*)", text)[1]))
    unit = tmp_path / "ontarget.service"
    unit.write_text(text.replace("/opt/ontarget/bin", str(SCRIPTS)))
    assert "ontarget.service" not in accepted(require("systemd-analyze"), "verify", unit)
    accepted(require("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)
