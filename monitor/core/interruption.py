"""Whether Ctrl-C was pressed.

DuckDB turns the KeyboardInterrupt into errors of its own, which would blame a source.
"""

import signal
from threading import Event
from types import FrameType

interrupted = Event()


def watch_for_interruption() -> None:
    def note(number: int, frame: FrameType | None) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, note)
