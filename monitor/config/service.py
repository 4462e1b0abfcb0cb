"""The settings that only the running service uses: its listener, its state and its receivers."""

import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from monitor.config.alert_labels import Match, ReceiverLabels
from monitor.config.base import LocalPath, Period, Section, Text, Texts, as_list, as_text
from monitor.core.results import Severity
from monitor.core.secrets import hide, hide_header, hide_passwords

_HIGHEST_PORT = 65535
_HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[\w:.%]+)\]|(?P<host>[\w.-]*)):(?P<port>\d{1,5})")


def address(listen: str) -> tuple[str, int]:
    """Host and port. As in Prometheus, `:PORT` is every interface."""
    match = _HOST_AND_PORT.fullmatch(listen)
    if not match or int(match["port"]) > _HIGHEST_PORT:
        raise ValueError(f"{listen!r} is not HOST:PORT; write, for example, 127.0.0.1:19720")
    return match["ipv6"] or match["host"] or "0.0.0.0", int(match["port"])


def _listen(text: str) -> str:
    address(text)
    return text


def _web_url(text: str) -> str:
    with suppress(ValueError):  # its message would quote part of the URL
        parts = urlsplit(text)
        has_address = parts.hostname and parts.port != 0
        if parts.scheme in ("http", "https") and has_address and not re.search(r"\s", text):
            return text
    raise ValueError(
        "must be an http:// or https:// URL with a host and no spaces; percent-encode any password in it"
    )


def _hidden(secret: SecretStr) -> SecretStr:
    hide(secret.get_secret_value())
    return secret


def _secret_url(secret: SecretStr) -> SecretStr:
    _web_url(secret.get_secret_value())
    return secret


def _header_value(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", secret.get_secret_value()):
        raise ValueError(
            "must be one line of ASCII text, not empty and with no space at either end"
        )
    return secret


Secret = Annotated[SecretStr, BeforeValidator(as_text), AfterValidator(_hidden)]
SecretUrl = Annotated[Secret, AfterValidator(_secret_url)]
HeaderValue = Annotated[SecretStr, BeforeValidator(as_text), AfterValidator(_header_value)]
Token = Annotated[Secret, AfterValidator(_header_value)]
WebUrl = Annotated[str, AfterValidator(_web_url)]
Severities = Annotated[tuple[Severity, ...], BeforeValidator(as_list), Field(min_length=1)]


class BasicAuth(Section):
    """Credentials for HTTP basic authentication."""

    username: Text
    password: Secret


class Endpoint(Section):
    """How to reach an HTTP service."""

    basic_auth: BasicAuth | None = None
    bearer_token: Token | None = None
    headers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], HeaderValue] = Field(
        default_factory=dict
    )
    ca_file: LocalPath | None = None
    timeout: Period = timedelta(seconds=10)

    @field_validator("headers")
    @classmethod
    def _hide_credentials(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            hide_header(name, value.get_secret_value())
        return headers

    @model_validator(mode="after")
    def _one_way_to_authenticate(self) -> Self:
        if self.basic_auth and self.bearer_token:
            raise ValueError("give basic_auth or bearer_token, not both")
        return self

    @property
    def secrets(self) -> list[SecretStr]:
        """Its URLs and credentials."""
        values = [*dict(self).values(), *getattr(self, "urls", ()), *self.headers.values()]
        values.append(self.basic_auth and self.basic_auth.password)
        return [value for value in values if isinstance(value, SecretStr)]


class Route(Endpoint):
    """Which alerts a receiver gets, and the labels added to them."""

    severities: Severities = ("critical", "warning")
    models: Texts = ()
    match: Match = Field(
        default_factory=dict, description="Only the alerts of models with these `alert_labels`."
    )
    labels: ReceiverLabels = Field(default_factory=dict)

    def takes(self, model: str, alert_labels: Mapping[str, str]) -> bool:
        """Whether the model's alerts are routed here, if they have one of the `severities`."""
        if self.models and model not in self.models:
            return False
        return all(alert_labels.get(name) in values for name, values in self.match.items())


class Alertmanager(Route):
    """Sends alerts to each Alertmanager of a cluster."""

    type: Literal["alertmanager"]
    urls: Annotated[tuple[SecretUrl, ...], BeforeValidator(as_list), Field(min_length=1)]
    resend_interval: Period = timedelta(minutes=1)


class Direct(Route):
    """A receiver with no Alertmanager before it, so ontarget repeats its notifications."""

    url: SecretUrl
    repeat_interval: Period = timedelta(hours=4)


class Webhook(Direct):
    """Posts alerts as JSON to a URL."""

    type: Literal["webhook"]


class Slack(Direct):
    """Posts alerts to a Slack incoming webhook."""

    type: Literal["slack"]


class PagerDuty(Direct):
    """Sends alerts to PagerDuty's Events API v2."""

    type: Literal["pagerduty"]
    routing_key: Token
    url: SecretUrl = SecretStr("https://events.pagerduty.com/v2/enqueue")
    severities: Severities = ("critical",)


Receiver = Annotated[Alertmanager | Webhook | Slack | PagerDuty, Field(discriminator="type")]


class Heartbeat(Endpoint):
    """A URL that is called regularly, so that another service notices if ontarget stops."""

    url: SecretUrl
    interval: Period | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value


class Tls(Section):
    """The certificate and key with which to serve HTTPS."""

    cert_file: LocalPath
    key_file: LocalPath


class Web(Section):
    """Who may use the HTTP server, and for what."""

    tls: Tls | None = None
    basic_auth_users: dict[Text, Annotated[Secret, Field(min_length=1)]] = Field(
        default_factory=dict
    )
    enable_reload: bool = False


class Service(Section):
    """The top-level settings that only `ontarget run` uses."""

    listen: Annotated[Text, AfterValidator(_listen)] = "127.0.0.1:19720"
    external_url: WebUrl | None = None
    runbook_url: WebUrl | None = None
    web: Web = Field(default_factory=Web)
    state: SecretStr | None = None
    retention: Period = timedelta(days=30)
    heartbeat: Heartbeat | None = None
    receivers: dict[str, Receiver] = Field(default_factory=dict)

    @property
    def public_url(self) -> str:
        """Where a link in a page finds this daemon, without a closing slash."""
        if self.external_url:
            return self.external_url.rstrip("/")
        host, port = address(self.listen)
        if host in ("0.0.0.0", "::"):
            host = socket.gethostname()
        elif ":" in host:
            host = f"[{host}]"
        scheme = "https" if self.web.tls else "http"
        return f"{scheme}://{host}:{port}"

    @field_validator("state")
    @classmethod
    def _state_engine(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        given = url.get_secret_value()
        hide_passwords(given)
        if not re.match(r"sqlite:///(?!:memory:).|postgres(ql)?(\+\w+)?://", given):
            raise ValueError("must be a postgresql:// URL or sqlite:///FILE")
        return url
