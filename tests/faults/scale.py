"""The suite runs in a short form unless FAULTS=full, which `make faults` sets."""

import os
import threading
from contextlib import contextmanager

from testbed.servers import get

FULL = os.environ.get("FAULTS") == "full"


def figure(text):
    print(f"FIGURE {text}")


@contextmanager
def always(check):
    """Run the check over and over while the block runs, and fail if it ever does."""
    failures, done = [], threading.Event()

    def repeat():
        while not done.wait(0.1):
            try:
                check()
            except Exception as error:
                failures.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert not failures


def answering(daemon):
    daemon.cycles(1)
    return always(lambda: get(f"{daemon.url}/metrics").raise_for_status())
