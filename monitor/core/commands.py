"""Commands for people to paste into a shell."""

import shlex
from collections.abc import Sequence


def command_line(command: str, arguments: Sequence[str], options: Sequence[str] = ()) -> str:
    """Quoted, so that a name from the data stays one argument."""
    words = [*arguments, *options]
    if any(each.startswith("-") for each in arguments):
        words = [*options, "--", *arguments]
    return shlex.join(["ontarget", command, *words])
