"""Stands in for the on-call's pager: a webhook on loopback that the daemon really calls."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from typing import Any

Pages = SimpleQueue[dict[str, Any]]


@contextmanager
def pager(pages: Pages) -> Iterator[str]:
    """Gives the URL to call, and puts each payload in `pages`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            pages.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
