"""The settings that only the running service uses: its listener, its state and its receivers."""

from typing import Any

from pydantic import Field, SecretStr

from monitor.config.base import Section


class Service(Section):
    listen: str = "127.0.0.1:19720"
    external_url: str | None = None
    state: SecretStr | None = None
    receivers: dict[str, Any] = Field(default_factory=dict)
