import json

import pytest

from monitor.config.load import load_config
from monitor.core.errors import UserError

HOOK = {"type": "webhook", "url": "http://127.0.0.1:1/hook"}


@pytest.fixture
def load(tmp_path):
    def read(**settings):
        (tmp_path / "o.yaml").write_text(
            json.dumps(
                {"models": {"m": {"predictions": {"path": "p.csv"}, "threshold": 0.5}}} | settings
            )
        )
        return load_config(tmp_path / "o.yaml")

    return read


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"listen": 19720}, "listen: '19720' is not HOST:PORT"),
        ({"listen": "localhost:99999"}, "is not HOST:PORT"),
        ({"state": "mysql://me:Marker-1@db/x"}, "state: must be a postgresql:// URL"),
        ({"state": "sqlite:///:memory:"}, "state: must be"),
        ({"heartbeat": "hc.example/Marker-2"}, "heartbeat.*must be an http"),
        (
            {"receivers": {"r": HOOK | {"url": "http://me:Marker/3@host/"}}},
            "receivers.r.url: must be an http",
        ),
        (
            {"receivers": {"r": HOOK | {"bearer_token": "Marker\n4"}}},
            "bearer_token: must be one line",
        ),
        ({"receivers": {"r": HOOK | {"labels": {"a-b": "c"}}}}, "not a label name"),
        (
            {"receivers": {"r": HOOK | {"labels": {"severity": "page"}}}},
            "sets the label 'severity' itself",
        ),
        (
            {"receivers": {"r": HOOK | {"severities": "page"}}},
            "severities.*'critical' or 'warning'",
        ),
        ({"receivers": {"r": {"type": "alertmanager", "urls": []}}}, "urls: must not be empty"),
        (
            {"receivers": {"r": {"type": "pagerduty", "url": HOOK["url"]}}},
            "routing_key: is required",
        ),
        ({"web": {"basic_auth_users": {"me": ""}}}, "basic_auth_users.me: must not be empty"),
    ],
)
def test_a_mistake_is_named_without_its_secret(load, settings, words):
    with pytest.raises(UserError, match=words) as raised:
        load(**settings)
    assert "Marker" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "url"),
    [
        ({}, "http://127.0.0.1:19720"),
        (
            {"listen": "[::1]:80", "web": {"tls": {"cert_file": "c", "key_file": "k"}}},
            "https://[::1]:80",
        ),
        (
            {"listen": ":80", "external_url": "https://tools.example/ontarget/"},
            "https://tools.example/ontarget",
        ),
    ],
)
def test_where_links_point(load, settings, url):
    assert load(**settings).public_url == url
