"""The listener: /metrics, the health checks, the reload and the pages."""

import hmac
import logging
import ssl
import threading
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from socket import socket
from typing import Any, NamedTuple
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter

from monitor.config.service import Tls, Web, address
from monitor.core.errors import UserError
from monitor.state.snapshot import History, Snapshot
from monitor.views.gauges.exposition import CONTENT_TYPE, Exposition

log = logging.getLogger(__name__)


_THREADS = 8  # enough for scrapes, probes and a few people at once
_BACKLOG = 64  # connections that may wait for a thread
_LARGEST_REQUEST = 64 * 1024  # bytes of headers, and of body; no request needs more


class Response(NamedTuple):
    """An HTTP response."""

    status: int
    body: bytes
    headers: dict[str, str]


def _text(status: int, text: str, **headers: str) -> Response:
    plain = {"Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff"}
    return Response(status, f"{text}\n".encode(), plain | headers)


@dataclass
class App:
    """The WSGI application. It answers from the latest snapshot, and never queries a source."""

    settings: Web
    snapshot: Callable[[], Snapshot]
    gauges: Exposition
    history: History
    ready: Callable[[], bool]
    reload: Callable[[], str | None]  # gives the error, if any

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> list[bytes]:
        try:
            response = self._respond(request)
        except Exception:
            log.exception("A fault in ontarget while serving a request; please report it")
            response = _text(500, "ontarget failed to answer; its log says why.")
        headers = response.headers | {"Content-Length": str(len(response.body))}
        start(f"{response.status} {HTTPStatus(response.status).phrase}", list(headers.items()))
        return [] if request["REQUEST_METHOD"] == "HEAD" else [response.body]

    def _respond(self, request: WSGIEnvironment) -> Response:
        path = request["PATH_INFO"]
        allowed = ("POST", "PUT") if path == "/-/reload" else ("GET", "HEAD")
        if request["REQUEST_METHOD"] not in allowed:
            return _text(405, "Method not allowed.", Allow=", ".join(allowed))
        # The probes give nothing away, and a kubelet cannot keep a password.
        if path == "/-/healthy":
            return _text(200, "ontarget is healthy.")
        if path == "/-/ready":
            if self.ready():
                return _text(200, "ontarget is ready.")
            return _text(503, "The first cycles are running.")
        if not self._admitted(request.get("HTTP_AUTHORIZATION", "")):
            challenge = {"WWW-Authenticate": 'Basic realm="ontarget", charset="UTF-8"'}
            return _text(401, "Unauthorized.", **challenge)
        if path == "/-/reload":
            return self._reload()
        if path == "/metrics":
            return Response(200, self.gauges.text(self.snapshot()), {"Content-Type": CONTENT_TYPE})
        return self._page(path, dict(parse_qsl(request["QUERY_STRING"])))

    def _admitted(self, authorization: str) -> bool:
        users = self.settings.basic_auth_users
        if not users:
            return True
        scheme, _, given = authorization.partition(" ")
        if scheme.lower() != "basic":
            return False
        known = (
            b64encode(f"{user}:{password.get_secret_value()}".encode())
            for user, password in users.items()
        )
        return any(hmac.compare_digest(given.encode(), login) for login in known)

    def _reload(self) -> Response:
        if not self.settings.enable_reload:
            return _text(
                403, "Reloading over HTTP is off. Set web.enable_reload: true, or send SIGHUP."
            )
        if error := self.reload():
            return _text(500, f"The reload was rejected: {error}")
        return _text(200, "Reloaded.")

    def _page(self, path: str, query: dict[str, str]) -> Response:
        from monitor.views.html import pages  # the first gauges need not wait for the templates

        if page := pages.respond(path, query, self.snapshot(), self.history):
            status, content_type, body = page
            return Response(status, body, {"Content-Type": content_type, **pages.HEADERS})
        return _text(404, "Not found. Try / or /metrics.")


def tls_context(tls: Tls | None) -> ssl.SSLContext | None:
    if tls is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # Without a password, OpenSSL would ask for one at the terminal.
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        raise UserError(
            f"web.tls: {tls.cert_file} and {tls.key_file} must be a PEM certificate "
            f"and its unencrypted key: {error}"
        ) from None
    return context


class _Tls(BuiltinSSLAdapter):
    """Leaves the handshake to a worker thread.

    Cheroot's own adapter does it while accepting, so one silent client would stall all the others.
    """

    def __init__(self, context: ssl.SSLContext) -> None:
        self.context = context

    def wrap(self, sock: socket) -> tuple[socket, dict[str, str]]:
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"HTTPS": "on"}


class _Server(wsgi.Server):
    """Cheroot, with limits on a request's size and a quiet log."""

    max_request_header_size = _LARGEST_REQUEST
    max_request_body_size = _LARGEST_REQUEST

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        # These are clients that hang up or fail a handshake.
        log.debug("Listener: %s", msg, exc_info=traceback)


class Listener:
    """Serves the application in threads of its own, from the moment that it is made."""

    def __init__(self, listen: str, app: App, tls: ssl.SSLContext | None) -> None:
        self._server: Any = _Server(
            address(listen),
            app,
            numthreads=_THREADS,
            request_queue_size=_BACKLOG,
            shutdown_timeout=1,
        )
        self.use(tls)
        failure: list[OSError] = []
        bound = threading.Event()

        def serve() -> None:  # in a daemon thread, so that cheroot's own threads are too
            try:
                self._server.prepare()
            except OSError as error:
                failure.append(error)
            bound.set()
            if not failure:
                self._server.serve()

        threading.Thread(target=serve, name="listener", daemon=True).start()
        bound.wait()
        if failure:
            reason = str(failure[0]).rpartition("] ")[2].rstrip(")")
            raise UserError(
                f"cannot listen on {listen}: {reason}. Set `listen`, or pass --listen HOST:PORT"
            )

    def use(self, tls: ssl.SSLContext | None) -> None:
        self._server.ssl_adapter = _Tls(tls) if tls else None

    def close(self) -> None:
        self._server.stop()
