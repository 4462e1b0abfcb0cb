"""Keeps the traffic flowing and the story moving while the daemon runs."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

from monitor.cli.demo.stage import Stage
from monitor.cli.demo.story import Story

_TICK = 0.1


@contextmanager
def playing(
    stage: Stage, duration: timedelta | None, stop_daemon: Callable[[], None]
) -> Iterator[None]:
    """Calls `stop_daemon` when the duration is over, or on a fault, which is then raised here."""
    over = threading.Event()
    end = time.monotonic() + (duration.total_seconds() if duration else math.inf)

    def repeat(step: Callable[[], None]) -> None:
        try:
            while time.monotonic() < end and not over.wait(_TICK):
                step()
        finally:
            stop_daemon()

    story = Story(stage).steps()
    with ThreadPoolExecutor(
        2
    ) as threads:  # a slow scrape or a paused terminal must not stall the labels
        jobs = [
            threads.submit(repeat, step)
            for step in (lambda: stage.traffic.advance(time.time()), lambda: next(story, None))
        ]
        try:
            yield
        finally:
            over.set()
    for job in jobs:
        job.result()
