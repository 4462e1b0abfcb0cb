"""The configuration's top level."""

from collections.abc import Collection
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ByteSize, Field, SecretStr, ValidationInfo, field_validator

from monitor.config.base import LocalPath, Period, config_folder
from monitor.config.model import Model
from monitor.config.service import Service
from monitor.config.urls import normalised
from monitor.core.errors import UserError
from monitor.core.names import suggest
from monitor.core.secrets import hide_passwords

_LEAST_MEMORY = 2 * 10**8  # bytes; this also catches a size written without its unit
_DEFAULT_MEMORY = ByteSize(2 * 10**9)


def _database_url(url: SecretStr, info: ValidationInfo) -> SecretStr:
    given = url.get_secret_value().strip()
    hide_passwords(given)
    return SecretStr(normalised(given, config_folder(info)))


def _enough_memory(size: ByteSize) -> ByteSize:
    if size < _LEAST_MEMORY:
        raise ValueError("must be at least 200MB; write it with a unit, such as 2GB")
    return size


class Config(Service):
    """The models to monitor, their sources, and the service that alerts on them."""

    interval: Period = Field(
        default=timedelta(minutes=1), description="How often each model is evaluated."
    )
    data_dir: LocalPath = Field(default=Path("ontarget-data"), validate_default=True)
    memory: Annotated[ByteSize, AfterValidator(_enough_memory)] = _DEFAULT_MEMORY
    query_timeout: Period = Field(
        default=timedelta(minutes=5), description="The limit on one read of a database."
    )
    sources: dict[str, Annotated[SecretStr, AfterValidator(_database_url)]] = Field(
        default_factory=dict, description="SQLAlchemy URLs, by name."
    )
    models: dict[str, Model] = Field(default_factory=dict)

    @field_validator("state")
    @classmethod
    def _state_url(cls, url: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        return url and _database_url(url, info)

    def interval_of(self, model: str) -> timedelta:
        return self.models[model].interval or self.interval

    def only(self, names: Collection[str]) -> "Config":
        """With just these models, or with all if none is named."""
        for name in names:
            if name not in self.models:
                raise UserError(f"there is no model {name!r}; {suggest(name, self.models)}")
        if not names:
            return self
        chosen = {name: model for name, model in self.models.items() if name in names}
        return self.model_copy(update={"models": chosen})
