"""Keeps the traffic flowing and the scenario moving while the daemon runs."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

from monitor.cli.demo.environment import Environment
from monitor.cli.demo.scenario import Scenario

_TICK_SECONDS = 0.1


@contextmanager
def running(
    environment: Environment, duration: timedelta | None, stop_daemon: Callable[[], None]
) -> Iterator[None]:
    """Calls `stop_daemon` when the duration is over, or on a fault, which is then raised here."""
    over = threading.Event()
    end = time.monotonic() + (duration.total_seconds() if duration else math.inf)

    def repeat(step: Callable[[], None]) -> None:
        try:
            while time.monotonic() < end and not over.wait(_TICK_SECONDS):
                step()
        finally:
            stop_daemon()

    scenario = Scenario(environment).steps()
    steps = [lambda: environment.traffic.advance(time.time()), lambda: next(scenario, None)]
    # A thread each, since a slow scrape or a paused terminal must not stall the labels.
    with ThreadPoolExecutor(len(steps)) as threads:
        jobs = [threads.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            over.set()
    for job in jobs:
        job.result()
