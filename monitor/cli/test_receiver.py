import time
from datetime import timedelta

import click

from monitor.cli import options
from monitor.config.files import ConfigPaths


@click.command("test-receiver", epilog="Example: ontarget test-receiver oncall --resolve-after 1m")
@click.argument("name")
@options.config
@click.option(
    "--resolve-after",
    type=options.duration,
    metavar="DURATION",
    help="Wait this long, then resolve the test. Otherwise close it yourself;"
    " in Alertmanager it lapses.",
)
def test_receiver(name: str, config_path: ConfigPaths, resolve_after: timedelta | None) -> None:
    """Send the receiver NAME an alert that is marked as a test."""
    from monitor.config.load import load_config
    from monitor.receivers.trial import Trial

    trial = Trial(name, load_config(config_path))
    trial.fire()
    click.echo(f"Receiver {name} accepted the test alert.")
    if resolve_after:
        time.sleep(resolve_after.total_seconds())
        trial.resolve()
        click.echo(f"Receiver {name} accepted its resolve.")
