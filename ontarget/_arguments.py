"""Reads the functions' arguments as the commands read their options."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from os import PathLike
from pathlib import Path

import pandas as pd

from monitor.cli import options
from monitor.config.load import load_config
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.names import choices
from monitor.core.secrets import redact
from monitor.evaluation.looking import named_model
from ontarget._frames import Frames

FilePath = str | PathLike[str]
Configuration = FilePath | Iterable[FilePath] | Frames
Time = datetime | date | str
Names = str | Iterable[str]


@contextmanager
def without_secrets() -> Iterator[None]:
    """A traceback would also show the error's cause, in which a driver may quote a password."""
    try:
        yield
    except UserError as error:
        raise UserError(redact(str(error))) from None


def loaded(config: Configuration) -> Config:
    if isinstance(config, Frames):
        return config._config
    if isinstance(config, str | PathLike):
        return load_config(Path(config))
    if not isinstance(config, list | tuple) and hasattr(config, "columns"):
        raise UserError("give frames as ontarget.Frames(predictions, labels, threshold=...)")
    return load_config([Path(each) for each in config])


def chosen_model(config: Config, name: str | None) -> str:
    """The only one needs no name."""
    if name is None and len(config.models) > 1:
        raise UserError(f"name a model; {choices('', config.models)}")
    if name is None:
        return next(iter(config.models))
    named_model(config, name)
    return name


def listed(given: Names | float | Iterable[float] | None) -> tuple[str, ...]:
    """One value or several, as they would be typed."""
    if given is None:
        return ()
    if isinstance(given, str) or not isinstance(given, Iterable):
        return (str(given),)
    return tuple(map(str, given))


def moment(given: Time | None, name: str) -> datetime | None:
    """A time without a zone is in UTC."""
    if given is None:
        return None
    if isinstance(given, pd.Timestamp):
        given = given.ceil("us").to_pydatetime()  # so that the row with this very time is included
    try:
        return options.time(str(given))
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None


def now_unless(at: Time | None) -> datetime:
    return moment(at, "at") or datetime.now(UTC)


def duration(given: str | timedelta, name: str) -> timedelta:
    try:
        return options.duration(given if isinstance(given, timedelta) else str(given))
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None


def window_text(given: str) -> str:
    duration(str(given), "window")
    return given


def within(number: int, least: int, most: int, name: str) -> int:
    if not least <= number <= most:
        raise UserError(f"{name}: must be from {least} to {most:,}")
    return int(number)
