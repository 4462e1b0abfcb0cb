"""What signals and HTTP requests ask of the main thread."""

from queue import SimpleQueue
from typing import Literal

# A queue asks for a reload, and gets the error, if any, as its answer.
Order = Literal["stop", "reload"] | SimpleQueue[str | None]
