from datetime import datetime

import click

from monitor.cli import options
from monitor.config.files import ConfigPaths


@click.command(epilog="Example: ontarget compliance --from 2026-02-01 --to 2026-03-01 --format csv")
@options.config
@options.models
@click.option(
    "--from",
    "start",
    type=options.time,
    help="The period's start (RFC 3339).  [default: that of the month in which it ends]",
)
@click.option(
    "--to",
    "end",
    type=options.time,
    help="The first moment after the period.  [default: now with --from, else this month's start]",
)
@options.at
@options.output_format("table", "json", "csv")
def compliance(
    config_path: ConfigPaths,
    model_names: tuple[str, ...],
    start: datetime | None,
    end: datetime | None,
    at: datetime,
    output_format: str,
) -> None:
    """Report how each target fared over a period, by default the last calendar month."""
    from monitor.config.load import load_config

    config = load_config(config_path).only(model_names)

    from monitor.evaluation.compliance import compliance as review
    from monitor.views.documents.compliance import as_csv, as_json

    report = review(config, start, end, at)
    if output_format == "json":
        click.echo(as_json(report))
    elif output_format == "csv":
        click.echo(as_csv(report).encode(), nl=False)
    else:
        from monitor.views.terminal.compliance import print_compliance

        print_compliance(report)
