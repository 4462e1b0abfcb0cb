import sys
from datetime import datetime
from pathlib import Path

import click

from monitor.cli import exit_status, options
from monitor.cli.check import evaluate_all, print_errors
from monitor.config.files import ConfigPaths, config_files
from monitor.core.errors import UserError


@click.command(epilog="Example: ontarget report -o report.html")
@options.config
@options.models
@options.at
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The HTML file.",
)
def report(
    config_path: ConfigPaths, model_names: tuple[str, ...], at: datetime, output: Path
) -> None:
    """Evaluate every model once, and write one self-contained HTML file."""
    from monitor.config.load import load_config
    from monitor.evaluation.compliance import latest_month
    from monitor.views.html.report import report_html

    if not output.parent.is_dir():
        raise UserError(f"Cannot write {output}: there is no folder {output.parent}.")
    if output.resolve() in map(Path.resolve, config_files(config_path)):
        raise UserError(f"{output} is the configuration; give -o the name of an HTML file.")
    config = load_config(config_path).only(model_names)
    evaluations, errors = evaluate_all(config, at, advise=True)
    if evaluations:  # otherwise the last good report is worth more than a page of errors
        judged = [each.model for each in evaluations if each.verdicts]
        compliance = {name: latest_month(config, name, at) for name in judged}
        try:
            output.write_bytes(report_html(at, evaluations, errors, config.models, compliance))
        except OSError as error:
            raise UserError(f"Cannot write {output}: {error.strerror}.") from None
        click.echo(f"Wrote {output}", err=True)
    print_errors(errors)
    sys.exit(exit_status.ERROR if errors else exit_status.OK)
