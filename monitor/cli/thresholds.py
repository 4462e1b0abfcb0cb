from datetime import datetime

import click

from monitor.cli import options
from monitor.config.files import ConfigPaths


@click.command(
    epilog="A metric may name a class, as in 'recall[cat]', and a requirement a segment:"
    " 'recall by country>=0.75'."
    "\n\nExample: ontarget thresholds fraud --maximize recall --require 'precision>=0.9'"
)
@click.argument("model")
@options.config
@options.at
@click.option(
    "--window",
    type=options.window_text,
    metavar="DURATION",
    help="The settled rows to use.  [default: 7d]",
)
@click.option("--candidates", metavar="A,B,...", help="Consider only these thresholds.")
@click.option(
    "--maximize", metavar="METRIC", help="[default: f1, or coverage for a model that abstains]"
)
@click.option("--minimize", metavar="METRIC", help="In place of --maximize.")
@click.option(
    "--require",
    multiple=True,
    metavar="'METRIC>=X'",
    help="May be repeated.  [default: the model's targets]",
)
@click.option(
    "--plain", is_flag=True, help="Meet the requirements on the rows seen, not with 95% confidence."
)
@click.option(
    "--capacity",
    multiple=True,
    metavar="N",
    help="Show the best within N flags a day. May be repeated.",
)
@click.option(
    "--compare", metavar="A,B", help="Show these thresholds' confusion matrices side by side."
)
@click.option("--both-cuts", is_flag=True, help="Advise negative_below as well as the threshold.")
@click.option("--by", metavar="COLUMN", help="Advise a threshold for each value of this segment.")
@options.output_format("table", "json", "csv")
def thresholds(
    model: str, config_path: ConfigPaths, at: datetime, output_format: str, **asked: object
) -> None:
    """Show what other thresholds would give, and recommend one. Changes nothing."""
    config = options.config_with(model, config_path)

    from monitor.evaluation.thresholds import ThresholdRequest
    from monitor.views.documents.thresholds import as_csv, as_json

    answer = ThresholdRequest(**asked).answer(config, model, at)  # type: ignore[arg-type]
    if output_format == "json":
        click.echo(as_json(answer))
    elif output_format == "csv":
        click.echo(as_csv(answer), nl=False)
    else:
        from monitor.views.terminal.thresholds import print_answer

        print_answer(answer)
