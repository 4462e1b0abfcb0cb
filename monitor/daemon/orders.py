from queue import SimpleQueue
from typing import Literal

# What the main thread is asked to do. A queue asks for a reload, and gets the error, if any, as its answer.
Order = Literal["stop", "reload"] | SimpleQueue[str | None]
