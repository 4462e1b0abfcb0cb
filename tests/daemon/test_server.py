import socket
import ssl
from contextlib import closing, contextmanager

import httpx
import pytest

from monitor.config.service import Tls, Web
from monitor.core.errors import UserError
from monitor.daemon.server import App, Listener, tls_context
from monitor.state.snapshot import Snapshot
from monitor.views.gauges.exposition import Exposition
from testbed.servers import free_port, get, post
from tests.receivers.mocks import certificate


@contextmanager
def listening(*, ready=True, reload_error=None, **settings):
    web, port = Web.model_validate(settings), free_port()
    app = App(web, Snapshot, Exposition(), None, lambda: ready, lambda: reload_error)
    with closing(Listener(f"127.0.0.1:{port}", app, tls_context(web.tls))) as listener:
        yield f"{'https' if web.tls else 'http'}://127.0.0.1:{port}", listener


def test_the_conventional_endpoints():
    with listening(ready=False, enable_reload=True, reload_error="a typo") as (url, _):
        paths = ("/-/healthy", "/-/ready", "/-/reload", "/nothing", "/metrics")
        assert [get(url + path).status_code for path in paths] == [200, 503, 405, 404, 200]
        assert get(f"{url}/metrics").headers["Content-Type"].startswith("text/plain; version=0.0.4")
        assert httpx.head(f"{url}/-/healthy").content == b""
        refused = post(f"{url}/-/reload")
        assert (refused.status_code, refused.text) == (500, "The reload was rejected: a typo\n")


def test_a_password_guards_all_but_the_probes():
    with listening(basic_auth_users={"me": "pässwörd-1"}, enable_reload=True) as (url, _):
        assert [
            get(url + path).status_code for path in ("/", "/metrics", "/-/healthy", "/-/ready")
        ] == [
            401,
            401,
            200,
            200,
        ]
        assert post(f"{url}/-/reload").status_code == 401
        logins = [("me", "pässwörd-1"), ("me", "pässwörd"), ("you", "pässwörd-1")]
        assert [get(f"{url}/metrics", auth=login).status_code for login in logins] == [
            200,
            401,
            401,
        ]
        assert get(f"{url}/metrics", headers={"Authorization": b"Basic \xff"}).status_code == 401


def test_tls_outlasts_bad_clients_and_takes_a_new_certificate(tmp_path):
    def healthy(cert):
        return httpx.get(
            f"{url}/-/healthy", verify=ssl.create_default_context(cafile=cert), timeout=8
        ).is_success

    (old, old_key), (new, new_key) = certificate(tmp_path, "old"), certificate(tmp_path, "new")
    with listening(tls={"cert_file": old, "key_file": old_key}) as (url, listener):
        for _ in range(10):  # more than there are workers
            with pytest.raises(httpx.TransportError):
                get(url)
            with pytest.raises(httpx.HTTPError):
                get(url.replace("https", "http")).raise_for_status()
        with socket.create_connection(
            ("127.0.0.1", httpx.URL(url).port)
        ):  # says nothing, like a load balancer's check
            assert healthy(old)
        listener.use(tls_context(Tls(cert_file=new, key_file=new_key)))
        assert healthy(new)
    with pytest.raises(UserError, match=r"web\.tls"):
        tls_context(Tls(cert_file=new, key_file=old_key))
