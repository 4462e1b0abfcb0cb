"""Building blocks for a terminal. What passes through them is printed as text, never obeyed."""

import io
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from monitor.core.printable import printable

WIDEST = 120  # columns; longer lines are hard to read


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A segment's name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    terminal = Console(markup=False, emoji=False, highlight=False)
    terminal.width = min(terminal.width, WIDEST)
    return terminal


def show(blocks: Iterable[RenderableType]) -> None:
    """Print with a blank line between the blocks, and no padding at the ends of lines."""
    terminal = console()
    with terminal.capture() as captured:
        for block in blocks:
            terminal.print(block)
            terminal.print()
    print("\n".join(line.rstrip() for line in captured.get().rstrip().split("\n")), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, names: int = 1) -> Table:
    """A table whose first `names` columns hold words, and the rest figures."""
    drawn = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        border_style="dim",
    )
    for place, heading in enumerate(headings):
        drawn.add_column(
            text(heading), justify="left" if place < names else "right", overflow="fold"
        )
    for row in rows:
        drawn.add_row(*map(text, row))
    return drawn


def labelled(rows: Iterable[tuple[Text, Text]]) -> Table:
    """Paragraphs that hang from a short label each."""
    drawn = Table.grid(padding=(0, 2))
    drawn.add_column(no_wrap=True)
    drawn.add_column(overflow="fold")
    for row in rows:
        drawn.add_row(*row)
    return drawn
