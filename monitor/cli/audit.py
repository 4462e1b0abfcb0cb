from datetime import datetime

import click

from monitor.cli import options
from monitor.config.files import ConfigPaths

LARGEST_BUDGET = 10_000_000  # the chosen rows are held in memory


@click.command(epilog="Example: ontarget audit fraud --budget 500 > to-review.csv")
@click.argument("model")
@options.config
@options.at
@click.option(
    "--budget",
    type=click.IntRange(1, LARGEST_BUDGET),
    required=True,
    metavar="N",
    help="About how many rows to choose.",
)
@options.window("24h", "Choose among the rows of this long, up to --at.")
@options.output_format("csv", "json")
def audit(
    model: str, config_path: ConfigPaths, at: datetime, budget: int, window: str, output_format: str
) -> None:
    """Choose the rows that are most worth labelling, each with its chance. Changes nothing."""
    config = options.config_with(model, config_path)

    from monitor.evaluation.audit import choose_audit
    from monitor.views.documents.audit import as_csv, as_json, id_names_of, summary

    chosen = choose_audit(config, model, at, window, budget)
    id_names = id_names_of(config.models[model])
    if output_format == "json":
        click.echo(as_json(chosen, id_names))
    else:
        click.echo(as_csv(chosen, id_names).encode(), nl=False)
        click.echo(summary(chosen), err=True)
