"""Calls an HTTP service, and sorts its failures into those worth another try and those that are final."""

import re
import ssl
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import unquote

import httpx

from monitor.config.service import Endpoint
from monitor.errors import UserError
from monitor.secrets import redact

_LONGEST_RETRY_AFTER = 3600.0


class Undelivered(Exception):
    """The message names the cause and no secret."""


class Refused(Undelivered):
    """Sending the same again would get the same answer."""


class Unreachable(Undelivered):
    def __init__(self, cause: str, retry_after: float = 0.0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Caller:
    def __init__(self, place: str, endpoint: Endpoint) -> None:
        try:
            trust = ssl.create_default_context(cafile=endpoint.ca_file)
        except OSError as error:
            raise UserError(f"{place}.ca_file: cannot read PEM certificates from {endpoint.ca_file}: {error}") from None
        headers = {"User-Agent": "ontarget"} | {name: v.get_secret_value() for name, v in endpoint.headers.items()}
        if endpoint.bearer_token:
            headers["Authorization"] = f"Bearer {endpoint.bearer_token.get_secret_value()}"
        login = endpoint.basic_auth
        self._secrets = unquote(" ".join(secret.get_secret_value() for secret in endpoint.secrets))
        # Messages are rare, so no connection is kept: there is none to go stale, and none to close at a reload.
        try:
            self._client = httpx.Client(
                auth=(login.username, login.password.get_secret_value()) if login else None,
                headers=headers,
                timeout=endpoint.timeout.total_seconds(),
                verify=trust,
                limits=httpx.Limits(max_keepalive_connections=0),
            )
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise UserError(f"{place}: cannot use HTTPS_PROXY, ALL_PROXY or NO_PROXY: {redact(str(error))}") from None

    def call(self, method: str, url: str, body: Any = None) -> None:
        try:
            with self._client.stream(method, url, json=body) as response:
                if not response.is_success:
                    raise self._failure(response)
        except (httpx.InvalidURL, UnicodeError):
            raise Refused("the URL is not valid") from None
        except httpx.HTTPError as error:
            raise Unreachable(self._masked(f"{type(error).__name__}: {error}", "")) from None

    def _failure(self, response: httpx.Response) -> Undelivered:
        text = next(response.iter_text(4096), "")
        sent = response.request.headers.get("Authorization", "")
        cause = f"HTTP {response.status_code} {self._masked(text, sent)}".strip()
        if response.is_server_error or response.status_code in (408, 429):
            return Unreachable(cause, _retry_after(response.headers.get("Retry-After", "")))
        return Refused(cause)

    def _masked(self, text: str, sent: str) -> str:
        """An error page may echo any part of the URL or the credentials, in any of its words."""
        private = set(re.findall(r"\w{4,}", f"{self._secrets} {sent}")) - {"http", "https"}
        masked = re.sub(r"\w+", lambda word: "***" if word[0] in private else word[0], unquote(text))
        return " ".join(redact(masked).split())[:200]


def _retry_after(header: str) -> float:
    """Seconds to wait. The header holds either those or a date."""
    try:
        seconds = (
            int(header) if header.isdigit() else (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        )
    except (ValueError, TypeError):
        return 0.0
    return min(seconds, _LONGEST_RETRY_AFTER)
