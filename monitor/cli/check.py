import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from monitor.cli import exit_status, options
from monitor.config.files import ConfigPaths
from monitor.core.printable import printable
from monitor.core.results import Evaluation

if TYPE_CHECKING:
    from monitor.config.root import Config


@click.command(
    epilog="Exit status: 2 on any error, else 1 if a target is breached, else 3 if an overall"
    " target is unknown, else 0."
    "\n\nExample: ontarget check --at 2026-03-10T12:00:00Z --format json"
)
@options.config
@options.models
@options.at
@options.output_format("table", "json")
@click.option(
    "--all", "everything", is_flag=True, help="List every model, segment and class in the table."
)
@click.option(
    "--advice/--no-advice",
    default=None,
    help="Also recommend a threshold, locate a breach and estimate ahead of labels."
    "  [default: in the table, if a target is missed]",
)
@click.option(
    "--explain",
    is_flag=True,
    help="Also follow the rows from their source to each window, with samples.",
)
def check(
    config_path: ConfigPaths,
    model_names: tuple[str, ...],
    at: datetime,
    output_format: str,
    everything: bool,
    advice: bool | None,
    explain: bool,
) -> None:
    """Evaluate every model once. Sends nothing and keeps nothing."""
    from monitor.config.load import load_config

    for_people = output_format == "table"
    config = load_config(config_path).only(model_names)
    evaluations, errors = evaluate_all(config, at, advise=advice if for_people else bool(advice))
    if not for_people:
        from monitor.views.documents.check import check_json, encode

        click.echo(encode(check_json(at, evaluations, errors)))
    elif evaluations:
        from monitor.views.terminal.check import print_evaluations

        print_evaluations(at, evaluations, everything=everything)
    if explain:
        from monitor.evaluation.explain import explain as account
        from monitor.views.explain import explanation

        click.echo(printable(explanation(account(config, at))), err=not for_people, nl=False)
    print_errors(errors)
    sys.exit(status_of(evaluations, errors))


def evaluate_all(
    config: "Config", at: datetime, *, advise: bool | None
) -> tuple[list[Evaluation], dict[str, str]]:
    """The models that could be evaluated, and the error of each that could not."""
    from monitor.core.secrets import redact
    from monitor.evaluation.evaluator import evaluate_once

    outcomes = evaluate_once(config, at, advise=advise)
    evaluations = [outcome for outcome in outcomes.values() if isinstance(outcome, Evaluation)]
    errors = {
        model: redact(str(each)) for model, each in outcomes.items() if isinstance(each, Exception)
    }
    return evaluations, errors


def print_errors(errors: Mapping[str, str]) -> None:
    for model, error in errors.items():
        click.echo(printable(f"Error in model {model}: {error}"), err=True)


def status_of(evaluations: Sequence[Evaluation], errors: Mapping[str, str]) -> int:
    verdicts = [verdict for evaluation in evaluations for verdict in evaluation.verdicts]
    if errors:
        return exit_status.ERROR
    if any(verdict.status == "breached" for verdict in verdicts):
        return exit_status.BREACHED
    overall = [verdict for verdict in verdicts if verdict.subject.segment is None]
    if any(verdict.status == "unknown" for verdict in overall):
        return exit_status.UNKNOWN
    return exit_status.OK
