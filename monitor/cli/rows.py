from datetime import datetime

import click

from monitor.cli import options
from monitor.config.files import ConfigPaths

LARGEST_LIMIT = 1_000_000  # the rows are held in memory


def _by_column(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, list[str]]:
    segments: dict[str, list[str]] = {}
    for each in given:
        column, equals, value = each.partition("=")
        if not equals:
            raise click.BadParameter(f"{each!r} is not COLUMN=VALUE, such as country=DE.")
        segments.setdefault(column, []).append(value)
    return segments


@click.command(epilog="Example: ontarget rows fraud --outcome fp --segment country=DE")
@click.argument("model")
@options.config
@options.at
@click.option(
    "--outcome",
    type=click.Choice(["fp", "fn", "tp", "tn", "wrong", "unlabelled"]),
    required=True,
    help="Which rows. In multiclass, the first four need --class.",
)
@options.window("24h", "The rows of this long, up to --at.")
@click.option("--settled", is_flag=True, help="End the window where labels have settled.")
@click.option(
    "--metric",
    metavar="METRIC",
    help="Whose settled window.  [default: precision for fp and tp, else accuracy]",
)
@click.option(
    "--class", "of_class", metavar="CLASS", help="One class against the rest, or one tag."
)
@click.option(
    "--segment",
    "segments",
    multiple=True,
    callback=_by_column,
    metavar="COLUMN=VALUE",
    help="May be repeated. Several values of one column mean any of them.",
)
@click.option(
    "--limit",
    type=click.IntRange(0, LARGEST_LIMIT),
    default=100,
    show_default=True,
    metavar="N",
    help="The most rows to list.",
)
@options.output_format("table", "json", "csv")
def rows(
    model: str, config_path: ConfigPaths, at: datetime, output_format: str, **asked: object
) -> None:
    """List the rows behind a figure, most confident mistake first. Changes nothing."""
    from monitor.config.load import load_config
    from monitor.evaluation.rows import RowsRequest
    from monitor.views.documents.found_rows import as_csv, as_json

    config = load_config(config_path)
    found = RowsRequest(**asked).answer(config, model, at)  # type: ignore[arg-type]
    settings = config.models[model]
    if output_format == "json":
        click.echo(as_json(found, settings))
    elif output_format == "csv":
        click.echo(as_csv(found, settings).encode(), nl=False)
        if len(found.rows) < found.total:
            click.echo(f"{len(found.rows):,} of {found.total:,} rows; raise --limit.", err=True)
    else:
        from monitor.views.terminal.rows import print_rows

        print_rows(found, settings)
