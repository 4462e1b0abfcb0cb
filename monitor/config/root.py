"""The configuration file's top level."""

from datetime import timedelta
from pathlib import Path

from pydantic import ByteSize, Field, SecretStr

from monitor.config.base import LocalPath, Period
from monitor.config.model import Model
from monitor.config.service import Service


class Config(Service):
    interval: Period = timedelta(minutes=1)
    data_dir: LocalPath = Field(Path("ontarget-data"), validate_default=True)
    memory: ByteSize = ByteSize(2 * 10**9)
    query_timeout: Period = timedelta(minutes=5)
    sources: dict[str, SecretStr] = Field(default_factory=dict)
    models: dict[str, Model]

    def interval_of(self, model: str) -> timedelta:
        return self.models[model].interval or self.interval
