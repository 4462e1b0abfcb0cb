import signal
import subprocess

from testbed.servers import Webhook, free_port, get, require, wait_until
from tests.daemon.running import ONTARGET, Daemon, sqlite_traffic

MARKER = "Marker"


def test_a_marker_password_appears_in_no_output(tmp_path, webhook, postgres):
    traffic, dead = sqlite_traffic(tmp_path), f"127.0.0.1:{free_port()}"
    traffic.degrade()
    (tmp_path / "password").write_text(f"{MARKER}InFile\n")
    with Webhook() as echo:
        echo.answer = lambda body: (
            400,
            {},
            f"{echo.requests[-1][0]} {dict(echo.requests[-1][1])} {body}"[-190:],
        )
        host = echo.url.removeprefix("http://")
        sources = {
            "plain": f"postgresql://me:{MARKER}Plain@{dead}/app",
            "encoded": f"postgresql+psycopg://me:{MARKER}%40%25Encoded@{dead}/app",
            "parameter": f"postgresql://me@{dead}/app?password={MARKER}Parameter",
            "variable": f"mysql://me:${{PASSWORD}}@{dead}/app",
            "file": postgres.replace("postgres@", "nobody:${file:password}@"),
        }
        models = {name: traffic.model() for name in ("app", *sources)}
        for name, model in models.items():
            model["predictions"]["source"] = name
        receivers = {
            "hook": {"type": "webhook", "url": webhook.url, "bearer_token": f"{MARKER}Bearer"},
            "header": {
                "type": "webhook",
                "url": f"{echo.url}?key={MARKER}Query",
                "headers": {"X-Key": f"{MARKER}Head"},
            },
            "slack": {"type": "slack", "url": f"{echo.url}/services/{MARKER}Path"},
            "duty": {"type": "pagerduty", "url": echo.url, "routing_key": f"{MARKER}Key"},
            "manager": {
                "type": "alertmanager",
                "urls": [f"http://me:{MARKER}Url@{each}" for each in (host, dead)],
            },
            "basic": {
                "type": "slack",
                "url": f"http://{dead}",
                "basic_auth": {"username": "me", "password": f"{MARKER}B"},
            },
        }
        settings = {
            "sources": sources | {"app": traffic.url},
            "models": models,
            "receivers": receivers,
            "state": postgres.replace("postgres@", f"postgres:{MARKER}State@"),
            "heartbeat": f"{echo.url}/{MARKER}Beat",
            "env": {"PASSWORD": f"{MARKER}Variable"},
        }
        with Daemon(tmp_path, traffic, options=["--log-level", "debug"], **settings) as daemon:
            wait_until(
                lambda: all(webhook.alerts("firing", model=name) for name in models),
                what="a page about each model",
            )
            for name in receivers.keys() - {"hook"}:
                daemon.says(f"Receiver {name}")
            trial = [*ONTARGET, "test-receiver", "slack", "-c", daemon.path]
            outputs = [
                subprocess.run(trial, capture_output=True, text=True, env=daemon.env).stderr,
                str(webhook.bodies),
            ]
            daemon.reload(
                state=f"postgresql://me:{MARKER}@New@{dead}/x", heartbeat=f"htp://{MARKER}Typo"
            )
            paths = ("/", "/metrics", *(f"/model?name={name}" for name in models))
            outputs += [get(daemon.url + path).raise_for_status().text for path in paths]
            daemon.stop(signal.SIGTERM)
    outputs += [
        daemon.log,
        str(subprocess.run([require("pg_dump"), postgres], capture_output=True, check=True).stdout),
    ]
    outputs += [str(file.read_bytes()) for file in (tmp_path / "ontarget-data").iterdir()]
    assert [
        output[output.find(MARKER) - 200 :][:300] for output in outputs if MARKER in output
    ] == []
