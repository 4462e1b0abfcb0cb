"""Stand-ins for PagerDuty and Slack that refuse what the services document that they refuse."""

import json
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

from testbed.servers import Webhook, require

ROUTING_KEY = "0123456789abcdef0123456789abcdef"


class PagerDuty(Webhook):
    def __init__(self):
        super().__init__()
        self.incidents = []  # the dedup key of each that was opened
        self.open = set()
        self.answer = self.accept

    def accept(self, event):
        key, payload = event["dedup_key"], event.get("payload", {})
        valid = (
            event["routing_key"] == ROUTING_KEY
            and len(key) <= 255
            and len(json.dumps(event)) <= 512_000
        )
        if event["event_action"] == "trigger":
            valid &= 0 < len(payload["summary"]) <= 1024 and bool(payload["source"])
            valid &= payload["severity"] in ("critical", "error", "warning", "info")
        if not valid:
            return 400, {}, '{"status": "invalid event"}'
        if event["event_action"] == "resolve":
            self.open.discard(key)
        elif key not in self.open:
            self.open.add(key)
            self.incidents.append(key)
        return 202, {}, '{"status": "success"}'

    @property
    def settings(self):
        return {"type": "pagerduty", "routing_key": ROUTING_KEY, "url": self.url}


class Slack(Webhook):
    def __init__(self):
        super().__init__()
        self.answer = self.accept

    def accept(self, message):
        texts = [block["text"]["text"] for block in message["blocks"]]
        valid = (
            0 < len(message["text"]) <= 4000
            and len(texts) <= 50
            and all(0 < len(text) <= 3000 for text in texts)
        )
        return (200, {}, "ok") if valid else (400, {}, "invalid_payload")


@contextmanager
def trickling(beginning):
    """Gives the URL of a server whose answer begins so, and goes on a byte at a time until the client hangs up."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                self.request.sendall(beginning)
                while True:
                    self.request.sendall(b"x")
                    time.sleep(0.1)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def certificate(folder, name="server"):
    """The files of a self-signed certificate for 127.0.0.1 and of its key."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -addext subjectAltName=IP:127.0.0.1"
    command = [
        require("openssl"),
        *options.split(),
        "-subj",
        f"/CN={name}",
        "-out",
        cert,
        "-keyout",
        key,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key
