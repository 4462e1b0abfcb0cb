"""Reads a configuration file."""

from pathlib import Path

import yaml

from monitor.config.root import Config


def load_config(path: Path) -> Config:
    return Config.model_validate(yaml.safe_load(path.read_bytes()), context={"folder": path.resolve().parent})
