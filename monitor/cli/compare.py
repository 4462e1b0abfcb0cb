from datetime import datetime

import click

from monitor.cli import options
from monitor.config.files import ConfigPaths


@click.command(epilog="Example: ontarget compare fraud v41 v42")
@click.argument("model")
@click.argument("a")
@click.argument("b")
@options.config
@options.at
@options.window("7d", "The settled rows to use.")
@options.output_format("table", "json")
def compare(
    model: str,
    a: str,
    b: str,
    config_path: ConfigPaths,
    at: datetime,
    window: str,
    output_format: str,
) -> None:
    """Tell whether version B of a model is better than version A. Changes nothing."""
    from monitor.config.load import load_config
    from monitor.evaluation.compare import compare_versions
    from monitor.views.documents.compare import as_json

    comparison = compare_versions(load_config(config_path), model, a, b, at, window)
    if output_format == "json":
        click.echo(as_json(comparison))
    else:
        from monitor.views.terminal.compare import print_comparison

        print_comparison(comparison)
