import shlex
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from monitor.cli import options
from monitor.core.errors import UserError
from monitor.core.printable import printable
from monitor.core.times import rfc3339


@click.command(
    epilog="Example: ontarget init postgresql://reader@db/app\n\n"
    "Example: ontarget init scores.csv reviews.csv --threshold 0.7"
)
@click.argument(
    "places", metavar="URL|FILE...", nargs=-1, required=True, type=click.Path(readable=False)
)
@options.new_config
@click.option(
    "--name", default="model", show_default=True, help="The model's name in gauges and alerts."
)
@click.option("--task", type=click.Choice(["binary", "multiclass", "multilabel", "regression"]))
@click.option("--predictions", metavar="TABLE", help="The table or file of predictions.")
@click.option(
    "--labels", metavar="TABLE", help="The table or file of true labels; it may be the same."
)
@click.option(
    "--id",
    metavar="COLUMN",
    multiple=True,
    help="Identifies a prediction. Repeat for a composite id.",
)
@click.option("--time", metavar="COLUMN", help="When a prediction was made.")
@click.option("--score", metavar="COLUMN", help="The score or confidence.")
@click.option("--predicted", metavar="COLUMN", help="The predicted class or value.")
@click.option(
    "--segment", metavar="COLUMN", multiple=True, help="A column to break down by. Repeatable."
)
@click.option("--version", metavar="COLUMN", help="The model's version.")
@click.option("--label", metavar="COLUMN", help="The true label.")
@click.option(
    "--label-id",
    metavar="COLUMN",
    multiple=True,
    help="The id among the labels, if named otherwise.",
)
@click.option("--label-time", metavar="COLUMN", help="When a label became known.")
@click.option(
    "--positive", metavar="VALUE", multiple=True, help="A label that means positive. Repeatable."
)
@click.option(
    "--positives-only",
    is_flag=True,
    help="Every row of the labels is a positive, as with chargebacks.",
)
@click.option(
    "--missing",
    type=click.Choice(["random", "unknown"]),
    help="Whether the labelled rows stand for the rest, or may not.",
)
@click.option("--threshold", type=float, help="The score from which the model decides positive.")
@click.option(
    "--threshold-column", metavar="COLUMN", help="The threshold that each row was served with."
)
@click.option(
    "--repeats",
    type=click.Choice(["latest", "separate"]),
    help="How an id that is scored again counts.",
)
@click.option("--timezone", metavar="ZONE", help="Of times that state none.  [default: UTC]")
@click.option("--time-format", metavar="FORMAT", help="Such as '%d/%m/%Y %H:%M'.")
@click.option("--encoding", metavar="NAME", help="Of text files, such as cp1250.")
@click.option("--endpoint", metavar="URL", help="Of the store behind an s3:// path, if not AWS.")
def init(places: tuple[str, ...], config_path: Path, **flags: Any) -> None:
    """Write a configuration from a look at a database or at files.

    Whatever is not given is worked out from the data. Where that is unclear it asks or, in a
    script, names the flag.
    """
    if config_path.exists():
        raise UserError(
            f"{config_path} exists, and is never overwritten; name another file with -c"
        )
    from monitor.cli.init.draft import Draft
    from monitor.cli.init.interview import Interview

    interview = Interview(flags, _ask if _someone_can_answer() else None)
    draft = Draft(config_path.absolute().parent)
    draft.build(places, interview, datetime.now(UTC))
    try:
        with config_path.open("x", encoding="utf-8") as file:
            file.write(draft.text)
    except OSError as error:
        raise UserError(f"cannot write {config_path}: {error.strerror}") from None
    check = ["ontarget", "check"]
    lines = [draft.text, f"Wrote {config_path}.", *interview.assumptions]
    if config_path != Path("ontarget.yaml"):
        check += ["-c", str(config_path)]
    if draft.ends_at:
        check += ["--at", rfc3339(draft.ends_at)]
        lines.append("The data ends in the past, so evaluate it as of then.")
    lines += ["Next:", *(f"  export {name}=...  # from the URL" for name in draft.unset_variables)]
    click.echo(printable("\n".join([*lines, f"  {shlex.join(check)}"])))


def _someone_can_answer() -> bool:
    return sys.stdin.isatty()


def _ask(question: str, choices: Sequence[str], default: str | None) -> str:
    numbered = [f"  {number}. {each}" for number, each in enumerate(choices, 1)]
    click.echo(printable("\n".join([question, *numbered])), err=True)
    if not choices:
        return str(click.prompt("Answer", default, type=float, err=True))
    chosen = click.prompt("Number", type=click.IntRange(1, len(choices)), err=True)
    return choices[int(chosen) - 1]
