import signal
from datetime import timedelta
from queue import SimpleQueue

import click

from monitor.cli import options


@click.command(
    epilog="Example: ontarget demo --listen 0.0.0.0:19720 --alertmanager http://localhost:9093"
)
@click.option(
    "--listen",
    type=options.listen_address,
    metavar="HOST:PORT",
    help="[default: 127.0.0.1:19720, or else a free port]",
)
@click.option("--alertmanager", metavar="URL", help="Send the alerts to this Alertmanager too.")
@click.option("--state", metavar="URL", help="Keep alerts and history in this PostgreSQL database.")
@click.option(
    "--duration",
    type=options.duration,
    help="Stop after so long, such as 90s.  [default: on Ctrl-C]",
)
def demo(
    listen: str | None, alertmanager: str | None, state: str | None, duration: timedelta | None
) -> None:
    """Watch the daemon catch an incident in simulated traffic.

    It takes a minute and needs no set-up.
    """
    from monitor.daemon import require_posix
    from monitor.daemon.orders import Order

    require_posix()
    orders: SimpleQueue[Order] = SimpleQueue()
    # SIGHUP too, so that closing the terminal ends a demo.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: orders.put("stop"))

    from monitor.cli.demo.environment import demo_environment
    from monitor.cli.demo.runner import running
    from monitor.core import logs
    from monitor.daemon.service import Daemon

    logs.start("text", "error")  # the scenario prints the alerts
    with demo_environment(listen, alertmanager, state) as environment:
        daemon = Daemon(environment.config_path, None, orders)
        with running(environment, duration, lambda: orders.put("stop")):
            daemon.serve()
