from datetime import datetime, timedelta
from pathlib import Path

import click

from monitor.cli import options
from monitor.config.files import ConfigPaths
from monitor.core.errors import UserError


@click.command(
    epilog="Example: ontarget backtest --from 2026-02-01T00:00:00Z"
    " --to 2026-03-01T00:00:00Z --step 1h"
)
@options.config
@options.models
@click.option(
    "--from",
    "start",
    type=options.time,
    help="The first evaluation (RFC 3339).  [default: 30d before --to]",
)
@click.option(
    "--to", "end", type=options.time, help="The last evaluation (RFC 3339).  [default: now]"
)
@click.option(
    "--step",
    type=options.duration,
    default="1h",
    show_default=True,
    help="The time between evaluations.",
)
@options.output_format("table", "json")
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="In JSON, give every metric and window, not just the targets'.",
)
@click.option(
    "--openmetrics",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the series to this file, for `promtool tsdb create-blocks-from openmetrics`.",
)
def backtest(
    config_path: ConfigPaths,
    model_names: tuple[str, ...],
    start: datetime | None,
    end: datetime | None,
    step: timedelta,
    output_format: str,
    everything: bool,
    openmetrics: Path | None,
) -> None:
    """Replay history and list the pages that the policy would have sent."""
    if openmetrics and not openmetrics.parent.is_dir():
        raise UserError(f"--openmetrics: there is no folder {openmetrics.parent}")

    from rich.console import Console
    from rich.progress import Progress

    from monitor.config.load import load_config
    from monitor.evaluation.backtest import Detail
    from monitor.evaluation.replaying import replay_all, replay_times
    from monitor.views import backtest as output
    from monitor.views.documents.check import encode

    times = replay_times(start, end, step)
    config = load_config(config_path).only(model_names)
    detail: Detail = "alerts"
    if openmetrics or (output_format == "json" and everything):
        detail = "figures"
    elif output_format == "json":
        detail = "targets"
    with Progress(console=Console(stderr=True), refresh_per_second=2) as progress:
        bar = progress.add_task("Replaying", total=len(times) * len(config.models))
        results = replay_all(config, times, detail, lambda _: progress.advance(bar))
    if openmetrics:
        from monitor.views.gauges.openmetrics import write_openmetrics

        evaluations = [each for result in results for each in result.evaluations]
        try:
            with openmetrics.open("wb") as file:
                write_openmetrics(file, evaluations, step)
        except OSError as error:
            raise UserError(
                f"--openmetrics: cannot write {openmetrics}: {error.strerror}"
            ) from error
    if output_format == "json":
        click.echo(encode(output.backtest_json(results)))
    else:
        output.print_backtest(results, times)
