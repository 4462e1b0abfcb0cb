import os

import click

from monitor.cli import exit_status, options
from monitor.config.files import ConfigPaths


@click.command(
    epilog="SIGHUP reloads the configuration. SIGTERM stops the daemon within 5 seconds.\n\n"
    "Example: ontarget run -c ontarget.yaml --log-format json"
)
@options.config
@click.option(
    "--listen",
    type=options.listen_address,
    metavar="HOST:PORT",
    help="Listen here, whatever the configuration says.",
)
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", show_default=True
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"]),
    default="info",
    show_default=True,
)
def run(config_path: ConfigPaths, listen: str | None, log_format: str, log_level: str) -> None:
    """Evaluate every model on its schedule, serve the gauges, and send alerts."""
    from monitor import daemon
    from monitor.core import logs

    logs.start(log_format, log_level)
    daemon.run(config_path, listen)
    # All is stored. The interpreter's own exit is slow, and may wait for a query that hangs.
    os._exit(exit_status.OK)
