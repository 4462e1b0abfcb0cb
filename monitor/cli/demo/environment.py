"""Sets the demo up in a temporary folder, and clears it away."""

import os
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from monitor.cli.demo.pager import Pages, pager
from monitor.cli.demo.traffic import KEPT_SECONDS, Traffic
from monitor.config.service import Service, address


@dataclass(frozen=True)
class Environment:
    """The demo's configuration, database and pager."""

    config_path: Path
    url: str  # of the daemon, as seen from this computer
    traffic: Traffic
    pages: Pages


@contextmanager
def demo_environment(
    listen: str | None, alertmanager: str | None, state: str | None
) -> Iterator[Environment]:
    # A proxy could not reach the pager.
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    os.environ["no_proxy"] = f"127.0.0.1,{unproxied}"
    listen = listen or _free_address()
    pages = Pages()
    with (
        tempfile.TemporaryDirectory(prefix="ontarget-demo-", ignore_cleanup_errors=True) as folder,
        closing(Traffic(Path(folder, "traffic.db"), time.time() - KEPT_SECONDS)) as traffic,
        pager(pages) as pager_url,
    ):
        traffic.advance(time.time())
        receivers: dict[str, Any] = {
            "pager": {"type": "webhook", "url": pager_url, "severities": ["critical"]}
        }
        if alertmanager:
            receivers["alertmanager"] = {"type": "alertmanager", "urls": [alertmanager]}
        settings = {
            "listen": listen,
            "external_url": _url(listen),
            "receivers": receivers,
            "state": state,
        }
        config_path = Path(folder, "ontarget.yaml")
        models = (files("monitor.cli.demo") / "models.yaml").read_text("utf-8")
        config_path.write_text(models + yaml.safe_dump(settings), "utf-8")
        yield Environment(config_path, _url(listen), traffic, pages)


def _free_address() -> str:
    """The usual address, or another port if that one is taken."""
    host, port = address(Service().listen)
    try:
        probe = socket.create_server((host, port))
    except OSError:
        probe = socket.create_server((host, 0))
    with probe:
        return f"{host}:{probe.getsockname()[1]}"


def _url(listen: str) -> str:
    host, port = address(listen)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"
