"""Options that several commands share."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from monitor.config.files import ConfigPaths
from monitor.core.errors import UserError
from monitor.core.names import choices
from monitor.core.times import parse_duration

if TYPE_CHECKING:
    from monitor.config.root import Config

Command = TypeVar("Command", bound=Callable[..., Any])


def time(given: str | datetime) -> datetime:
    if isinstance(given, str):
        try:
            given = datetime.fromisoformat(given)
        except ValueError:
            message = f"{given!r} is not an RFC 3339 time, such as 2026-03-10T12:00:00Z"
            raise ValueError(message) from None
    if given.tzinfo is None:
        return given.replace(tzinfo=UTC)
    return given.astimezone(UTC)


def duration(given: str | timedelta) -> timedelta:
    if isinstance(given, str):
        given = parse_duration(given)
    if not given:
        raise ValueError("must be longer than zero")
    return given


def window_text(text: str) -> str:
    duration(text)
    return text


def config_with(model: str, path: ConfigPaths) -> "Config":
    """The configuration, for a command that names one of its models."""
    from monitor.config.load import load_config

    loaded = load_config(path)
    if model not in loaded.models:
        raise UserError(f"There is no model {model!r} in {path}; {choices(model, loaded.models)}")
    return loaded


def listen_address(text: str) -> str:
    from monitor.config.service import address

    address(text)
    return text


def _only_file(_context: click.Context, _option: click.Parameter, paths: tuple[Path, ...]) -> Path:
    if len(paths) > 1:
        raise click.BadParameter("only one configuration file can be written.")
    return paths[0]


_DEFAULT_CONFIG = ("ontarget.yaml",)
config = click.option(
    "-c",
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    multiple=True,
    callback=lambda _context, _option, paths: ConfigPaths(paths),
    default=_DEFAULT_CONFIG,
    show_default=True,
    help="A configuration file, or a folder of *.yaml files. May be repeated.",
)
new_config = click.option(
    "-c",
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,  # or click would keep the last, and drop the others unseen
    callback=_only_file,
    default=_DEFAULT_CONFIG,
    show_default=True,
    help="The configuration file to write.",
)
models = click.option(
    "--model",
    "model_names",
    multiple=True,
    metavar="NAME",
    help="Only this model. May be repeated.",
)
at = click.option(
    "--at",
    type=time,
    default=lambda: datetime.now(UTC),
    help="Evaluate as of this time (RFC 3339).  [default: now]",
)


def output_format(*formats: str) -> Callable[[Command], Command]:
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(formats),
        default=formats[0],
        show_default=True,
    )


def window(default: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(
        "--window",
        type=window_text,
        default=default,
        show_default=True,
        metavar="DURATION",
        help=meaning,
    )
