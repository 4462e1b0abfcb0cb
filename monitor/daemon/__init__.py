"""`ontarget run`: scheduling, reloading, the HTTP server and the notifiers."""

import signal
from queue import SimpleQueue

from monitor.config.files import ConfigPaths
from monitor.core.errors import UserError
from monitor.daemon.orders import Order


def require_posix() -> None:
    if not hasattr(signal, "SIGHUP"):
        raise UserError(
            "the daemon needs Linux or another POSIX system. "
            "On Windows, run it in WSL or a container."
        )


def run(config_path: ConfigPaths, listen: str | None = None) -> None:
    """Block until SIGTERM or SIGINT."""
    require_posix()
    # The handlers go in before the slow imports, so that an early SIGHUP does not kill the process.
    orders: SimpleQueue[Order] = SimpleQueue()  # unlike a lock, it is safe in a signal handler
    signal.signal(signal.SIGHUP, lambda *_: orders.put("reload"))
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: orders.put("stop"))

    from monitor.daemon.service import Daemon

    Daemon(config_path, listen, orders).serve()
