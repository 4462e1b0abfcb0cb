import getpass
import secrets
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from monitor.cli import options
from monitor.config.files import ConfigPaths
from monitor.core.errors import UserError
from monitor.core.names import choices, counted
from monitor.core.printable import printable
from monitor.core.times import micros, spoken_time

if TYPE_CHECKING:
    from monitor.alerts.silences import Silence
    from monitor.config.model import Model
    from monitor.config.root import Config
    from monitor.state.silences import StoredSilences

_LONGEST = timedelta(days=90)  # a longer silence is a deleted target that still looks watched
_LONGEST_TEXT = 1000  # characters; every daemon reads the silences every few seconds
_ID_BYTES = 4  # short enough to type


def _length(given: str) -> timedelta:
    length = options.duration(given)
    if length > _LONGEST:
        raise ValueError(f"a silence lasts {_LONGEST.days}d at most; for longer, change the target")
    return length


def _text(given: str) -> str:
    words = " ".join(given.split())
    if not 0 < len(words) <= _LONGEST_TEXT:
        raise ValueError(f"must have from 1 to {_LONGEST_TEXT:,} characters")
    return words


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return "unknown"


@click.group(epilog="Example: ontarget silence add --model fraud --for 4h --reason 'rolling back'")
def silence() -> None:
    """Hold back the pages of a known incident from Slack, PagerDuty and webhooks, for a time."""


@silence.command(
    epilog="Example: ontarget silence add --model fraud --segment country=DE --for 4h"
    " --reason 'rolling back'"
)
@options.config
@click.option("--model", required=True, metavar="NAME", help="Whose alerts to silence.")
@click.option("--target", metavar="NAME", help="Only those of this target.")
@click.option(
    "--segment",
    "segments",
    multiple=True,  # or click would keep the last, and drop the others unseen
    metavar="COLUMN=VALUE",
    help="Only those of this segment.",
)
@click.option("--for", "length", required=True, type=_length, metavar="DURATION", help="How long.")
@click.option("--reason", required=True, type=_text, metavar="TEXT", help="Why, for the others.")
@click.option(
    "--author", type=_text, default=_login, metavar="NAME", help="Who.  [default: your login]"
)
def add(
    config_path: ConfigPaths,
    model: str,
    target: str | None,
    segments: tuple[str, ...],
    length: timedelta,
    reason: str,
    author: str,
) -> None:
    """Start a silence. Resolves still go out, and a page that is still open is sent at its end."""
    from monitor.alerts.silences import Silence
    from monitor.config.load import load_config

    config = load_config(config_path)
    _require("model", model, list(config.models))
    if target is not None:
        _require("target", target, [each.name for each in config.models[model].targets])
    column, value = _segment(config.models[model], target, segments)
    stored = _stored(config)
    firing = stored.firing(model)
    alerting = {(alert.key.segment, alert.key.segment_value) for alert in firing}
    if column and value is not None and (column, value) not in alerting:
        _require(f"{column} value", value, _segment_values(config, model, column))
    state_is_new = not stored.exists()
    now = datetime.now(UTC)
    new = Silence(
        secrets.token_hex(_ID_BYTES),
        model,
        target,
        column,
        value,
        now,
        now + length,
        reason,
        author,
    )
    stored.add(new)
    covered = sum(map(new.covers, firing))
    _say(f"Silence {new.id} holds back the pages of {new.scope} until {spoken_time(new.ends_at)}.")
    if firing:
        _say(f"It covers {covered:,} of the model's {counted(len(firing), 'firing alert')}.")
    _warn_where_it_has_no_effect(config, state_is_new)


@silence.command("list", epilog="Example: ontarget silence list --format json")
@options.config
@options.output_format("table", "json")
def list_silences(config_path: ConfigPaths, output_format: str) -> None:
    """Show the silences in force."""
    from monitor.config.load import load_config
    from monitor.views.silences import print_silences, silences_json

    silences = _stored(load_config(config_path)).in_force(datetime.now(UTC))
    if output_format == "json":
        click.echo(silences_json(silences))
    else:
        print_silences(silences)


@silence.command(epilog="Example: ontarget silence expire 3f9c01ab")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@options.config
def expire(ids: tuple[str, ...], config_path: ConfigPaths) -> None:
    """End these silences now. The pages that are still open are sent."""
    from monitor.config.load import load_config

    stored = _stored(load_config(config_path))
    in_force: dict[str, Silence] = {each.id: each for each in stored.in_force(datetime.now(UTC))}
    for given in ids:
        _require("silence", given, list(in_force))
    stored.remove(list(ids))
    for given in ids:
        _say(f"Silence {given} of {in_force[given].scope} has ended.")


def _stored(config: "Config") -> "StoredSilences":
    from monitor.state.database import locate
    from monitor.state.silences import StoredSilences

    url = config.state.get_secret_value() if config.state else None
    return StoredSilences(locate(url, config.data_dir))


def _require(kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise UserError(f"there is no {kind} {name!r}; {choices(name, known)}")


def _segment(
    model: "Model", target: str | None, given: tuple[str, ...]
) -> tuple[str | None, str | None]:
    """The column and the value. Only a column that a target judges by has alerts of its own."""
    if not given:
        return None, None
    if len(given) > 1:
        raise UserError("a silence takes one --segment; add a silence for each")
    column, equals, value = given[0].partition("=")
    judged = [each.by for each in model.targets if each.by and target in (None, each.name)]
    if column not in judged:
        raise UserError(
            f"no alert is about a segment of {column!r}, as that takes a target with `by`;"
            f" {choices(column, judged)}"
        )
    if not equals:
        raise UserError(f"--segment needs a value, as in {column}=VALUE")
    return column, value


def _segment_values(config: "Config", model: str, column: str) -> list[str]:
    """From the source, so that a mistyped value does not give a silence that covers nothing."""
    from monitor.evaluation.evaluator import evaluators

    with evaluators(config) as models, models[model].explained():
        windowed = models[model].look(micros(datetime.now(UTC))).windowed
        return [*windowed.queries.groups(column), *windowed.folded_values(column)]


def _warn_where_it_has_no_effect(config: "Config", state_is_new: bool) -> None:
    from monitor.alerts.silences import obeys_silences

    for name, receiver in config.receivers.items():
        if not obeys_silences(receiver):
            _say(
                f"Receiver {name} is an Alertmanager, and still gets the alerts: silence them there."
            )
    if state_is_new:
        _say(
            "No daemon has used this state yet. If one is running, it has another data_dir or"
            " state, and will not see the silence."
        )


def _say(text: str) -> None:
    click.echo(printable(text))
