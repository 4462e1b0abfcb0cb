"""The configuration file's top level."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ByteSize, Field, SecretStr, ValidationInfo

from monitor.config.base import LocalPath, Period, config_folder
from monitor.config.model import Model
from monitor.config.service import Service
from monitor.config.urls import anchored
from monitor.secrets import hide_passwords


def _source_url(url: SecretStr, info: ValidationInfo) -> SecretStr:
    hide_passwords(url.get_secret_value())
    return SecretStr(anchored(url.get_secret_value().strip(), config_folder(info)))


SourceUrl = Annotated[SecretStr, AfterValidator(_source_url)]


class Config(Service):
    interval: Period = timedelta(minutes=1)
    data_dir: LocalPath = Field(Path("ontarget-data"), validate_default=True)
    memory: ByteSize = ByteSize(2 * 10**9)
    query_timeout: Period = timedelta(minutes=5)
    sources: dict[str, SourceUrl] = Field(default_factory=dict)
    models: dict[str, Model]

    def interval_of(self, model: str) -> timedelta:
        return self.models[model].interval or self.interval
