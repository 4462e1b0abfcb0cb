from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from monitor.cli import options
from monitor.config.files import ConfigPaths
from monitor.core.errors import UserError
from monitor.core.printable import printable

if TYPE_CHECKING:
    from monitor.config.root import Config


@click.command(epilog="Example: ontarget validate -c conf.d")
@options.config
@click.option(
    "--connect", is_flag=True, help="Also read a few rows of each source. This needs the secrets."
)
def validate(config_path: ConfigPaths, connect: bool) -> None:
    """Check the configuration. Needs no secrets, and connects to nothing."""
    from monitor.config.load import load_config, load_without_secrets

    if connect:
        config = load_config(config_path)
        unchecked: list[str] = []
    else:
        config, unchecked = load_without_secrets(config_path)
    _refuse_unreadable_urls(config)
    for line in unchecked:
        click.echo(printable(f"Not checked: {line}"), err=True)
    for line in _unrouted(config):
        click.echo(printable(f"Warning: {line}"), err=True)
    if connect:
        from monitor.evaluation.connecting import try_sources

        try_sources(config)
    counts = {
        "model": len(config.models),
        "target": sum(len(model.targets) for model in config.models.values()),
        "receiver": len(config.receivers),
    }
    summary = ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    click.echo(f"{config_path} is valid: {summary}.")
    if connect:
        click.echo("Every source can be read.")


def _refuse_unreadable_urls(config: "Config") -> None:
    from monitor.sources.databases.drivers import why_unreadable

    problems = [
        f"sources.{name}: {reason}"
        for name, url in config.sources.items()
        if (reason := why_unreadable(url.get_secret_value()))
    ]
    if problems:
        raise UserError("\n".join(problems))


def _unrouted(config: "Config") -> Iterator[str]:
    """With no receiver at all, Prometheus is taken to do the alerting."""
    if not config.receivers:
        return
    for name, model in config.models.items():
        taken = {
            severity
            for receiver in config.receivers.values()
            if receiver.takes(name, model.alert_labels)
            for severity in receiver.severities
        }
        if not taken:
            remedy = "compare its `alert_labels` with the receivers' `match` and `models`"
            yield f"no receiver takes the alerts of model {name}; {remedy}"
            continue
        for severity in sorted({target.severity for target in model.targets} - taken):
            remedy = "see the receivers' `severities`"
            yield f"no receiver takes the {severity} alerts of model {name}; {remedy}"
