import gc
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from monitor.config.service import Endpoint
from monitor.core.errors import UserError
from monitor.receivers.http import HttpClient, Refused, Unreachable
from testbed.servers import Webhook, free_port
from tests.receivers.messages import alert, opened, transport
from tests.receivers.mocks import certificate, trickling


def call(url, **settings):
    HttpClient("receivers.r", Endpoint.model_validate(settings)).call("POST", url, {})


@pytest.mark.parametrize(
    ("status", "failure"),
    [(500, Unreachable), (503, Unreachable), (429, Unreachable), (408, Unreachable)]
    + [(status, Refused) for status in (301, 400, 403, 404, 410)],
)
def test_which_answers_are_refusals(webhook, status, failure):
    webhook.answer = lambda _: (status, {}, "channel_not_found")
    with pytest.raises(failure, match=f"HTTP {status} channel_not_found"):
        call(webhook.url)


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [("7", 7, 7), (None, 500, 600), ("soon", 0, 0), ("9" * 30, 3600, 3600)],
)
def test_retry_after_is_seconds_or_a_date(webhook, header, least, most):
    header = header or format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    webhook.answer = lambda _: (429, {"Retry-After": header}, "")
    with pytest.raises(Unreachable) as raised:
        call(webhook.url)
    assert least <= raised.value.retry_after <= most


def test_a_refusal_may_say_when_to_try_again(webhook):
    webhook.answer = lambda _: (403, {"Retry-After": 7}, "")
    with pytest.raises(Refused) as raised:
        call(webhook.url)
    assert raised.value.retry_after == 7


@pytest.mark.parametrize(
    "beginning", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 500 Oops\r\n\r\n"]
)
@pytest.mark.parametrize(("kind", "key"), [("webhook", "url"), ("alertmanager", "urls")])
def test_the_timeout_bounds_an_answer_that_comes_a_byte_at_a_time(beginning, kind, key):
    with (
        trickling(beginning) as url,
        pytest.raises(Unreachable, match=r"no full answer within 0\.3s"),
    ):
        transport(kind, timeout="300ms", **{key: url}).send(opened(alert()))


def test_the_timeout_bounds_a_name_lookup_that_hangs(monkeypatch, webhook):
    released, answered = threading.Event(), threading.Event()

    def hang(*_):
        released.wait(30)
        answered.set()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    with pytest.raises(Unreachable, match="no full answer"):
        call(webhook.url.replace("127.0.0.1", "localhost"), timeout="200ms")
    assert not answered.is_set()
    released.set()


def test_a_failure_to_connect_names_its_cause():
    with pytest.raises(Unreachable, match="ConnectError: Connection refused"):
        call(f"http://127.0.0.1:{free_port()}")


def test_credentials_and_headers(webhook):
    call(
        webhook.url,
        basic_auth={"username": "me", "password": 123456},
        headers={"X-Scope": "tenant-one"},
    )
    call(webhook.url, bearer_token="a-token")
    (_, first), (_, second) = webhook.requests
    assert (first["Authorization"], first["X-Scope"]) == ("Basic bWU6MTIzNDU2", "tenant-one")
    assert second["Authorization"] == "Bearer a-token"


def test_an_error_page_that_echoes_the_request_leaks_nothing(webhook):
    webhook.answer = lambda _: (
        404,
        {},
        f"Cannot POST {webhook.requests[0][0]} {webhook.requests[0][1]['Authorization']}",
    )
    url = webhook.url.replace("//", "//me:hunter2hunter2@") + "/T0001/Marker%21One?key=MarkerTwo"
    with pytest.raises(Refused) as raised:
        transport("slack", url=url).send(opened(alert()))
    assert str(raised.value) == "HTTP 404 Cannot POST /***/***!One?key=*** *** ***="


def test_a_private_authority_is_trusted_only_when_named(tmp_path):
    cert, key = certificate(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(cert, key)
    with Webhook(context) as hook:
        with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
            call(hook.url)
        call(hook.url, ca_file=cert)
        assert hook.bodies == [{}]
        with pytest.raises(UserError, match=r"receivers\.r\.ca_file"):
            call(hook.url, ca_file=key)


def test_an_unusable_proxy_is_named(monkeypatch):
    monkeypatch.setenv("https_proxy", "ftp://user:s3cr3t@127.0.0.1:9")
    monkeypatch.delenv("no_proxy", raising=False)
    with pytest.raises(UserError, match="HTTPS_PROXY") as raised:
        HttpClient("receivers.r", Endpoint())
    assert "s3cr3t" not in str(raised.value)


@pytest.mark.parametrize("words", [1, 100_000])
def test_an_error_page_is_cut_short_and_leaves_nothing_running(webhook, caplog, words):
    webhook.answer = lambda _: (404, {}, "missing " * words)
    with pytest.raises(Refused) as raised:
        call(webhook.url)
    assert len(str(raised.value)) < 250
    del raised
    gc.collect()
    assert not [
        record
        for record in caplog.records
        if record.name == "asyncio" and record.levelname == "ERROR"
    ]
