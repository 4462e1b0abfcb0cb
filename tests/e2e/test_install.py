"""The product as a user installs it, run outside the checkout. It borrows its dependencies, to need no network."""

import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from testbed.servers import free_port, get, require, wait_until
from tests.daemon.running import Daemon, await_statuses, sqlite_traffic

ROOT = Path(__file__).parents[2]
FROM_PYTHON = """
import importlib.resources, sys
import pandas, ontarget

assert ontarget.__file__.startswith(sys.prefix), ontarget.__file__
assert (importlib.resources.files("ontarget") / "py.typed").is_file()
assert ontarget.check("ontarget.yaml").ok
rows = pandas.DataFrame({"time": "2026-03-10T11:00:00Z", "score": 0.9, "label": [1, 1, 1, 0]})
result = ontarget.evaluate(rows, at="2026-03-10T12:00:00Z", threshold=0.5, windows="24h")
print(result.measurements.query("metric == 'precision'").value.item())
"""


def succeed(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel_from_sdist(source):
    succeed(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    git = [
        require("git"),
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in ("init", "add .", "commit -m all"):
        succeed(*git, *step.split(), cwd=source)
    return f"git+{source.as_uri()}"


def install(origin, folder):
    source, environment = folder / "source", folder / "environment"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".?*", "__pycache__", "dist", "ontarget-data")
    )
    venv.create(environment)
    packages = next(environment.glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, options = (
        environment / "bin/python",
        "--no-deps --no-build-isolation --no-index --ignore-installed",
    )
    succeed(python, "-m", "pip", "install", *options.split(), origin(source), cwd=folder)
    shutil.rmtree(source)
    assert succeed(python, "-c", "import monitor; print(monitor.__file__)", cwd=folder).startswith(
        str(packages)
    )
    return environment / "bin/ontarget"


@pytest.mark.parametrize("origin", [wheel_from_sdist, git_url])
def test_check_run_demo_and_the_import_work_once_installed(origin, tmp_path, webhook):
    ontarget, traffic = install(origin, tmp_path), sqlite_traffic(tmp_path)
    with Daemon(tmp_path, traffic, webhook, command=[ontarget]) as daemon:
        assert "98.0%" in succeed(ontarget, "check", cwd=tmp_path)
        python = ontarget.with_name("python")
        assert succeed(python, "-c", FROM_PYTHON, cwd=tmp_path) == "0.75\n"
        traffic.degrade()
        await_statuses(webhook, "firing")
        assert daemon.gauge("state_up") == 1
        assert "fraud" in get(daemon.url).raise_for_status().text

    address = f"127.0.0.1:{free_port()}"
    with subprocess.Popen([ontarget, "demo", "--listen", address], cwd=tmp_path) as demo:
        try:
            wait_until(
                lambda: "\nontarget_precision_ratio{" in get(f"http://{address}/metrics").text
            )
        finally:
            demo.send_signal(signal.SIGTERM)
    assert demo.returncode == 0
