"""Calls an HTTP service, within a time limit, and tells a refusal from a failure to get through."""

import asyncio
import os
import re
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import unquote

import httpx

from monitor.config.service import Endpoint
from monitor.core.errors import UserError
from monitor.core.secrets import redact

_LONGEST_RETRY_AFTER = 3600.0  # seconds; a mistaken header must not hold pages for days
_ANSWER_SHOWN = 200  # characters, so that a log line stays readable
_TRY_LATER = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS)
_ANSWER_READ = 4096  # characters of an error page


class Undelivered(Exception):
    """The message names the cause and no secret."""

    def __init__(self, cause: str, retry_after: float = 0.0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Refused(Undelivered):
    """The service objects to the message or its sender, and will until someone mends the cause."""


class Unreachable(Undelivered):
    """The service is down, busy or slow."""


class _NameLookups(ThreadPoolExecutor):
    """A lookup cannot be cancelled, and one that hangs must not outlast the attempt's timeout."""

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=cancel_futures)


class HttpClient:
    """Calls one endpoint, with its credentials. `place` names its settings in an error."""

    def __init__(self, place: str, endpoint: Endpoint) -> None:
        try:
            trust = ssl.create_default_context(cafile=endpoint.ca_file)
        except OSError as error:
            raise UserError(
                f"{place}.ca_file: cannot read PEM certificates from {endpoint.ca_file}: {error}"
            ) from None
        headers = {"User-Agent": "ontarget"}
        headers |= {name: value.get_secret_value() for name, value in endpoint.headers.items()}
        if endpoint.bearer_token:
            headers["Authorization"] = f"Bearer {endpoint.bearer_token.get_secret_value()}"
        login = endpoint.basic_auth
        self._secrets = unquote(" ".join(secret.get_secret_value() for secret in endpoint.secrets))
        self._timeout = endpoint.timeout.total_seconds()
        # Messages are rare, so each has its own client, and no connection can go stale.
        self._new_client = partial(
            httpx.AsyncClient,
            auth=(login.username, login.password.get_secret_value()) if login else None,
            headers=headers,
            timeout=None,
            verify=trust,
        )
        try:
            self._new_client()
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise UserError(
                f"{place}: cannot use HTTPS_PROXY, ALL_PROXY or NO_PROXY: {redact(str(error))}"
            ) from None

    def call(self, method: str, url: str, body: Any = None) -> None:
        """Raises Undelivered. httpx's timeouts start again at every byte, so asyncio's is used."""
        try:
            asyncio.run(self._request(method, url, body))
        except TimeoutError:
            raise Unreachable(f"no full answer within {self._timeout:g}s") from None
        except (httpx.InvalidURL, UnicodeError):
            raise Refused("the URL is not valid") from None
        except (httpx.HTTPError, OSError) as error:
            cause = f"{type(error).__name__}: {_network_cause(error)}"
            raise Unreachable(self._masked(cause, "")) from None

    async def _request(self, method: str, url: str, body: Any) -> None:
        asyncio.get_running_loop().set_default_executor(_NameLookups())
        async with (
            self._new_client() as client,
            asyncio.timeout(self._timeout),
            client.stream(method, url, json=body) as response,
        ):
            if not response.is_success:
                raise self._failure(response, await anext(response.aiter_text(_ANSWER_READ), ""))

    def _failure(self, response: httpx.Response, text: str) -> Undelivered:
        sent = response.request.headers.get("Authorization", "")
        cause = f"HTTP {response.status_code} {self._masked(text, sent)}".strip()
        retry_after = _retry_after(response.headers.get("Retry-After", ""))
        if response.is_server_error or response.status_code in _TRY_LATER:
            return Unreachable(cause, retry_after)
        return Refused(cause, retry_after)

    def _masked(self, text: str, sent: str) -> str:
        """An error page may echo any part of the URL or the credentials, in any of its words."""
        private = set(re.findall(r"\w{4,}", f"{self._secrets} {sent}")) - {"http", "https"}
        masked = re.sub(
            r"\w+", lambda word: "***" if word[0] in private else word[0], unquote(text)
        )
        return " ".join(redact(masked).split())[:_ANSWER_SHOWN]


def _network_cause(error: BaseException) -> str:
    """httpx's text is empty or general. The system's own is further down the chain of causes."""
    link: BaseException | None = error
    while link:
        if isinstance(link, ExceptionGroup):  # one for each of the host's addresses
            link = link.exceptions[0]
        if isinstance(link, ConnectionError) and link.errno:
            return os.strerror(link.errno)
        link = link.__cause__ or link.__context__
    return str(error)


def _retry_after(header: str) -> float:
    """Seconds to wait. The header holds either those or a date."""
    try:
        if header.isdigit():
            seconds: float = int(header)
        else:
            seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0.0
    return min(max(seconds, 0.0), _LONGEST_RETRY_AFTER)
